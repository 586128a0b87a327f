"""Cuts JSON into records: JSON Lines, objects one after another, arrays, and the rows of pages.

A page is an envelope `{meta, results}` around its rows. Text that is not JSON is passed on as one record,
up to where the next may start. Validation then names the cause, and its neighbours are not affected.
"""

import json
import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from stream_app.files.cells import without_nan
from stream_app.files.text import from_windows_1252
from stream_app.harvests.raw import BLOCK_BYTES, MAX_SCAN_BYTES, TRUNCATED, WINDOWS_1252, RawRecord, converted
from stream_app.records.refusal import MAX_RECORD_BYTES, Code, Refusal
from stream_app.records.shapes import Row, members_of

_BETWEEN_RECORDS: Final = re.compile(r"(?:[ \t\r\n,\x1e]+|\xef\xbb\xbf)*+")
_ARRAY_START: Final = re.compile(r"\[\s*(?:[{\]]|null|\Z)")  # Not a stray line such as "[INFO] started".
_UNDECIDED: Final = re.compile(r"(?:\[\s{0,1000}\w{0,3}|\xef\xbb?)\Z")
_LONGEST_TOKEN: Final = 12  # A pair of \u escapes. An error this near the end may be only a cut.
_KEPT_BEHIND: Final = 2**16  # Kept small, since each syntax error counts the lines of all text before it.
_ENDLESS: Final = f"record: does not end within {MAX_SCAN_BYTES:,} bytes; reading goes on at the next record"
# Only where a value ends matters, so numbers are not converted.
_scan: Final = json.JSONDecoder(parse_float=len, parse_int=len).raw_decode
_NAME: Final = re.compile(r'\s*+,?\s*+"(?P<name>(?:[^"\\]|\\.)*+)"\s*:\s*', re.ASCII)
_END: Final = re.compile(r"\s*+,?\s*+\}", re.ASCII)


def json_records(lines: Iterator[str]) -> Iterator[RawRecord]:
    """Yield the records in lines of text, without a page's warnings."""
    return (found for found in split_json(lines) if isinstance(found, RawRecord))


def split_json(lines: Iterator[str]) -> Iterator[RawRecord | str]:
    """Yield the records and the warnings in lines of text."""
    splitter, block = JsonSplitter(), bytearray()
    for line in lines:
        block += line.encode()
        if len(block) >= BLOCK_BYTES:
            yield from splitter.feed(bytes(block), final=False)
            block.clear()
    yield from splitter.feed(bytes(block), final=True)


