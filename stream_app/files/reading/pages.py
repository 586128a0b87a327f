"""The envelope `{meta, results}` of a page or an export, read without its rows."""

import json
import re
from typing import Any, Final, NamedTuple

# Only where a value ends matters, so numbers are not converted.
scan: Final = json.JSONDecoder(parse_float=len, parse_int=len).raw_decode

_NAME: Final = re.compile(r'\s*+,?\s*+"((?:[^"\\]|\\.)*+)"\s*:\s*', re.ASCII)
_END: Final = re.compile(r"\s*+,?\s*+\}", re.ASCII)


class Envelope(NamedTuple):
    """Its part before the rows, or after them."""

    end: int
    rows_follow: bool
    truncated: bool


def is_page(value: object) -> bool:
    return isinstance(value, dict) and "id" not in value and isinstance(value.get("results"), list)


def read_envelope(text: str, at: int) -> Envelope | None:
    """From between two members to the rows or the closing brace. None if cut, broken, or a work."""
    truncated = False
    while not (end := _END.match(text, at)):
        if not (name := _NAME.match(text, at)) or name[1] == "id":
            return None
        if name[1] == "results" and text.startswith("[", name.end()):
            return Envelope(name.end() + 1, True, truncated)
        try:
            value, at = scan(text, name.end())
        except (json.JSONDecodeError, RecursionError):
            return None
        truncated |= name[1] == "meta" and _says_truncated(value)
    return Envelope(end.end(), False, truncated)


def _says_truncated(meta: Any) -> bool:
    return isinstance(meta, dict) and meta.get("truncated") is True
