"""Design-based estimates from a stratified random sample, as R's `survey` package makes them.

Each figure is a weighted ratio over a domain, with a linearised variance and the finite-population
correction. Its interval is that of Korn and Graubard: a binomial one, at the effective size of the sample.
"""

import math
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, stdtrit

Flags = NDArray[np.bool_]
Indexes = NDArray[np.intp]
Numbers = NDArray[np.float64]

OVERTURNED: Final = (
    "One other answer, in a stratum with a large weight, would put the estimate outside its own interval. "
    "It takes more answers from the large strata."
)

_TAIL: Final = 0.025
_FAR_HEAVIER: Final = 2.5  # Weights within this ratio of each other do not make an interval too narrow.
_ROUNDING: Final = 1e-24  # A variance below this is zero. One work among a billion gives 1e-18.


class Estimate(NamedTuple):
    """A figure, with its standard error and its 95% interval."""

    estimate: float
    se: float
    low: float
    high: float


class TooLittleData(Exception):
    """There is too little to go on for a figure. The message says why."""


class Respondents:
    """The works of a sample that have an answer. Those of each stratum are taken as its random sample."""

    def __init__(self, populations: Indexes, strata: Indexes, answered: Flags) -> None:
        """`populations` has a size for each stratum. The other two have an entry for each sampled work."""
        self.answered = answered
        self.sizes = np.bincount(strata[answered], minlength=len(populations))
        self._strata = strata
        self._weights = populations / self.sizes.clip(1)
        self._fpc = 1 - self.sizes / populations  # The finite-population correction.
        self.empty = np.flatnonzero(self.sizes == 0)
        """The strata that have no answer, which every figure leaves out."""
        self.lonely = np.flatnonzero((self.sizes == 1) & (self._fpc > 0))
        """The strata of several works with only one answer, whose variance can only be guessed."""

    def proportion(self, works: Indexes, hits: Flags) -> Estimate:
        """Estimate a domain's share of hits. `works` are its respondents. Raises `TooLittleData`."""
        shares = self._shares(works)
        share = 1.0 if hits.all() else float(shares @ hits)
        return self._estimate(works, share, shares * (hits - share))

    def checked(self, works: Indexes, hits: Flags, outside: Indexes | None = None) -> Estimate:
        """Like `proportion`, but raise `TooLittleData` if one answer could move it outside its interval.

        A stratum in which the rarer outcome was never seen adds nothing to the variance. If its weight is far
        above that of the strata in which the outcome was seen, the interval is too narrow.
        For a recall, `outside` has the respondents that another answer would turn into misses.
        """
        found = self.proportion(works, hits)
        strata = self._strata[works]
        share = found.estimate
        total = self._weights[strata].sum()
        rarer = strata[hits if share < 0.5 else ~hits]
        step = self._heaviest(strata, beside=rarer) / total if 0 < share < 1 else 0
        unseen = 0 if outside is None else self._heaviest(self._strata[outside], beside=strata)
        moved = (share + step if share < 0.5 else share - step, share / (1 + unseen / total))
        if found.low < found.high and not all(found.low <= each <= found.high for each in moved):
            raise TooLittleData(OVERTURNED)
        return found

    def kappa(self, works: Indexes, disagreement: Numbers, first: Numbers, second: Numbers) -> Estimate:
        """Estimate kappa. Raises `TooLittleData`.

        `disagreement` is the share of each work's pairs of answers that differ. For Cohen's kappa, `first`
        and `second` have a row for each work, with a 1 for that reviewer's answer. For Fleiss's, both have
        the share of the work's reviewers who gave each answer.
        """
        shares = self._shares(works)
        if np.count_nonzero((first + second).any(axis=0)) == 1:
            raise TooLittleData("Every answer is the same, so kappa is not defined.")
        by_first = shares @ first
        by_second = shares @ second
        slopes = first @ by_second + second @ by_first
        return self._beyond_chance(works, disagreement, 1 - float(by_first @ by_second), -slopes)

    def ac1(self, works: Indexes, disagreement: Numbers, answers: Numbers) -> Estimate:
        """Estimate Gwet's AC1. The arguments are those of Fleiss's `kappa`. Raises `TooLittleData`."""
        uses = self._shares(works) @ answers
        others = answers.shape[1] - 1
        if not others:
            raise TooLittleData("Only one label is known, so AC1 is not defined.")
        slopes = 2 * answers @ uses / others
        return self._beyond_chance(works, disagreement, 1 - (1 - float(uses @ uses)) / others, slopes)

    def _beyond_chance(self, works: Indexes, each: Numbers, by_chance: float, slopes: Numbers) -> Estimate:
        """Estimate 1 - disagreement / `by_chance`. `slopes` has each work's influence on `by_chance`.

        The interval is that of the disagreement, at the variance of the whole ratio, and then rescaled. So
        unlike a symmetric interval it does not shrink to nothing when the reviewers happen never to differ.
        """
        shares = self._shares(works)
        observed = 1.0 if (each == 1).all() else float(shares @ each)
        influence = each - observed - observed / by_chance * (slopes - shares @ slopes)
        _, se, low, high = self._estimate(works, observed, shares * influence)
        return Estimate(
            1 - observed / by_chance, se / by_chance, max(-1.0, 1 - high / by_chance), 1 - low / by_chance
        )

    def _shares(self, works: Indexes) -> Numbers:
        """The weights of a domain's respondents, scaled to add up to 1."""
        if len(works) < 2:
            raise TooLittleData(
                f"{'Only one' if len(works) else 'No'} answered work counts towards the figure."
            )
        weights: Numbers = self._weights[self._strata[works]]
        return weights / float(weights.sum())

    def _heaviest(self, strata: Indexes, beside: Indexes) -> float:
        """The largest weight among `strata` that far exceeds the mean weight of `beside`, or else 0."""
        weights = self._weights * (self._weights > _FAR_HEAVIER * self._weights[beside].mean())
        weights[beside] = 0
        return float(weights[strata].max(initial=0))

    def _estimate(self, works: Indexes, share: float, scores: Numbers) -> Estimate:
        strata = self._strata[works]
        count = len(works)
        within = np.bincount(strata, minlength=len(self.sizes))
        freedom = count - np.count_nonzero(within)
        if not freedom:
            raise TooLittleData("No two of the answered works share a stratum, so the variance is unknown.")
        variance = self._variance(strata, within, scores)
        if share in (0, 1):
            return Estimate(share, 0.0, *interval(share, count))
        if variance > _ROUNDING:
            size = share * (1 - share) / variance * (stdtrit(count - 1, _TAIL) / stdtrit(freedom, _TAIL)) ** 2
            return Estimate(share, math.sqrt(variance), *interval(share, size))
        # Either every work was counted, or those of each stratum just happen to be alike.
        held = within > 0
        is_whole_strata = (within == self.sizes)[held].all() and not self._fpc[held].any()
        if is_whole_strata or not self._fpc.any():
            return Estimate(share, 0.0, share, share)
        return Estimate(share, 0.0, *interval(share, count))

    def _variance(self, strata: Indexes, within: Indexes, scores: Numbers) -> float:
        """The variance of a total of scores. Respondents outside the domain count too, with a score of 0."""
        sizes = self.sizes
        # A lonely work is compared with the overall mean, which is 0. R calls this lonely.psu = "adjust".
        means = np.bincount(strata, scores, len(sizes)) / sizes.clip(1) * (sizes > 1)
        squares = np.bincount(strata, (scores - means[strata]) ** 2, len(sizes)) + (sizes - within) * means**2
        return float((self._fpc * sizes / (sizes - 1).clip(1)) @ squares)


def interval(share: float, size: float) -> tuple[float, float]:
    """The Clopper-Pearson 95% interval for a share of a simple random sample of this size."""
    hits = size * share
    misses = size * (1 - share)
    low = betaincinv(hits, misses + 1, _TAIL) if hits else 0
    high = betaincinv(hits + 1, misses, 1 - _TAIL) if misses else 1
    return float(low), float(high)
