"""The files that a user names: opening one, and listing a folder's."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from io import BufferedReader, FileIO
from pathlib import Path
from typing import Final, NamedTuple, NoReturn

from stream_app.errors import Failure

STANDARD_INPUT: Final = "-"
# How the names of files that nobody means to read begin.
HIDDEN: Final = (".", "~$", "__MACOSX", "Thumbs.db")

_NOT_DATA: Final = re.compile(
    r"(?i)(\breadme(\.txt)?|\.(md|pdf|docx?|pptx?|odt|png|jpe?g|gif|svg|log|py|r|sh))$"
)


class Merge(NamedTuple):
    """A merged cell of a sheet."""

    lines: range  # Counted from 1.
    columns: range  # Counted from 0.


class InputFile(NamedTuple):
    """A file to read, and what to call it in messages."""

    path: str
    name: str
    workbook: str | None = None  # The workbook's name, if this is one of its sheets.
    merges: Mapping[int, Sequence[Merge]] = {}
    """By line, a sheet's merged cells. Each of its rows has such a cell's text, in the first column only."""

    @classmethod
    def at(cls, path: str) -> "InputFile":
        """The file at a path, where `-` is standard input."""
        return cls(path, "standard input" if path == STANDARD_INPUT else path)

    @property
    def is_pipe(self) -> bool:
        """Whether it can be read only once."""
        return self.path == STANDARD_INPUT or Path(self.path).is_fifo() or Path(self.path).is_char_device()

    @property
    def may_be_data(self) -> bool:
        """False if it has the name of a document, a picture, a log or a program."""
        return not _NOT_DATA.search(self.name)

    @contextlib.contextmanager
    def open(self) -> Iterator["BufferedReader[FileIO]"]:
        """Open it. Raises `Failure`."""
        try:
            file = FileIO(0, closefd=False) if self.path == STANDARD_INPUT else FileIO(self.path)
        except OSError as error:
            raise Failure(f"Cannot read {self.name}: {(error.strerror or str(error)).lower()}.") from None
        with BufferedReader(file) as buffered, contextlib.ExitStack() as on_exit:
            if not self.is_pipe:  # On some systems, each opening of /dev/stdin shares one position.
                on_exit.callback(file.seek, file.tell())
            yield buffered


def files_in(folder: str) -> tuple[list[InputFile], list[Path]]:
    """List the visible files in a folder and its subfolders, in natural order.

    Links to folders are not followed. The second list has those whose files are therefore not in the first.
    """

    def fail(error: OSError) -> NoReturn:
        raise error

    paths: list[str] = []
    links: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(HIDDEN)]
        links += (Path(parent, name) for name in folders if not _is_walked(Path(parent, name), folder))
        paths += (str(Path(parent, name)) for name in names if not name.startswith(HIDDEN))
    return [InputFile(path, path) for path in sorted(paths, key=natural_order)], links


def natural_order(path: str) -> str:
    """A sort key that puts page-2 before page-10."""
    return re.sub(r"[0-9]+", lambda digits: digits.group().zfill(20), path) + "\0" + path


def _is_walked(subfolder: Path, folder: str) -> bool:
    path = os.path.relpath(subfolder.resolve(), Path(folder).resolve())
    return not any(part.startswith(HIDDEN) for part in Path(path).parts)  # ".." counts as hidden.
