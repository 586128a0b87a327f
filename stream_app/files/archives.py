"""Unpacks a zip archive's files, and a workbook's sheets as CSV, to be read like any other file."""

import csv
import itertools
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Final

from stream_app.errors import Failure
from stream_app.files.sources import HIDDEN, InputFile

MAX_UNPACKED_BYTES: Final = 512 * 2**20
MAX_MEMBERS: Final = 10_000
MAX_COLUMNS: Final = 1_000

_ROWS_LOOKED_AT: Final = 100  # Of a hidden sheet.
_MAX_ROWS: Final = 2**20  # Excel's own limit.
_BOUNDED_METHODS: Final = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # `zipfile` cannot limit the others.


class BadArchive(Failure):
    """An archive or a workbook is damaged, of another kind, or over a limit."""


def is_archive(path: str) -> bool:
    """Whether a file starts as a zip archive does. A workbook is one, and a pipe never is."""
    source = InputFile.at(path)
    if source.is_pipe:
        return False
    with source.open() as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


class Unpacker:
    """A temporary folder with what was unpacked. It is deleted with this object, or when Python exits."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._numbers = itertools.count()
        self._name = ""
        self._bytes_left = 0
        self.hidden_sheets: dict[str, set[str]] = {}
        """The names of the sheets that were passed over, each with the texts in its first rows."""

    def unpack(self, path: str) -> list[InputFile]:
        """Return the files or sheets in an archive, in its own order. Raises `BadArchive`."""
        self._name = path
        self._bytes_left = MAX_UNPACKED_BYTES
        return list(self._parts(InputFile.at(path), is_outermost=True))

    def _parts(self, source: InputFile, *, is_outermost: bool) -> Iterator[InputFile]:
        try:
            with zipfile.ZipFile(source.path) as archive:
                names = archive.namelist()
                if "xl/workbook.xml" in names:
                    self._check(archive)
                    yield from self._sheets(source)
                elif not is_outermost:
                    yield source
                elif "[Content_Types].xml" in names or "mimetype" in names:
                    raise BadArchive(f"{source.name} is a document, but not xlsx. Save it as xlsx or CSV.")
                else:
                    self._bytes_left -= self._check(archive)
                    for file in self._members(archive):
                        yield from self._parts(file, is_outermost=False) if is_archive(file.path) else [file]
        except Failure:
            raise
        except Exception as error:  # Damage surfaces as any error of zipfile, zlib, openpyxl or XML.
            raise BadArchive(
                f"{source.name} cannot be read as a zip archive or a workbook: {error}."
            ) from None

    def _check(self, archive: zipfile.ZipFile) -> int:
        """Return an archive's unpacked size. `zipfile` never gives more than the archive declares."""
        members = archive.infolist()
        if len(members) > MAX_MEMBERS:
            raise BadArchive(f"{self._name} has more than the limit of {MAX_MEMBERS:,} files. Unpack it.")
        if any(member.compress_type not in _BOUNDED_METHODS or member.flag_bits & 1 for member in members):
            raise BadArchive(f"{self._name} is encrypted, or not packed with Deflate. Unpack it.")
        size = sum(member.file_size for member in members)
        if size > self._bytes_left:
            raise self._too_large()
        return size

    def _members(self, archive: zipfile.ZipFile) -> Iterator[InputFile]:
        for member in archive.infolist():
            parts = [part for part in PurePosixPath(member.filename).parts if part != ".."]
            if not member.is_dir() and not any(part.startswith(HIDDEN) for part in parts):
                path = self._new_path()  # A member's name is never used as a path.
                with archive.open(member) as packed, path.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
                yield InputFile(str(path), f"{self._name}/{member.filename}")

    def _sheets(self, source: InputFile) -> Iterator[InputFile]:
        import openpyxl  # It would slow every command's start.

        with Path(source.path).open("rb") as file, warnings.catch_warnings(action="ignore"):
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                name = f"{source.name}[{sheet.title}]"
                if sheet.sheet_state == "visible":
                    rows = sheet.iter_rows(1, _MAX_ROWS, 1, MAX_COLUMNS, values_only=True)
                    yield InputFile(self._as_csv(rows), name, source.name)
                else:
                    rows = sheet.iter_rows(1, _ROWS_LOOKED_AT, 1, MAX_COLUMNS, values_only=True)
                    self.hidden_sheets[name] = {cell for row in rows for cell in row if isinstance(cell, str)}

    def _as_csv(self, rows: Iterable[tuple[object, ...]]) -> str:
        from openpyxl.utils.escape import unescape

        path = self._new_path()
        width = 0
        with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
            writer = csv.writer(file)
            for row in rows:
                while row[width:].count(None) < len(row) - width:
                    width += 1
                cells = (unescape(cell) if isinstance(cell, str) else cell for cell in row[:width])
                # Counted here too, since any number of cells can repeat one stored text.
                self._bytes_left -= writer.writerow(cells)
                if self._bytes_left < 0:
                    raise self._too_large()
        return str(path)

    def _new_path(self) -> Path:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="metacan-")
        return Path(self._folder.name, str(next(self._numbers)))

    def _too_large(self) -> BadArchive:
        return BadArchive(
            f"{self._name} is over the limit of {MAX_UNPACKED_BYTES // 2**20} MiB when unpacked. "
            "Unpack it yourself, or save it as CSV."
        )
