"""Reads the answers in a sheet that a person has filled in."""

from collections import Counter, defaultdict
from typing import Final

from stream_app.errors import Failure
from stream_app.export.answers import NOTE_COLUMN, read_answer
from stream_app.export.formats import NOTES_START
from stream_app.files.tables import column_letter
from stream_app.guide.model import Guide
from stream_app.records.refusal import MAX_NAME_LENGTH, excerpt
from stream_app.records.vocabulary import Answer
from stream_app.review.imports.columns import THEIR_NOTES, TO_DECIDE, is_known, meant_as, similar_question
from stream_app.review.imports.entries import Findings
from stream_app.review.imports.rows import INDEX, NoHeader, ReturnedRow
from stream_app.verdicts.verdict import reviewer_key

_MOST_NAMED: Final = 10
_NA: Final = "NA"
_NOT_APPLICABLE: Final = "not_applicable"


class Sheet:
    """Reads the rows of one sheet, and in the end says which columns were passed over."""

    def __init__(self, name: str, found: Findings) -> None:
        self._name = name
        self._found = found
        self._guide = found.defaults.guide
        self._unread = defaultdict[str, Counter[str]](Counter)  # The cells of each column.
        self._doubtful_na: list[tuple[str, str]] = []  # Each with its place and its question.
        self._has_other_na = False
        self._has_questions = False
        self._has_rows = False
        self._reviewer_above = ""  # The last name in the column `reviewer`.

    def read(self, row: ReturnedRow) -> None:
        """Take a row's answers. A cell that cannot be read spoils no other."""
        found = self._found
        if not found.defaults.final and (TO_DECIDE in row.cells or THEIR_NOTES in row.cells):
            raise Failure(f"{self._name} is an adjudicator's sheet. Import it with --final.")
        self._note_unread(row)
        self._has_rows = True
        self._reviewer_above = row["reviewer"] or self._reviewer_above
        questions = self._guide.questions
        if questions.keys().isdisjoint(row.cells):
            return
        self._has_questions = True
        typed = {
            question: cell for question in questions if question in row.cells and (cell := row[question])
        }
        note = _note_of(row)
        if not note and not typed and not row.problem:
            return
        try:
            work_id = row.work_id
        except ValueError as problem:
            found.refuse(row.place, str(problem), len(typed) or 1)
            return
        answers: dict[str, Answer] = {}
        for question, cell in typed.items():
            try:
                answers[question] = read_answer(questions[question], cell)
            except ValueError as problem:
                found.refuse(row.place, f"{question}: {problem}")
        if self._reviewer_above and not row["reviewer"]:
            self._check_nameless(row.place)
        found.add_cells(row.place, work_id, row["title"], row["reviewer"], answers, note)

    def finish(self) -> None:
        """Refuse what may have been meant as answers. Raises `NoHeader` if no column is a question's."""
        found = self._found
        others = []
        for column, cells in self._unread.items():
            if _numbers_the_rows(column, cells):
                continue
            if hint := meant_as(column, cells, self._guide):
                found.refuse_column(self._name, column, hint, cells.total())
            else:
                others.append(column)
        names = ", ".join(_with_hint(column, self._guide) for column in others[:_MOST_NAMED])
        if self._has_rows and not self._has_questions:
            unread = f" These are not read: {names}." * bool(names)
            raise NoHeader(
                f"{self._name} has no column named after a question, and no tool's decisions.{unread}"
            )
        if names:
            found.warn(f"{self._name}: these columns are not read: {names}.")
        if not self._has_other_na:
            for place, question in self._doubtful_na:
                found.refuse(
                    place, f"{question}: 'NA' may mean {_NOT_APPLICABLE}. Write that, or empty the cell"
                )
        else:  # R has saved the sheet, and writes that in empty cells.
            for question in dict.fromkeys(question for _, question in self._doubtful_na):
                found.warn(f"{self._name}: {question} NA is read as empty, and not as {_NOT_APPLICABLE}.")

    def _check_nameless(self, place: str) -> None:
        """Warn of rows with no name below a named one, as a merged name leaves them in CSV."""
        above = self._reviewer_above
        default = self._found.defaults.reviewer
        self._reviewer_above = ""  # One warning is enough for all of them.
        hint = f"If they are by {excerpt(above)}, put that name in each row."
        if default is None:
            raise Failure(f"{place} does not say whose answers these are. {hint} If not, give --reviewer.")
        if reviewer_key(default) != reviewer_key(above):
            self._found.warn(f"{place}: from here, rows with no name count for {excerpt(default)}. {hint}")

    def _note_unread(self, row: ReturnedRow) -> None:
        for at, (column, cell) in enumerate(row.cells.items()):
            if cell.strip() == _NA:
                if _NOT_APPLICABLE in self._found.defaults.choices.get(column, ()):
                    self._doubtful_na.append((row.place, column))
                else:
                    self._has_other_na = True
            if not is_known(column, row.cells, self._guide) and (text := row[column]):
                name = column_letter(at) if column == INDEX else column
                if not self._found.ignores(name):
                    self._unread[name][text[:MAX_NAME_LENGTH]] += 1


def _numbers_the_rows(column: str, cells: Counter[str]) -> bool:
    """Whether a column is one that pandas or R put first, with no heading. Saving twice gives two."""
    return column in ("A", "B") and all(cell.isdecimal() and count == 1 for cell, count in cells.items())


def _note_of(row: ReturnedRow) -> str:
    """Join a row's notes. `notes` counts too, unless it holds what our export put there."""
    is_ours = NOTES_START.casefold() in row["notes"].casefold()
    texts = row[NOTE_COLUMN], row["note"], "" if is_ours else row["notes"]
    return "\n".join(dict.fromkeys(filter(None, texts)))


def _with_hint(column: str, guide: Guide) -> str:
    if meant := similar_question(column, guide):
        return f"{excerpt(column)} (did you mean {meant}?)"
    return f"{column} (no heading)" if column.isupper() else excerpt(column)
