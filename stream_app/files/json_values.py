"""Cuts a stream of text into records: JSON Lines, arrays, or objects one after another.

A record is passed on as it was written. So is text that is not JSON, up to the next line on which a
record may start: whoever validates it names the cause, and its neighbours are not affected.
"""

import json
import re
from collections.abc import Iterator
from typing import Final, NamedTuple

import msgspec

from stream_app.records.refusal import Code, Refusal

MAX_SPAN_CHARACTERS: Final = 4 * 2**20

_BETWEEN_RECORDS: Final = re.compile(r"[ \t\r\n,\ufeff\x1e]*")
_ARRAY_START: Final = re.compile(r"\[\s*(?:[{\]]|null|\Z)")  # Not a stray line such as "[INFO] started".
_ARRAY_END: Final = re.compile(r"\]")
_UNDECIDED: Final = re.compile(r"\[\s{0,1000}\w{0,3}\Z")
_ENDLESS: Final = (
    f"record: does not end within {MAX_SPAN_CHARACTERS:,} characters; "
    "reading goes on at the next line that starts a record"
)
_scan: Final = json.JSONDecoder(parse_float=len, parse_int=len).raw_decode  # Only where a value ends matters.
_check: Final = msgspec.json.Decoder(msgspec.Raw).decode


class Span(NamedTuple):
    line: int
    value: bytes
    problem: Refusal | None = None  # Set where there is no whole value to pass on.

    @property
    def lines(self) -> str:
        further = self.value.count(b"\n")
        return f"{self.line}-{self.line + further}" if further else str(self.line)


class JsonSplitter:
    """Feed it text as it arrives. Bytes that were not UTF-8 come as surrogate escapes, and leave as bytes."""

    def __init__(self) -> None:
        self._text, self._at, self._line = "", 0, 1
        self._indent = 0
        self._in_array = False
        self._skipping = False

    def feed(self, text: str, *, final: bool) -> list[Span]:
        self._text, self._at = self._text[self._at :] + text, 0
        spans = list(self._spans(final))
        if final and self._in_array:
            spans.append(Span(self._line, b"", Refusal(Code.NOT_JSON, "the file ends inside an array")))
        return spans

    def _spans(self, final: bool) -> Iterator[Span]:
        while (not self._skipping or self._skip_to_next_record(final)) and self._skip_separators():
            if not final and _UNDECIDED.match(self._text, self._at):
                return
            if (_ARRAY_END if self._in_array else _ARRAY_START).match(self._text, self._at):
                self._in_array = not self._in_array
                self._at += 1
            elif span := self._whole_line() or self._any_value(final):
                yield span
            elif len(self._text) - self._at > MAX_SPAN_CHARACTERS:
                self._skipping = True
                yield Span(self._line, b"", Refusal(Code.TOO_LARGE, _ENDLESS))
            else:
                return

    def _skip_separators(self) -> bool:
        """Returns whether any text is left."""
        separators = _BETWEEN_RECORDS.match(self._text, self._at)
        assert separators
        if "\n" in separators[0]:
            self._indent = len(separators[0].rpartition("\n")[2])
        self._advance(separators.end())
        return self._at < len(self._text)

    def _whole_line(self) -> Span | None:
        """The quick way, for JSON Lines."""
        if self._in_array or (self._at and self._text[self._at - 1] != "\n"):
            return None
        end = self._text.find("\n", self._at)
        if end < 0 or self._text[self._at] != "{":
            return None
        value = _encode(self._text[self._at : end]).rstrip()
        try:
            _check(value)
        except (msgspec.DecodeError, RecursionError):
            return None
        self._at = end
        return Span(self._line, value)

    def _any_value(self, final: bool) -> Span | None:
        """None if more text is needed to tell."""
        try:
            _, end = _scan(self._text, self._at)
        except json.JSONDecodeError as error:
            broken_at = error.pos
        except RecursionError:
            broken_at = self._at
        else:
            if self._text[self._at] == "{" or (self._in_array and (final or end < len(self._text))):
                return self._take(end)
            broken_at = self._at
        if not final and self._text.find("\n", broken_at) < 0:
            return None
        resume_at = self._next_record(final)
        return None if resume_at is None else self._take(resume_at)

    def _next_record(self, final: bool) -> int | None:
        """Where the text after a broken record can be trusted again."""
        no_deeper = rf"[ \t]{{0,{self._indent}}}"
        before_a_record = rf'(?=\n(?:{no_deeper}[^\s}}\]]|[ \t]*\{{\s?"id"))'
        in_an_array = rf"|(?=\n\])|\n{no_deeper}\}}(?=\s?(?:,\s?\{{|\]))" if self._in_array else ""
        if found := re.compile(before_a_record + in_an_array).search(self._text, self._at):
            return found.end()
        if final:
            self._in_array = False  # Its end, if it has one, is in the broken text.
        return len(self._text) if final else None

    def _skip_to_next_record(self, final: bool) -> bool:
        resume_at = self._next_record(final)
        self._skipping = resume_at is None
        # A line's start may be cut by the end of the text, so the last few characters stay.
        self._advance(max(self._at, len(self._text) - 200) if resume_at is None else resume_at)
        return not self._skipping

    def _take(self, end: int) -> Span:
        text = self._text[self._at : end].rstrip(" \t\r\n")
        span = Span(self._line, _encode(text.removesuffix(",") if self._in_array else text))
        self._advance(end)
        return span

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
