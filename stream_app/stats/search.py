"""Searching names: each word of a query must be in the name, whatever the order, accents and punctuation."""

import re
from collections.abc import Iterable, Sequence
from typing import Final

from stream_app.records.spelling import folded
from stream_app.records.words import plain

_ASCII_PUNCTUATION: Final = re.compile(r"""[!"#%&'()*,\-./:;?@\[\\\]_`{}\x00-\x1f\x7f]+""")


def searchable(name: str) -> str:
    """Return the text in which a query's words are looked for."""
    return _ASCII_PUNCTUATION.sub("", plain(name))


def find(query: str, texts: Sequence[str], keys: Iterable[bytes]) -> set[int]:
    """Return the indexes of the names that match. Each name has a `searchable` text, and a stored key."""
    if readings := {words for words in map(_words, (query, folded(query))) if words}:
        return {index for words in readings for index in _having(words, texts)}
    wanted = plain(query)  # Punctuation alone is looked for as it is.
    return {index for index, key in enumerate(keys) if wanted in plain(key.decode())}


def _words(query: str) -> frozenset[str]:
    words: list[str] = []
    for word in plain(query).replace("-", " ").split():
        parts = [part for part in _ASCII_PUNCTUATION.split(word) if part]
        # The single letters of "U.B.C." or "Queen's" would be found in nearly every name.
        words += parts if all(len(part) > 1 for part in parts) else ["".join(parts)]
    return frozenset(words)


def _having(words: frozenset[str], texts: Sequence[str]) -> Sequence[int]:
    found: Sequence[int] = range(len(texts))
    tried = ""
    for word in sorted(words, key=len, reverse=True):
        if found and word not in tried:
            found = [index for index in found if word in texts[index]]
            tried += f" {word}"
    return found
