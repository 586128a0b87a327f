"""Writes a batch of works in any format, with an empty column for each question that reviewers are asked."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import StrEnum
from typing import BinaryIO, Final, TypeVar

from stream_app.export.answers import NOTE_COLUMN
from stream_app.export.formats import ExportFormat, cells_of, columns_of, renderer
from stream_app.export.tables import TableFormat, table
from stream_app.routing.route import RoutedWork

_READ_FIRST: Final = ("key", "title", "abstract")
_ROWS_AT_ONCE: Final = 200

_T = TypeVar("_T")


class BatchFormat(StrEnum):
    """A format that `export` can write: those that can be streamed, and the workbook."""

    JSONL = "jsonl"
    CSV = "csv"
    RIS = "ris"
    XLSX = "xlsx"

    @property
    def has_columns(self) -> bool:
        """Whether it can have columns for answers."""
        return self in (BatchFormat.CSV, BatchFormat.XLSX)


async def write_batch(
    out: BinaryIO, works: Iterable[RoutedWork], form: BatchFormat, questions: Sequence[str], *, blind: bool
) -> None:
    """Write works from any source. Only a format that `has_columns` asks the questions."""
    with _writer(out, form, questions, blind) as write:
        await write_all(works, write)
    out.flush()


async def write_all(rows: Iterable[_T], write: Callable[[_T], object]) -> int:
    """Write each row, and return their number. Ctrl-C can interrupt this."""
    count = 0
    for count, row in enumerate(rows, 1):
        write(row)
        if count % _ROWS_AT_ONCE == 0:
            await asyncio.sleep(0)
    return count


def sheet_columns(form: TableFormat, to_fill: Sequence[str], *, blind: bool) -> list[str]:
    """Order a sheet's columns. Programs read CSV by position, so only a workbook has answers by the text."""
    facts = columns_of(blind=blind)
    if form is TableFormat.CSV:
        return [*facts, *to_fill]
    rest = [name for name in facts if name not in _READ_FIRST and not (blind and name == "notes")]
    return [*_READ_FIRST, *to_fill, *[NOTE_COLUMN] * bool(to_fill), *rest]


@contextlib.contextmanager
def _writer(
    out: BinaryIO, form: BatchFormat, questions: Sequence[str], blind: bool
) -> Iterator[Callable[[RoutedWork], object]]:
    if form.has_columns:
        with table(out, TableFormat(form), sheet_columns(TableFormat(form), questions, blind=blind)) as add:
            yield lambda work: add(cells_of(work, blind=blind))
    else:
        render = renderer(ExportFormat(form))
        yield lambda work: out.write(render(work, blind=blind))
