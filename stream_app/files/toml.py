"""Settings files in TOML: reading one within limits, finding the line of a setting, and writing a value."""

import bisect
import functools
import json
import re
import tomllib
from collections.abc import Sequence
from typing import Any, Final

from stream_app.errors import Failure

ODD_SPACES: Final = re.compile("[\u00a0\u202f\u2007\u2009\u200b]")  # Text from a web page brings them.

_LINE_NUMBER: Final = re.compile(r"at line (\d+)")
_QUOTED_LENGTH: Final = 76

# tomllib takes quadratic time and memory for a dotted key, and has no limits of its own.
_MAX_DELIMITERS: Final = 3000  # Enough for the largest policy or guide, written in the longest way.
_MAX_WORD_LENGTH: Final = 100
_DELIMITERS: Final = ".=[{"
_LONG_WORD: Final = re.compile(rf"\w{{{_MAX_WORD_LENGTH + 1}}}")
_COMMENT_OR_STRING: Final = re.compile(
    r"(#[^\n]*+"
    r'|"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?'
    r"|'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?)",
    re.DOTALL,
)


class TomlFile:
    """The settings in a file's text. Raises `Failure` if that is not TOML, or is over a limit."""

    def __init__(self, text: str, name: str, *, kind: str, form: str) -> None:
        """For the errors, `kind` says what the file should be, and `form` how a setting is written in it."""
        self.name = name
        parts = _COMMENT_OR_STRING.split(text)
        parts[::2] = [ODD_SPACES.sub(" ", part) for part in parts[::2]]
        self._parts = parts  # Every second one is a comment or a string.
        self._lines = "".join(parts).split("\n")
        self._check_limits(kind)
        try:
            self.settings: dict[str, Any] = tomllib.loads("".join(parts))
        except RecursionError:
            raise Failure(f"{name} nests its settings too deeply. Is it a {kind}?") from None
        except ValueError as error:
            raise Failure(f"{name} is not valid TOML: {self._explain(str(error), form)}") from None

    def line_of(self, path: Sequence[str]) -> int:
        """Find the line on which a setting or a section starts. tomllib keeps no places."""

        def is_among(lines: int) -> bool:
            found = tomllib.loads("\n".join([*self._lines[:lines], ""]))
            for key in path:
                if key not in found:
                    return False
                found = found[key]
            return True

        ends = self._statement_ends
        return ends[bisect.bisect_left(ends, True, key=is_among) - 1] + 1

    @functools.cached_property
    def _statement_ends(self) -> list[int]:
        """Zero, and the number of each line that does not end within a string or an array."""
        ends = [0]
        line = 0
        depth = 0
        for index, part in enumerate([*self._parts[:-1], self._parts[-1] + "\n"]):
            if index % 2:
                line += part.count("\n")
                continue
            for mark in re.findall(r"[][{}\n]", part):
                depth += (mark in "[{") - (mark in "]}")
                line += mark == "\n"
                if mark == "\n" and not depth:
                    ends.append(line)
        return ends

    def _check_limits(self, kind: str) -> None:
        settings = " ".join(self._parts[::2])
        delimiters = sum(map(settings.count, _DELIMITERS))
        if delimiters > _MAX_DELIMITERS:
            raise Failure(
                f"{self.name} has too many settings, or nests them too deeply: {delimiters:,} of the "
                f"characters `{_DELIMITERS}` outside comments is over the limit of {_MAX_DELIMITERS}. "
                f"Is it a {kind}?"
            )
        if word := _LONG_WORD.search(settings):
            raise Failure(
                f"{self.name}: a name or number is over the limit of {_MAX_WORD_LENGTH} characters, "
                f"in {word[0][:_QUOTED_LENGTH]!r}."
            )

    def _explain(self, cause: str, form: str) -> str:
        number = _LINE_NUMBER.search(cause)
        at = int(number[1]) if number else "\n".join(self._lines).rstrip().count("\n") + 1
        line = repr(self._lines[at - 1].strip()[:_QUOTED_LENGTH])
        if cause.startswith(("Cannot overwrite", "Cannot declare")):
            return f"{line} repeats an earlier line (at line {at})."
        if re.search("[“”‘’«»]", " ".join(_COMMENT_OR_STRING.split(self._lines[at - 1])[::2])):
            form = (
                'Text goes between straight quotation marks ("), and not the curly ones of a word processor.'
            )
        if "end of document" in cause:
            return f"{cause.replace('end of document', f'line {at}, the end of document')}, in {line}. {form}"
        return f"{cause}{f', in {line}' * bool(number)}. {form}"


def toml_value(value: object, *, unescaped: str = "") -> str:
    """Write a value on one line. A character that cannot be seen is escaped, unless it is `unescaped`."""
    # JSON would escape some characters as surrogate pairs, which TOML refuses.
    text = json.dumps(value, ensure_ascii=False)
    return "".join(
        each if each.isprintable() or each in unescaped else f"\\U{ord(each):08x}" for each in text
    )
