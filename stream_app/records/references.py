"""A work's id or DOI as people paste it, which is looser than what a record may hold."""

import re
from typing import Final
from urllib.parse import unquote

from stream_app.records.names import canonical_id
from stream_app.records.refusal import excerpt
from stream_app.records.text import bare_doi

_INVISIBLE: Final = re.compile("[\xad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_BEFORE: Final = " \"'`‘’‚“”„‹›«»([{<（「"
_AFTER: Final = " \"'`‘’“”‹›«»)]}>）」.,;:!?…。，/"
_BULLETS: Final = "-–•*"
_SEPARATOR: Final = re.compile("[,;|]")
_MOST_CUTS: Final = 8

_ID: Final = re.compile(
    r"(?:(?:https?:/+)?(?:\w+\.)?openalex\.org/+(?:works/)?|openalex:)?(w[0-9]+)/*(?:[?#].*)?", re.IGNORECASE
)
_MENTIONED_ID: Final = re.compile(r"\bW[0-9]+\b")
_DOI: Final = re.compile(r"10\.[^/\s,;|]+/")
_DOI_START: Final = r"10\.[0-9.]{1,20}(?:/|%2F)"
# A DOI can hold commas and semicolons, so it ends at one only before a space, a quotation mark or a work.
_WORD: Final = re.compile(
    rf"""(?:[^\s,;|]{{0,3}}doi\s?:?\s+)? [^\s,;|]*? {_DOI_START}
    (?: [^\s,;|]
      | [,;|] (?! [\s"'] | $ | [^\w\s]{{0,3}} w[0-9]+\b | [^\s,;|]{{0,40}} (?:openalex|{_DOI_START}) )
    )+
    | [^\s,;|]+""",
    re.IGNORECASE | re.VERBOSE,
)


class Doi(tuple[str, ...]):
    """What a pasted DOI may be, in lower case: as it stands, and then with less and less at its end.

    A DOI can really hold a comma or end in a full stop, so the first that a work has is the one meant.
    """

    __slots__ = ()


Reference = str | Doi
"""An id in the form `W123`, or a DOI."""


def parse_reference(text: str) -> Reference:
    """Read an id or a DOI. Raises ValueError."""
    if reference := reference_in(text):
        return reference
    raise ValueError(f"should be W and digits, such as W123, or a DOI, and is {excerpt(text)}")


def reference_in(text: str) -> Reference | None:
    """Read an id or a DOI, or return None if the text is anything else."""
    return pasted_id(text) or pasted_doi(text)


def pasted_id(text: str) -> str | None:
    """Read an id in any spelling, without the punctuation around it."""
    if work_id := canonical_id(text):
        return work_id
    found = _ID.fullmatch(_visible(unquote(text)).lstrip(_BEFORE).rstrip(_AFTER))
    return canonical_id(found[1]) if found else None


def pasted_doi(text: str) -> Doi | None:
    """Read a DOI in any spelling, without the punctuation before it or before its label."""
    exact = _unlabelled(text)
    doi = _visible(_unlabelled(_visible(text)))
    if not _DOI.match(doi):
        return None
    shortest = max(len(doi.rstrip(_AFTER)), len(doi) - _MOST_CUTS)
    separators = [found.start() for found in _SEPARATOR.finditer(doi, 0, shortest)][:_MOST_CUTS]
    spellings = [doi[:end] for end in (*range(len(doi), shortest - 1, -1), *reversed(separators))]
    return Doi([exact, *spellings] if exact != doi and _DOI.match(exact) else spellings)


def words_in(text: str) -> list[str]:
    """Split a list of ids and DOIs at its separators. Brackets, bullets and quotation marks are no words."""
    return [word for word in _WORD.findall(text) if _visible(word).strip(_BEFORE + _AFTER + _BULLETS)]


def mentions_id(text: str) -> bool:
    """Whether an id is anywhere in a text, which is then more than prose."""
    return _MENTIONED_ID.search(text) is not None


def doi_key(doi: str | None) -> str:
    """Return a work's DOI in the form in which it is compared with a `Doi`."""
    return bare_doi(doi).lower()


def _unlabelled(text: str) -> str:
    return doi_key(bare_doi(text.lstrip(_BEFORE)).lstrip(_BEFORE))


def _visible(text: str) -> str:
    return " ".join(_INVISIBLE.sub("", text).split())
