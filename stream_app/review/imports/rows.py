"""Gives the rows of a returned table and the records of a returned RIS file one form: cells by column."""

import contextlib
import re
from collections import Counter
from collections.abc import Sequence
from typing import Final

import msgspec

from stream_app.errors import Failure
from stream_app.export.answers import NOTE_COLUMN, squeezed
from stream_app.export.earlier import ID_COLUMNS, ID_TAGS, first_id
from stream_app.files import cells
from stream_app.files.items import RisRecord, TableHeader, TableRow
from stream_app.files.sources import InputFile
from stream_app.files.tables import TableKind, column_name
from stream_app.review.imports.columns import similar_question
from stream_app.verdicts.verdict import QUESTIONS

INDEX: Final = "#index"  # Our name for the column that has none, in which ASReview numbers its records.
LABEL: Final = "asreview_label"

_DECISIONS: Final = frozenset({*QUESTIONS, LABEL, "included", "notes", NOTE_COLUMN})
_ASREVIEW: Final = ("asreview_group_id", "asreview_time", "asreview_note", "asreview_user_name")
_ONLY_ONCE: Final = frozenset({*QUESTIONS, LABEL, *_ASREVIEW, "reviewer", NOTE_COLUMN})
_NAMES: Final = {squeezed(name): name for name in (*ID_COLUMNS, *_ONLY_ONCE)}
# As pandas, R, readr and Excel name it, squeezed. If they add an unnamed one, that has their own numbers.
_UNNAMED: Final = ("unnamed0", "x", "1", "column1", "")
_EMPTY: Final = cells.MISSING | {"NULL", "null"}
_RIS_LABELS: Final = {"ASReview_relevant": "1", "ASReview_irrelevant": "0", "ASReview_not_seen": ""}
_RIS_FIELD: Final = re.compile(r"(asreview_\w+): (.*)", re.DOTALL)


class NoHeader(Failure):
    """The text is neither JSON nor RIS, and has no header that names the columns of ids and of answers."""


class ReturnedRow(msgspec.Struct, gc=False):
    """A row or a RIS record. Its cells are by the name of their column, as they were typed."""

    place: str
    cells: dict[str, str]
    problem: str | None = None
    """Why none of its cells can be trusted."""

    def __getitem__(self, column: str) -> str:
        """A cell's text. It is empty if there is no such column, or the cell only says that it is missing."""
        cell = self.cells.get(column, "").strip()
        return "" if cell in _EMPTY else cells.text(cell)

    @property
    def work_id(self) -> str:
        """The work that it is about. Raises ValueError if that is not certain."""
        if self.problem:
            raise ValueError(self.problem)
        found = (first_id([self.cells[name]]) for name in ID_COLUMNS if name in self.cells)
        ids = [*dict.fromkeys(filter(None, found))]
        if not ids:
            raise ValueError("has no work's id, such as W123, in `key` or `url`")
        if len(ids) > 1:
            raise ValueError(f"names both {ids[0]} and {ids[1]}. Were only some of the columns sorted?")
        return ids[0]


def _id_columns(headings: Sequence[str]) -> list[int]:
    """The columns of ids, if the headings also name a column of answers."""
    names = _names_of(headings)
    columns = [index for index, name in enumerate(names) if name in ID_COLUMNS]
    has_answers = columns and (not _DECISIONS.isdisjoint(names) or any(map(similar_question, names)))
    return columns if has_answers else []


RETURNED_TABLE: Final = TableKind(_id_columns, lambda cell: first_id([cell]), is_ragged=True)


def row_of_ris(file: InputFile, record: RisRecord) -> ReturnedRow:
    """Give a RIS record the columns that the same tool's CSV has."""
    found = {"key": " ".join(value for name in ID_TAGS for value in record.tags.get(name, ()))}
    notes = []
    for note in record.tags.get("N1", ()):
        if note in _RIS_LABELS:
            found[LABEL] = _RIS_LABELS[note]
        elif field := _RIS_FIELD.fullmatch(note):
            with contextlib.suppress(ValueError, RecursionError):
                value = msgspec.json.decode(field[2])
                found[field[1]] = "" if value is None else str(value)
            found.setdefault(field[1], field[2])
        else:
            notes.append(note)
    return ReturnedRow(f"{file.name}:{record.place.line}", found | {"notes": " | ".join(notes)})


def row_of_table(file: InputFile, row: TableRow, names: Sequence[str]) -> ReturnedRow:
    """Name a row's cells. Raises `Failure` at a stray quotation mark, since other rows may be inside it."""
    place = f"{file.name}:{row.place.line}"
    if row.problem:
        raise Failure(f"{place}: {row.problem}.")
    is_shifted = not file.workbook and any(map(str.strip, row.cells[len(names) :]))
    problem = f"has {len(row.cells)} cells, but the header has {len(names)}" if is_shifted else None
    return ReturnedRow(place, dict(zip(names, row.cells, strict=False)), problem)


def column_names(file: InputFile, header: TableHeader) -> list[str]:
    """Name a header's columns. Raises `Failure` if an answer has two. Other repeats get a number."""
    names = _names_of(header.cells)
    seen = Counter[str]()
    for index, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            if name in _ONLY_ONCE:
                raise Failure(
                    f"{file.name}:{header.place}: two columns are named {name}. Delete or rename one."
                )
            names[index] = name and f"{name}.{seen[name] - 1}"
    return names


def _names_of(header: Sequence[str]) -> list[str]:
    keys = list(map(squeezed, header))
    names = [_NAMES.get(key) or column_name(cell) for key, cell in zip(keys, header, strict=True)]
    index = next((keys.index(key) for key in _UNNAMED if key in keys), None)
    if index is not None:
        names[index] = INDEX
    return names
