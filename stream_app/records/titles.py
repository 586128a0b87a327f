"""A work's titles over time, each as a digest. They tell whether people judged it under another."""

import zlib
from typing import Final

import msgspec

from stream_app.records.text import plain_text
from stream_app.records.words import plain

MAX_TITLE_LENGTH: Final = 1000
"""Only this many characters of a title's plain text are compared, so a verdict need carry no more."""

_MOST_EARLIER: Final = 8
_NOT_OF_WORDS: Final = bytes(code for code in range(128) if not chr(code).isalnum())


def title_digest(title: str | None) -> int:
    """Hash a title's letters and digits. Mending its markup, case, accents or punctuation changes nothing."""
    text = title or ""
    is_plain = text.isascii() and "<" not in text and "&" not in text and "\\" not in text
    if not (is_plain and text.isprintable() and len(text) <= MAX_TITLE_LENGTH):
        text = plain(plain_text(text)[:MAX_TITLE_LENGTH])
    if text.isascii():  # This way is several times faster, and workers hash every record's title.
        return zlib.crc32(text.encode().lower().translate(None, _NOT_OF_WORDS))
    return zlib.crc32("".join(filter(str.isalnum, text)).encode())


class Titles(msgspec.Struct, array_like=True, frozen=True, omit_defaults=True, gc=False):
    """The title that a work has, and the last few that it had before."""

    current: int
    earlier: tuple[tuple[int, int], ...] = ()
    """Each with the time at which it was replaced, in milliseconds since 1970. The oldest comes first."""

    def followed_by(self, title: int, time: int) -> "Titles":
        """The titles after a version that has this one."""
        if title == self.current:
            return self
        return Titles(title, (*self.earlier, (self.current, time))[-_MOST_EARLIER:])

    def at(self, time: int) -> int:
        """The title that the work had at a time."""
        return next((title for title, until in self.earlier if time < until), self.current)


def read_titles(header: bytes | None) -> Titles | None:
    """Decode titles from the JSON in a header. Returns None if there is none, or it is not ours."""
    try:
        return msgspec.json.decode(header, type=Titles) if header else None
    except ValueError:
        return None
