"""Authors' names. The field is not part of the contract, so any likely shape is taken."""

import msgspec

from stream_app.files.exporting.plain_text import plain_text

_NAME_KEYS = ("name", "display_name", "author_name", "full_name", "literal", "author", "raw_author_name")


def author_names(authors: msgspec.Raw) -> list[str]:
    """From names joined with ";", or a list of names or of objects. Anything else gives none."""
    try:
        found = msgspec.json.decode(authors)
    except msgspec.DecodeError:  # A number too large to read.
        return []
    if isinstance(found, str):
        found = plain_text(found).split(";")
    return list(filter(None, map(_name_of, found if isinstance(found, list) else [found])))


def _name_of(author: object) -> str:
    if not isinstance(author, dict):
        return plain_text(author) if isinstance(author, str) else ""
    whole = next(filter(None, (_name_of(author.get(key)) for key in _NAME_KEYS)), None)
    return whole or ", ".join(filter(None, (_name_of(author.get(key)) for key in ("family", "given"))))
