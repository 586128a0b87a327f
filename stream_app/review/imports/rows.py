"""Gives the rows of a returned table and the records of a returned RIS file one form: cells by column."""

from collections import Counter
from collections.abc import Sequence
from typing import Final

import msgspec

from stream_app.errors import Failure
from stream_app.export.answers import EMPTY_CELLS, NOTE_COLUMN, squeezed
from stream_app.export.earlier import ID_COLUMNS, ID_TAGS, ids_in
from stream_app.files import cells
from stream_app.files.items import RisRecord, TableHeader, TableRow
from stream_app.files.sources import InputFile
from stream_app.files.tables import TableKind, column_letter, column_name
from stream_app.guide.model import Guide
from stream_app.review.imports.columns import UNNAMED, similar_question
from stream_app.review.imports.notes import read_ris_notes

INDEX: Final = "#index"  # Our name for the column that has none, in which ASReview numbers its records.
LABEL: Final = "asreview_label"

_DECISIONS: Final = frozenset({LABEL, "included", "notes", NOTE_COLUMN})
_ASREVIEW: Final = ("asreview_group_id", "asreview_time", "asreview_note", "asreview_user_name")
_ONLY_ONCE: Final = frozenset({LABEL, *_ASREVIEW, "reviewer", NOTE_COLUMN})


class NoHeader(Failure):
    """The text is neither JSON nor RIS, and has no header that names the columns of ids and of answers."""


class ReturnedRow(msgspec.Struct, gc=False):
    """A row or a RIS record. Its cells are by the name of their column, as they were typed.

    A column with no heading goes by its letter. No other name is in capitals.
    """

    place: str
    cells: dict[str, str]
    problem: str | None = None
    """Why none of its cells can be trusted."""

    def __getitem__(self, column: str) -> str:
        """A cell's text. It is empty if there is no such column, or the cell only says that it is missing."""
        cell = self.cells.get(column, "").strip()
        return "" if cell in EMPTY_CELLS else cells.text(cell)

    @property
    def work_id(self) -> str:
        """The work that it is about. Raises ValueError if that is not certain."""
        if self.problem:
            raise ValueError(self.problem)
        # A repeated heading has a number, as in `key.1`.
        found = ids_in(cell for name, cell in self.cells.items() if name.partition(".")[0] in ID_COLUMNS)
        ids = [*dict.fromkeys(found)]
        if not ids:
            raise ValueError("has no work's id, such as W123, in `key` or `url`")
        if len(ids) > 1:
            raise ValueError(f"names both {ids[0]} and {ids[1]}. Were only some of the columns sorted?")
        return ids[0]


def returned_table(guide: Guide) -> TableKind:
    """The kind of table whose header names a column of ids and one of answers."""

    def id_columns(headings: Sequence[str]) -> list[int]:
        names = _names_of(headings, guide)
        columns = [index for index, name in enumerate(names) if name in ID_COLUMNS]
        has_answers = columns and any(name in _DECISIONS or similar_question(name, guide) for name in names)
        return columns if has_answers else []

    return TableKind(id_columns, lambda cell: any(ids_in([cell])), is_ragged=True)


def row_of_ris(file: InputFile, record: RisRecord) -> ReturnedRow:
    """Give a RIS record the columns that the same tool's CSV has."""
    place = f"{file.name}:{record.place.line}"
    found = {"key": " ".join(value for name in ID_TAGS for value in record.tags.get(name, ()))}
    found["title"] = next((value for name in ("TI", "T1") for value in record.tags.get(name, ())), "")
    notes = read_ris_notes(record)
    if notes.label is not None:
        found[LABEL] = notes.label
    return ReturnedRow(place, found | notes.fields | {"notes": notes.text}, notes.problem)


class ReturnedColumns:
    """The columns of a returned table, which name the cells of the rows below its header."""

    def __init__(self, file: InputFile, header: TableHeader, guide: Guide) -> None:
        """Raises `Failure` if an answer has two columns. Other repeated names get a number."""
        self._file = file
        self._questions = guide.questions
        self._place = f"{file.name}:{header.place}"
        self._names = names = _names_of(header.cells, guide)
        seen = Counter[str]()
        for index, name in enumerate(names):
            seen[name] += 1
            if seen[name] > 1:
                if name in _ONLY_ONCE or name in guide.questions:
                    raise Failure(f"{self._place}: two columns are named {name}. Delete or rename one.")
                names[index] = f"{name}.{seen[name] - 1}"
        self._wide_questions = self._merged_from_questions(header.place.line)

    def row_of(self, row: TableRow) -> ReturnedRow:
        """Name a row's cells. An answer that is merged over several questions answers each.

        Raises `Failure` at a stray quotation mark, since other rows may be inside it, and if a question's
        heading is merged over several columns that are filled.
        """
        place = f"{self._file.name}:{row.place.line}"
        if row.problem:
            raise Failure(f"{place}: {row.problem}.")
        for question, others in self._wide_questions:
            if any(map(str.strip, row.cells[others])):
                raise Failure(
                    f"{self._place}: the heading {question} is merged over several filled columns. Give it "
                    "one column, and each reviewer her own rows, with her name in a column `reviewer`."
                )
        width = len(self._names)
        named = dict(zip(self._names, row.cells, strict=False))
        for question, others in self._merged_from_questions(row.place.line):
            named |= {name: named[question] for name in self._names[others] if name in self._questions}
        beyond = {column_letter(at): cell for at, cell in enumerate(row.cells[width:], width) if cell.strip()}
        if beyond and not self._file.workbook:  # In CSV, a stray separator may have moved the cells.
            return ReturnedRow(place, named, f"has {len(row.cells)} cells, but the header has {width}")
        return ReturnedRow(place, named | beyond)

    def _merged_from_questions(self, line: int) -> list[tuple[str, slice]]:
        """List each question whose cell in a row is merged, with the other columns that the cell covers."""
        return [
            (self._names[columns.start], slice(columns.start + 1, columns.stop))
            for _, columns in self._file.merges.get(line, ())
            if columns.start < len(self._names) and self._names[columns.start] in self._questions
        ]


def _names_of(header: Sequence[str], guide: Guide) -> list[str]:
    known = {squeezed(name): name for name in (*guide.questions, *ID_COLUMNS, *_ONLY_ONCE)}
    keys = list(map(squeezed, header))
    names = [known.get(key) or column_name(cell) for key, cell in zip(keys, header, strict=True)]
    # If a program adds an unnamed column of its own, that has its own numbers.
    index = next((keys.index(key) for key in UNNAMED if key in keys), None)
    if index is not None:
        names[index] = INDEX
    return [name or column_letter(at) for at, name in enumerate(names)]