# Not ijson or another streaming parser: those stop for good at the first broken record, and give neither
# a record's original bytes nor its line.
class JsonSplitter:
    """Cuts JSON into records. Its private steps return False when they need more text."""

    def __init__(self) -> None:
        # The file's bytes as Latin-1: JSON's syntax is ASCII, and this decoding costs only a copy.
        self._text, self._at, self.line = "", 0, 1
        self._indent, self._in_indent = 0, False  # Of the current line, which may arrive in parts.
        self._in_array = self._in_page = self._skipping = False
        self._last = RawRecord(0, b"")
        self._found: list[RawRecord | str] = []

    def feed(self, data: bytes, *, final: bool) -> list[RawRecord | str]:
        """Return the records and warnings that `data` completes. `final` says that the file has ended."""
        self._text, self._at = self._text[self._at :] + data.decode("latin-1"), 0
        while (not self._skipping or self._skip_to_next_record(final)) and self._step(final):
            pass
        if final and self._in_list:
            self._refuse(Code.NOT_JSON, "the file ends inside an array")
        found, self._found = self._found, []
        return found

    @property
    def _in_list(self) -> bool:
        return self._in_array or self._in_page

    def _step(self, final: bool) -> bool:
        """Consume the next bracket, record or run of lines."""
        self._skip_separators()
        if self._at > _KEPT_BEHIND:
            self._text, self._at = self._text[self._at :], 0
        text, at = self._text, self._at
        if at == len(text) or (not final and _UNDECIDED.match(text, at)):
            return False
        if self._in_page and text[at] == "]":
            return self._leave_page(final)
        if text[at] == "]" if self._in_array else not self._in_page and _ARRAY_START.match(text, at):
            self._in_array = not self._in_array
            self._at += 1
        elif not (self._whole_lines() or self._any_value(final)):
            if len(text) - at <= MAX_SCAN_BYTES:
                return False
            self._skipping = True
            self._refuse(Code.TOO_LARGE, _ENDLESS)
        return True

    def _skip_separators(self) -> None:
        separators = _BETWEEN_RECORDS.match(self._text, self._at)
        assert separators
        _, line_end, indent = separators.group().rpartition("\n")
        if line_end:
            self._indent = len(indent)
        elif self._in_indent:
            self._indent += len(indent)
        self._in_indent = (self._in_indent or bool(line_end)) and separators.end() == len(self._text)
        self._advance(separators.end())

    def _whole_lines(self) -> bool:
        """Take whole lines while each is one record, which is the fast path. Returns False if none is."""
        text, at = self._text, self._at
        if self._in_list or (at and text[at - 1] != "\n"):
            return False
        while text.startswith("{", at) and (end := text.find("\n", at)) >= 0:
            value = text[at:end].encode("latin-1").rstrip()
            if (row := members_of(value)) is None or "results" in row:
                break
            self._add(value, row)
            self.line += 1
            at = end + 1
        if at == self._at:
            return False
        self._at, self.line = at - 1, self.line - 1  # The next line's indent is still to be measured.
        return True

    def _any_value(self, final: bool) -> bool:
        """Take one value in any layout, or enter a page, or take broken text up to the next record."""
        text, at = self._text, self._at
        is_object, may_be_cut = text[at] == "{", False
        if is_object or self._in_list:
            try:
                value, end = _scan(text, at)
            except json.JSONDecodeError as error:
                may_be_cut = error.msg.startswith("Unterminated") or len(text) - error.pos <= _LONGEST_TOKEN
                may_be_cut = may_be_cut and not final and text.find("\n", error.pos) < 0
            except RecursionError:
                pass
            else:
                if _is_page(value) and self._enter_page():
                    return True
                return (is_object or final or end < len(text)) and self._take(end)
        # An unfinished object may be a work with a member `results`, until it is too long for a work.
        if is_object and (not may_be_cut or len(text) - at > MAX_RECORD_BYTES) and self._enter_page():
            return True
        return (
            not may_be_cut and (resume_at := self._next_record(final)) is not None and self._take(resume_at)
        )

    def _enter_page(self) -> bool:
        envelope = _read_envelope(self._text, self._at + 1)
        if not envelope or not envelope.rows_follow:
            return False
        if self._in_page:
            self._refuse(Code.NOT_JSON, "the page before this one is cut off")
        self._in_page = True
        self._pass_envelope(envelope)
        return True

    def _leave_page(self, final: bool) -> bool:
        envelope = _read_envelope(self._text, self._at + 1)
        if not envelope and not final and len(self._text) - self._at <= MAX_SCAN_BYTES:
            return False
        self._in_page = bool(envelope and envelope.rows_follow)
        if envelope:
            self._pass_envelope(envelope)
        else:
            self._skipping, self._indent = True, 0
            self._refuse(Code.NOT_JSON, "the page is cut off or broken after its results")
        return True

    def _pass_envelope(self, envelope: "_Envelope") -> None:
        if envelope.truncated:
            self._found.append(TRUNCATED)
        self._advance(envelope.end)

    def _next_record(self, final: bool) -> int | None:
        """Find where the next record starts after a broken one, or None if that has not arrived."""
        no_deeper = rf"[ \t]{{0,{self._indent}}}"
        places = [rf'(?=\n(?:{no_deeper}[^\s}}\]]|[ \t]*\{{\s?"id"))']  # A line that starts a record.
        if self._in_list:
            places += [
                rf"(?=\n[ \t]{{0,{max(self._indent - 1, 0)}}}\])",  # The end of the list.
                rf"\n{no_deeper}\}}(?=\s?(?:,\s?\{{|\]))",  # A closing brace that shares its line.
                r'\}(?=, ?\{"id": ?"W)',  # The next work on the same line.
            ]
        if found := re.compile("|".join(places), re.ASCII).search(self._text, self._at):
            return found.end()
        if final:
            self._in_array = self._in_page = False  # Their ends, if they have any, are in the broken text.
        return len(self._text) if final else None

    def _skip_to_next_record(self, final: bool) -> bool:
        resume_at = self._next_record(final)
        self._skipping = resume_at is None
        # A record's start may be cut by the end of the text, so the last few characters stay.
        self._advance(max(self._at, len(self._text) - 200) if resume_at is None else resume_at)
        return not self._skipping

    def _take(self, end: int) -> bool:
        value = self._text[self._at : end].encode("latin-1").rstrip()
        value = value.removesuffix(b",") if self._in_list else value
        self._add(value, members_of(value)).extra_lines = value.count(b"\n")
        self._advance(end)
        return True

    def _add(self, value: bytes, row: Row | None) -> RawRecord:
        recoded = None if value.isascii() else from_windows_1252(value)
        if (recoded or row is None) and (row := members_of(readable := without_nan(recoded or value))):
            value = readable
            self._found += [WINDOWS_1252] if recoded else []
        record = converted(self.line, value, row, in_page=self._in_page)
        if self._last.line == self.line:
            record.nth_on_line = self._last.nth_on_line + 1
        self._found.append(record)
        self._last = record
        return record

    def _refuse(self, code: Code, message: str) -> None:
        self._add(b"", None).problem = Refusal(code, message)

    def _advance(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to


class _Envelope(NamedTuple):
    """The part of a page that comes before its rows, or after them."""

    end: int
    rows_follow: bool
    truncated: bool


def _is_page(value: object) -> bool:
    return isinstance(value, dict) and "id" not in value and isinstance(value.get("results"), list)


def _read_envelope(text: str, at: int) -> _Envelope | None:
    """Read a page's members up to its rows or its end. Returns None if it is cut, broken, or a work."""
    truncated = False
    while not (end := _END.match(text, at)):
        if not (member := _NAME.match(text, at)) or member["name"] == "id":
            return None
        if member["name"] == "results" and text.startswith("[", member.end()):
            return _Envelope(member.end() + 1, True, truncated)
        try:
            value, at = _scan(text, member.end())
        except (json.JSONDecodeError, RecursionError):
            return None
        truncated |= member["name"] == "meta" and isinstance(value, dict) and value.get("truncated") is True
    return _Envelope(end.end(), False, truncated)
