"""The test that finds how far down a ranking of machine labels a sample bounds their error.

It is Learn then Test. The thresholds are fixed before any answer is read, and are tested in their order from
a few starts. Each start brings an equal part of the risk, a test that passes hands its risk on to the next,
and one that fails loses it. So the chance that any bad threshold passes is at most the risk.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice, pairwise
from typing import Final, NamedTuple

import numpy as np

from stream_app.accuracy.plan import MAX_SIZE
from stream_app.accuracy.weighting import Flags, Indexes, Numbers, Share, Weights
from stream_app.triage.likelihood import SCORE_WEIGHT, VOTE_WEIGHT

RISK: Final = 0.05
"""The chance that a bound is wrong, over all the times at which one sample may be tested."""

_STEPS: Final = 100
_USUAL_STARTS: Final = 5
_UNOPPOSED: Final = 1.5 * VOTE_WEIGHT + SCORE_WEIGHT  # A label that a teacher opposes has less confidence.
_PARTS: Final = 10  # An unfinished draw is also tested after each tenth of its works.
_RISK_OF_PARTS: Final = 0.2
_GROWTHS: Final = (1.25, 1.5, 2, 3, 5, 10, 20, 50)
_NOTABLE_GAIN: Final = 0.1  # Of the works that are still open.


class Result(IntEnum):
    """What people made of a sampled work's machine label. All but `RIGHT` count against it."""

    RIGHT = 0
    WRONG = 1
    UNSURE = 2
    CONFLICT = 3
    UNANSWERED = 4


@dataclass(frozen=True)
class Ranking:
    """Some machine labels, in steps from the most confident down. Each step includes those before it."""

    thresholds: Numbers
    """The least confidence of each step."""
    works: Indexes
    candidates: Indexes
    """Those of the works that would get the machine's label: they are wanted, and people gave them none."""
    refuted: Indexes
    """Those of the other works that are outside the sample, and whose label people found wrong."""
    first_steps: Indexes
    """For each of the sample's strata, the first step that can have works of it."""
    strangers: int = 0
    """The works that had no chance to be drawn. They may be in any step, and all wrong."""


def thresholds_of(confidences: Numbers) -> Numbers:
    """Cut confidences, from the highest down, at every hundredth and where the teachers begin to differ."""
    hundredths = np.quantile(confidences, np.arange(_STEPS) / _STEPS, method="lower")
    agreed = confidences.min(where=confidences > _UNOPPOSED, initial=hundredths[-1])
    return np.unique([*hundredths, agreed])[::-1]


def steps_of(thresholds: Numbers, confidences: Numbers) -> Indexes:
    """Give the first step that has each of these confidences. It is past the last for one that none has."""
    return np.searchsorted(-thresholds, -confidences)


def count_by_step(thresholds: Numbers, steps: Indexes) -> Indexes:
    """Count the works of each step, given each work's first."""
    return np.bincount(steps, minlength=len(thresholds))[: len(thresholds)].cumsum()


@dataclass(frozen=True)
class Evidence:
    """A sample's works, in its order, and what they say of a ranking's labels."""

    populations: Indexes
    """The size of each stratum."""
    draws: Sequence[int]
    """The sample's size after its first draw, and after each extension."""
    strata: Indexes
    steps: Indexes
    """Each work's first step, as `steps_of` gives it."""
    results: Indexes
    is_candidate: Flags


class Bound(NamedTuple):
    """A bound on the errors of a step."""

    step: int
    errors: float
    """At most so many of its candidates have a wrong label."""
    size: int
    """The test used the sample's first works, up to this number."""


class Forecast(NamedTuple):
    """What further answers would certify, if they are like those so far."""

    answers: int
    """The works that people would have to judge."""
    gain: int
    size: int | None
    """The size to extend the sample to. None if it has those works already."""


def best_bound(ranking: Ranking, evidence: Evidence, max_error: float) -> Bound | None:
    """Find the last step whose candidates' error is shown to be at most `max_error`."""
    found = (_Look(ranking, evidence, size).test(risk, max_error) for size, risk in _looks(evidence))
    return max(filter(None, found), key=lambda each: (each.step, -each.errors), default=None)


