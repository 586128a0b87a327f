"""Cuts the text of a returned file into records: the rows of a table, RIS records, or JSON values."""

import contextlib
import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

import msgspec

from stream_app.errors import Failure
from stream_app.export.answers import NOTE_COLUMN, squeezed
from stream_app.export.earlier import ID_COLUMNS, ID_TAGS, first_id
from stream_app.files import cells
from stream_app.files.archives import Source
from stream_app.files.ris import Tags, ris_records, starts_record
from stream_app.harvests.csv_files import SEPARATORS, column_name, read_rows
from stream_app.harvests.formats import JSON_START
from stream_app.harvests.json_files import json_records
from stream_app.harvests.raw import RawRecord
from stream_app.review.imports.columns import similar_question
from stream_app.verdicts.verdict import QUESTIONS

INDEX: Final = "#index"  # Our name for the column that has none, in which ASReview numbers its records.
LABEL: Final = "asreview_label"

_IDS: Final = (*ID_COLUMNS, "work_id", "openalex_id")
_DECISIONS: Final = frozenset({*QUESTIONS, LABEL, "included", "notes", NOTE_COLUMN})
_ASREVIEW: Final = ("asreview_group_id", "asreview_time", "asreview_note", "asreview_user_name")
_ONLY_ONCE: Final = frozenset({*QUESTIONS, LABEL, *_ASREVIEW, "reviewer", NOTE_COLUMN})
_NAMES: Final = {squeezed(name): name for name in (*_IDS, *_ONLY_ONCE)}
# As pandas, R, readr and Excel name it, squeezed. If they add an unnamed one, that has their own numbers.
_UNNAMED: Final = ("unnamed0", "x", "1", "column1", "")
_EMPTY: Final = cells.MISSING | {"NULL", "null"}
_RIS_LABELS: Final = {"ASReview_relevant": "1", "ASReview_irrelevant": "0", "ASReview_not_seen": ""}
_RIS_FIELD: Final = re.compile(r"(asreview_\w+): (.*)", re.DOTALL)
_LINES_BEFORE_RECORDS: Final = 50


class NoHeader(Failure):
    """The text is neither JSON nor RIS, and has no header that names the columns of ids and of answers."""


class Record(msgspec.Struct, gc=False):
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
    def ids(self) -> list[str]:
        """The different ids that it has. A sound record has one."""
        found = (first_id([self.cells[name]]) for name in _IDS if name in self.cells)
        return [*dict.fromkeys(filter(None, found))]

    @property
    def work_id(self) -> str:
        """The work that it is about. Raises ValueError if that is not certain."""
        if self.problem:
            raise ValueError(self.problem)
        if not (ids := self.ids):
            raise ValueError("has no work's id, such as W123, in `key` or `url`")
        if len(ids) > 1:
            raise ValueError(f"names both {ids[0]} and {ids[1]}. Were only some of the columns sorted?")
        return ids[0]


def records_in(source: Source, lines: Iterator[str]) -> Iterator[Record | RawRecord]:
    """Tell the format from the first lines, and yield the records. Raises `Failure`."""
    start = list(itertools.islice(lines, _LINES_BEFORE_RECORDS))
    for skipped, line in enumerate(start):
        rest = itertools.chain("\n" * skipped, start[skipped:], lines)  # Blank, to keep the lines' numbers.
        if not source.workbook and JSON_START.match(line.encode()):
            return json_records(rest)
        if not source.workbook and starts_record(line):
            return (_of_ris(f"{source.name}:{number}", tags) for number, tags in ris_records(rest))
        if separator := _separator_of(start[skipped:]):
            return _in_table(source, rest, separator)
    if not any(map(str.strip, start)):
        raise NoHeader(f"{source.name} is empty.")
    raise NoHeader(
        f"{source.name} has no header with a column `key` or `url` and a column named after a question."
    )


def _of_ris(place: str, tags: Tags) -> Record:
    """Give a RIS record the columns that the same tool's CSV has."""
    found, notes = {"key": " ".join(value for name in ID_TAGS for value in tags.get(name, ()))}, []
    for note in tags.get("N1", ()):
        if note in _RIS_LABELS:
            found[LABEL] = _RIS_LABELS[note]
        elif field := _RIS_FIELD.fullmatch(note):
            with contextlib.suppress(ValueError, RecursionError):
                value = msgspec.json.decode(field[2])
                found[field[1]] = "" if value is None else str(value)
            found.setdefault(field[1], field[2])
        else:
            notes.append(note)
    return Record(place, found | {"notes": " | ".join(notes)})


def _in_table(source: Source, lines: Iterable[str], separator: str) -> Iterator[Record]:
    rows, names, line = read_rows(lines, separator), list[str](), 1
    try:
        for number, row in enumerate(rows, 1):
            place = f"{source.name}:{number if source.workbook else line}"
            line = rows.line_num + 1
            is_numbered = len(row) == len(names) + 1 and row[0].isdecimal() and first_id(row[1:2])
            if is_numbered and INDEX not in names and not source.workbook:
                row = row[1:]  # R's `write.table` numbers all but the header.
            record = Record(place, dict(zip(names, row, strict=False)))
            if not record.ids and _is_header(row):  # Joined sheets have several.
                names = _checked(_names_of(row), place)
            elif any(map(str.strip, row)):
                if not source.workbook and any(map(str.strip, row[len(names) :])):
                    record.problem = f"has {len(row)} cells, but the header has {len(names)}"
                yield record
    except csv.Error as error:
        problem = f"a quotation mark is out of place or never closed ({error})"
        raise Failure(f"{source.name}:{line}: {problem}.") from None


def _separator_of(lines: Sequence[str]) -> str | None:
    """Find a table's separator. Returns None unless the first row is a header."""
    for separator in SEPARATORS:
        with contextlib.suppress(csv.Error):
            if _is_header(next(read_rows(lines, separator))):
                return separator
    return None


def _is_header(row: Sequence[str]) -> bool:
    names = set(_names_of(row))
    if names.isdisjoint(_IDS):
        return False
    return not names.isdisjoint(_DECISIONS) or any(map(similar_question, names))


def _names_of(header: Sequence[str]) -> list[str]:
    keys = list(map(squeezed, header))
    names = [_NAMES.get(key) or column_name(cell) for key, cell in zip(keys, header, strict=True)]
    if (index := next((keys.index(key) for key in _UNNAMED if key in keys), None)) is not None:
        names[index] = INDEX
    return names


def _checked(names: list[str], place: str) -> list[str]:
    """Refuse a header in which an answer has two columns. Of other repeated names, the first keeps it."""
    seen = Counter[str]()
    for index, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            if name in _ONLY_ONCE:
                raise Failure(f"{place}: two columns are named {name}. Delete or rename one.")
            names[index] = name and f"{name}.{seen[name] - 1}"
    return names
