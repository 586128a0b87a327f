"""The one reader of users' files. It tells a file's format from its content, and cuts it into items."""

import itertools
from collections.abc import Iterator
from typing import Final

from stream_app.files.items import FileNotice, Item, LineBuffer, Place, TableHeader, UnreadPart
from stream_app.files.json_values import JsonSplitter, starts_json
from stream_app.files.ris import RisSplitter, starts_ris
from stream_app.files.sources import InputFile
from stream_app.files.tables import MAX_HEADER_LINES, TableKind, TableSplitter, find_header, header_of_list
from stream_app.files.text import TextFile

START_LENGTH: Final = 2**16  # How far into a file we look for its first record or header, in characters.


class FileReader:
    """Reads JSON, RIS, or a table of the given kind, once and in constant memory.

    Creating it reads just enough to tell the format. That raises `Failure` if the file cannot be opened, and
    `UnsupportedFormat`. Every later problem is an item.
    """

    def __init__(self, file: InputFile, encoding: str | None, kind: TableKind) -> None:
        self.text = TextFile(file, encoding, hint=" or needs another --encoding")
        self.start = ""  # The text that was read to tell the format.
        self.first_line = 0  # Where the records start. If the format is unknown, 0.
        self.header: TableHeader | None = None  # The first, if it is a table.
        self.is_ris = False
        self.is_left_unfinished = False  # Whether a fault has kept the rest of the file from being read.
        self._file = file
        self._kind = kind
        self._is_detected = encoding is None
        self._blocks = self.text.blocks()
        for block in self._blocks:
            self.start += block
            if len(self.start) >= START_LENGTH or self._recognise(is_complete=False):
                break
        if not self.first_line:
            self._recognise(is_complete=not self.text.damage)

    def batches(self) -> Iterator[list[Item]]:
        """Yield the items that each read completes. A file of unknown format is read as JSON Lines."""
        splitter: JsonSplitter | RisSplitter | TableSplitter
        if self.header:
            splitter = TableSplitter(self.header, self._kind, is_sheet=bool(self._file.workbook))
        else:
            splitter = RisSplitter() if self.is_ris else JsonSplitter()
        is_announced = not self._is_detected
        for block in itertools.chain([self.start], self._blocks):
            if not is_announced and self.text.encoding == "cp1252":
                is_announced = True
                yield [FileNotice.WINDOWS_1252]
            yield list(splitter.feed(block, final=False))
            if isinstance(splitter, JsonSplitter) and splitter.has_given_up:
                self.is_left_unfinished = True
                return
        if self.text.damage:  # What is unfinished stays unread: half of a row could look whole.
            self.is_left_unfinished = True
            problem = f"{self.text.damage}, so the rest of the file is not read"
            yield [UnreadPart(splitter.unfinished(), problem)]
        else:
            yield list(splitter.feed("", final=True))

    def items(self) -> Iterator[Item]:
        """Yield the items one by one."""
        return itertools.chain.from_iterable(self.batches())

    def whole_text(self) -> str:
        """Read the text in place of the items. It is not whole if `text.damage` is set afterwards."""
        return "".join([self.start, *self._blocks])

    def close(self) -> None:
        """Close a file that is not read to its end."""
        self._blocks.close()

    def _recognise(self, *, is_complete: bool) -> bool:
        """Look for the first line that starts a record or a table."""
        lines = LineBuffer().feed(self.start[:START_LENGTH], final=True)
        for at, line in enumerate(lines):
            is_whole = is_complete or line.endswith("\n")
            if starts_json(line + "\n" * is_whole) and not self._file.workbook:
                self.first_line = at + 1
            elif is_whole and line.strip():
                self.is_ris = starts_ris(line) and not self._file.workbook
                self.header = find_header(lines[at : at + MAX_HEADER_LINES], self._kind, Place(at + 1))
                if self._kind.starts_list(line):
                    self.header = header_of_list(line)
                if self.is_ris or self.header:
                    self.first_line = at + 1
            if self.first_line:
                return True
        return False
