"""Weighted shares of a stratified random sample, and the one method by which each gets its 95% interval.

Estimates and variances are those of R's `survey` package. Each end of an interval is a quantile of a beta
distribution, matched to the estimate and its variance after one more work has gone against the estimate, in
the stratum where that moves it most. So a stratum in which something rare happened not to be seen still
widens the interval. For a simple random sample of a large population, this is Clopper and Pearson's interval.
"""

import math
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

Flags = NDArray[np.bool_]
Indexes = NDArray[np.intp]
Numbers = NDArray[np.float64]

_TAIL: Final = 0.025
_ROUNDING: Final = 1e-12  # One work among a billion is far more.


class Share(NamedTuple):
    """A weighted share, with what its interval needs."""

    value: float
    variances: Numbers
    """What each stratum adds to its variance."""
    base: float
    """The estimated number of works that it is a share of."""
    leanings: Numbers
    """For each stratum, its works' mean residual: how far they lie above the share, or 0 outside its base."""
    is_of_all: bool = False
    """Whether every work is a hit or a miss."""

    @property
    def se(self) -> float:
        """Its standard error."""
        return math.sqrt(self.variances.sum())


class Weights:
    """The weights of some of a sample's works, which are taken as a simple random sample of each stratum."""

    def __init__(self, populations: Indexes, sizes: Indexes) -> None:
        """Both have an entry for each stratum. One with a size of 0 is left out of every figure."""
        self._populations = populations
        self._sizes = sizes
        self.by_stratum: Numbers = populations / sizes.clip(1)
        unsampled = 1 - sizes / populations  # The finite-population correction.
        self._factors = self.by_stratum**2 * unsampled * sizes / (sizes - 1).clip(1)
        self._size = int(sizes.sum())

    def share(self, strata: Indexes, hits: Numbers, cases: Numbers) -> Share | None:
        """Estimate hits / cases, from the works that may have either. Returns None if there is no case."""
        weights = self.by_stratum[strata]
        base = float(weights @ cases)
        if not base:
            return None
        value = min(float(weights @ hits) / base, 1.0)
        share = self.linearised(value, base, strata, hits - value * cases)
        return share._replace(is_of_all=np.count_nonzero(cases) == self._size)

    def share_of_strata(self, strata: Indexes, hits: Numbers, within: Flags) -> Share:
        """Estimate the hits as a share of some whole strata, whose size is known."""
        base = float(self._populations @ within)
        value = min(float(self.by_stratum[strata] @ hits) / base, 1.0)
        share = self.linearised(value, base, strata, hits)
        return share._replace(leanings=share.leanings - value * within)

    def linearised(self, value: float, base: float, strata: Indexes, residuals: Numbers) -> Share:
        """Give a share the variance of its works' residuals. Every other work has a residual of 0."""
        sizes = self._sizes
        means = np.bincount(strata, residuals, len(sizes)) / sizes.clip(1)
        centres = means * (sizes > 1)  # R calls this lonely.psu = "adjust".
        outside = sizes - np.bincount(strata, minlength=len(sizes))
        squares = np.bincount(strata, (residuals - centres[strata]) ** 2, len(sizes)) + outside * centres**2
        return Share(value, self._factors * squares / base**2, base, means)

    def expected(self, works: Numbers, chances: Numbers) -> Share:
        """The share that a sample is likely to give, if each stratum has so many works with such a chance."""
        base = float(works.sum())
        value = float(works @ chances) / base
        inside = works / self._populations
        means = inside * (chances - value)
        squares = inside * (chances * (1 - chances) + (chances - value) ** 2) - means**2
        return Share(value, self._factors * (self._sizes - 1) * squares / base**2, base, means)

    def low(self, share: Share, can_miss: Flags) -> float:
        """The lower end of a share's interval. `can_miss` marks the strata that can have a miss."""
        return min(share.value, self._end(share, can_miss, outcome=0)) if share.value else 0.0

    def high(self, share: Share, can_hit: Flags, tail: float = _TAIL) -> float:
        """The upper end of a share's interval. `can_hit` marks the strata that can have a hit.

        `tail` is the chance that the true share is higher.
        """
        return max(share.value, self._end(share, can_hit, outcome=1, tail=tail))

    def _end(self, share: Share, possible: Flags, outcome: int, tail: float = _TAIL) -> float:
        unseen = self.by_stratum - 1  # The works that one more would stand for.
        added = unseen * possible
        # Where it cannot have the outcome, it may still be outside the share, which has a residual of 0.
        residuals = np.where(possible, outcome - share.value, share.leanings if share.is_of_all else 0)
        steps = (residuals - share.leanings) / (share.base + added)
        shifts = unseen * steps
        worst = shifts.argmax() if outcome else shifts.argmin()
        shift = float(shifts[worst])
        # Lighter strata blur the steps in which this one's count moves, so half a work is then enough.
        blur = float(share.variances @ (1 - self.by_stratum / self.by_stratum[worst]).clip(0))
        shift *= 1 - blur / (blur + shift**2) / 2 if shift else 0
        mean = share.value + shift
        # The variance is updated as by Welford's method, which is for one that divides by n and not n - 1.
        scale = share.base / (share.base + added[worst])
        its_own = shift * steps[worst] * self.by_stratum[worst]
        variance = scale * (scale * share.variances.sum() * (1 - 1 / self._size) + its_own)
        if not _ROUNDING < mean < 1 - _ROUNDING:
            return round(mean)
        if variance < _ROUNDING**2:
            return mean
        size = mean * (1 - mean) / variance
        return float(betaincinv(mean * size, (1 - mean) * size, abs(outcome - tail)))
