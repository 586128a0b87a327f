"""Cuts JSON into values: JSON Lines, objects one after another, arrays, and the rows of pages.

A page is an object with no `id`, whose rows are in `results`. A file is JSON Lines until a value spans
several lines. After a syntax error, JSON Lines resumes at the next line, and other JSON is not read on.
"""

import json
import re
from typing import Final

import msgspec

from stream_app.files.cells import without_nan
from stream_app.files.items import (
    MAX_ITEM_LENGTH,
    TOO_LONG,
    FileNotice,
    Item,
    JsonValue,
    Place,
    Unfinished,
    UnreadPart,
)

_JSON_START: Final = re.compile(r"[\s\x1e]*(?:\{|\[\s*+(?:\{|\]?\s*\n))")
_BETWEEN_VALUES: Final = re.compile(r"[ \t\n,\x1e\ufeff]*+")
_ARRAY_START: Final = re.compile(r"\[\s*(?:[{\]]|null|\Z)")  # Not a stray line such as "[INFO] started".
_UNDECIDED: Final = re.compile(r"\[\s{0,1000}\w{0,3}\Z")
_NEXT_LINE: Final = re.compile(r"\s*\n(?P<indent>[ \t]*+)(?P<first>\S)")
_NAME: Final = re.compile(r'\s*+,?\s*+"(?P<name>(?:[^"\\]|\\.)*+)"\s*:\s*', re.ASCII)
_ROWS: Final = re.compile(r'\s*+,?\s*+"results"\s*:\s*\[', re.ASCII)
_END: Final = re.compile(r"\s*+,?\s*+\}", re.ASCII)
_LONGEST_TOKEN: Final = 12  # A pair of \u escapes. An error this near the end may be only a cut.
_KEPT_BEHIND: Final = 2**16  # Small, since each syntax error counts the lines of all text before it.
_SURELY_A_PAGE: Final = 2**19  # An unfinished object with `results` that is this long is taken for a page.

# Only where a value ends matters, so numbers are not converted.
_scan: Final = json.JSONDecoder(parse_float=len, parse_int=len).raw_decode
_decode_members: Final = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def starts_json(line: str) -> bool:
    """Whether a line starts an object, or an array of them."""
    return _JSON_START.match(line) is not None


def members_of(value: bytes | msgspec.Raw) -> dict[str, msgspec.Raw] | None:
    """Split a JSON object into its members. Returns None for anything else."""
    try:
        return _decode_members(value)
    except (ValueError, RecursionError):
        return None


