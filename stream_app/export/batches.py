"""Writes a batch of works, with an empty column for each question that is asked, or the dead letters."""

import asyncio
import codecs
import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO, Final, TypeVar

from stream_app.export.answers import NOTE_COLUMN
from stream_app.export.formats import cells_of, columns_of, renderer
from stream_app.files.rows import AnyRow, Format, row_writer
from stream_app.guide.model import Guide
from stream_app.records.text import plain_text
from stream_app.routing.read_back import dead_letters
from stream_app.routing.routed import RoutedWork
from stream_app.topology import Deployment
from stream_app.triage.filters import Filters

SHEET_FORMATS: Final = ("csv", "xlsx")

_READ_FIRST: Final = ("key", "title", "abstract")
_LETTER_COLUMNS: Final = ("code", "message", "topic", "partition", "offset", "timestamp", "key", "value")
_ROWS_AT_ONCE: Final = 200

_T = TypeVar("_T")


@dataclass
class MissingAbstracts:
    """How many works of a batch have no abstract, and for how many of them OpenAlex may have one."""

    works: int = 0
    fetchable: int = 0

    def count_in(self, works: Iterable[RoutedWork]) -> Iterator[RoutedWork]:
        """Yield the works, and count them as they are taken."""
        for work in works:
            if not plain_text(work.fields.abstract):
                self.works += 1
                self.fetchable += bool(work.fields.has_abstract) and work.fetched_abstract is None
            yield work


async def write_batch(
    out: BinaryIO,
    works: Iterable[RoutedWork],
    form: Format,
    questions: Sequence[str],
    guide: Guide,
    *,
    blind: bool,
) -> None:
    """Write works in any format. Only CSV and xlsx get a column for each of the `questions`."""
    if form in SHEET_FORMATS:
        rows = (cells_of(work, blind=blind) for work in works)
        await write_table(out, rows, form, sheet_columns(form, questions, blind=blind), guide)
    else:
        render = renderer(form)
        await for_each(works, lambda work: out.write(render(work, blind=blind)))
        out.flush()


async def write_table(
    out: BinaryIO, rows: Iterable[AnyRow], form: Format, columns: Sequence[str], guide: Guide | None = None
) -> int:
    """Write rows as JSON Lines or as a sheet, and return their number. Columns may be a guide's questions."""
    if form == "xlsx":
        from stream_app.export.workbook import workbook_writer  # openpyxl would slow every command's start.

        with workbook_writer(out, columns, guide) as write:
            count = await for_each(rows, write)
    else:
        if form == "csv" and guide and not guide.questions.keys().isdisjoint(columns):
            out.write(codecs.BOM_UTF8)  # People will open it in Excel, which needs this to see UTF-8.
        count = await for_each(rows, row_writer(out, form, columns))
    out.flush()
    return count


async def write_letters(
    out: BinaryIO, deployment: Deployment, role: str, form: Format, filters: Filters, top: int | None
) -> int:
    """Write the dead letters that pass the filters, or only the first `top`, and return their number."""
    write = row_writer(out, form, _LETTER_COLUMNS)
    count = 0
    async with contextlib.aclosing(dead_letters(deployment, role)) as letters:
        async for letter in letters:
            if letter.passes(filters):
                write(letter.as_json())
                count += 1
            if count == top:
                break
    out.flush()
    return count


def sheet_columns(form: Format, to_fill: Sequence[str], *, blind: bool) -> list[str]:
    """Order a sheet's columns. The answers come last in CSV, which programs read by position."""
    facts = columns_of(blind=blind)
    if form == "csv":
        return [*facts, *to_fill]
    others = [name for name in facts if name not in _READ_FIRST and not (blind and name == "notes")]
    return [*_READ_FIRST, *to_fill, *[NOTE_COLUMN] * bool(to_fill), *others]


async def for_each(rows: Iterable[_T], handle: Callable[[_T], object]) -> int:
    """Handle each row, and return their number. Ctrl-C can interrupt this."""
    count = 0
    for count, row in enumerate(rows, 1):
        handle(row)
        if count % _ROWS_AT_ONCE == 0:
            await asyncio.sleep(0)
    return count
