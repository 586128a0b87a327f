"""Venue and institution names, cleaned so that one place is one row."""

import html
import re
import unicodedata
from html.entities import html5
from typing import Final

# Stricter than `html.unescape`, which would find `&reg` in "Urban&regional".
_ENTITY: Final = re.compile(r"&(?:#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,31};|amp)")
_SEPARATOR: Final = re.compile(r";\s")
_DECODING_PASSES: Final = 3  # Sources hold entities that were encoded twice.


def venue_name(venue: str | None) -> str | None:
    return (_tidy(_decode_entities(venue)) or None) if venue else None


def institution_names(joined: str | None) -> tuple[str, ...]:
    """The distinct names in a `"; "` list. Entities go first, since they end in a semicolon too."""
    if not joined:
        return ()
    names = map(_tidy, _SEPARATOR.split(_decode_entities(joined)))
    return tuple(dict.fromkeys(filter(None, names)))


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()))


def _decode_entities(text: str) -> str:
    for _ in range(_DECODING_PASSES):
        if "&" not in text:
            break
        text = _ENTITY.sub(_decode_entity, text)
    return text


def _decode_entity(match: re.Match[str]) -> str:
    entity = match[0]
    known = entity.startswith(("&#", "&amp")) or entity[1:] in html5
    return html.unescape(entity) if known else entity
