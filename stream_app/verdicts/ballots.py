"""The ballots of a work: each reviewer's latest answer to each question. They are the rows of a table.

Of two answers the later is kept, and a tie is settled by the answers themselves. So the same verdicts give
the same ballots in any order, however often they come. An answer that was taken back stays as None, with its
time, to keep an older copy out. Fields are stored by position, so a new one goes last and has a default.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Final

import msgspec

from stream_app.records.refusal import Code, Refusal
from stream_app.records.titles import title_digest
from stream_app.records.vocabulary import Answer
from stream_app.verdicts.verdict import MAX_REVIEWERS, Verdict, date_of, microseconds_of, reviewer_key


class TimedAnswer(msgspec.Struct, array_like=True, frozen=True, omit_defaults=True, gc=False):
    """An answer or a note, with the times of its verdict in microseconds since 1970."""

    time: int
    value: Answer | None
    not_before: int | None = None
    guide: int | None = None
    title: int | None = None
    """The digest of the title that she read."""

    @classmethod
    def of(cls, verdict: Verdict, value: Answer | None) -> "TimedAnswer":
        """Give an answer or a note the times, the guide and the title of a verdict."""
        not_before = None if verdict.not_before is None else microseconds_of(verdict.not_before)
        title = None if verdict.title is None else title_digest(verdict.title)
        return cls(verdict.microseconds, value, not_before, verdict.guide, title)

    @property
    def has_own_time(self) -> bool:
        """Whether `time` is when she answered, and not only when the answer came in."""
        return self.not_before is None

    @property
    def earliest(self) -> int:
        """The earliest time at which it may have been given."""
        return self.time if self.not_before is None else self.not_before

    @property
    def rank(self) -> tuple[int, int, str]:
        """The sort key by which the highest answer counts: by time, then by the alphabet. None loses a tie.

        An answer with no time of its own ranks as early as it may be, so it never wins by coming in late.
        """
        return self.earliest, self.time, "" if self.value is None else str(self.value)

    def dated(self, verdict: Verdict) -> Verdict:
        """A copy of a verdict that has these times."""
        not_before = None if self.not_before is None else date_of(self.not_before)
        return msgspec.structs.replace(verdict, time=date_of(self.time), not_before=not_before)


class Ballot(msgspec.Struct, array_like=True):
    """One person's latest answers about a work, either as a reviewer or, if `final`, as an adjudicator."""

    reviewer: str
    final: bool
    answers: dict[str, TimedAnswer]
    note: TimedAnswer | None = None
    synthetic: bool = False
    """Whether any of its verdicts was synthetic."""
    excluded: bool = False
    """Whether its reviewer is excluded, so that it does not count."""

    @property
    def standing(self) -> dict[str, Answer]:
        """The answers that were not taken back."""
        return {question: timed.value for question, timed in self.answers.items() if timed.value is not None}

    @property
    def note_text(self) -> str | None:
        """The note, unless there is none or it was taken back."""
        return str(self.note.value) if self.note and self.note.value else None

    @property
    def time(self) -> int:
        """When it last changed, in microseconds since 1970."""
        return max(timed.time for timed in (*self.answers.values(), self.note) if timed)

    @property
    def changed_at(self) -> datetime:
        """When it last changed, as a `datetime`."""
        return date_of(self.time)

    def summary(self) -> dict[str, object]:
        """Its present answers and note, as `show` prints it in JSON."""
        given = {"answers": self.standing, "note": self.note_text, "time": self.changed_at}
        marks = {"synthetic": self.synthetic, "excluded": self.excluded}
        return {"reviewer": self.reviewer, "final": self.final, **given, **marks}

    def verdicts(self) -> Iterator[Verdict]:
        """Yield a verdict with no id for each answer and the note. Cast together, they give this ballot."""
        blank = Verdict("", self.reviewer, {}, self.changed_at, self.final, synthetic=self.synthetic)
        for question, timed in self.answers.items():
            yield timed.dated(msgspec.structs.replace(blank, answers={question: timed.value}))
        if self.note:
            yield self.note.dated(msgspec.structs.replace(blank, note=str(self.note.value)))


