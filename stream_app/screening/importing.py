"""Compares the answers in files with all that the verdicts topic holds, and makes the messages to send.

An answer with no time is given the time of its import, so it would always win. It is therefore held back if
the reviewer gave it before and has corrected it since: a cell that she changed back looks like an old copy.
"""

import bisect
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import PurePath
from typing import Final

import msgspec

from stream_app.export.answers import spelled
from stream_app.kafka.writing import Addressed
from stream_app.messages import KafkaRecord, Message
from stream_app.pipeline.headers import SOURCE_HEADER
from stream_app.records.refusal import Refusal, excerpt
from stream_app.review.ballots import Said, latest
from stream_app.review.verdicts import (
    MAX_REVIEWERS,
    Answer,
    Verdict,
    date_of,
    read_verdict,
    reviewer_key,
)
from stream_app.screening.entries import Entry, Findings, Timing

_NOTE: Final = "note"  # A note is compared as if it answered a question of this name.
_NO_ROOM: Final = f"the work has reached its limit of {MAX_REVIEWERS} reviewers"
_MAX_SOURCE_BYTES: Final = 1000

_Cell = tuple[str, str, bool, str]  # A work, a reviewer, whether it is a ruling, and a question.


class Outcome(StrEnum):
    """What becomes of one answer."""

    NEW = "new"
    CHANGED = "changed"
    KNOWN = "already known"
    OUTDATED = "outdated"
    REFUSED = "refused"


class History:
    """Every answer that was ever given about the works in some files."""

    def __init__(self, files: Sequence[Findings], now: int) -> None:
        """`now` is in milliseconds since 1970."""
        self.now = now
        self._reviewers = {entry.verdict.id: set[str]() for file in files for entry in file.entries}
        self._cells: dict[_Cell, list[Said]] = {}

    def read(self, record: KafkaRecord) -> None:
        """Take in a message of the verdicts topic, unless a worker refuses it."""
        try:
            verdict = read_verdict(record.message(), record.timestamp, self.now)
        except Refusal:
            return
        if verdict.id in self._reviewers and self.admit(verdict):
            for cell, what in _cells_of(verdict):
                self.add(cell, Said(verdict.microseconds, what))

    def admit(self, verdict: Verdict) -> bool:
        """Count a verdict's reviewer among the work's, unless it has reached its limit."""
        reviewers, reviewer = self._reviewers[verdict.id], reviewer_key(verdict.reviewer)
        if len(reviewers) < MAX_REVIEWERS:
            reviewers.add(reviewer)
        return reviewer in reviewers

    def add(self, cell: _Cell, said: Said) -> None:
        """Add one answer."""
        bisect.insort(self._cells.setdefault(cell, []), said, key=lambda each: each.rank)

    def of(self, cell: _Cell) -> Sequence[Said]:
        """A reviewer's answers to one question. The one that counts comes last."""
        return self._cells.get(cell, ())


@dataclass
class Plan:
    """What an import comes to."""

    answers: Counter[Outcome] = field(default_factory=Counter)
    notes: Counter[Outcome] = field(default_factory=Counter)
    remarks: dict[Outcome, list[str]] = field(default_factory=lambda: {outcome: [] for outcome in Outcome})
    """A line with its place for each answer that is changed, outdated, or refused only now."""
    renewed: int = 0
    """The known answers and notes that are sent again, since the file gives them a later time."""
    messages: list[Addressed] = field(default_factory=list)

    def record(self, entry: Entry, question: str, outcome: Outcome, remark: str) -> None:
        """Count one answer or note."""
        is_note = question == _NOTE and outcome is not Outcome.REFUSED
        (self.notes if is_note else self.answers)[outcome] += 1
        if remark:
            self.remarks[outcome].append(f"{entry.place}: {entry.verdict.id} {question}: {remark}")


def plan_import(files: Sequence[Findings], history: History, *, overwrite: bool = False) -> Plan:
    """Decide on every answer. With `overwrite`, one that is outdated is sent as a new correction."""
    plan, rivals = Plan(Counter({Outcome.REFUSED: sum(file.refused for file in files)})), _rivals_in(files)
    last_words = _last_words_in(files)
    folders = {file.name: file.name.removesuffix(PurePath(file.name).name) for file in files}
    entries = [(entry, folders[file.name]) for file in files for entry in file.entries]
    entries.sort(key=lambda each: each[0].verdict.microseconds if each[0].timing.has_time else math.inf)
    for entry, folder in entries:
        has_room, to_send = history.admit(entry.verdict), dict[int, dict[str, Answer | None]]()
        for cell, what in _cells_of(entry.verdict):
            question, past = cell[-1], history.of(cell)
            if barred := rivals.get((id(entry), question)) if has_room else (Outcome.REFUSED, _NO_ROOM):
                plan.record(entry, question, *barred)
                continue
            own = Said(entry.verdict.microseconds, what)
            outcome, time = _judge(own, entry.timing, past, 1000 * history.now)
            if outcome is Outcome.OUTDATED and entry.timing is Timing.EXACT and own != last_words[cell]:
                outcome = Outcome.KNOWN  # The import itself has a later answer.
            elif outcome is Outcome.OUTDATED and overwrite:
                outcome, time = Outcome.CHANGED, _after(past[-1], 1000 * history.now)
            plan.record(entry, question, outcome, _remark(outcome, what, past))
            if time is not None:
                plan.renewed += outcome is Outcome.KNOWN
                history.add(cell, Said(time, what))
                to_send.setdefault(time, {})[question] = what
        plan.messages += (_message(entry, folder, time, answers) for time, answers in to_send.items())
    return plan


