"""Prints rows as a table, CSV or JSON Lines, for every command that has rows to print."""

import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

from rich.text import Text

from stream_app.cli import report
from stream_app.cli.command import Option
from stream_app.cli.report import TableColumn
from stream_app.files.rows import AnyRow, Format, write_rows

FormatOption = Annotated[
    Literal["table", "jsonl", "csv"], Option("jsonl and csv have every column.", name="format")
]


def print_rows(
    rows: Iterable[AnyRow],
    form: Format,
    columns: Sequence[str] = (),
    *,
    table: Sequence[TableColumn] = (),
    if_empty: str = "There are none.",
) -> None:
    """Print rows. JSON Lines has each whole row, and CSV has the `columns`.

    A table has those too, unless `table` gives it others. Without rows it is the sentence `if_empty`.
    """
    if form == "table":
        shown = table or [TableColumn(name, name.replace("_", " ").capitalize()) for name in columns]
        report.show(report.tabulate(rows, shown) or Text(if_empty))
    else:
        write_rows(sys.stdout.buffer, rows, form, columns)
