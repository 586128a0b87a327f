"""Titles and abstracts as publishers deposit them, made into one line of plain text."""

import csv
import io
import re
from collections.abc import Iterable
from itertools import chain
from typing import Final, TextIO

from stream_app.records.names import clean_text

_BLOCKS: Final = frozenset(
    {"p", "br", "hr", "div", "li", "ul", "ol", "tr", "td", "th", "sec", "title", "list-item"}
    | {f"h{level}" for level in range(1, 7)}
)
_OFTEN_UNCLOSED: Final = _BLOCKS | {"i", "b", "em", "strong", "sub", "sup", "scp", "italic", "span", "img"}

# An attribute needs its `=`, so that "a<b and c>d" is no tag.
_TAG: Final = re.compile(
    r"""<(?P<closes>/)?(?:[a-z]++:)?(?P<name>[a-z][\w.-]*+)"""
    r"""(?P<attributes>(?:\s++[\w:.-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>"']++))*+)\s*+(?P<empty>/)?>""",
    re.IGNORECASE,
)
_NOT_CONTENT: Final = re.compile(r"<!--[^<>]*-->|<\?[^<>]*>|<!\[CDATA\[|\]\]>")
_EXPONENT: Final = re.compile(r"(?<=\d)(?=<(?:jats:)?sup>[-+−]?\d)")
# Not LaTeX's \nu, \rho, \r{A}, \rVert or \nRightarrow.
_ESCAPED_BREAK: Final = re.compile(
    r"\\(?:r(?![a-z{]|Vert|Angle|Brac|Paren)|n(?![a-z]|V[dD]ash|(?:Right|Left|Leftright)arrow))"
)
_UNPRINTABLE: Final = re.compile("[\x00-\x1f\x7f-\x9f\ufeff\ufffe\uffff]")


def one_line(text: str | None) -> str:
    """Cleaned as a name is, and with no control characters."""
    return " ".join(_UNPRINTABLE.sub(" ", clean_text(text or "")).split())


def plain_text(text: str | None) -> str:
    """`one_line` without markup. What only looks like a tag stays, as in "p<0.05" and "List<T>"."""
    line = one_line(text)
    if "<" in line:
        line = _without_tags(_EXPONENT.sub("^", _NOT_CONTENT.sub("", line)))  # 10³ is not 103.
    return " ".join(_ESCAPED_BREAK.sub(" ", line).split())


def _without_tags(text: str) -> str:
    markup = _OFTEN_UNCLOSED | {tag["name"].lower() for tag in _TAG.finditer(text) if tag["closes"]}

    def replacement(tag: re.Match[str]) -> str:
        name = tag["name"].lower()
        if name in _BLOCKS:
            return " "
        return "" if name in markup or tag["attributes"] or tag["empty"] else tag[0]

    return _TAG.sub(replacement, text)


# Rows as CSV that is safe to open in a spreadsheet.

_FORMULA_STARTS: Final = ("=", "+", "-", "@", "\t", "\r")
_MAX_CELL_CHARACTERS: Final = 32_000  # Excel holds 32,767, and spills the rest over the next rows.


def write_csv(out: TextIO, header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    csv.writer(out).writerows(map(_as_text, cells) for cells in chain([header], rows))


def csv_line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    write_csv(line, cells, ())
    return line.getvalue()


def _as_text(cell: object) -> object:
    """A leading apostrophe tells a spreadsheet that the cell is not a formula."""
    if not isinstance(cell, str):
        return cell
    text = cell if len(cell) <= _MAX_CELL_CHARACTERS else f"{cell[: _MAX_CELL_CHARACTERS - 1]}…"
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
