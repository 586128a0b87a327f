"""Converts a workbook's sheets to CSV, in a process of its own.

calamine holds each sheet as a full grid, with a copy of a shared text in every cell, so a tiny file can ask
for gigabytes, and Rust aborts when it cannot have them. In a child, that or a panic is an error to report.
"""

import contextlib
import csv
import itertools
import os
import pickle
import re
import resource
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time
from pathlib import Path
from typing import Final, NamedTuple

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from stream_app.files.sources import Merge

MAX_COLUMNS: Final = 1_000
MAX_MEMORY_BYTES: Final = 2 * 2**30

_ROWS_LOOKED_AT: Final = 100  # Of a hidden sheet.
_OUT_OF_MEMORY: Final = re.compile("memory allocation|MemoryError|Cell limit exceeded")


class CsvSheet(NamedTuple):
    """A visible sheet, as a CSV file with the same rows and columns."""

    title: str
    path: Path
    merges: dict[int, list[Merge]]
    is_too_wide: bool


class Workbook(NamedTuple):
    """A converted workbook."""

    sheets: list[CsvSheet]
    hidden: dict[str, set[str]]
    """By title, the texts in the first rows of each hidden sheet."""


def convert(path: str, folder: Path, max_bytes: int) -> Workbook:
    """Write the sheets into a folder, and stop once they exceed `max_bytes`. Raises ValueError."""
    child = subprocess.run(
        [sys.executable, "-P", "-c", f"import {__name__} as ours; ours.main()"],
        input=pickle.dumps((os.path.realpath(path), folder, max_bytes, MAX_MEMORY_BYTES)),
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # So that it runs this very code.
        capture_output=True,
    )
    errors = child.stderr.decode(errors="replace").strip()
    if not child.returncode:
        workbook: Workbook = pickle.loads(child.stdout)
        return workbook
    if _OUT_OF_MEMORY.search(errors):
        raise ValueError(
            f"it needs more than the limit of {MAX_MEMORY_BYTES // 2**20:,} MiB of memory. "
            "Delete any cell that is far from its table, or save it as CSV"
        )
    cause = errors.rpartition("\n")[2].removeprefix("python_calamine.").rstrip(".")
    cause = cause or f"its reader ended with status {child.returncode}"
    raise ValueError(f"{cause}. Save it again, as xlsx or CSV")


def main() -> None:
    """Be the process that `convert` starts."""
    path, folder, max_bytes, max_memory = pickle.load(sys.stdin.buffer)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # A lower limit is set already, or macOS takes none.
        resource.setrlimit(resource.RLIMIT_AS, (max_memory, max_memory))
    pickle.dump(_converted(Path(path), folder, max_bytes), sys.stdout.buffer)


def _converted(path: Path, folder: Path, bytes_left: int) -> Workbook:
    with path.open("rb") as file:  # Given a path, calamine would go by its extension.
        book = CalamineWorkbook.from_filelike(file)
    workbook = Workbook([], {})
    for number, about in enumerate(book.sheets_metadata):
        if about.typ != SheetTypeEnum.WorkSheet or bytes_left < 0:
            continue
        sheet = book.get_sheet_by_index(number, load_merged_cells=True)
        if about.visible == SheetVisibleEnum.Visible:
            workbook.sheets.append(_written(sheet, folder / str(number), bytes_left))
            bytes_left -= workbook.sheets[-1].path.stat().st_size
        else:
            rows = itertools.islice(_rows(sheet), _ROWS_LOOKED_AT)
            workbook.hidden[sheet.name] = {cell for row in rows for cell in row}
        del sheet  # Or two grids would be in memory at once.
    return workbook


def _written(sheet: CalamineSheet, path: Path, bytes_left: int) -> CsvSheet:
    merges = {}
    width = 0
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        for line, (row, covering) in enumerate(_filled_down(sheet), 1):
            if covering:
                merges[line] = covering
            width = max(width, len(row))
            bytes_left -= writer.writerow(row + [""] * (width - len(row)) if row else row)
            if bytes_left < 0:
                break
    return CsvSheet(sheet.name, path, merges, sheet.total_width >= MAX_COLUMNS)


def _filled_down(sheet: CalamineSheet) -> Iterator[tuple[list[str], list[Merge]]]:
    """Yield each row with the merged cells that cover it, whose texts it gets in their first columns.

    A row with no text of its own stays blank, since it could only repeat another.
    """
    starting = defaultdict[int, list[Merge]](list)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        starting[top + 1].append(Merge(range(top + 1, bottom + 2), range(left, right + 1)))
    texts: dict[int, tuple[Merge, str]] = {}  # By first column.
    for line, row in enumerate(_rows(sheet), 1):
        if not row:
            yield row, []
            continue
        texts = {left: each for left, each in texts.items() if line in each[0].lines}
        for merge in starting.pop(line, ()):
            left = merge.columns.start
            if left < len(row) and row[left]:
                texts[left] = merge, row[left]
        for left, (_, text) in texts.items():
            row += [""] * (left + 1 - len(row))
            row[left] = text  # Also over a value that the merge hides, since people go by what they see.
        yield row, [merge for merge, _ in texts.values()]


def _rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    """Yield each row from the first, with its cells from column A to the last that is filled."""
    margin = [""] * (sheet.start[1] if sheet.start else 0)
    for cells in sheet.iter_rows(preserve_errors=True):
        row = [*margin, *cells][:MAX_COLUMNS]
        unseen = len(row) - row.count("")
        texts = []
        for cell in row:
            if not unseen:
                break
            unseen -= cell != ""
            texts.append(_text(cell))
        yield texts


def _text(cell: object) -> str:
    if isinstance(cell, float):  # Every number is one.
        return str(cell).removesuffix(".0")
    if type(cell) is date:  # So is a time of midnight.
        return str(datetime.combine(cell, time()))
    return cell.value if isinstance(cell, CellError) else str(cell)
