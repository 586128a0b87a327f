"""Cuts JSON into values: JSON Lines, objects one after another, arrays, and the rows of pages.

A page is an object with no `id`, whose rows are in `results`. A file is JSON Lines until a value spans
several lines. A fault in JSON Lines costs the rest of its line, and in other JSON the rest of the file.
"""

import json
import re
from typing import Final, NamedTuple

import msgspec

from stream_app.files.cells import without_nan
from stream_app.files.items import MAX_ITEM_LENGTH, TOO_LONG, FileNotice, Item, JsonValue, Place, UnreadPart

_JSON_START: Final = re.compile(r"[\s\x1e]*(?:\{|\[\s*+(?:\{|\]?\s*\n))")
_BETWEEN_VALUES: Final = re.compile(r"[ \t\n,\x1e\ufeff]*+")
_ARRAY_START: Final = re.compile(r"\[\s*(?:[{\]]|null|\Z)")  # Not a stray line such as "[INFO] started".
_UNDECIDED: Final = re.compile(r"\[\s{0,1000}\w{0,3}\Z")
_NEXT_LINE: Final = re.compile(r"\s*\n(?P<indent>[ \t]*+)(?P<first>\S)")
_NAME: Final = re.compile(r'\s*+,?\s*+"(?P<name>(?:[^"\\]|\\.)*+)"\s*:\s*', re.ASCII)
_END: Final = re.compile(r"\s*+,?\s*+\}", re.ASCII)
_LONGEST_TOKEN: Final = 12  # A pair of \u escapes. An error this near the end may be only a cut.
_KEPT_BEHIND: Final = 2**16  # Small, since each syntax error counts the lines of all text before it.
_SURELY_A_PAGE: Final = 2**19  # A shorter object with `results` may still turn out to have an `id`.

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


class _Envelope(NamedTuple):
    """The part of a page that comes before its rows, or after them."""

    end: int
    rows_follow: bool
    truncated: bool


