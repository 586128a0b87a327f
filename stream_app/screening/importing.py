"""Compares the answers in files with all that the verdicts topic holds, and makes the messages to send.

An answer with no time is given the time of its import, so it would always win. It is therefore held back if
the reviewer gave it before and has corrected it since, unless its file follows that of the correction.
"""

import contextlib
import functools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import PurePath
from typing import Final, NamedTuple

import msgspec

from stream_app.export.answers import spelled
from stream_app.kafka.writing import Addressed
from stream_app.messages import KafkaRecord, Message
from stream_app.pipeline.headers import SOURCE_HEADER
from stream_app.records.refusal import Refusal, excerpt
from stream_app.review.ballots import Said
from stream_app.review.verdicts import (
    EPOCH,
    MAX_REVIEWERS,
    MICROSECOND,
    Answer,
    Verdict,
    read_verdict,
    reviewer_key,
)
from stream_app.screening.entries import Entry, Timing
from stream_app.screening.reading import Origin, Returned

ORIGIN_HEADER: Final = "metacan.import"

_NOTE: Final = "note"  # A note is compared as if it answered a question of this name.
_Cell = tuple[str, str, bool, str]  # A work, a reviewer, whether it is a ruling, and a question.


class Outcome(StrEnum):
    """What becomes of one answer."""

    NEW = "new"
    CHANGED = "changed"
    KNOWN = "already known"
    OUTDATED = "outdated"
    REFUSED = "refused"


class _Past(NamedTuple):
    said: Said
    origin: Origin | None


class History:
    """Every answer that was ever given about some works, and the file that it came from."""

    def __init__(self, files: Iterable[Returned], now: int) -> None:
        """`now` is in milliseconds since 1970."""
        self.now = now
        self._reviewers = {entry.verdict.id: set[str]() for file in files for entry in file.found.entries}
        self._cells: dict[_Cell, list[_Past]] = {}

    def read(self, record: KafkaRecord) -> None:
        """Take in a message of the verdicts topic, unless a worker refuses it."""
        try:
            verdict = read_verdict(record.message(), record.timestamp, self.now)
        except Refusal:
            return
        if verdict.id in self._reviewers and self.admit(verdict):
            origin, time = _origin_in(dict(record.headers).get(ORIGIN_HEADER)), verdict.microseconds
            for cell, what in _cells_of(verdict):
                self.add(cell, Said(time, what), origin)

    def admit(self, verdict: Verdict) -> bool:
        """Count a verdict's reviewer among the work's, unless it has reached its limit."""
        reviewers, reviewer = self._reviewers[verdict.id], reviewer_key(verdict.reviewer)
        if len(reviewers) < MAX_REVIEWERS:
            reviewers.add(reviewer)
        return reviewer in reviewers

    def add(self, cell: _Cell, said: Said, origin: Origin | None) -> None:
        """Add one answer."""
        self._cells.setdefault(cell, []).append(_Past(said, origin))

    def of(self, cell: _Cell) -> list[_Past]:
        """A reviewer's answers to one question. The one that counts comes last."""
        past = self._cells.get(cell, [])
        return sorted(past, key=lambda each: each.said.rank) if len(past) > 1 else past


@dataclass
class Plan:
    """What an import comes to."""

    answers: Counter[Outcome] = field(default_factory=Counter)
    notes: Counter[Outcome] = field(default_factory=Counter)
    remarks: dict[Outcome, list[str]] = field(default_factory=lambda: {outcome: [] for outcome in Outcome})
    """A line with its place for each answer that is changed, outdated, or refused only now."""
    messages: list[Addressed] = field(default_factory=list)


def plan_import(files: Sequence[Returned], history: History, *, overwrite: bool = False) -> Plan:
    """Decide on every answer. `overwrite` lets one without an exact time replace any correction."""
    planner = _Planner(files, history, overwrite)
    entries = [(file, entry) for file in files for entry in file.found.entries]
    entries.sort(key=lambda each: each[1].verdict.microseconds if each[1].timing.has_time else math.inf)
    for file, entry in entries:
        planner.take(file, entry)
    return planner.plan


