"""Searching names: each word of a query must be in the name, whatever the order, accents and punctuation."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import Final

from stream_app.records.spelling import DASHES, QUOTES, folded

_ACCENTS: Final = re.compile("[\u0300-\u036f]")
_LETTER_WITH_STROKE: Final = re.compile("LATIN SMALL LETTER ([A-Z]) WITH ")  # ø and ł do not decompose.
_OTHER_LETTERS: Final = str.maketrans({"æ": "ae", "œ": "oe", "ð": "d", "þ": "th", "ı": "i", "ŋ": "n"})
_NOT_ASCII: Final = re.compile(r"[^\x00-\x7f]")
_ASCII_PUNCTUATION: Final = re.compile(r"""[!"#%&'()*,\-./:;?@\[\\\]_`{}\x00-\x1f\x7f]+""")
_CACHED_CHARACTERS: Final = 8192


def plain(name: str) -> str:
    """Spell text in lower case without accents, and with ASCII for its punctuation. Names sort by this."""
    return name.lower() if name.isascii() else _NOT_ASCII.sub(lambda found: _plain(found[0]), name).lower()


def searchable(name: str) -> str:
    """Return the text in which a query's words are looked for."""
    return _ASCII_PUNCTUATION.sub("", plain(name))


def find(query: str, texts: Sequence[str]) -> set[int] | None:
    """Return the indexes of the `searchable` texts that match, or None if the query has no words."""
    readings = {words for words in map(_words, (query, folded(query))) if words}
    return {index for words in readings for index in _having(words, texts)} if readings else None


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


@functools.lru_cache(_CACHED_CHARACTERS)
def _plain(character: str) -> str:
    if character in QUOTES or character in DASHES:
        return "'" if character in QUOTES else "-"
    letters = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    return "".join(map(_plain_part, _ACCENTS.sub("", letters))).translate(_OTHER_LETTERS)


def _plain_part(character: str) -> str:
    if character.isascii():
        return character
    if stroked := _LETTER_WITH_STROKE.match(unicodedata.name(character, "")):
        return stroked[1].lower()
    return "." if unicodedata.category(character).startswith(("P", "Cc", "Cf")) else character
