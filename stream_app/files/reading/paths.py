"""The files behind a command's arguments, checked before any of them is used."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Final, NoReturn

from stream_app.errors import Failure
from stream_app.files.reading.forms import OtherFormat, recognise
from stream_app.files.reading.streams import Damaged, Stream
from stream_app.files.text import STANDARD_INPUT, open_file

_HIDDEN: Final = (".", "~$", "__MACOSX")


def find_files(paths: Sequence[str], on_skip: Callable[[str], None]) -> Iterator[str]:
    """With each folder's files of records in its place. Raises `Failure` for what cannot be read."""
    for path in paths:
        if path != STANDARD_INPUT and Path(path).is_dir():
            if not (found := list(_record_files_in(path, on_skip))):
                raise Failure(f"The folder {path} has no files of records.")
            yield from found
        else:
            if not _is_pipe(path):
                _shows_records(path)
            yield path


def total_size(files: Sequence[str]) -> int | None:
    """None if any is a pipe."""
    return None if any(map(_is_pipe, files)) else sum(Path(file).stat().st_size for file in files)


def _shows_records(path: str) -> bool:
    with open_file(path) as file:
        start = file.tell()
        try:
            return recognise(iter(Stream(file, 2**12)), path)[1] is not None
        except Damaged:
            return True  # It is reported when the file's turn comes.
        finally:
            file.seek(start)  # On some systems, each opening of /dev/stdin shares one position.


def _record_files_in(folder: str, on_skip: Callable[[str], None]) -> Iterator[str]:
    def fail(error: OSError) -> NoReturn:
        raise error

    found = []
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN)]
        found += [str(Path(parent, name)) for name in names if not name.startswith(_HIDDEN)]
    for path in sorted(found, key=_counting_order):
        try:
            if not _is_pipe(path) and _shows_records(path):
                yield path
            else:
                on_skip(f"{path} holds no records.")
        except OtherFormat as problem:
            on_skip(str(problem))


def _counting_order(path: str) -> str:
    """page-2 before page-10: of two versions of a work, the later one wins."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), path) + "\0" + path


def _is_pipe(path: str) -> bool:
    """Or anything else that can be read only once."""
    return path == STANDARD_INPUT or Path(path).is_fifo() or Path(path).is_char_device()
