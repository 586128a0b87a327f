"""Compares the answers in files with all that the verdicts topic holds, and makes the messages to send.

An answer with no time may be from any day. So it is outdated, and not sent, if it would replace one that has
its own time, or if the reviewer gave it before and has corrected it since. A cell that she has changed back
is outdated too, because it looks just like an old copy.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import PurePath
from typing import Final, NamedTuple

import msgspec

from stream_app.export.answers import spelled
from stream_app.kafka.writing import PartitionedMessage
from stream_app.records.refusal import excerpt
from stream_app.records.vocabulary import Answer
from stream_app.review.imports.entries import Findings, ReturnedVerdict, Timing
from stream_app.review.imports.history import NOTE, AnswerHistory, Cell, cells_of, message_of
from stream_app.verdicts.ballots import TimedAnswer, latest
from stream_app.verdicts.verdict import MAX_REVIEWERS, date_of

_NO_ROOM: Final = f"the work has reached its limit of {MAX_REVIEWERS} reviewers"
_CHALLENGED: Final = "the reviewers have since agreed against this ruling, which stays challenged"
_NO_WORK: Final = "no work here has that id. It may be mistyped, or the file may be of another deployment"


class AnswerOutcome(StrEnum):
    """What becomes of one answer."""

    NEW = "new"
    CHANGED = "changed"
    KNOWN = "already known"
    OUTDATED = "outdated"
    REFUSED = "refused"


@dataclass
class Plan:
    """The plan of an import: the messages to send, and the outcome of each answer and note."""

    answers: Counter[AnswerOutcome] = field(default_factory=Counter)
    notes: Counter[AnswerOutcome] = field(default_factory=Counter)
    remarks: dict[AnswerOutcome, list[str]] = field(
        default_factory=lambda: {outcome: [] for outcome in AnswerOutcome}
    )
    """A line with its place for each answer that is changed, outdated, or refused only now."""
    renewed: int = 0
    """The known answers and notes that are sent again, with a later time."""
    under_other_title: int = 0
    """The known answers that a row gives under another title, and that only `overwrite` sends again."""
    messages: list[PartitionedMessage] = field(default_factory=list)

    def record(self, entry: ReturnedVerdict, question: str, outcome: AnswerOutcome, remark: str) -> None:
        """Count one answer or note."""
        is_note = question == NOTE and outcome is not AnswerOutcome.REFUSED
        (self.notes if is_note else self.answers)[outcome] += 1
        if remark:
            self.remarks[outcome].append(f"{entry.place}: {entry.verdict.id} {question}: {remark}")

    @property
    def needs_a_decision(self) -> bool:
        """Whether anything that people typed is refused or outdated."""
        return any(
            self.answers[each] + self.notes[each] for each in (AnswerOutcome.REFUSED, AnswerOutcome.OUTDATED)
        )


class _Decision(NamedTuple):
    outcome: AnswerOutcome
    to_send: TimedAnswer | None = None
    remark: str = ""


def plan_import(
    files: Sequence[Findings],
    history: AnswerHistory,
    *,
    overwrite: bool = False,
    unknown: Set[str] = frozenset(),
) -> Plan:
    """Decide on every answer. With `overwrite`, one that is outdated is sent as a new correction.

    `unknown` has the ids that no work has. A line of JSON is a verdict like any other, and is sent even so.
    """
    plan = Plan(Counter({AnswerOutcome.REFUSED: sum(file.refused for file in files)}))
    contradictions = _contradictions_in(files)
    latest_answers = _latest_answers_in(files)
    folders = {file.name: file.name.removesuffix(PurePath(file.name).name) for file in files}
    entries = [(entry, folders[file.name]) for file in files for entry in file.entries]
    entries.sort(key=lambda each: each[0].verdict.microseconds if each[0].timing.has_time else math.inf)
    for entry, folder in entries:
        if entry.verdict.id in unknown and not entry.timing.is_of_json:
            plan.answers[AnswerOutcome.REFUSED] += len(entry.verdict.answers) or 1
            plan.remarks[AnswerOutcome.REFUSED].append(f"{entry.place}: {entry.verdict.id}: {_NO_WORK}")
            continue
        has_room = history.admit(entry.verdict)
        by_times = defaultdict[TimedAnswer, dict[str, Answer | None]](dict)
        for cell, value in cells_of(entry.verdict):
            question = cell.question
            own = TimedAnswer.of(entry.verdict, value)
            barred = (
                contradictions.get((id(entry), question)) if has_room else (AnswerOutcome.REFUSED, _NO_ROOM)
            )
            if barred:
                plan.record(entry, question, *barred)
                continue
            found = _decide(own, entry.timing, cell, history)
            if (
                found.outcome is AnswerOutcome.OUTDATED
                and entry.timing is Timing.EXACT
                and own.rank != latest_answers[cell].rank
            ):
                found = _Decision(AnswerOutcome.KNOWN)  # The import itself has a later answer.
            elif found.outcome is AnswerOutcome.OUTDATED and overwrite:
                is_dated = entry.timing is Timing.EXACT and own.has_own_time
                found = _replacing(value, cell, history, is_dated=is_dated)
            elif found.outcome is AnswerOutcome.KNOWN and _is_read_again(own, entry.timing, cell, history):
                if overwrite:
                    found = found._replace(to_send=_replacing(value, cell, history, is_dated=False).to_send)
                elif history.of(cell)[-1].title is not None:
                    plan.under_other_title += 1
            plan.record(entry, question, found.outcome, found.remark)
            if timed := found.to_send:
                plan.renewed += found.outcome is AnswerOutcome.KNOWN
                timed = msgspec.structs.replace(timed, guide=own.guide, title=own.title)
                history.add(cell, timed)
                by_times[msgspec.structs.replace(timed, value=None)][question] = value
        plan.messages += (_message(entry, folder, times, answers) for times, answers in by_times.items())
    return plan


def _decide(own: TimedAnswer, timing: Timing, cell: Cell, history: AnswerHistory) -> _Decision:
    value = own.value
    past = history.of(cell)
    is_edited = timing is Timing.FIRST and any(own.time == each.time for each in past)
    if timing.has_time and not is_edited:
        return _decide_by_time(own, past)
    if past and value == past[-1].value:
        if history.is_challenged(cell):  # The sheet may be the old one, which must not confirm the ruling.
            return _Decision(AnswerOutcome.OUTDATED, remark=_CHALLENGED)
        return _Decision(AnswerOutcome.KNOWN)
    if any(value == each.value for each in past):
        return _corrected_since(value, past[-1])
    for other in _to_outrank(value, cell, history):
        if other.has_own_time and not (is_edited and other.time == own.time):
            dated = f"{_shown(other.value)} of {date_of(other.time):%Y-%m-%d %H:%M} UTC"
            return _Decision(
                AnswerOutcome.OUTDATED, remark=f"{_shown(value)} may be older than {dated}, which stays"
            )
    return _replacing(value, cell, history, is_dated=False)


def _is_read_again(own: TimedAnswer, timing: Timing, cell: Cell, history: AnswerHistory) -> bool:
    """Whether a row repeats an answer under a title that is new to it. It may be an old or a garbled row."""
    if timing is not Timing.NONE or own.title is None or cell.question == NOTE:
        return False
    is_new = not any((each.value, each.title) == (own.value, own.title) for each in history.of(cell))
    return is_new and all(each.value == own.value for each in _to_outrank(own.value, cell, history))


def _decide_by_time(own: TimedAnswer, past: Sequence[TimedAnswer]) -> _Decision:
    if not past:
        return _Decision(AnswerOutcome.NEW, own)
    current = past[-1]
    if own.value == current.value:  # Even the same answer is sent, if its time keeps older ones out.
        return _Decision(AnswerOutcome.KNOWN, own if own.rank > current.rank else None)
    if own.rank > current.rank and all(own.time >= each.time for each in past):
        return _Decision(AnswerOutcome.CHANGED, own, _becomes(current, own.value))
    return _corrected_since(own.value, current)


def _to_outrank(value: Answer | None, cell: Cell, history: AnswerHistory) -> list[TimedAnswer]:
    """List what an answer must outrank: its reviewer's last, and others' latest ruling if that differs."""
    hers = [*history.of(cell)[-1:]]
    rulings = history.other_rulings(cell)
    if value is None or not rulings or latest(rulings).value == value:
        return hers
    is_overruled = any(each.value is not None and each.rank > latest(rulings).rank for each in hers)
    return hers if is_overruled else [*hers, latest(rulings)]


def _replacing(value: Answer | None, cell: Cell, history: AnswerHistory, *, is_dated: bool) -> _Decision:
    """Give an answer a time after all that it replaces, even if those came from a clock that is ahead."""
    replaced = _to_outrank(value, cell, history)
    time = max([1000 * history.now, *(each.time + 1 for each in replaced)])
    timed = TimedAnswer(
        time, value, None if is_dated else max((each.earliest for each in replaced), default=0)
    )
    if different := [each for each in replaced if each.value != value]:
        return _Decision(AnswerOutcome.CHANGED, timed, _becomes(latest(different), value))
    return _Decision(AnswerOutcome.NEW, timed)


def _becomes(current: TimedAnswer, value: Answer | None) -> str:
    return f"{_shown(current.value)} becomes {_shown(value)}"


def _corrected_since(value: Answer | None, current: TimedAnswer) -> _Decision:
    remark = f"{_shown(value)} was since corrected to {_shown(current.value)}, which stays"
    return _Decision(AnswerOutcome.OUTDATED, remark=remark)


def _latest_answers_in(files: Sequence[Findings]) -> dict[Cell, TimedAnswer]:
    """Find each reviewer's latest answer among those that have an exact time."""
    found: dict[Cell, TimedAnswer] = {}
    for entry in (entry for file in files for entry in file.entries if entry.timing is Timing.EXACT):
        for cell, value in cells_of(entry.verdict):
            found[cell] = latest([TimedAnswer.of(entry.verdict, value), found.get(cell)])
    return found


