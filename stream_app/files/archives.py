"""Unpacks a zip archive's files, and a workbook's sheets as CSV, to be read like any other file."""

import itertools
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Final

from stream_app.errors import Failure
from stream_app.files import workbooks
from stream_app.files.sources import HIDDEN, InputFile

MAX_UNPACKED_BYTES: Final = 512 * 2**20
MAX_MEMBERS: Final = 10_000

_COMMENTS: Final = re.compile(r"(?i)xl/(threaded)?comments.*\.xml")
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
        self.unread: list[str] = []
        """A sentence for each other part of a workbook that people may have written in."""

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
                    if any(map(_COMMENTS.fullmatch, names)):
                        self.unread.append(f"{source.name} has comments on cells, which are not read.")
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
        except Exception as error:  # Damage surfaces as any error of zipfile, zlib or the workbook's reader.
            raise BadArchive(
                f"{source.name} cannot be read as a zip archive or a workbook: {error}."
            ) from None

    def _check(self, archive: zipfile.ZipFile) -> int:
        """Return an archive's unpacked size. Neither `zipfile` nor calamine reads more than it declares."""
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
        folder = self._new_path()
        folder.mkdir()
        workbook = workbooks.convert(source.path, folder, self._bytes_left)
        for title, texts in workbook.hidden.items():
            self.hidden_sheets[f"{source.name}[{title}]"] = texts
        for sheet in workbook.sheets:
            name = f"{source.name}[{sheet.title}]"
            # Counted here too, since any number of cells can repeat one stored text.
            self._bytes_left -= sheet.path.stat().st_size
            if self._bytes_left < 0:
                raise self._too_large()
            if sheet.is_too_wide:
                self.unread.append(f"{name}: only the first {workbooks.MAX_COLUMNS:,} columns are read.")
            yield InputFile(str(sheet.path), name, source.name, sheet.merges)

    def _new_path(self) -> Path:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="metacan-")
        return Path(self._folder.name, str(next(self._numbers)))

    def _too_large(self) -> BadArchive:
        return BadArchive(
            f"{self._name} is over the limit of {MAX_UNPACKED_BYTES // 2**20} MiB when unpacked. "
            "Unpack it yourself, or save it as CSV."
        )