def _judge(own: Said, timing: Timing, past: Sequence[Said], now: int) -> tuple[Outcome, int | None]:
    """An answer's outcome, and the time in microseconds with which to send it, if it is to be sent."""
    if not past:
        return Outcome.NEW, own.time if timing.has_time else now
    current = past[-1]
    is_dated = timing is Timing.EXACT or (
        timing is Timing.FIRST and all(own.time != each.time for each in past)
    )
    if is_dated and own.rank > current.rank:  # Even the same answer is sent: its time keeps older ones out.
        return Outcome.KNOWN if own.what == current.what else Outcome.CHANGED, own.time
    if own.what == current.what:
        return Outcome.KNOWN, None
    if is_dated or any(own.what == each.what for each in past):
        return Outcome.OUTDATED, None
    return Outcome.CHANGED, _after(current, now)


def _after(current: Said, now: int) -> int:
    """The time of a correction. The answer that it replaces may be from a clock that is ahead."""
    return max(now, current.time + 1)


def _cells_of(verdict: Verdict) -> Iterator[tuple[_Cell, Answer | None]]:
    whose = verdict.id, reviewer_key(verdict.reviewer), verdict.final
    for question, answer in verdict.answers.items():
        yield (*whose, question), answer
    if verdict.note is not None:
        yield (*whose, _NOTE), verdict.note


def _last_words_in(files: Sequence[Findings]) -> dict[_Cell, Said]:
    """Find each reviewer's latest answer among those that have an exact time."""
    found: dict[_Cell, Said] = {}
    for entry in (entry for file in files for entry in file.entries if entry.timing is Timing.EXACT):
        for cell, what in _cells_of(entry.verdict):
            found[cell] = latest([Said(entry.verdict.microseconds, what), found.get(cell)])
    return found


def _rivals_in(files: Sequence[Findings]) -> dict[tuple[int, str], tuple[Outcome, str]]:
    """Find the answers that another in the same import contradicts, where no time tells which is later.

    They are keyed by the entry's identity and the question. Only JSON's lines have an order of their own.
    """
    claims: dict[tuple[_Cell, int | None], list[tuple[Findings, Entry, Answer | None]]] = {}
    for file in files:
        for entry in file.entries:
            if entry.timing is not Timing.EXACT:
                time = entry.verdict.microseconds if entry.timing.has_time else None
                for cell, what in _cells_of(entry.verdict):
                    claims.setdefault((cell, time), []).append((file, entry, what))
    rivals = {}
    for ((*_, question), _), same in claims.items():
        if len(places := {what: entry.place for _, entry, what in same}) == 1:
            continue
        is_log = all(file is same[0][0] and entry.timing is Timing.IN_ORDER for file, entry, _ in same)
        for _, entry, what in same[:-1] if is_log else same:
            other = next(each for each in places if each != what)
            problem = f"{_shown(what)} here, but {_shown(other)} at {places[other]}. Keep one of them"
            rivals[id(entry), question] = (Outcome.KNOWN, "") if is_log else (Outcome.REFUSED, problem)
    return rivals


def _remark(outcome: Outcome, what: Answer | None, past: Sequence[Said]) -> str:
    if outcome is Outcome.CHANGED:
        return f"{_shown(past[-1].what)} becomes {_shown(what)}"
    if outcome is Outcome.OUTDATED:
        return f"{_shown(what)} was since corrected to {_shown(past[-1].what)}, which stays"
    return ""


def _shown(what: Answer | None) -> str:
    return excerpt(spelled(what)) if spelled(what) else "nothing"


def _message(entry: Entry, folder: str, time: int, answers: dict[str, Answer | None]) -> Addressed:
    note = answers.pop(_NOTE, None)
    verdict = msgspec.structs.replace(entry.verdict, answers=answers, note=note, time=date_of(time))
    source = entry.place.removeprefix(folder).encode(errors="replace")[:_MAX_SOURCE_BYTES]
    return (key := verdict.id.encode()), Message(key, msgspec.json.encode(verdict), [(SOURCE_HEADER, source)])
