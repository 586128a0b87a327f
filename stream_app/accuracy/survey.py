"""Estimating from people's answers about a sample, with intervals that hold while some are still unknown.

A work that has no answer yet, or whose answers conflict, may turn out either way. So an interval runs from
the lower end that it would have if all such works were misses, to the upper end if all were hits.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Final, NamedTuple

import numpy as np
from scipy.special import xlog1py, xlogy

from stream_app.accuracy.weighting import Flags, Indexes, Numbers, Share, Weights

_CLEAR_DROP: Final = 6  # A log-likelihood ratio, which chance gives in about one sample of a hundred.


@dataclass(frozen=True)
class Group:
    """Some of a sample's works, and the strata in which the population can have works like them."""

    works: Flags
    strata: Flags

    def __and__(self, other: "Group") -> "Group":
        return Group(self.works & other.works, self.strata & other.strata)

    @cached_property
    def indexes(self) -> Indexes:
        """The places of its works in the sample."""
        return np.flatnonzero(self.works)


class Outcome(NamedTuple):
    """What a share counts: hits / (hits + misses). A work that is neither is outside the share."""

    hits: Numbers
    """For each work 1 or 0, or a fraction if its answers conflict. So is `misses`."""
    misses: Numbers
    can_hit: Group
    """The works that some answer would make hits."""
    can_miss: Group


class Interval(NamedTuple):
    """A 95% interval, and within it the estimates that the unknown answers could lead to."""

    low: float
    least: float
    most: float
    high: float


class Estimate(NamedTuple):
    """A figure, with its standard error and its interval."""

    value: float | None
    """None if no answer counts towards it."""
    se: float | None
    interval: Interval
    works: int
    """The answered works that it rests on."""
    width_if_ruled: float | None = None
    """If it rests on conflicts, about how wide the interval will be once they are ruled on."""


DomainShare = tuple[Group, Estimate]


class Undefined(Exception):
    """A figure has no value, whatever the population is like. The message says why."""


def random_part(strata: Indexes, answered: Flags) -> Flags:
    """Mark the works as far as people have got in the sample's order, whether or not each has an answer.

    That order is random, so they are a random sample too. The answered works may not be, if people took them
    from a queue or passed over the hard ones. A stratum keeps its first work, and all if all are answered.
    """
    end = len(answered)
    while stop := _last_before_a_drop(answered[:end]):
        end = stop
    part: Flags = (np.arange(len(answered)) < end) | (np.bincount(strata, ~answered) == 0)[strata]
    part[np.unique(strata, return_index=True)[1]] = True
    return part


def _last_before_a_drop(answered: Flags) -> int | None:
    """Count the works after which the rate of answers falls by more than chance explains, if it does.

    Stopping wherever gaps happen to be few would pick a part that has too few of the hard works.
    """
    size = len(answered)
    total = int(answered.sum())
    first = np.arange(1, size)
    before = np.cumsum(answered, dtype=np.intp)[:-1]

    def fit(answers: Indexes | int, works: Indexes | int) -> Numbers:
        likelihood: Numbers = xlogy(answers, answers / works) + xlog1py(works - answers, -answers / works)
        return likelihood

    gains = fit(before, first) + fit(total - before, size - first) - fit(total, size)
    gains *= before * size > total * first
    return int(gains.argmax()) + 1 if gains.max(initial=0) > _CLEAR_DROP else None


