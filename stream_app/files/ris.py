"""Cuts RIS into records."""

import re
from collections.abc import Iterator
from typing import Final

from stream_app.files.items import TOO_LONG, Item, LineBuffer, Place, RisRecord, UnreadPart

_TAG: Final = re.compile(r"\s*(?P<name>[A-Z][A-Z0-9])\s{1,2}-(?:\s|$)(?P<value>.*)", re.DOTALL)


def starts_ris(line: str) -> bool:
    """Whether this is the first line of a RIS record."""
    tag = _TAG.match(line)
    return tag is not None and tag["name"] == "TY"


# Not rispy, which gives no line numbers.
class RisSplitter:
    """Cuts RIS into records. A record ends at the next `TY` tag, and a value at the next tag."""

    def __init__(self) -> None:
        self._line = 1  # Where the unfinished record starts.
        self._lines_read = 0
        self._buffer = LineBuffer()
        self._tags: list[tuple[str, list[str]]] = []

    def feed(self, block: str, *, final: bool) -> Iterator[Item]:
        """Yield the items that `block` completes. `final` says that the file has ended."""
        for line in self._buffer.feed(block, final=final):
            self._lines_read += 1
            tag = _TAG.match(line)
            if not line:
                yield UnreadPart(Place(self._lines_read), f"the line {TOO_LONG}", is_too_long=True)
            elif tag and tag["name"] == "TY":
                yield from self._finished_record()
                self._line = self._lines_read
                self._tags = [("TY", [tag["value"]])]
            elif self._tags and tag:
                self._tags.append((tag["name"], [tag["value"]]))
            elif self._tags:
                self._tags[-1][1].append(line)
        if final:
            yield from self._finished_record()

    def unfinished(self) -> Place:
        """The place of the text that no item has taken yet."""
        return Place(self._line, self._lines_read + 1 - self._line)

    def _finished_record(self) -> Iterator[RisRecord]:
        values: dict[str, list[str]] = {}
        for name, lines in self._tags:
            values.setdefault(name, []).append("".join(lines).strip())
        if values:
            yield RisRecord(Place(self._line), values)
