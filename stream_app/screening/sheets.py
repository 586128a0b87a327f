"""Reads the answers in a sheet that a person has filled in."""

import difflib
from typing import Final

from stream_app.errors import Failure
from stream_app.export.answers import NOTE_COLUMN, read_answer
from stream_app.export.formats import NOTES_START, columns_of
from stream_app.records.refusal import excerpt
from stream_app.review.verdicts import QUESTIONS, Answer
from stream_app.screening.entries import Findings
from stream_app.screening.files import INDEX, NoHeader, Record

# The adjudicator's sheet has these, and no answer is ever read from them.
TO_DECIDE: Final = "to_decide"
THEIR_NOTES: Final = "their_notes"
GIVEN: Final = {question: f"{question}_verdicts" for question in QUESTIONS}

_OURS: Final = frozenset(
    {*columns_of(blind=False), *QUESTIONS, *GIVEN.values(), TO_DECIDE, THEIR_NOTES, NOTE_COLUMN, INDEX}
    | {"id", "work_id", "openalex_id", "reviewer", "note", "synthetic"}
)
_MOST_NAMED: Final = 10


class Sheet:
    """Reads the rows of one sheet, and in the end says which columns were passed over."""

    def __init__(self, name: str, found: Findings) -> None:
        self._name, self._found = name, found
        self._unread: dict[str, None] = {}
        self._has_na_design = self._has_questions = self._has_rows = False

    def read(self, row: Record) -> None:
        """Take a row's answers. A cell that cannot be read spoils no other."""
        found = self._found
        if not found.defaults.final and (TO_DECIDE in row.cells or THEIR_NOTES in row.cells):
            raise Failure(f"{self._name} is an adjudicator's sheet. Import it with --final.")
        self._unread |= {name: None for name in row.cells if name not in _OURS and row[name]}
        if row[INDEX] and not row[INDEX].isdecimal():
            self._unread[""] = None
        self._has_rows = True
        if QUESTIONS.keys().isdisjoint(row.cells):
            return
        self._has_questions = True
        self._has_na_design |= row.cells.get("study_design", "").strip() == "NA"
        typed = {
            question: cell for question in QUESTIONS if question in row.cells and (cell := row[question])
        }
        if not (note := _note_of(row)) and not typed and not row.problem:
            return
        try:
            work_id = row.work_id
        except ValueError as problem:
            found.refuse(row.place, str(problem), len(typed) or 1)
            return
        answers: dict[str, Answer] = {}
        for question, cell in typed.items():
            try:
                answers[question] = read_answer(question, cell)
            except ValueError as problem:
                found.refuse(row.place, f"{question}: {problem}")
        found.add_cells(row.place, work_id, row["reviewer"], answers, note)

    def finish(self) -> None:
        """Warn of what may have been meant as answers. Raises `NoHeader` if no column is a question's."""
        names = ", ".join(map(_with_hint, [*self._unread][:_MOST_NAMED]))
        if self._has_rows and not self._has_questions:
            others = f" These are not read: {names}." * bool(names)
            raise NoHeader(
                f"{self._name} has no column named after a question, and no tool's decisions.{others}"
            )
        if names:
            self._found.warn(f"{self._name}: these columns are not read: {names}.")
        if self._has_na_design:
            self._found.warn(f"{self._name}: study_design NA is read as empty, and not as not_applicable.")


def _note_of(row: Record) -> str:
    """In a blind batch `notes` is empty, and so it invites a reviewer's own."""
    is_ours = NOTES_START.casefold() in row["notes"].casefold()
    return row[NOTE_COLUMN] or row["note"] or ("" if is_ours else row["notes"])


def _with_hint(column: str) -> str:
    if meant := difflib.get_close_matches(column[:100], QUESTIONS, n=1, cutoff=0.75):
        return f"{excerpt(column)} (did you mean {meant[0]}?)"
    return excerpt(column) if column else "(unnamed)"
