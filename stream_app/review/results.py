"""Writes what people have decided: the resolutions, each reviewer's answers, or the adjudicator's sheet."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO, Final, NamedTuple

import msgspec

from stream_app.catalog.details import teachers_labels
from stream_app.catalog.snapshot import Snapshot
from stream_app.export.answers import spelled
from stream_app.export.batches import sheet_columns, write_table
from stream_app.export.formats import cells_of, url_of
from stream_app.files.rows import Format
from stream_app.guide.model import Guide
from stream_app.records.vocabulary import Answer, ReviewStatus, in_usual_order
from stream_app.review.challenges import challenged_rulings
from stream_app.review.imports.columns import (
    GIVEN,
    OF_A_WORK,
    OF_AN_ANSWER,
    RESULT_PARTS,
    THEIR_NOTES,
    TO_DECIDE,
)
from stream_app.routing.routed import RoutedWork
from stream_app.triage.filters import Filters, Wanted
from stream_app.verdicts.ballots import Ballot, Ballots, TimedAnswer, decode_ballots
from stream_app.verdicts.judgements import answers_of
from stream_app.verdicts.resolution import Resolution, resolve
from stream_app.verdicts.verdict import EPOCH, Verdict, date_of

_OPEN: Final = (ReviewStatus.CONFLICT, ReviewStatus.UNRESOLVED)

_Row = Mapping[str, object]
_Teachers = dict[str, dict[str, Answer | None]]


class Reviewed(NamedTuple):
    """A work that has verdicts. `work` is None if it is unknown or withdrawn."""

    id: str
    ballots: Ballots
    resolution: Resolution | None
    work: RoutedWork | None

    @property
    def teachers(self) -> _Teachers:
        """The teachers' labels by question. Empty without a record or a prediction."""
        labels = teachers_labels(self.work) if self.work else ()
        return {each.question: {"codex": each.codex, "gemma": each.gemma} for each in labels}

    @property
    def is_retitled(self) -> bool:
        """Whether its title has changed since it was judged."""
        return self.work is not None and self.work.is_retitled

    @property
    def facts(self) -> _Row:
        """The work's cells in a blind sheet."""
        return cells_of(self.work, blind=True) if self.work else {"key": self.id, "url": url_of(self.id)}


class Results:
    """The works with verdicts that some filters keep. Those on a route come first, each kind by id."""

    def __init__(
        self, rows: Mapping[str, bytes], snapshot: Snapshot, wanted: Wanted, *, to_rule: bool = False
    ) -> None:
        """A work that the catalog lacks is kept only if nothing but status, answer and ids is filtered on.

        If they are the works `to_rule` on, one with a challenged ruling passes for a conflict too.
        """
        self._snapshot = snapshot
        self._rows = rows
        statuses = wanted.filters.wanted.get("status")
        answers = Filters(answer=wanted.filters.given.get("answer", ()))
        included = None if wanted.included is None else snapshot.ids_of(wanted.included)
        excluded = snapshot.ids_of(wanted.excluded)
        self.resolutions: dict[str, Resolution | None] = {}
        self.challenged: dict[str, Collection[str]] = {}
        """By work, the questions whose ruling is challenged. Only for the works `to_rule` on."""
        for work_id, row in rows.items():
            if work_id in excluded or not (included is None or work_id in included):
                continue
            ballots = decode_ballots(row)
            resolution = resolve(work_id, ballots)
            has = {resolution.status if resolution else ReviewStatus.UNREVIEWED}
            if to_rule and (questions := challenged_rulings(ballots)):
                self.challenged[work_id] = questions
                has.add(ReviewStatus.CONFLICT)
            if answers and not answers.admit_values({"answer": answers_of(resolution)}):
                continue
            if not statuses or not has.isdisjoint(statuses):
                self.resolutions[work_id] = resolution
        others = Filters(**wanted.filters.given | {"status": (), "answer": ()})
        passing = snapshot.passing(others)
        self.unmatched = snapshot.unmatched(others, snapshot.passing(Filters()))
        self._slots = snapshot.sorted(passing & snapshot.with_ids(self.resolutions), "id", descending=False)
        snapshot.check(self._slots)  # Damage must show before anything is printed.
        known = [*snapshot.ids(self._slots)]
        self.unknown = [] if others else sorted(self.resolutions.keys() - known, key=lambda key: int(key[1:]))
        self.resolutions = {work_id: self.resolutions[work_id] for work_id in (*known, *self.unknown)}

    def __iter__(self) -> Iterator[Reviewed]:
        works = self._snapshot.works(self._slots)
        for work_id, resolution in self.resolutions.items():
            yield Reviewed(work_id, decode_ballots(self._rows[work_id]), resolution, next(works, None))

    def questions(self, of: Callable[[Resolution], Iterable[str]]) -> list[str]:
        """List the questions that `of` gives for any work, in their usual order."""
        return in_usual_order(name for each in self.resolutions.values() if each for name in of(each))

    def to_decide(self, resolution: Resolution) -> list[str]:
        """List a work's questions that need a ruling."""
        challenged = self.challenged.get(resolution.id, ())
        return [
            name for name, each in resolution.answers.items() if each.status in _OPEN or name in challenged
        ]


async def write_resolutions(out: BinaryIO, works: Iterable[Reviewed], form: Format, results: Results) -> int:
    """Write a row for each work that has a resolution, and return their number."""
    resolved = ((each, each.resolution) for each in works if each.resolution)
    if form == "jsonl":
        lines = (
            {**msgspec.to_builtins(found), "teachers": each.teachers, **_marks(retitled=each.is_retitled)}
            for each, found in resolved
        )
        return await write_table(out, lines, form, ())
    questions = results.questions(lambda each: each.answers)
    parts = [f"{question}_{part}" for question in questions for part in RESULT_PARTS]
    columns = [*OF_A_WORK, *parts, "retitled"]
    return await write_table(out, (_resolution_row(*each, questions) for each in resolved), form, columns)


