"""Estimating from people's answers about a sample, with intervals that hold while some are still unknown.

A work that has no answer yet, or whose answers conflict, may turn out either way. So an interval runs from
the lower end that it would have if all such works were misses, to the upper end if all were hits.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stream_app.accuracy.random_part import random_part
from stream_app.accuracy.weighting import Flags, Indexes, Numbers, Share, Weights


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


class Survey:
    """The estimators for one question about a sample."""

    def __init__(self, populations: Indexes, strata: Indexes, answered: Flags, conflicts: Flags) -> None:
        """`populations` has a size for each stratum. The others have an entry for each work, in its order."""
        self._populations = populations
        self.strata = strata
        self._part = random_part(strata, answered)
        self.counted: Flags = self._part & answered
        """The works that estimates rest on. They include conflicts."""
        self.conflicts: Flags = self._part & conflicts
        self.gaps: Flags = self._part & ~answered
        """The works of the random part that have no answer."""
        self.sizes = np.bincount(strata[self.counted], minlength=len(populations))
        """How many works count in each stratum."""
        self.weights = self._part_weights = Weights(populations, self.sizes)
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
            se = self.weights.linearised(value, 1, self.strata[self.counted], residuals).se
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

    def _estimate(
        self,
        domain: Group,
        outcome: Outcome,
        ratio: Callable[[Weights, Indexes, Numbers, Numbers], Share | None],
        can_miss: Flags,
    ) -> Estimate:
        works = domain.indexes[self._part[domain.indexes]]
        strata = self.strata[works]
        hits = outcome.hits[works]
        misses = outcome.misses[works]
        can_hit = domain.strata & outcome.can_hit.strata
        gaps = self.gaps[works]
        conflicts = self.conflicts[works]
        cases = hits + misses
        found = ratio(self.weights, strata[~gaps], hits[~gaps], cases[~gaps])

        def interval_if_unknown(unknown: Flags) -> Interval:
            weights = self._part_weights
            if unknown.any():
                to_miss = np.where(unknown, outcome.can_miss.works[works], misses)
                to_hit = np.where(unknown, outcome.can_hit.works[works], hits)
                least = ratio(weights, strata, hits * ~unknown, hits * ~unknown + to_miss)
                most = ratio(weights, strata, to_hit, to_hit + misses * ~unknown)
            else:
                least = most = found if weights is self.weights else ratio(weights, strata, hits, cases)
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
        return (hits - share * cases) / float(self.weights.by_stratum[self.strata[self.counted]] @ cases)