def _contradictions_in(files: Sequence[Findings]) -> dict[tuple[int, str], tuple[AnswerOutcome, str]]:
    """Find the answers that another in the same import contradicts, where no time tells which is later.

    They are keyed by the entry's identity and the question. Only JSON's lines have an order of their own.
    """
    claims = defaultdict[tuple[Cell, int | None], list[tuple[Findings, ReturnedVerdict, Answer | None]]](list)
    for file in files:
        for entry in file.entries:
            if entry.timing is not Timing.EXACT:
                time = entry.verdict.microseconds if entry.timing.has_time else None
                for cell, value in cells_of(entry.verdict):
                    claims[cell, time].append((file, entry, value))
    contradictions = {}
    for (cell, _), same in claims.items():
        places = {value: entry.place for _, entry, value in same}
        if len(places) == 1:
            continue
        is_log = all(file is same[0][0] and entry.timing is Timing.IN_ORDER for file, entry, _ in same)
        for _, entry, value in same[:-1] if is_log else same:
            other = next(each for each in places if each != value)
            problem = f"{_shown(value)} here, but {_shown(other)} at {places[other]}. Keep one of them"
            contradictions[id(entry), cell.question] = (
                (AnswerOutcome.KNOWN, "") if is_log else (AnswerOutcome.REFUSED, problem)
            )
    return contradictions


def _shown(value: Answer | None) -> str:
    return excerpt(spelled(value)) if spelled(value) else "nothing"


def _message(
    entry: ReturnedVerdict, folder: str, times: TimedAnswer, answers: dict[str, Answer | None]
) -> PartitionedMessage:
    note = answers.pop(NOTE, None)
    verdict = times.dated(msgspec.structs.replace(entry.verdict, answers=answers, note=note))
    return verdict.id.encode(), message_of(verdict, entry.place.removeprefix(folder))