def nearest_miss(ranking: Ranking, evidence: Evidence, max_error: float) -> Bound | None:
    """Find the start with the lowest bound on its error, for a sample that certifies nothing."""
    bounds = []
    for size, risk in _looks(evidence):
        look = _Look(ranking, evidence, size)
        starts = look.starts(risk, max_error)
        bounds += [Bound(s, look.errors(s, risk / len(starts)), size) for s in starts if look.candidates(s)]
    return min(
        bounds, key=lambda each: (each.errors / ranking.candidates[each.step], -each.step), default=None
    )


def forecast(
    ranking: Ranking, evidence: Evidence, max_error: float, reached: Bound | None
) -> Forecast | None:
    """Find about the fewest further answers that would certify notably more labels than they cost."""
    drawn = evidence.draws[-1]
    still_open = ranking.candidates[-1] - (ranking.candidates[reached.step] if reached else 0)
    most = min(MAX_SIZE, evidence.populations.sum() / 2)  # Beyond that, people may as well judge the rest.
    next_risk = _risk_of_whole(len(evidence.draws) + 1)
    extensions = [(math.ceil(each * drawn), next_risk) for each in _GROWTHS if each * drawn <= most]
    for size, risk in (*sorted(_looks(evidence)), *extensions):
        answers = int(np.count_nonzero(evidence.results[:size] >= Result.CONFLICT)) + max(0, size - drawn)
        look = _LikelyLook(ranking, evidence, size / drawn)
        if answers and (bound := look.test(risk, max_error)):
            gain = look.candidates(bound.step) - (look.candidates(reached.step) if reached else 0)
            if gain >= max(answers, _NOTABLE_GAIN * still_open):
                return Forecast(answers, round(gain), size if size > drawn else None)
    return None


def _risk_of_whole(draw: int) -> float:
    """The risk of testing a draw, counted from 1, with all its works. Each draw has half the last one's."""
    return (1 - _RISK_OF_PARTS) * RISK / 2.0**draw


def _looks(evidence: Evidence) -> Iterator[tuple[int, float]]:
    """Yield the sizes at which to test a sample, each with its risk. However many, they add up to `RISK`."""
    for draw, (start, end) in enumerate(pairwise((0, *evidence.draws)), 1):
        yield end, _risk_of_whole(draw)
        size = end
        for part in reversed(range(1, _PARTS)):
            if Result.UNANSWERED in evidence.results[start:size]:  # Otherwise fewer works can show no more.
                size = start + (end - start) * part // _PARTS
                yield size, _RISK_OF_PARTS * RISK / 2**draw / (_PARTS - 1)


