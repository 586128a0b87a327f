"""Certifying machine labels: finding those whose error a sample's answers bound."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray

from stream_app.accuracy.answers import WorkAnswers
from stream_app.accuracy.drift import MAX_DRIFT
from stream_app.accuracy.frame import Frame
from stream_app.accuracy.labels import MachineLabels
from stream_app.accuracy.sample import AnsweredSample
from stream_app.accuracy.weighting import Indexes, Numbers
from stream_app.catalog.columns import Mask
from stream_app.catalog.snapshot import Snapshot
from stream_app.labels.eligibility import find_eligible
from stream_app.labels.rows import BITS
from stream_app.labels.sources import Opinion, Source, machine_answer, peoples_label
from stream_app.labels.thresholds import (
    Evidence,
    Forecast,
    Ranking,
    Result,
    best_bound,
    count_by_step,
    forecast,
    nearest_miss,
    steps_of,
    thresholds_of,
)
from stream_app.policy.rerouting import opinions_of
from stream_app.records.vocabulary import AXES, ReviewStatus
from stream_app.triage.filters import FILTERS, Filters, Origin, Wanted
from stream_app.triage.likelihood import SCORE_WEIGHT, VOTE_WEIGHT
from stream_app.verdicts.resolution import read_resolution

Questions = NDArray[np.uint16]
"""A set of questions for each slot, as `BITS`."""

_HAS_A_YES: Final = SCORE_WEIGHT + VOTE_WEIGHT / 2  # Between the highest score with no yes, and a yes.
_OF_UNDECIDED: Final = {Source.CONFLICT: Result.CONFLICT, Source.UNRESOLVED: Result.UNSURE}


@dataclass(frozen=True)
class Finding:
    """What a sample shows of an axis's machine labels, of a head's yeses, or of its noes."""

    question: str
    answer: bool | None
    """None for an axis."""
    candidates: int
    """The wanted works that have such a label and none from people, and that the sample can speak for."""
    certified: int
    threshold: float | None
    """The least confidence of a certified label."""
    error: float | None
    """The bound on the certified labels' error. With none certified, the lowest of a failed test.

    None if the sample has too few such works to certify any, even if all were right.
    """
    results: Counter[Result]
    """What people made of the sampled works on which that bound rests."""
    forecast: Forecast | None

    @property
    def errors(self) -> int:
        """At most so many of the certified labels are wrong."""
        return math.floor((self.error or 0) * self.certified)


@dataclass(frozen=True)
class Certificate:
    """The machine labels that a sample certifies, with the evidence."""

    answered: AnsweredSample
    max_error: float
    certified: Questions
    findings: list[Finding]
    outside: int
    """The wanted works that do not pass the sample's filters, or have no model version that it saw."""
    later: int
    """Those that are known to have been added or relabelled since the draw."""
    strangers: int
    """As `Eligible` has them."""
    lone: int
    """The sampled works whose answer counts, but still waits for another reviewer's."""
    left_out: int
    """The works that the bound covers but that are not wanted, so their errors count against the rest."""


def certify(
    snapshot: Snapshot,
    answered: AnsweredSample,
    wanted: Wanted,
    questions: Sequence[str],
    max_error: float,
    min_reviewers: int,
) -> Certificate:
    """Certify the wanted works' labels. Raises `Failure` if too many have changed since the draw."""
    certifier = _Certifier(snapshot, answered, wanted, max_error, min_reviewers)
    asked = [each for each in questions if each in BITS and each in answered.sample.design.questions]
    findings = [finding for question in asked for finding in certifier.certify(question)]
    eligible = certifier.eligible
    too_few = range(min_reviewers, answered.sample.design.reviewers)

    def is_lone(answers: WorkAnswers) -> bool:
        given = filter(None, map(answers.resolved.get, asked))
        return any(
            each.answer is not None and not each.has_ruling and each.reviewers in too_few for each in given
        )

    return Certificate(
        answered,
        max_error,
        certifier.certified,
        findings,
        outside=int(np.count_nonzero(certifier.wanted & ~eligible.passing)),
        later=int(np.count_nonzero(certifier.wanted & eligible.passing & ~eligible.works)),
        strangers=eligible.strangers,
        lone=sum(map(is_lone, answered.answers.works.values())),
        left_out=int(np.count_nonzero(certifier.domain & ~certifier.wanted)),
    )


