"""The report on the reviewers: how much each has answered, how fast, and how like the others."""

import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Final, NamedTuple

from msgspec import Struct

from stream_app.accuracy.sample import Sample
from stream_app.records.vocabulary import UNSURE, Answer
from stream_app.review.agreement import Gap, Pairings
from stream_app.review.page.practice import PracticeScore
from stream_app.review.page.reviewers import Reviewer
from stream_app.verdicts.ballots import Ballots, latest
from stream_app.verdicts.exclusions import Exclusions
from stream_app.verdicts.verdict import reviewer_key

BREAK_SECONDS: Final = 15 * 60


class Pair(Struct, frozen=True):
    """A reviewer's agreement with one other, on the works of which both answered the same question."""

    reviewer: str
    agreement: float
    works: int


class ReviewerRow(Struct, frozen=True):
    """One reviewer's figures. A share is None where there is nothing to divide by."""

    reviewer: str
    answers: int
    """Her standing answers to questions, without her rulings."""
    agreement: float | None
    """The share of equal answers over all her pairings with reviewers who are not excluded."""
    overruled: int
    unsure: float | None
    median_seconds: float | None
    excluded: bool
    ruled: int
    """Her answers to questions that have a ruling, of which `overruled` differ from it."""
    works: int
    rulings: int
    pairs: list[Pair]
    stands_apart: bool
    why_excluded: str | None
    practice_answers: int
    practice_score: float | None


class ReviewersReport(NamedTuple):
    """A row for each reviewer, by the alphabet, and the figures of those who stand apart, by name."""

    rows: list[ReviewerRow]
    apart: dict[str, Gap]


class _Event(NamedTuple):
    time: int
    work_id: str
    is_asked: bool


class _Tally:
    """What the ballots say of each reviewer, by her key."""

    def __init__(self, sample: Sample | None) -> None:
        self._ids = {work.id for work in sample.works} if sample else None
        self._questions = sample.design.questions if sample else ()
        self.names: dict[str, str] = {}
        self.counts = defaultdict[str, Counter[str]](Counter)
        self.events = defaultdict[str, set[_Event]](set)

    def add(self, work_id: str, ballots: Ballots) -> dict[str, dict[str, Answer]]:
        """Count one work's ballots, and return the reviewers' answers by question."""
        rulings = {name: latest(found).value for name, (_, found) in ballots.by_question().items() if found}
        given = defaultdict[str, dict[str, Answer]](dict)
        for ballot in ballots.each:
            key = reviewer_key(ballot.reviewer)
            asked = {name: each for name, each in ballot.standing.items() if self._is_asked(work_id, name)}
            # All her work tells when she began the next, also that outside the sample.
            for name, timed in ballot.answers.items():
                if timed.has_own_time:
                    self.events[key].add(_Event(timed.time, work_id, name in asked and not ballot.final))
            if asked or self._ids is None:
                self.names[key] = min(self.names.get(key, ballot.reviewer), ballot.reviewer)
            counts = self.counts[key]
            if ballot.final:
                counts["rulings"] += len(asked)
                continue
            counts["works"] += bool(asked)
            for name, answer in asked.items():
                given[name][key] = answer
                counts["answers"] += 1
                counts["unsure"] += answer == UNSURE
                counts["ruled"] += name in rulings
                counts["overruled"] += rulings.get(name, answer) != answer
        return given

    def _is_asked(self, work_id: str, question: str) -> bool:
        return self._ids is None or (work_id in self._ids and question in self._questions)


def report_of(
    ballots: Iterable[tuple[str, Ballots]],
    linked: Iterable[Reviewer],
    exclusions: Exclusions,
    practice: Mapping[str, PracticeScore],
    sample: Sample | None = None,
) -> ReviewersReport:
    """Report on everybody who has a ballot or a reviewer's link, or has practised.

    `practice` is by `reviewer_key`. With a `sample`, only the answers to its questions about its works count.
    """
    tally = _Tally(sample)
    works = [tally.add(work_id, each) for work_id, each in ballots]
    names = {key: score.reviewer for key, score in practice.items()}
    names |= tally.names | {each.key: each.name for each in linked if not each.viewer}
    excluded = {reviewer_key(each.reviewer): each.why for each in exclusions.in_force()}
    pairings = Pairings(works, sorted(names), excluded)
    apart = pairings.apart()

    def row(key: str) -> ReviewerRow:
        counts = tally.counts[key]
        _, practised, right = practice.get(key, ("", 0, 0))
        return ReviewerRow(
            reviewer=names[key],
            answers=counts["answers"],
            agreement=pairings.overall(key),
            overruled=counts["overruled"],
            unsure=counts["unsure"] / counts["answers"] if counts["answers"] else None,
            median_seconds=_pace(tally.events[key]),
            excluded=key in excluded,
            ruled=counts["ruled"],
            works=counts["works"],
            rulings=counts["rulings"],
            pairs=[Pair(names[other], *each) for other, each in pairings.by_partner(key).items()],
            stands_apart=key in apart,
            why_excluded=excluded.get(key) or None,
            practice_answers=practised,
            practice_score=right / practised if practised else None,
        )

    return ReviewersReport([*map(row, sorted(names))], {names[key]: gap for key, gap in apart.items()})


def _pace(events: Iterable[_Event]) -> float | None:
    """The median time from her last answer about one work to her last about the next, without breaks."""
    visits = [[*run] for _, run in itertools.groupby(sorted(events), lambda event: event.work_id)]
    spans = [
        (visit[-1].time - before[-1].time) / 1e6
        for before, visit in itertools.pairwise(visits)
        if any(event.is_asked for event in visit)
    ]
    working = [seconds for seconds in spans if seconds <= BREAK_SECONDS]
    # Zero means that most of her works share one time, which is then that of a file.
    return (statistics.median(working) or None) if working else None
