"""Folding the spellings of a name to one form, so that a venue or an institution is one row of the stats.

Only the catalog stores what these rules give, so a change needs a new `catalog.store.FORMAT` and no
migration. But `plainly_punctuated` also decides which stored ballots are one reviewer's. Every
function takes time that is linear in the length of its text.
"""

import functools
import re
import unicodedata
from itertools import groupby
from typing import Final, NamedTuple

_CACHED_NAMES: Final = 8192
_CACHED_LENGTH: Final = 200
_SHORT_TEXT: Final = 300  # Even a quadratic step is quick on this many characters.

# ftfy may go over a name once for each character in such a run. No garbled word is this long.
_LONG_RUN: Final = re.compile(r"[^\x00-\x7f]{128}")
# No combining mark is ASCII or matches `\w`.
_MANY_MARKS: Final = re.compile(r"[^\w\x00-\x7f]{32,}")
# Library catalogues put these around an article that sorting skips. Windows-1252 has them too.
_SKIPPED_ARTICLE: Final = re.compile("[\x98˜]([^\x98˜\x9cœ]*+)[\x9cœ]")
# C1 controls that are neither part of a garbled character, nor Windows-1252's quotes, dashes or letters.
_STRAY_CONTROLS: Final = re.compile(
    r"(?<![^\x00-\x7f])(?:\x98([ -~]*+)\x9c"
    r"|[\x80\x81\x83\x85-\x89\x8d\x8f\x90\x95\x98\x99\x9d]|\x9c(?![a-z]))"
)
# Controls, and the characters that Unicode calls "default ignorable".
_INVISIBLE: Final = re.compile(
    "[\x00-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\ufffe\uffff\U0001bca0-\U0001bca3"
    "\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)
QUOTES: Final = "'\"`´‘’‚‛“”„‟‹›«»′″‵‶ʹʺʻʼʽˮ＇＂〝〞〟"
DASHES: Final = "-‐‑‒–—―⁃−⸺⸻﹘﹣－"
# Runs, since TeX doubles a character for a double quote or a long dash.
_QUOTES: Final = re.compile(f"[{QUOTES}]+")
_DASHES: Final = re.compile(f"[{DASHES}]+")


def folded(name: str) -> str:
    """Fold a cleaned name, so that letter case, kinds of quote or dash, and damage no longer count."""
    is_plain = name.isascii() and name.isprintable()
    if is_plain and not ('"' in name or "`" in name or "--" in name or "''" in name):
        return name.lower()
    return _folding(name).folded


def plainly_punctuated(text: str) -> str:
    """Write every kind of quotation mark as an apostrophe, and every kind of dash as a hyphen."""
    return _DASHES.sub("-", _QUOTES.sub("'", text))


def is_damaged(name: str) -> bool:
    """Whether a cleaned name has garbled accents or invisible characters."""
    return not (name.isascii() and name.isprintable()) and _folding(name).is_damaged


def composed(text: str) -> str:
    """Normalise to Unicode's NFC. Combining marks are sorted first, since Python's sort is quadratic."""
    if len(text) > _SHORT_TEXT and not text.isascii():
        text = _MANY_MARKS.sub(_sorted_marks, text)
    return unicodedata.normalize("NFC", text)


def _sorted_marks(run: re.Match[str]) -> str:
    decomposed = "".join(unicodedata.normalize("NFD", character) for character in run[0])
    groups = groupby(decomposed, key=lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)


class _Folding(NamedTuple):
    folded: str
    is_damaged: bool


def _folding(name: str) -> _Folding:
    return _fold_cached(name) if len(name) <= _CACHED_LENGTH else _fold(name)


def _fold(name: str) -> _Folding:
    whole = _mended(name)
    return _Folding(composed(plainly_punctuated(whole).casefold()), whole != name)


_fold_cached: Final = functools.lru_cache(_CACHED_NAMES)(_fold)


def _mended(name: str) -> str:
    """Repair garbled accents, and drop invisible characters."""
    from ftfy import fix_encoding  # Importing ftfy is a tenth of a command's start.

    # A garbled à ends in a no-break space, which cleaning strips from the end of a name.
    text = _STRAY_CONTROLS.sub(r"\1", name) + " "
    if not _LONG_RUN.search(text):
        text = fix_encoding(text)
    text = _SKIPPED_ARTICLE.sub(r"\1", text)
    return composed(" ".join(_INVISIBLE.sub("", text).split()))