class _Look:
    """One test of a ranking, with a sample's first works. They are in a random order, so are a sample too."""

    def __init__(self, ranking: Ranking, evidence: Evidence, size: int) -> None:
        self._ranking = ranking
        self._populations = evidence.populations
        self._strata = evidence.strata[:size]
        self._steps = evidence.steps[:size]
        self._results = evidence.results[:size]
        self._sizes = np.bincount(self._strata, minlength=len(self._populations))
        self._weights = self._drawn_weights = Weights(self._populations, self._sizes)
        is_known = evidence.results == Result.WRONG
        is_known[:size] = self._results != Result.RIGHT
        known = evidence.steps[is_known & ~evidence.is_candidate]
        self._known = ranking.refuted + count_by_step(ranking.thresholds, known)

    def test(self, risk: float, max_error: float) -> Bound | None:
        """Test the steps in their order, and give the last that passes."""
        starts = self.starts(risk, max_error)
        best = None
        level = 0.0
        for step in range(len(self._ranking.thresholds)):
            level += risk / len(starts) if step in starts else 0
            if level:
                errors = self.errors(step, level)
                candidates = self.candidates(step)
                if errors > max_error * candidates:
                    level = 0
                elif candidates > 0:
                    best = Bound(step, max(0.0, errors), int(self._sizes.sum()))
        return best

    def starts(self, risk: float, max_error: float) -> set[int]:
        """Choose the starts, by which works were drawn and not by their answers.

        They are the first step that could pass, each with twice the works of the start before it, the last
        on which the teachers agree, and the very last. A sample too small to divide the risk has one or none.
        """
        ranking = self._ranking
        last = len(ranking.thresholds) - 1
        steps = np.union1d(self._steps.clip(max=last), last).tolist()  # No other step adds a sampled work.

        def could_pass(step: int, level: float) -> bool:
            works = self._works(step)
            flawless = self._weights.expected(works, np.zeros(len(works))) if works.any() else None
            return bool(self._most_errors(flawless, step, level) <= max_error * self.candidates(step))

        first = next((step for step in steps if could_pass(step, risk / _USUAL_STARTS)), None)
        if first is None:
            return {*islice((step for step in reversed(steps) if could_pass(step, risk)), 1)}
        starts = [first]
        while starts[-1] < last:
            starts.append(min(last, int(np.searchsorted(ranking.works, 2 * ranking.works[starts[-1]]))))
        last_agreed = int(np.count_nonzero(ranking.thresholds > _UNOPPOSED)) - 1
        return {*starts, max(first, last_agreed)}

    def candidates(self, step: int) -> float:
        """Count the labels that would be certified if a step passed."""
        return float(self._ranking.candidates[step])

    def errors(self, step: int, level: float) -> float:
        """Bound the number of those that are wrong."""
        inside = self._steps <= step
        against = (self._results[inside] != Result.RIGHT).astype(float)
        share = self._weights.share(self._strata[inside], against, np.ones(len(against)))
        return self._most_errors(share, step, level) - int(self._known[step])

    def _most_errors(self, share: Share | None, step: int, level: float) -> float:
        """Bound the number of wrong labels among all of a step's works, from their share in the sample."""
        works = self._ranking.works[step]
        if share is None:
            return np.inf
        has_some = self._ranking.first_steps <= step
        # If the weights add up to more, a heavy stratum has diluted the errors, or right works have left.
        errors = self._weights.high(share, has_some, level) * max(works, share.base)
        unsampled = self._populations @ (has_some & (self._sizes == 0))
        return float(errors + unsampled + self._ranking.strangers)

    def _works(self, step: int) -> Numbers:
        """Estimate a step's works in each stratum."""
        return self._drawn_weights.by_stratum * self._count(self._steps <= step)

    def _count(self, works: Flags) -> Indexes:
        return np.bincount(self._strata[works], minlength=len(self._populations))


class _LikelyLook(_Look):
    """The test that a sample is likely to give, with `growth` times its works, if all those are settled."""

    def __init__(self, ranking: Ranking, evidence: Evidence, growth: float) -> None:
        super().__init__(ranking, evidence, evidence.draws[-1])
        grown = np.minimum(np.ceil(growth * self._sizes).astype(np.intp), self._populations)
        self._added = (grown - self._sizes).clip(0) / self._populations
        self._sizes = grown
        self._weights = Weights(self._populations, grown)
        self._is_settled = self._results < Result.CONFLICT
        is_known = self._is_settled & (self._results != Result.RIGHT) & ~evidence.is_candidate
        self._known = ranking.refuted + count_by_step(ranking.thresholds, self._steps[is_known])

    def candidates(self, step: int) -> float:
        return super().candidates(step) - float(self._works(step) @ self._added)

    def errors(self, step: int, level: float) -> float:
        inside = (self._steps <= step) & self._is_settled
        if not inside.any():
            return np.inf
        settled = self._count(inside)
        against = self._count(inside & (self._results != Result.RIGHT))
        chances = np.where(settled, against / settled.clip(1), against.sum() / settled.sum())
        works = self._works(step)
        errors = self._most_errors(self._weights.expected(works, chances), step, level)
        return errors - float(self._known[step] + (works * self._added) @ chances)