class Survey:
    """The estimators for one question about a sample."""

    def __init__(self, populations: Indexes, strata: Indexes, answered: Flags, conflicts: Flags) -> None:
        """`populations` has a size for each stratum. The others have an entry for each work, in its order."""
        self._populations = populations
        self._strata = strata
        self._part = random_part(strata, answered)
        self.counted: Flags = self._part & answered
        """The works that estimates rest on. They include conflicts."""
        self.conflicts: Flags = self._part & conflicts
        self.gaps: Flags = self._part & ~answered
        """The works of the random part that have no answer."""
        self.sizes = np.bincount(strata[self.counted], minlength=len(populations))
        """How many works count in each stratum."""
        self._weights = self._part_weights = Weights(populations, self.sizes)
        if self.gaps.any():
            self._part_weights = Weights(populations, np.bincount(strata[self._part]))

    def share(self, domain: Group, outcome: Outcome) -> Estimate:
        """Estimate the share of hits in a domain."""
        return self._estimate(domain, outcome, Weights.share, domain.strata & outcome.can_miss.strata)

    def count(self, domain: Group, outcome: Outcome) -> Estimate:
        """Estimate the number of hits in a domain."""

        def of_strata(weights: Weights, strata: Indexes, hits: Numbers, _: Numbers) -> Share:
            return weights.share_of_strata(strata, hits, domain.strata)

        value, se, interval, works, width = self._estimate(domain, outcome, of_strata, domain.strata)
        size = int(self._populations @ domain.strata)
        value, se, width = (None if each is None else each * size for each in (value, se, width))
        return Estimate(value, se, Interval(*(each * size for each in interval)), works, width)

    def difference(self, outcome: Outcome, minuend: DomainShare, subtrahend: DomainShare) -> Estimate:
        """Estimate a domain's share minus another's. The two may overlap.

        The distances from each share to the ends of its interval are added in squares, as in Newcombe's
        method. A correlation counts only where it widens the result.
        """
        domain, first = minuend
        other, second = subtrahend
        value = se = None
        correlation = 0.0
        if first.value is not None and second.value is not None:
            value = first.value - second.value
            residuals = self._influence(domain, outcome, first.value)
            residuals -= self._influence(other, outcome, second.value)
            se = self._weights.linearised(value, 1, self._strata[self.counted], residuals).se
            if first.se and second.se:
                correlation = min(0, (first.se**2 + second.se**2 - se**2) / (2 * first.se * second.se))

        def apart(one: float, another: float) -> float:
            return math.sqrt(one**2 + another**2 - 2 * correlation * one * another)

        ours = first.interval
        theirs = second.interval
        least = ours.least - theirs.most
        most = ours.most - theirs.least
        low = max(-1.0, least - apart(ours.least - ours.low, theirs.high - theirs.most))
        high = min(1.0, most + apart(ours.high - ours.most, theirs.least - theirs.low))
        width = None
        if first.width_if_ruled is not None or second.width_if_ruled is not None:
            widths = (
                each.width_if_ruled or each.interval.high - each.interval.low for each in (first, second)
            )
            width = min(apart(*widths), high - low)
        return Estimate(value, se, Interval(low, least, most, high), first.works, width)

    def kappa(self, domain: Group, disagreement: Numbers, first: Numbers, second: Numbers) -> Estimate:
        """Estimate kappa. Raises `Undefined`.

        `disagreement` is the share of each work's pairs of answers that differ. For Cohen's kappa, `first`
        and `second` have a row for each work, with a 1 for that reviewer's answer. For Fleiss's, both have
        the share of the work's reviewers who gave each answer.
        """
        works, shares = self._paired(domain)
        first = first[works]
        second = second[works]
        if np.count_nonzero((first + second).any(axis=0)) == 1:
            raise Undefined("Every answer is the same, so kappa is not defined.")
        by_first = shares @ first
        by_second = shares @ second
        slopes = first @ by_second + second @ by_first
        return self._beyond_chance(domain, disagreement[works], 1 - float(by_first @ by_second), -slopes)

    def ac1(self, domain: Group, disagreement: Numbers, answers: Numbers) -> Estimate:
        """Estimate Gwet's AC1. The arguments are those of Fleiss's `kappa`. Raises `Undefined`."""
        works, shares = self._paired(domain)
        uses = shares @ answers[works]
        others = answers.shape[1] - 1
        if not others:
            raise Undefined("Only one label is known, so AC1 is not defined.")
        slopes = 2 * answers[works] @ uses / others
        return self._beyond_chance(domain, disagreement[works], 1 - (1 - float(uses @ uses)) / others, slopes)

    def _estimate(
        self,
        domain: Group,
        outcome: Outcome,
        ratio: Callable[[Weights, Indexes, Numbers, Numbers], Share | None],
        can_miss: Flags,
    ) -> Estimate:
        works = domain.indexes[self._part[domain.indexes]]
        strata = self._strata[works]
        hits = outcome.hits[works]
        misses = outcome.misses[works]
        can_hit = domain.strata & outcome.can_hit.strata
        gaps = self.gaps[works]
        conflicts = self.conflicts[works]
        cases = hits + misses
        found = ratio(self._weights, strata[~gaps], hits[~gaps], cases[~gaps])

        def interval_if_unknown(unknown: Flags) -> Interval:
            weights = self._part_weights
            if unknown.any():
                to_miss = np.where(unknown, outcome.can_miss.works[works], misses)
                to_hit = np.where(unknown, outcome.can_hit.works[works], hits)
                least = ratio(weights, strata, hits * ~unknown, hits * ~unknown + to_miss)
                most = ratio(weights, strata, to_hit, to_hit + misses * ~unknown)
            else:
                least = most = found if weights is self._weights else ratio(weights, strata, hits, cases)
            if not (least and most):
                return Interval(0.0, 0.0, 1.0, 1.0)
            # A hit in a heavy stratum adds so much variance that it can even lower the lower end.
            extremes = [least] if least is most else [least, most]
            low = min(weights.low(each, can_miss) for each in extremes)
            high = max(weights.high(each, can_hit) for each in extremes)
            return Interval(low, least.value, most.value, high)

        interval = interval_if_unknown(gaps | conflicts)
        count = int(np.count_nonzero(cases))
        if not (found and count):
            return Estimate(None, None, interval, 0)
        interval = interval._replace(low=min(interval.low, found.value), high=max(interval.high, found.value))
        ruled = interval_if_unknown(gaps) if conflicts.any() else None
        width = min(ruled.high - ruled.low, interval.high - interval.low) if ruled else None
        return Estimate(found.value, found.se, interval, count, width)

    def _influence(self, domain: Group, outcome: Outcome, share: float) -> Numbers:
        """How much a unit of each counted work's weight adds to a domain's share."""
        hits = (outcome.hits * domain.works)[self.counted]
        cases = hits + (outcome.misses * domain.works)[self.counted]
        return (hits - share * cases) / float(self._weights.by_stratum[self._strata[self.counted]] @ cases)

    def _paired(self, domain: Group) -> tuple[Indexes, Numbers]:
        """A domain's counted works, and their weights scaled to add up to 1. Raises `Undefined`."""
        works = domain.indexes[self.counted[domain.indexes]]
        if not len(works):
            raise Undefined("No work has sure answers from two reviewers.")
        weights = self._weights.by_stratum[self._strata[works]]
        return works, weights / float(weights.sum())

    def _beyond_chance(self, domain: Group, each: Numbers, by_chance: float, slopes: Numbers) -> Estimate:
        """Estimate 1 - disagreement / `by_chance`. `slopes` has each work's influence on `by_chance`.

        Both ends have the variance of the whole ratio. The lower allows for one more disagreement. The upper
        allows for one more agreement on a rare answer, which adds twice its weight to those by chance.
        """
        works, shares = self._paired(domain)
        strata = self._strata[works]
        observed = min(float(shares @ each), 1.0)
        residuals = each - observed - observed / by_chance * (slopes - shares @ slopes)
        base = float(self._weights.by_stratum[strata].sum())
        share = self._weights.linearised(observed, base, strata, residuals)
        value = 1 - observed / by_chance
        low = min(value, max(-1.0, 1 - self._weights.high(share, domain.strata) / by_chance))
        of_chance = self._weights.linearised(min(1 - value, 1), base * by_chance / 2, strata, residuals / 2)
        high = 1 - self._weights.low(of_chance, domain.strata)
        return Estimate(value, share.se / by_chance, Interval(low, value, value, high), len(works))
