"""Every answer that was ever given about the works in some files, and the messages that an import adds."""

import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import Final, NamedTuple

import msgspec

from stream_app.messages import KafkaRecord, Message
from stream_app.records.vocabulary import Answer
from stream_app.review.challenges import is_challenged
from stream_app.review.imports.entries import Findings
from stream_app.routing.headers import SOURCE_HEADER
from stream_app.verdicts.ballots import TimedAnswer, latest
from stream_app.verdicts.exclusions import Exclusions
from stream_app.verdicts.log import Logged
from stream_app.verdicts.verdict import MAX_REVIEWERS, Verdict, reviewer_key

NOTE: Final = "note"  # A note is compared as if it answered a question of this name.

_OWN_TIME: Final = ("metacan.time", b"own")
_MAX_SOURCE_BYTES: Final = 1000
_IMPORT_MICROSECONDS: Final = 5 * 60 * 10**6  # An import has sent its answers this long after it dated them.


class Cell(NamedTuple):
    """The place of one person's answer to one question. She goes by her `reviewer_key`."""

    work_id: str
    reviewer: str
    final: bool
    question: str


class AnswerHistory:
    """The answers about the works in some files, by cell. An excluded person's bear only on her own."""

    def __init__(self, files: Sequence[Findings], now: int) -> None:
        """`now` is in milliseconds since 1970."""
        self.now = now
        self.exclusions = Exclusions()
        self.everyone = set[str]()
        """The key of each reviewer who has sent a verdict about any work."""
        self._reviewers = {entry.verdict.id: set[str]() for file in files for entry in file.entries}
        self._cells = defaultdict[Cell, list[TimedAnswer]](list)

    def read(self, logged: Logged) -> None:
        """Take in a message of the verdicts topic."""
        if logged.exclusion:
            self.exclusions.add(logged.exclusion)
        verdict = logged.verdict
        if verdict:
            self.everyone.add(reviewer_key(verdict.reviewer))
        if verdict and verdict.id in self._reviewers and self.admit(verdict):
            if _was_dated_by_its_import(verdict, logged.record):
                verdict = msgspec.structs.replace(verdict, not_before=verdict.time)
            for cell, value in cells_of(verdict):
                self.add(cell, TimedAnswer.of(verdict, value))

    def without_verdicts(self) -> set[str]:
        """The works of the files about which nothing was ever sent."""
        return {work_id for work_id, reviewers in self._reviewers.items() if not reviewers}

    def admit(self, verdict: Verdict) -> bool:
        """Count a verdict's reviewer among the work's, unless it has reached its limit."""
        reviewers = self._reviewers[verdict.id]
        reviewer = reviewer_key(verdict.reviewer)
        if len(reviewers) < MAX_REVIEWERS:
            reviewers.add(reviewer)
        return reviewer in reviewers

    def add(self, cell: Cell, timed: TimedAnswer) -> None:
        """Add one answer."""
        bisect.insort(self._cells[cell], timed, key=lambda each: each.rank)

    def of(self, cell: Cell) -> Sequence[TimedAnswer]:
        """A reviewer's answers to one question. The one that counts comes last."""
        return self._cells.get(cell, ())

    def other_rulings(self, cell: Cell) -> list[TimedAnswer]:
        """List other adjudicators' current rulings on a ruling's question. Only the latest of all counts."""
        if not cell.final or cell.question == NOTE:
            return []
        return self._standing(cell, self._reviewers[cell.work_id] - {cell.reviewer})

    def is_challenged(self, cell: Cell) -> bool:
        """Whether a cell holds the latest ruling, and the reviewers have since agreed against it."""
        hers = self.of(cell)[-1]
        if not cell.final or cell.question == NOTE or hers.value is None or cell.reviewer in self.exclusions:
            return False
        answers = self._standing(cell._replace(final=False), self._reviewers[cell.work_id])
        return latest([hers, *self.other_rulings(cell)]).rank == hers.rank and is_challenged(hers, answers)

    def _standing(self, cell: Cell, reviewers: Set[str]) -> list[TimedAnswer]:
        """List the answers that count in these reviewers' counterparts of a cell."""
        theirs = (self.of(cell._replace(reviewer=each)) for each in reviewers if each not in self.exclusions)
        return [past[-1] for past in theirs if past and past[-1].value is not None]


def cells_of(verdict: Verdict) -> Iterator[tuple[Cell, Answer | None]]:
    """Yield each answer of a verdict, and its note."""
    whose = verdict.id, reviewer_key(verdict.reviewer), verdict.final
    for question, answer in verdict.answers.items():
        yield Cell(*whose, question), answer
    if verdict.note is not None:
        yield Cell(*whose, NOTE), verdict.note


def message_of(verdict: Verdict, source: str) -> Message:
    """The message in which an import sends a verdict. `source` is its place in a file."""
    headers = [(SOURCE_HEADER, source.encode(errors="replace")[:_MAX_SOURCE_BYTES])]
    if verdict.not_before is None:
        headers.append(_OWN_TIME)
    return Message(verdict.id.encode(), msgspec.json.encode(verdict), headers)


def _was_dated_by_its_import(verdict: Verdict, record: KafkaRecord) -> bool:
    """Recognise an answer with no time that was imported before verdicts had `not_before`.

    It has only the source header, is encoded as we do it, and its time is about that of its message.
    """
    return (
        verdict.not_before is None
        and [name for name, _ in record.headers] == [SOURCE_HEADER]
        and 1000 * record.timestamp - verdict.microseconds < _IMPORT_MICROSECONDS
        and record.value == msgspec.json.encode(verdict)
    )
