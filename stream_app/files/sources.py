"""The files that a user names: opening one, and listing a folder's."""

import os
import re
from collections.abc import Callable
from io import FileIO
from pathlib import Path
from typing import Final, NamedTuple, NoReturn

from stream_app.errors import Failure

STANDARD_INPUT: Final = "-"
# How the names of files that nobody means to read begin.
HIDDEN: Final = (".", "~$", "__MACOSX", "Thumbs.db")

_NOT_DATA: Final = re.compile(
    r"(?i)(\breadme(\.txt)?|\.(md|pdf|docx?|pptx?|odt|png|jpe?g|gif|svg|log|py|r|sh))$"
)


class InputFile(NamedTuple):
    """A file to read, and what to call it in messages."""

    path: str
    name: str
    workbook: str | None = None  # The workbook's name, if this is one of its sheets.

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

    def open(self) -> FileIO:
        """Open it, without a buffer. Raises `Failure`."""
        try:
            return FileIO(0, closefd=False) if self.path == STANDARD_INPUT else FileIO(self.path)
        except OSError as error:
            raise Failure(f"Cannot read {self.name}: {(error.strerror or str(error)).lower()}.") from None


def files_in(folder: str, on_link: Callable[[Path], None]) -> list[InputFile]:
    """List the visible files in a folder and its subfolders, in natural order.

    Links to folders are not followed. `on_link` gets each one whose files are therefore not in the list.
    """

    def fail(error: OSError) -> NoReturn:
        raise error

    paths: list[str] = []
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(HIDDEN)]
        for path in (Path(parent, name) for name in folders):
            if not _is_walked(path.resolve(), Path(folder).resolve()):
                on_link(path)
        paths += (str(Path(parent, name)) for name in names if not name.startswith(HIDDEN))
    return [InputFile(path, path) for path in sorted(paths, key=natural_order)]


def natural_order(path: str) -> str:
    """A sort key that puts page-2 before page-10."""
    return re.sub(r"[0-9]+", lambda digits: digits.group().zfill(20), path) + "\0" + path


def _is_walked(path: Path, folder: Path) -> bool:
    return path.is_relative_to(folder) and not any(
        part.startswith(HIDDEN) for part in path.relative_to(folder).parts
    )