class Ballots(msgspec.Struct, array_like=True):
    """A work's row. `revision` is that of the latest message about the work on the reviewed topic."""

    revision: int = 0
    each: list[Ballot] = []

    @property
    def counted(self) -> list[Ballot]:
        """The ballots of the people who are not excluded."""
        return [ballot for ballot in self.each if not ballot.excluded]

    def by_question(self) -> dict[str, tuple[list[TimedAnswer], list[TimedAnswer]]]:
        """Gather the reviewers' answers and the rulings that count, for each question that has any."""
        found: dict[str, tuple[list[TimedAnswer], list[TimedAnswer]]] = {}
        for ballot in self.counted:
            for question in ballot.standing:
                answers, rulings = found.setdefault(question, ([], []))
                (rulings if ballot.final else answers).append(ballot.answers[question])
        return found

    def of(self, reviewer: str, *, final: bool) -> Ballot | None:
        """Find one person's ballot."""
        key = reviewer_key(reviewer)
        return next((b for b in self.each if b.final == final and reviewer_key(b.reviewer) == key), None)

    def cast(self, verdict: Verdict) -> bool:
        """Add a verdict, and return whether it changed anything. Raises `Refusal` past `MAX_REVIEWERS`."""
        ballot = self.of(verdict.reviewer, final=verdict.final)
        if ballot is None:
            _check_count([verdict.reviewer, *(each.reviewer for each in self.each)])
            ballot = Ballot(verdict.reviewer, verdict.final, {})
            self.each.append(ballot)
            self.each.sort(key=lambda each: (each.final, reviewer_key(each.reviewer)))
        before = ballot.reviewer, dict(ballot.answers), ballot.note, ballot.synthetic
        ballot.synthetic |= verdict.synthetic
        ballot.reviewer = min(ballot.reviewer, verdict.reviewer)
        for question, answer in verdict.answers.items():
            ballot.answers[question] = latest([TimedAnswer.of(verdict, answer), ballot.answers.get(question)])
        if verdict.note is not None:
            ballot.note = latest([TimedAnswer.of(verdict, verdict.note), ballot.note])
        return before != (ballot.reviewer, ballot.answers, ballot.note, ballot.synthetic)

    def merge_spellings(self) -> bool:
        """Merge ballots that an earlier release kept apart for the spelling of a name. False if none is."""
        if len({(each.final, reviewer_key(each.reviewer)) for each in self.each}) == len(self.each):
            return False
        verdicts = [verdict for each in self.each for verdict in each.verdicts()]
        self.each = []
        for verdict in verdicts:
            self.cast(verdict)
        return True


def decode_ballots(row: bytes) -> Ballots:
    """Decode a work's row, with one ballot for each person and role."""
    ballots = decode_as_stored(row)
    ballots.merge_spellings()
    return ballots


def is_cast(verdict: Verdict, row: bytes | None) -> bool:
    """Whether a work's row already has each answer of a verdict, or a later one in its place."""
    try:
        return row is not None and not decode_ballots(row).cast(verdict)
    except Refusal:
        return False


def latest(candidates: Iterable[TimedAnswer | None]) -> TimedAnswer:
    """Pick the answer that counts, which has the highest `rank`. There must be at least one."""
    return max(filter(None, candidates), key=lambda timed: (timed.rank, timed.guide or 0, timed.title or -1))


def _check_count(reviewers: Iterable[str]) -> None:
    if len({*map(reviewer_key, reviewers)}) > MAX_REVIEWERS:
        raise Refusal(
            Code.TOO_LARGE, f"reviewer: the work has reached its limit of {MAX_REVIEWERS} reviewers"
        )


# Not JSON, in which a character of a note can take six bytes.
encode_ballots: Final = msgspec.msgpack.Encoder().encode
decode_as_stored: Final = msgspec.msgpack.Decoder(Ballots).decode
