"""Text as a search sees it: without case, accents or punctuation."""

import functools
import re
import unicodedata
from typing import Final

from stream_app.records.spelling import DASHES, QUOTES, composed
from stream_app.records.text import plain_text

_ACCENTS: Final = re.compile("[\u0300-\u036f]")
_LETTER_WITH_STROKE: Final = re.compile("LATIN SMALL LETTER ([A-Z]) WITH ")  # ø and ł do not decompose.
_OTHER_LETTERS: Final = str.maketrans({"æ": "ae", "œ": "oe", "ð": "d", "þ": "th", "ı": "i", "ŋ": "n"})
_NOT_ASCII: Final = re.compile(r"[^\x00-\x7f]")
_CACHED_CHARACTERS: Final = 8192
_WITHIN_A_WORD: Final = "\xad\u200c\u200d\u2060"  # Such as a soft hyphen.
_IDEOGRAPH: Final = re.compile("[\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]")
_MARKUP: Final = re.compile(r"[<&\\]")
_SPACES_FOR_PUNCTUATION: Final = bytes(
    code if code > 0x7F or chr(code).isalnum() else ord(" ") for code in range(256)
)


def words_of(title: str | None) -> list[str]:
    """Split a title, or a search for one, into `plain` words. Markup is no part of them."""
    text = plain_text(title) if title and _MARKUP.search(title) else title or ""
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda found: _in_words(found[0]), composed(text))
    return text.lower().encode().translate(_SPACES_FOR_PUNCTUATION).decode().split()


@functools.lru_cache(_CACHED_CHARACTERS)
def _in_words(character: str) -> str:
    """Return a character's plain form if it is a letter, a digit or a combining mark, and else a space."""
    if character in _WITHIN_A_WORD:
        return ""
    if _IDEOGRAPH.match(character):  # Chinese and Japanese have no spaces, so each is a word.
        return f" {character} "
    return "".join(each if unicodedata.category(each)[0] in "LNM" else " " for each in _plain(character))


def plain(name: str) -> str:
    """Spell text in lower case without accents, and with ASCII for its punctuation. Names sort by this."""
    return name.lower() if name.isascii() else _NOT_ASCII.sub(lambda found: _plain(found[0]), name).lower()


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
