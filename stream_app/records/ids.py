"""A work's identity."""

import re
from typing import Final

# Written without flags, so that JSON Schema can carry it too.
ID_PATTERN: Final = r"^\s*(?:https?://(?:api\.)?openalex\.org/(?:works/)?)?[Ww]([0-9]{1,30})\s*$"
MAX_ID_LENGTH: Final = 31
_ID: Final = re.compile(ID_PATTERN)


def canonical_id(text: str) -> str | None:
    """`W123` for any spelling of it, or None if `text` is no id."""
    match = _ID.match(text)
    return f"W{match[1]}" if match else None