class _Certifier:
    """Puts the catalog's works and a sample's answers into the terms of `thresholds`."""

    def __init__(
        self,
        snapshot: Snapshot,
        answered: AnsweredSample,
        wanted: Wanted,
        max_error: float,
        min_reviewers: int,
    ) -> None:
        self._snapshot = snapshot
        self._answered = answered
        self._max_error = max_error
        self._min_reviewers = min_reviewers
        self._labels = MachineLabels(answered.sample)
        self.eligible = find_eligible(snapshot, self._labels, wanted)
        self._opinions = [*map(opinions_of, self.eligible.current)]
        self.wanted = snapshot.wanted(wanted)
        # A list or a filter on answers may drop just the sampled works that are wrong, so these only remove
        # candidates. The other filters narrow what is tested, which makes the bound true of the file.
        given = wanted.filters.given
        on_records = {name: given[name] for name in given if FILTERS[name].origin is not Origin.TOPIC}
        self.domain = self.eligible.works & snapshot.passing(Filters(**on_records))
        self._judged, self._refuted = self._read_answers()
        self._frame = self._frame_if_it_holds()
        self.certified: Questions = np.zeros(snapshot.size, np.uint16)

    def certify(self, question: str) -> Iterator[Finding]:
        """Test a question's labels, a head's yeses apart from its noes, and add to `certified`."""
        scores = self._snapshot.by_slot(f"score:{question}", np.nan)
        scores[~self.domain] = np.nan
        if question in AXES:
            yield self._test(question, None, scores)
        else:
            yield self._test(question, True, np.where(scores > _HAS_A_YES, scores, np.nan))
            yield self._test(question, False, np.where(scores < _HAS_A_YES, 1 - scores, np.nan))

    def _test(self, question: str, answer: bool | None, confidences: Numbers) -> Finding:
        """Test the labels that have a confidence. The other slots have NaN."""
        bit = BITS[question]
        inside = ~np.isnan(confidences)
        candidates = inside & self.wanted & (self._judged & bit == 0)
        if not candidates.any():
            return Finding(question, answer, 0, 0, None, None, Counter(), None)
        thresholds = thresholds_of(confidences[inside])
        steps = steps_of(thresholds, confidences)
        counted = (inside, candidates, self._refuted & bit != 0)
        works, by_step, refuted = (count_by_step(thresholds, steps[each]) for each in counted)
        first_steps = self._first_steps(thresholds, confidences)
        ranking = Ranking(thresholds, works, by_step, refuted, first_steps, self.eligible.strangers)
        evidence = self._evidence(question, steps, candidates, beyond=len(thresholds))
        bound = best_bound(ranking, evidence, self._max_error)
        if bound:
            self.certified[candidates & (steps <= bound.step)] |= bit
        is_complete = bound and by_step[bound.step] == by_step[-1]
        tested = bound or nearest_miss(ranking, evidence, self._max_error)
        step, errors, size = tested or (len(thresholds) - 1, math.inf, evidence.draws[-1])
        return Finding(
            question,
            answer,
            candidates=int(by_step[-1]),
            certified=int(by_step[step]) if bound else 0,
            threshold=float(thresholds[step]) if bound else None,
            error=min(1.0, errors / by_step[step]) if tested else None,
            results=Counter(map(Result, evidence.results[:size][evidence.steps[:size] <= step])),
            forecast=None if is_complete else forecast(ranking, evidence, self._max_error, bound),
        )

    def _evidence(self, question: str, steps: Indexes, candidates: Mask, beyond: int) -> Evidence:
        """List the sample's works. Those that are not eligible get the step `beyond` the last."""
        labels = self._labels
        eligible = self.eligible
        its_steps = np.full(len(labels.works), beyond)
        its_steps[eligible.places] = steps[eligible.slots]
        is_candidate = np.zeros(len(labels.works), bool)
        is_candidate[eligible.places] = candidates[eligible.slots]
        results = np.full(len(labels.works), Result.RIGHT)
        pairs = zip(eligible.current, self._opinions, strict=True)
        results[eligible.places] = [self._result(work.id, question, each[question]) for work, each in pairs]
        return Evidence(
            labels.populations, labels.sample.sizes, labels.strata, its_steps, results, is_candidate
        )

    def _result(self, work_id: str, question: str, opinion: Opinion) -> Result:
        answers = self._answered.answers.works.get(work_id)
        label = peoples_label(answers.resolved.get(question), self._min_reviewers) if answers else None
        if label is None:
            return Result.UNANSWERED
        answer, source = label
        return _OF_UNDECIDED.get(source, Result.RIGHT if answer == machine_answer(opinion) else Result.WRONG)

    def _read_answers(self) -> tuple[Questions, Questions]:
        """Find the labels that come from people, and those outside the sample that refute the machine's."""
        snapshot = self._snapshot
        judged = np.zeros(snapshot.size, np.uint16)
        refuted = np.zeros(snapshot.size, np.uint16)
        slots = np.flatnonzero(self.domain & ~snapshot.having("status", [ReviewStatus.UNREVIEWED]))
        for slot, work in zip(slots, snapshot.works(slots), strict=True):
            resolution = read_resolution(work.resolution)
            answers = resolution.answers if resolution else {}
            for question, opinion in opinions_of(work).items():
                if label := peoples_label(answers.get(question), self._min_reviewers):
                    judged[slot] |= BITS[question]
                    # One person's slip would pass for an error that the candidates then cannot have.
                    is_settled = label[1] in (Source.ADJUDICATED, Source.AGREED)
                    if is_settled and label[0] != machine_answer(opinion):
                        refuted[slot] |= BITS[question]
        refuted[self.eligible.slots] = 0
        return judged, refuted

    def _frame_if_it_holds(self) -> Frame | None:
        """Divide today's works into the sample's strata, unless works may have left theirs."""
        sample = self._answered.sample
        if self.eligible.has_hidden_relabelling or not self.domain.any():
            return None
        frame = Frame.like(self._snapshot, self.eligible.works, sample.design)
        then = (sample.works[place].stratum for place in self.eligible.places)
        moved = sum(map(str.__ne__, then, frame.strata_of(self.eligible.slots)))
        return frame if moved <= MAX_DRIFT * len(self.eligible.slots) else None

    def _first_steps(self, thresholds: Numbers, confidences: Numbers) -> Indexes:
        strata = self._answered.sample.design.strata
        highest = self._frame.highest(confidences) if self._frame else {}
        return steps_of(thresholds, np.array([highest.get(each.name, np.inf) for each in strata]))