class _Planner:
    def __init__(self, files: Sequence[Returned], history: History, overwrite: bool) -> None:
        self._history, self._overwrite = history, overwrite
        self._rivals = _rivals_in(files)
        self._ancestors = {file.origin: set(_repeated_by(file, history)) for file in files}
        self.plan = Plan(Counter({Outcome.REFUSED: sum(file.found.refused for file in files)}))

    def take(self, file: Returned, entry: Entry) -> None:
        to_send: dict[int, dict[str, Answer | None]] = {}
        has_room = self._history.admit(entry.verdict)
        for cell, what in _cells_of(entry.verdict):
            question, past, time = cell[-1], self._history.of(cell), None
            if not has_room:
                outcome, remark = (
                    Outcome.REFUSED,
                    f"the work has reached its limit of {MAX_REVIEWERS} reviewers",
                )
            elif rival := self._rivals.get((id(entry), question)):
                outcome, remark = rival
            else:
                outcome, time = self._judge(file, entry, what, past)
                remark = _remark(outcome, what, past)
            is_note = question == _NOTE and outcome is not Outcome.REFUSED
            (self.plan.notes if is_note else self.plan.answers)[outcome] += 1
            if remark:
                self.plan.remarks[outcome].append(f"{entry.place}: {entry.verdict.id} {question}: {remark}")
            if time is not None:
                self._history.add(cell, Said(time, what), file.origin)
                to_send.setdefault(time, {})[question] = what
        self.plan.messages += (_message(file, entry, time, answers) for time, answers in to_send.items())

    def _judge(
        self, file: Returned, entry: Entry, what: Answer | None, past: Sequence[_Past]
    ) -> tuple[Outcome, int | None]:
        """An answer's outcome, and the time with which to send it, if it is to be sent."""
        own, now = Said(entry.verdict.microseconds, what), 1000 * self._history.now
        if not past:
            return Outcome.NEW, own.time if entry.timing.has_time else now
        current = past[-1].said
        is_first_word = entry.timing is Timing.FIRST and all(each.said.time != own.time for each in past)
        if entry.timing is Timing.EXACT or is_first_word:
            if own.rank > current.rank:  # Even the same answer is sent, since its time keeps older ones out.
                return Outcome.KNOWN if what == current.what else Outcome.CHANGED, own.time
            if what == current.what or any(each.said == own for each in past):
                return Outcome.KNOWN, None
            if entry.timing is Timing.EXACT or not self._overwrite:
                return Outcome.OUTDATED, None
        if what == current.what:
            return Outcome.KNOWN, None
        if self._overwrite or self._is_correction(file, what, past):
            return Outcome.CHANGED, max(now, current.time + 1)  # Another machine's clock may be ahead.
        return Outcome.OUTDATED, None

    def _is_correction(self, file: Returned, what: Answer | None, past: Sequence[_Past]) -> bool:
        """Whether an answer was never given before, or else its file follows one that had replaced it."""
        given = [index for index, each in enumerate(past) if each.said.what == what]
        if not given:
            return True
        mine, earlier = file.origin, [origin for index in given if (origin := past[index].origin)]
        # Changing a cell back can restore the bytes of a text file, but a workbook notes when it was saved.
        if file.is_workbook and any(origin.content == mine.content for origin in earlier):
            return False
        for later in filter(None, (each.origin for each in past[given[-1] + 1 :])):
            is_same_batch = mine.works == later.works
            is_old_sheet = not is_same_batch and any(origin.works == mine.works for origin in earlier)
            if mine.path and mine.path == later.path and mine.saved > later.saved and not is_old_sheet:
                return True
            if is_same_batch and later in self._ancestors[mine]:
                return True
        return False


def _cells_of(verdict: Verdict) -> Iterator[tuple[_Cell, Answer | None]]:
    whose = verdict.id, reviewer_key(verdict.reviewer), verdict.final
    for question, answer in verdict.answers.items():
        yield (*whose, question), answer
    if verdict.note is not None:
        yield (*whose, _NOTE), verdict.note


def _repeated_by(file: Returned, history: History) -> Iterator[Origin | None]:
    """Yield the origin of each answer in a file that is not new: the file that first brought it."""
    for entry in file.found.entries:
        if entry.timing is not Timing.EXACT:
            for cell, what in _cells_of(entry.verdict):
                yield next((each.origin for each in history.of(cell) if each.said.what == what), None)


def _rivals_in(files: Sequence[Returned]) -> dict[tuple[int, str], tuple[Outcome, str]]:
    """Find the answers that another in the same import contradicts, where no time tells which is later.

    They are keyed by the entry's identity and the question. Only JSON's lines have an order of their own.
    """
    claims: dict[tuple[_Cell, int | None], list[tuple[Returned, Entry, Answer | None]]] = {}
    for file in files:
        for entry in file.found.entries:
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


def _remark(outcome: Outcome, what: Answer | None, past: Sequence[_Past]) -> str:
    if outcome is Outcome.CHANGED:
        return f"{_shown(past[-1].said.what)} becomes {_shown(what)}"
    if outcome is Outcome.OUTDATED:
        return f"{_shown(what)} was since corrected to {_shown(past[-1].said.what)}, which stays"
    return ""


def _shown(what: Answer | None) -> str:
    return excerpt(spelled(what)) if spelled(what) else "nothing"


def _message(file: Returned, entry: Entry, time: int, answers: dict[str, Answer | None]) -> Addressed:
    note = answers.pop(_NOTE, None)
    verdict = msgspec.structs.replace(
        entry.verdict, answers=answers, note=note, time=EPOCH + time * MICROSECOND
    )
    place = _base_name(file.found.name) + entry.place.removeprefix(file.found.name)
    headers = [(SOURCE_HEADER, place.encode(errors="replace")[:1000]), _origin_header(file.origin)]
    return (key := verdict.id.encode()), Message(key, msgspec.json.encode(verdict), headers)


@functools.lru_cache(maxsize=64)
def _base_name(path: str) -> str:
    return PurePath(path).name


@functools.lru_cache(maxsize=64)
def _origin_header(origin: Origin) -> tuple[str, bytes]:
    return ORIGIN_HEADER, msgspec.json.encode(origin)


@functools.lru_cache(maxsize=1024)
def _origin_in(header: bytes | None) -> Origin | None:
    with contextlib.suppress(ValueError, RecursionError):
        return msgspec.json.decode(header or b"", type=Origin)
    return None
