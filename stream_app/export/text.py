"""Makes publishers' text safe to export: one line without markup, in CSV that holds no formula."""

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
# A literal \n or \r, but not LaTeX's \nu, \rho, \r{A}, \rVert or \nRightarrow.
_ESCAPED_BREAK: Final = re.compile(
    r"\\(?:r(?![a-z{]|Vert|Angle|Brac|Paren)|n(?![a-z]|V[dD]ash|(?:Right|Left|Leftright)arrow))"
)
_UNPRINTABLE: Final = re.compile("[\x00-\x1f\x7f-\x9f\ufeff\ufffe\uffff]")

_FORMULA_STARTS: Final = ("=", "+", "-", "@", "\t", "\r")
_MAX_CELL_CHARACTERS: Final = 32_000  # Excel holds 32,767, and spills the rest over the next rows.


def plain_text(text: str | None) -> str:
    """Make text one line without markup. What only looks like a tag stays, as in "p<0.05" and "List<T>"."""
    line = one_line(text)
    if "<" in line:
        line = _without_tags(_EXPONENT.sub("^", _NOT_CONTENT.sub("", line)))  # 10³ is not 103.
    return " ".join(_ESCAPED_BREAK.sub(" ", line).split())


def one_line(text: str | None) -> str:
    """Clean text as a name is cleaned, and replace its control characters and line breaks with spaces."""
    return " ".join(_UNPRINTABLE.sub(" ", clean_text(text or "")).split())


def write_csv(out: TextIO, header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    """Write a header and rows as CSV that is safe to open in a spreadsheet."""
    csv.writer(out).writerows(map(_safe_cell, cells) for cells in chain([header], rows))


def csv_line(cells: Iterable[object]) -> str:
    """Format one row as `write_csv` does."""
    line = io.StringIO()
    write_csv(line, cells, ())
    return line.getvalue()


def _without_tags(text: str) -> str:
    markup = _OFTEN_UNCLOSED | {tag["name"].lower() for tag in _TAG.finditer(text) if tag["closes"]}

    def replacement(tag: re.Match[str]) -> str:
        name = tag["name"].lower()
        if name in _BLOCKS:
            return " "
        return "" if name in markup or tag["attributes"] or tag["empty"] else tag.group()

    return _TAG.sub(replacement, text)


def _safe_cell(cell: object) -> object:
    """Shorten a long cell, and put an apostrophe before one that a spreadsheet would take for a formula."""
    if not isinstance(cell, str):
        return cell
    text = cell if len(cell) <= _MAX_CELL_CHARACTERS else f"{cell[: _MAX_CELL_CHARACTERS - 1]}…"
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