# Not ijson or another streaming parser: those give neither a value's original bytes nor its line.
class JsonSplitter:
    """Cuts JSON into values. Its private steps return False when they need more text."""

    def __init__(self) -> None:
        self.line = 1  # Where the next value starts.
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
        while not self.has_given_up and self._step():
            pass
        if final and self._in_list:
            self._items.append(UnreadPart(self._place(), "the JSON is cut off inside an array"))
        return self._items

    @property
    def _in_list(self) -> bool:
        return self._in_array or self._in_page

    def _step(self) -> bool:
        """Consume the next bracket, value or run of lines."""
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
        text = self._text
        at = self._at
        if at == len(text) or (not self._final and _UNDECIDED.match(text, at)):
            return False
        if self._in_page and text[at] == "]":
            has_moved = self._leave_page()
        elif text[at] == "]" if self._in_array else not self._in_page and _ARRAY_START.match(text, at):
            self._in_array = not self._in_array
            self._at += 1
            return True
        else:
            has_moved = self._whole_lines() or self._any_value()
        if not has_moved and len(text) - at > MAX_ITEM_LENGTH:
            return self._leave_out(f"the record {TOO_LONG}", is_too_long=True)
        return has_moved

    def _whole_lines(self) -> bool:
        """Take whole lines while each is one object, which is the fast path. Returns False if none is."""
        text = self._text
        start = self._at
        if self._in_list or (start and text[start - 1] != "\n"):
            return False
        while text.startswith("{", self._at) and (end := text.find("\n", self._at)) >= 0:
            data = text[self._at : end].encode().rstrip()
            members = members_of(data)
            if members is None or "results" in members:
                break
            self._items.append(JsonValue(self._place(), data, members, in_page=False))
            self._has_values = True
            self.line += 1
            self._at = end + 1
        return self._at > start

    def _any_value(self) -> bool:
        """Take one value in any layout, or enter a page, or deal with a fault."""
        text = self._text
        at = self._at
        is_object = text[at] == "{"
        if not is_object and not self._in_list:
            return self._fault("the text is not a JSON object")
        try:
            value, end = _scan(text, at)
        except RecursionError:
            return self._fault("the JSON is nested too deeply")
        except json.JSONDecodeError as error:
            is_near_end = error.msg.startswith("Unterminated") or len(text) - error.pos <= _LONGEST_TOKEN
            is_cut = is_near_end and text.find("\n", error.pos) < 0
            may_go_on = is_cut and not self._final
            if is_object and (not may_go_on or len(text) - at > _SURELY_A_PAGE) and self._enter_page():
                return True
            line = self.line + text.count("\n", at, error.pos)
            problem = "cut off" if is_cut else f"broken on line {line} ({error.msg.removesuffix(' at')})"
            return not may_go_on and self._fault(f"the JSON is {problem}")
        if _is_page(value) and self._enter_page():
            return True
        if not is_object and not self._final and end == len(text):  # A number may have more digits.
            return False
        self._take(end)
        self._has_values = True
        return True

    def _enter_page(self) -> bool:
        envelope = _read_envelope(self._text, self._at + 1)
        if not envelope or not envelope.rows_follow:
            return False
        if self._in_page:
            self._items.append(UnreadPart(self._place(), "the page before this one is cut off"))
        self._pass(envelope)
        return True

    def _leave_page(self) -> bool:
        if envelope := _read_envelope(self._text, self._at + 1):
            self._pass(envelope)
            return True
        is_hopeless = self._final or len(self._text) - self._at > MAX_ITEM_LENGTH
        return is_hopeless and self._leave_out("the page is cut off or broken after its results")

    def _pass(self, envelope: _Envelope) -> None:
        if envelope.truncated:
            self._items.append(FileNotice.TRUNCATED)
        self._in_page = envelope.rows_follow
        self._advance(envelope.end, is_inside=True)

    def _fault(self, problem: str) -> bool:
        """Take a bad line of JSON Lines as a value, so that it can be kept. Leave out anything else."""
        if self._in_list or self._spans_lines:
            return self._leave_out(problem)
        end = self._text.find("\n", self._at)
        if end < 0:
            if self._final:
                self._take(len(self._text))
            return self._final
        if not self._has_values and self._text[self._at] == "{":
            # Only the next line tells a bad first line from the start of an object that spans lines.
            following = _NEXT_LINE.match(self._text, end)
            if not following and not self._final:
                return False
            if following and (following["indent"] or following["first"] == '"'):
                self._spans_lines = True
                return self._leave_out(problem)
        self._take(end)
        return True

    def _leave_out(self, problem: str, *, is_too_long: bool = False) -> bool:
        self.has_given_up = self._spans_lines
        lost = "file" if self.has_given_up else "line"
        self._items.append(
            UnreadPart(self._place(), f"{problem}, so the rest of the {lost} is not read", is_too_long)
        )
        self._in_array = self._in_page = False
        self._in_bad_line = True
        return True

    def _take(self, end: int) -> None:
        data = self._text[self._at : end].encode().rstrip()
        members = members_of(data)
        if members is None and (members := members_of(readable := without_nan(data))):
            data = readable
        self._items.append(JsonValue(self._place(data.count(b"\n")), data, members, self._in_page))
        self._advance(end, is_inside=True)

    def _place(self, extra_lines: int = 0) -> Place:
        nth_on_line = self._last_place.nth_on_line + 1 if self._last_place.line == self.line else 1
        self._last_place = Place(self.line, extra_lines, nth_on_line)
        return self._last_place

    def _advance(self, to: int, *, is_inside: bool) -> None:
        """Move on, over text that is inside a value or between two."""
        line_ends = self._text.count("\n", self._at, to)
        self._spans_lines |= is_inside and line_ends > 0
        self.line += line_ends
        self._at = to


def _is_page(value: object) -> bool:
    return isinstance(value, dict) and "id" not in value and isinstance(value.get("results"), list)


def _read_envelope(text: str, at: int) -> _Envelope | None:
    """Read a page's members up to its rows or its end. Returns None if it is cut, broken, or no page."""
    truncated = False
    while not (end := _END.match(text, at)):
        member = _NAME.match(text, at)
        if not member or member["name"] == "id":
            return None
        if member["name"] == "results" and text.startswith("[", member.end()):
            return _Envelope(member.end() + 1, True, truncated)
        try:
            value, at = _scan(text, member.end())
        except (json.JSONDecodeError, RecursionError):
            return None
        truncated |= member["name"] == "meta" and isinstance(value, dict) and value.get("truncated") is True
    return _Envelope(end.end(), False, truncated)
