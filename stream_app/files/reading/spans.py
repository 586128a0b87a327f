"""What a reader finds in a file."""

from collections.abc import Iterable
from typing import Final, NamedTuple, Protocol

import msgspec

from stream_app.records.refusal import Refusal

MAX_SPAN_BYTES: Final = 4 * 2**20


class Shape(NamedTuple):
    """A form of a work other than the full record."""

    name: str
    lacks: tuple[str, ...]

    @property
    def is_partial(self) -> bool:
        return "prediction" in self.lacks


class Span(msgspec.Struct, gc=False):
    """One record, or what stands in the place of one."""

    line: int
    value: bytes  # The message to send. Empty where there is nothing whole to pass on.
    shape: Shape | None = None  # What `value` was made from.
    problem: Refusal | None = None  # Set where the reader knows the cause better than validation would.
    further_lines: int = 0
    nth_on_line: int = 1

    @property
    def place(self) -> str:
        if self.further_lines:
            return f"{self.line}-{self.line + self.further_lines}"
        return f"{self.line} (record {self.nth_on_line:,})" if self.nth_on_line > 1 else str(self.line)


class Notice(NamedTuple):
    """Worth telling once for a file, but no reason to refuse anything."""

    text: str


TRUNCATED: Final = Notice(
    "this export is truncated: its cohort has more works. Export the rest with narrower filters."
)
WINDOWS_1252: Final = Notice("some text is not UTF-8, and was read as Windows-1252.")


class Splitter(Protocol):
    line: int

    def feed(self, data: bytes, *, final: bool) -> Iterable[Span | Notice]:
        """What `data` completes. It may end anywhere, and `final` says that the file does."""
