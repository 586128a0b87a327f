"""Text as a search sees it: without case, accents or punctuation."""

import functools
import re
import unicodedata
from collections.abc import Callable
from typing import Final

from stream_app.records.spelling import DASHES, QUOTES, composed
from stream_app.records.text import one_line, plain_text

_ACCENTS: Final = re.compile("[\u0300-\u036f]")
_LETTER_WITH_STROKE: Final = re.compile("LATIN SMALL LETTER ([A-Z]) WITH ")  # ø and ł do not decompose.
_OTHER_LETTERS: Final = str.maketrans({"æ": "ae", "œ": "oe", "ð": "d", "þ": "th", "ı": "i", "ŋ": "n"})
_NOT_ASCII: Final = re.compile(r"[^\x00-\x7f]")
_CACHED_CHARACTERS: Final = 8192
_APOSTROPHES: Final = QUOTES + "ʾʿ׳״"
# A soft hyphen, joiners and variation selectors.
_WITHIN_A_WORD: Final = re.compile("[\xad\u200c\u200d\u2060\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_ZERO_WIDTH_SPACE: Final = "\u200b"
# The scripts that do not set their words apart. Korean attaches its particles to them.
_UNSPACED_LETTERS: Final = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\ua9e0-\ua9ff\uaa60-\uaa7f"  # Thai, Lao, Myanmar and Khmer.
    "\u1950-\u19df\u1a20-\u1aaf\uaa80-\uaadf\u1b00-\u1b7f\ua980-\ua9df"  # Tai, Balinese and Javanese.
    "\u3005-\u3007\u3040-\u312f\u31f0-\u31ff\u3400-\ua48f\U00020000-\U0003ffff"  # Chinese, Japanese and Yi.
    "\u1100-\u11ff"  # Korean, once its syllables are decomposed.
)
_UNSPACED: Final = re.compile(f"[{_UNSPACED_LETTERS}][{_UNSPACED_LETTERS}{_ZERO_WIDTH_SPACE}]*")
_GRAM: Final = 3
_SUPERSCRIPT_TAG: Final = re.compile(r"(?=</?(?:jats:)?sup>)", re.IGNORECASE)
_SPACES_FOR_PUNCTUATION: Final = bytes(
    code if code > 0x7F or chr(code).isalnum() or chr(code) in "'*" else ord("'" if chr(code) == "`" else " ")
    for code in range(256)
)
_BETWEEN_DIGITS: Final = re.compile("'(?<=[0-9]')(?=[0-9])")
_SEARCHED_WORD: Final = re.compile(r"[^ *]+(?:\*(?![^ *]))?")


def words_of(title: str | None) -> list[str]:
    """List the `plain` words by which a title is found. Markup is no part of them.

    A word with an apostrophe or a superscript is listed both by its parts and as one. In a script without
    spaces a word could start anywhere, so each letter is listed with the two that follow it.
    """
    text = _letters(title or "", _grams).replace("*", " ")
    if "'" not in text:
        return text.split()
    words = text.replace("'", " ").split()
    for word in text.split():
        if "'" in word and len(parts := word.replace("'", " ").split()) > 1:
            words.append("".join(parts))
            if len(parts) > 2:  # Also without an article or an ending, as in "d'O'Neill" and "O'Neill's".
                words += ("".join(parts[1:]), "".join(parts[:-1]), "".join(parts[1:-1]))
    return words


def readings_of(search: str) -> list[frozenset[str]]:
    """Read a search as the sets of words that a title may have. A word that ends in `*` is a prefix."""
    text = _letters(search, _searched_grams).replace("'*", "*")
    return [frozenset(_SEARCHED_WORD.findall(text.replace("'", joint))) for joint in (" ", "")]


def _letters(text: str, grams: Callable[[str], list[str]]) -> str:
    """Reduce text to `plain` letters and digits, spaces, `*`, and `'` where a word has parts."""
    if "<" in text or "&" in text or "\\" in text:  # Quicker than a regular expression.
        text = plain_text(_SUPERSCRIPT_TAG.sub("'", one_line(text)))
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda found: _in_words(found[0]), composed(text))
        text = text.replace("``", "")  # Between two superscripts.
    if not text.isascii():
        text = _UNSPACED.sub(lambda run: f" {' '.join(grams(_joined(run[0])))} ", text)
        text = text.replace(_ZERO_WIDTH_SPACE, " ")
    text = text.lower().encode().translate(_SPACES_FOR_PUNCTUATION).decode()
    return _BETWEEN_DIGITS.sub(" ", text) if "'" in text else text  # 10³ is not 103.


def _joined(run: str) -> str:
    return composed(run.replace(_ZERO_WIDTH_SPACE, ""))


def _grams(run: str) -> list[str]:
    return [run[at : at + _GRAM] for at in range(len(run))]


def _searched_grams(run: str) -> list[str]:
    return _grams(run)[: 1 - _GRAM] or [f"{run}*"]


@functools.lru_cache(_CACHED_CHARACTERS)
def _in_words(character: str) -> str:
    """Return what a character adds to the text of `_letters`. A superscript is put between backticks."""
    if character == _ZERO_WIDTH_SPACE:
        return character
    if _WITHIN_A_WORD.match(character):
        return ""
    if character in _APOSTROPHES:
        return "'"
    letters = "".join(each if unicodedata.category(each)[0] in "LNM" else " " for each in _plain(character))
    form = unicodedata.decomposition(character)
    if unicodedata.category(character).startswith("S"):  # № and ℃ stand for words, but ™ does not.
        return " " if form.startswith("<super>") else f" {letters} "
    # The ² of "Canada²" is a footnote's mark, and that of "km²" is typed as part of the word.
    return f"`{letters}`" if form.startswith(("<super>", "<circle>", "<fraction>")) else letters


def plain(name: str) -> str:
    """Spell text in lower case without accents, and with ASCII for its punctuation. Names sort by this."""
    return name.lower() if name.isascii() else _NOT_ASCII.sub(lambda found: _plain(found[0]), name).lower()


@functools.lru_cache(_CACHED_CHARACTERS)
def _plain(character: str) -> str:
    if character in _APOSTROPHES or character in DASHES:
        return "-" if character in DASHES else "'"
    letters = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    return "".join(map(_plain_part, _ACCENTS.sub("", letters))).translate(_OTHER_LETTERS)


def _plain_part(character: str) -> str:
    if character.isascii():
        return character
    if stroked := _LETTER_WITH_STROKE.match(unicodedata.name(character, "")):
        return stroked[1].lower()
    return "." if unicodedata.category(character).startswith(("P", "Cc", "Cf")) else character