async def write_each(out: BinaryIO, works: Iterable[Reviewed], form: Format, _: Results) -> int:
    """Write a row for each answer or, as JSON Lines, verdicts that can be imported. Returns their number."""
    rows_of = _verdict_lines if form == "jsonl" else _answer_rows
    rows = (row for each in works for row in rows_of(each))
    return await write_table(out, rows, form, OF_AN_ANSWER)


async def write_conflicts(
    out: BinaryIO, works: Iterable[Reviewed], form: Format, results: Results, guide: Guide
) -> int:
    """Write the adjudicator's sheet, which is blind to the teachers, and return its number of works."""
    pairs = [
        name for question in results.questions(results.to_decide) for name in (question + GIVEN, question)
    ]
    columns = [*sheet_columns(form, [TO_DECIDE, THEIR_NOTES, *pairs], blind=True), "synthetic"]
    rows = (_conflict_row(each, results) for each in works)
    return await write_table(out, filter(None, rows), form, columns, guide)


def _marks(**flags: bool) -> dict[str, bool]:
    """The members of a line of JSON that are there only if they are true."""
    return {name: True for name, is_set in flags.items() if is_set}


def _resolution_row(reviewed: Reviewed, resolution: Resolution, questions: Sequence[str]) -> _Row:
    route = reviewed.work.fields.triage.route if reviewed.work else None
    teachers = reviewed.teachers
    row = {**reviewed.facts, "route": route, "status": resolution.status}
    row |= {"synthetic": spelled(resolution.synthetic), "retitled": spelled(reviewed.is_retitled)}
    for question in questions:
        parts: dict[str, object] = {
            name: spelled(label) for name, label in teachers.get(question, {}).items()
        }
        if found := resolution.answers.get(question):
            parts |= {"answer": spelled(found.answer), "status": found.status, "reviewers": found.reviewers}
        row |= {f"{question}_{part}": value for part, value in parts.items()}
    return row


def _verdicts_of(work_id: str, ballot: Ballot) -> Iterator[Verdict]:
    """Turn a ballot's current answers and note into verdicts, one for each time and version of the guide."""

    def times_of(timed: TimedAnswer) -> TimedAnswer:
        return msgspec.structs.replace(timed, value=None, title=None)  # A digest gives no title back.

    by_times = defaultdict[TimedAnswer, dict[str, Answer | None]](dict)
    for question, answer in ballot.standing.items():
        by_times[times_of(ballot.answers[question])][question] = answer
    note_times = times_of(ballot.note) if ballot.note and ballot.note_text else None
    all_times = {*by_times, *filter(None, [note_times])}
    for times in sorted(all_times, key=lambda each: (each.time, each.rank, each.guide or 0)):
        note = ballot.note_text if times == note_times else None
        verdict = Verdict(
            work_id, ballot.reviewer, by_times[times], EPOCH, ballot.final, note, ballot.synthetic
        )
        yield times.dated(msgspec.structs.replace(verdict, guide=times.guide))


def _verdict_lines(reviewed: Reviewed) -> Iterator[_Row]:
    teachers = reviewed.teachers
    for ballot in reviewed.ballots.each:
        marks = _marks(excluded=ballot.excluded, retitled=reviewed.is_retitled)
        for verdict in _verdicts_of(reviewed.id, ballot):
            beside = {question: teachers[question] for question in verdict.answers if question in teachers}
            # `final` is always there, so that `verdicts import --final` cannot make a ruling of an answer.
            yield {**msgspec.to_builtins(verdict), "final": verdict.final, "teachers": beside, **marks}


def _answer_rows(reviewed: Reviewed) -> Iterator[_Row]:
    teachers = reviewed.teachers
    facts = reviewed.facts
    for ballot in reviewed.ballots.each:
        whose = {**facts, "reviewer": ballot.reviewer, "note": ballot.note_text}
        whose |= {"final": spelled(ballot.final), "synthetic": spelled(ballot.synthetic)}
        whose |= {"excluded": spelled(ballot.excluded), "retitled": spelled(reviewed.is_retitled)}
        for question, answer in ballot.standing.items():
            labels = {name: spelled(label) for name, label in teachers.get(question, {}).items()}
            timed = ballot.answers[question]
            when = {"time": f"{date_of(timed.time):%Y-%m-%dT%H:%M:%SZ}", "guide": timed.guide}
            yield {**whose, **labels, **when, "question": question, "answer": spelled(answer)}
        if ballot.note_text and not ballot.standing:
            yield whose


def _conflict_row(reviewed: Reviewed, results: Results) -> _Row | None:
    def name(ballot: Ballot) -> str:
        return f"{ballot.reviewer} (ruling)" if ballot.final else ballot.reviewer

    resolution = reviewed.resolution
    if not resolution:
        return None
    open_ = results.to_decide(resolution)
    if not open_:
        return None
    ballots = reviewed.ballots.counted
    row = {**reviewed.facts, TO_DECIDE: ", ".join(open_), "synthetic": spelled(resolution.synthetic)}
    row[THEIR_NOTES] = "\n".join(f"{name(each)}: {each.note_text}" for each in ballots if each.note_text)
    for question in open_:
        given = (each for each in ballots if question in each.standing)
        row[question + GIVEN] = ";\n".join(
            f"{name(each)}: {spelled(each.standing[question])}" for each in given
        )
    return row
