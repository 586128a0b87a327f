"""Finds the files of records among a command's paths, also in folders, archives and workbooks."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NoReturn

from stream_app.errors import Failure
from stream_app.ingest.archives import HIDDEN, BadArchive, Source, Unpacker, is_archive
from stream_app.ingest.formats import OtherFormat, recognise
from stream_app.ingest.text import STANDARD_INPUT, Damaged, TextStream, open_file

Say = Callable[[str], None]


def sources_at(path: str, encoding: str | None, unpacker: Unpacker, warn: Say) -> list[Source]:
    """Check a file, or list the files of records that it holds. Raises `Failure` for what cannot be read."""
    if is_pipe(path):
        return [Source(path, "standard input" if path == STANDARD_INPUT else path)]
    if Path(path).is_dir():
        parts = _parts_of_folder(path, unpacker, warn)
    elif is_archive(path):
        parts = _unpacked(path, unpacker)
    else:
        _shows_records(Source(path, path), encoding)  # Raises if the file is in another format.
        return [Source(path, path)]
    if sources := list(_with_records(parts, encoding, warn)):
        return sources
    raise Failure(f"{path} has no files of records, and no sheet with a column named id.")


def text_of(source: Source, file: BinaryIO, block_bytes: int, encoding: str | None) -> TextStream:
    """A source's text. A sheet is always UTF-8, whatever encoding the user named for other files."""
    return TextStream(file, block_bytes, None if source.workbook else encoding)


def _parts_of_folder(folder: str, unpacker: Unpacker, warn: Say) -> Iterable[Source]:
    for path in sorted(_visible_files_in(folder), key=_natural_order):
        try:
            yield from (
                [Source(path, path)] if is_pipe(path) or not is_archive(path) else _unpacked(path, unpacker)
            )
        except BadArchive as problem:
            warn(f"Skipped: {problem}")


def _unpacked(path: str, unpacker: Unpacker) -> list[Source]:
    """An archive's files in the order of a folder's, and a workbook's sheets in its own."""
    return sorted(unpacker.unpack(path), key=lambda part: _natural_order(part.workbook or part.name))


def _with_records(sources: Iterable[Source], encoding: str | None, warn: Say) -> Iterator[Source]:
    for source in sources:
        try:
            if not is_pipe(source.path) and _shows_records(source, encoding):
                yield source
            else:
                warn(f"Skipped: {source.name} holds no records.")
        except OtherFormat as problem:
            warn(f"Skipped: {problem}")


def _shows_records(source: Source, encoding: str | None) -> bool:
    with open_file(source.path) as file:
        position = file.tell()
        try:
            _, splitter = recognise(iter(text_of(source, file, 2**12, encoding)), source.name)
            return splitter is not None
        except Damaged:
            return True  # The damage is reported when the file is read.
        finally:
            file.seek(position)  # On some systems, each opening of /dev/stdin shares one position.


def _visible_files_in(folder: str) -> Iterator[str]:
    def fail(error: OSError) -> NoReturn:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(HIDDEN)]
        yield from (str(Path(parent, name)) for name in names if not name.startswith(HIDDEN))


def _natural_order(path: str) -> str:
    """Sort page-2 before page-10. The order matters, since the later of two versions of a work wins."""
    return re.sub(r"[0-9]+", lambda digits: digits.group().zfill(20), path) + "\0" + path


def is_pipe(path: str) -> bool:
    """Whether the path can be read only once."""
    return path == STANDARD_INPUT or Path(path).is_fifo() or Path(path).is_char_device()