# Not ijson or another streaming parser: those give neither a value's original bytes nor its line.
class JsonSplitter:
    """Cuts JSON into values. A step that needs more text raises `Unfinished`, and is later run again."""

    def __init__(self) -> None:
        self._line = 1  # Where the next value starts.
        self.has_given_up = False  # At a fault that costs the rest of the file.
        self._text = ""
        self._at = 0
        self._final = False
        self._in_array = False
        self._in_page = False
        self._in_bad_line = False
        self._spans_lines = False  # Whether any value has, so far.
        self._last_place = Place(0)
        self._has_values = False
        self._items: list[Item] = []

    def feed(self, block: str, *, final: bool) -> list[Item]:
        """Return the items that `block` completes. `final` says that the file has ended."""
        self._text = self._text[self._at :] + block
        self._at = 0
        self._final = final
        self._items = []
        while not self.has_given_up and self._find_start():
            try:
                self._step()
            except Unfinished:
                if len(self._text) - self._at <= MAX_ITEM_LENGTH:
                    break
                self._leave_out(f"the record {TOO_LONG}", is_too_long=True)
        if final and self._in_list:
            self._items.append(UnreadPart(self._place(), "the JSON is cut off inside an array"))
        return self._items

    def unfinished(self) -> Place:
        """The place of the text that no item has taken yet."""
        return Place(self._line, self._text.count("\n", self._at))

    @property
    def _in_list(self) -> bool:
        return self._in_array or self._in_page

    def _find_start(self) -> bool:
        """Move on to where something starts. Returns False at the end of the text."""
        if self._in_bad_line:
            end = self._text.find("\n", self._at)
            self._in_bad_line = end < 0
            self._at = len(self._text) if end < 0 else end
        between = _BETWEEN_VALUES.match(self._text, self._at)
        assert between
        self._advance(between.end(), is_inside=self._in_list)
        if self._at > _KEPT_BEHIND:
            self._text = self._text[self._at :]
            self._at = 0
        return self._at < len(self._text)

    def _step(self) -> None:
        """Consume the next bracket, value or run of lines."""
        if _UNDECIDED.match(self._text, self._at):
            self._wait_for_more()
        first = self._text[self._at]
        if self._in_page and first == "]":
            self._leave_page()
        elif first == "]" if self._in_list else _ARRAY_START.match(self._text, self._at):
            self._in_array = not self._in_array
            self._at += 1
        elif first != "{" and not self._in_list:
            self._fault("the text is not a JSON object")
        elif self._in_list or not self._whole_lines():
            self._any_value()

    def _wait_for_more(self) -> None:
        if not self._final:
            raise Unfinished

    def _whole_lines(self) -> bool:
        """Take whole lines while each is one object, which is the fast path. Returns False if none is."""
        text = self._text
        start = self._at
        if start and text[start - 1] != "\n":
            return False
        while (end := text.find("\n", self._at)) >= 0 and text[self._at] == "{":
            data = text[self._at : end].encode().rstrip()
            members = members_of(data)
            if members is None or "results" in members:
                break
            self._items.append(JsonValue(self._place(), data, members, in_page=False))
            self._has_values = True
            self._line += 1
            self._at = end + 1
        return self._at > start

    def _any_value(self) -> None:
        """Take one value in any layout, or enter a page."""
        try:
            value, end = _scan(self._text, self._at)
        except RecursionError:
            self._fault("the JSON is nested too deeply")
        except json.JSONDecodeError as error:
            self._broken_value(error)
        else:
            if not isinstance(value, dict) and end == len(self._text):  # A number may have more digits.
                self._wait_for_more()
            is_page = isinstance(value, dict) and "results" in value and "id" not in value
            if not (is_page and self._pass_envelope()):
                self._take(end)
                self._has_values = True

    def _broken_value(self, error: json.JSONDecodeError) -> None:
        """Wait for the rest of a value, or report its fault. A page's rows are read up to there."""
        text = self._text
        is_near_end = error.msg.startswith("Unterminated") or len(text) - error.pos <= _LONGEST_TOKEN
        is_cut = is_near_end and text.find("\n", error.pos) < 0
        if is_cut and len(text) - self._at <= _SURELY_A_PAGE:
            self._wait_for_more()
        if text[self._at] == "{" and self._pass_envelope():
            return
        if is_cut:
            self._wait_for_more()
        line = self._line + text.count("\n", self._at, error.pos)
        problem = "cut off" if is_cut else f"broken on line {line} ({error.msg.removesuffix(' at')})"
        self._fault(f"the JSON is {problem}", may_span_lines=is_cut or line > self._line)

    def _leave_page(self) -> None:
        if not self._pass_envelope():
            if len(self._text) - self._at <= MAX_ITEM_LENGTH:
                self._wait_for_more()
            self._leave_out("the page is cut off or broken after its results")

    def _pass_envelope(self) -> bool:
        """Move from a page's start to its rows, or from their end to its end. Returns False if it cannot."""
        text = self._text
        is_start = text[self._at] == "{"
        is_truncated = False
        at = self._at + 1
        while (member := _NAME.match(text, at)) and member["name"] != "id" and not _ROWS.match(text, at):
            try:
                value, at = _scan(text, member.end())
            except (json.JSONDecodeError, RecursionError):
                return False
            if member["name"] == "meta" and isinstance(value, dict):
                is_truncated |= value.get("truncated") is True
        rows = _ROWS.match(text, at)
        end = rows or (None if is_start else _END.match(text, at))
        if not end:
            return False
        if is_start and self._in_page:
            self._items.append(UnreadPart(self._place(), "the page before this one is cut off"))
        if is_truncated:
            self._items.append(FileNotice.TRUNCATED)
        self._in_page = rows is not None
        self._advance(end.end(), is_inside=True)
        return True

    def _fault(self, problem: str, *, may_span_lines: bool = False) -> None:
        """Handle a syntax error. A bad line of JSON Lines is kept as a value. Other text is left unread."""
        if self._in_list or self._spans_lines:
            self._leave_out(problem)
            return
        end = self._text.find("\n", self._at)
        if end < 0:
            self._wait_for_more()
            end = len(self._text)
        if may_span_lines and not self._has_values:
            # Only the next line tells a bad first line from the start of an object that spans lines.
            following = _NEXT_LINE.match(self._text, end)
            if not following:
                self._wait_for_more()
            elif following["indent"] or following["first"] == '"':
                self._spans_lines = True
                self._leave_out(problem)
                return
        self._take(end)

    def _leave_out(self, problem: str, *, is_too_long: bool = False) -> None:
        self.has_given_up = self._spans_lines
        problem += f", so the rest of the {'file' if self.has_given_up else 'line'} is not read"
        self._items.append(UnreadPart(self._place(), problem, is_too_long))
        self._in_array = self._in_page = False
        self._in_bad_line = True

    def _take(self, end: int) -> None:
        data = self._text[self._at : end].encode().rstrip()
        members = members_of(data)
        if members is None and (members := members_of(readable := without_nan(data))):
            data = readable
        self._items.append(JsonValue(self._place(data.count(b"\n")), data, members, self._in_page))
        self._advance(end, is_inside=True)

    def _place(self, extra_lines: int = 0) -> Place:
        nth_on_line = self._last_place.nth_on_line + 1 if self._last_place.line == self._line else 1
        self._last_place = Place(self._line, extra_lines, nth_on_line)
        return self._last_place

    def _advance(self, to: int, *, is_inside: bool) -> None:
        """Move on, over text that is inside a value or between two."""
        line_ends = self._text.count("\n", self._at, to)
        self._spans_lines |= is_inside and line_ends > 0
        self._line += line_ends
        self._at = to
