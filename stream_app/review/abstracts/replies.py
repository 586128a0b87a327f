"""Parsing OpenAlex's replies. A malformed work is unusable, and never taken for one without an abstract."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Final, NamedTuple

import msgspec

from stream_app.records.names import canonical_id

MAX_ABSTRACT_LENGTH: Final = 100_000  # In characters.


class OpenAlexWork(NamedTuple):
    """A work's current id at OpenAlex, and its abstract if it has one."""

    id: str
    abstract: str | None


class _WorkJson(msgspec.Struct):
    id: str
    abstract_inverted_index: dict[str, list[Annotated[int, msgspec.Meta(ge=0)]]] | None


class _PageJson(msgspec.Struct):
    results: list[msgspec.Raw]


def read_work(reply: bytes | msgspec.Raw) -> OpenAlexWork | None:
    """Read one work. Returns None if it is unusable."""
    try:
        work = msgspec.json.decode(reply, type=_WorkJson)
        abstract = text_of(work.abstract_inverted_index or {})
    except (ValueError, RecursionError):
        return None
    work_id = canonical_id(work.id)
    return OpenAlexWork(work_id, abstract or None) if work_id else None


def read_page(reply: bytes) -> Iterator[OpenAlexWork] | None:
    """Read the usable works of a list. Returns None for a reply that is no list."""
    try:
        return filter(None, map(read_work, msgspec.json.decode(reply, type=_PageJson).results))
    except (ValueError, RecursionError):
        return None


def text_of(index: Mapping[str, Sequence[int]]) -> str:
    """Put the words of an inverted index in order. Raises ValueError if the text would be too long."""
    if sum((len(word) + 1) * len(positions) for word, positions in index.items()) > MAX_ABSTRACT_LENGTH + 1:
        raise ValueError
    # Sorted, and not placed in a list, so that a position costs nothing however large it is.
    placed = sorted((position, word) for word, positions in index.items() for position in positions)
    return " ".join(word for _, word in placed).strip()
