"""A work's identity."""

import html
import re
import unicodedata
from html.entities import html5
from typing import Final

# Written without flags, so that JSON Schema can carry it too.
ID_PATTERN: Final = r"^\s*(?:https?://(?:api\.)?openalex\.org/(?:works/)?)?[Ww]([0-9]{1,30})\s*$"
MAX_ID_LENGTH: Final = 31
_ID: Final = re.compile(ID_PATTERN)


def canonical_id(text: str) -> str | None:
    """`W123` for any spelling of it, or None if `text` is no id."""
    match = _ID.match(text)
    return f"W{match[1]}" if match else None


# Venue and institution names, cleaned so that one place is one row.

# Stricter than `html.unescape`, which would find `&reg` in "Urban&regional".
_ENTITY: Final = re.compile(
    r"&(?:#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,31};|amp(?![a-z]))"
)
_DECODING_PASSES: Final = 3  # Sources hold entities that were encoded twice.


def venue_name(venue: str | None) -> str | None:
    return (clean_text(venue) or None) if venue else None


def institution_names(joined: str | None) -> tuple[str, ...]:
    """The distinct names in a `"; "` list. Entities go first, since they end in a semicolon too."""
    if not joined:
        return ()
    cleaned = clean_text(joined)
    if ";" not in cleaned:
        return (cleaned,) if cleaned else ()
    return tuple(dict.fromkeys(filter(None, map(str.strip, f"{cleaned} ".split("; ")))))


def clean_text(text: str) -> str:
    """Entities decoded, white space collapsed, and in Unicode's NFC."""
    if "&" in text:
        for _ in range(_DECODING_PASSES):
            text = _ENTITY.sub(_decode_entity, text)
    if "  " in text or not text.isprintable():  # No white space but the space is printable.
        text = " ".join(text.split())
    return unicodedata.normalize("NFC", text.strip())


def _decode_entity(match: re.Match[str]) -> str:
    entity = match[0]
    known = entity.startswith("&#") or entity[1:] in html5
    return html.unescape(entity) if known else entity
