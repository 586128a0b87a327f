"""Work ids, venue names and institution names, in the form in which they are stored."""

import html
import re
from html.entities import html5
from typing import Final

from stream_app.records.refusal import MAX_INSTITUTIONS, MAX_NAME_LENGTH
from stream_app.records.spelling import composed, folded, is_damaged

# Written without flags, so that JSON Schema can carry it too.
ID_PATTERN: Final = r"^\s*(?:https?://(?:api\.)?openalex\.org/(?:works/)?)?[Ww]([0-9]{1,30})\s*$"
MAX_ID_LENGTH: Final = 31
_ID: Final = re.compile(ID_PATTERN)

# Stricter than `html.unescape`, which would find `&reg` in "Urban&regional".
_ENTITY: Final = re.compile(
    r"&(?:#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,31};|amp(?![a-z]))"
)
_DECODING_PASSES: Final = 3  # Sources hold entities that were encoded twice.


def canonical_id(text: str) -> str | None:
    """Return the id in the form `W123`, however it was spelled, or None if `text` is not an id."""
    match = _ID.match(text)
    return f"W{match[1]}" if match else None


def venue_name(venue: str | None) -> str | None:
    """Return the venue's cleaned name, or None if it is missing or blank."""
    return (clean_text(venue) or None) if venue else None


def institution_names(joined: str | None) -> tuple[str, ...]:
    """Split a `"; "` list into its cleaned names, with one spelling of each: the first undamaged one."""
    if not joined:
        return ()
    cleaned = clean_text(joined)  # Before the split, because HTML entities end in a semicolon too.
    if ";" not in cleaned:
        return (cleaned,) if cleaned else ()
    names = tuple(dict.fromkeys(filter(None, map(str.strip, f"{cleaned} ".split("; ")))))
    if len(names) > MAX_INSTITUTIONS or max(map(len, names), default=0) > MAX_NAME_LENGTH:
        return names  # The record is refused for these, so they are not worth comparing.
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(folded(name), []).append(name)
    spellings.pop("", None)
    return tuple([min(same, key=is_damaged) if len(same) > 1 else same[0] for same in spellings.values()])


def clean_text(text: str) -> str:
    """Decode HTML entities, collapse white space, and normalise to Unicode's NFC."""
    if "&" in text and _ENTITY.search(text):
        for _ in range(_DECODING_PASSES):
            text = _ENTITY.sub(_decode_entity, text)
    if "  " in text or not text.isprintable():  # A quick test: all other white space is unprintable.
        text = " ".join(text.split())
    return composed(text.strip())


def _decode_entity(match: re.Match[str]) -> str:
    entity = match[0]
    known = entity.startswith("&#") or entity[1:] in html5
    return html.unescape(entity) if known else entity
