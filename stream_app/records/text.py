"""Publishers' text as people should see it: one line, without markup."""

import re
from typing import Final
from urllib.parse import unquote

import msgspec

from stream_app.files.cells import without_controls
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


# Any number of labels and resolvers' addresses, also with their colons and slashes percent-encoded.
_DOI_PREFIX: Final = re.compile(
    r"(?:(?:https?|urn|info|(?:www\.|dx\.)*+doi(?:\.org)?|hdl\.handle\.net)"
    r"(?:[ :/]|%3A|%2F|%20|(?=10\.))++)++",
    re.IGNORECASE,
)
_ENCODED_DOI: Final = re.compile(r"10[.0-9]*+%2F", re.IGNORECASE)
_LINK_QUERY: Final = re.compile(r"\?\w+=.*")
_NAME_KEYS: Final = (
    "name",
    "display_name",
    "author_name",
    "full_name",
    "literal",
    "author",
    "raw_author_name",
)


def plain_text(text: str | None) -> str:
    """Make text one line without markup. What only looks like a tag stays, as in "p<0.05" and "List<T>"."""
    line = one_line(text)
    if "<" in line:
        line = _without_tags(_EXPONENT.sub("^", _NOT_CONTENT.sub("", line)))  # 10³ is not 103.
    return " ".join(_ESCAPED_BREAK.sub(" ", line).split())


def one_line(text: str | None) -> str:
    """Clean text as a name is cleaned, and replace its control characters and line breaks with spaces."""
    return without_controls(clean_text(text or ""))


def bare_doi(text: str | None) -> str:
    """Return a DOI as `10.…`, without a label, a resolver's address or a link's encoding."""
    doi = one_line(text)  # Not `plain_text`: older DOIs have what looks like a tag.
    is_link = False
    if prefix := _DOI_PREFIX.match(doi):
        doi = doi[prefix.end() :]
        is_link = "." in prefix[0]
    if is_link or _ENCODED_DOI.match(doi):  # Elsewhere, % and ? may be the DOI's own.
        return without_controls(unquote(_LINK_QUERY.sub("", doi)))
    return doi


def listed(text: str | None) -> list[str]:
    """Split a list that is joined with ";" into its items, as plain text."""
    return list(filter(None, map(str.strip, plain_text(text).split(";"))))


def author_names(authors: msgspec.Raw) -> list[str]:
    """Read authors, which are not validated: names joined with ";", or a list of names or of objects."""
    try:
        found = msgspec.json.decode(authors)
    except msgspec.DecodeError:  # A number too large to read.
        return []
    if isinstance(found, str):
        found = listed(found)
    return list(filter(None, map(_name_of, found if isinstance(found, list) else [found])))


def _without_tags(text: str) -> str:
    markup = _OFTEN_UNCLOSED | {tag["name"].lower() for tag in _TAG.finditer(text) if tag["closes"]}

    def replacement(tag: re.Match[str]) -> str:
        name = tag["name"].lower()
        if name in _BLOCKS:
            return " "
        return "" if name in markup or tag["attributes"] or tag["empty"] else tag.group()

    return _TAG.sub(replacement, text)


def _name_of(author: object) -> str:
    if not isinstance(author, dict):
        return plain_text(author) if isinstance(author, str) else ""
    whole = next(filter(None, (_name_of(author.get(key)) for key in _NAME_KEYS)), None)
    return whole or ", ".join(filter(None, (_name_of(author.get(key)) for key in ("family", "given"))))
