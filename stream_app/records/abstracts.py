"""The message of the abstracts topic, which is compacted and keyed by the work's id."""

from datetime import datetime
from typing import Annotated, Final

import msgspec
from msgspec import Meta

SOURCE: Final = "openalex"  # What an export gives as the `abstract_source` of such an abstract.


class Abstract(msgspec.Struct, frozen=True, omit_defaults=True):
    """What OpenAlex said when it was asked for a work's abstract."""

    id: str
    abstract: Annotated[str | None, Meta(description="Null if OpenAlex has none.")]
    fetched: datetime
    merged_into: Annotated[str | None, Meta(description="The id under which OpenAlex now has it.")] = None
    confirmed: Annotated[
        bool, Meta(description="With a null abstract: OpenAlex has the work. If absent, it may not have.")
    ] = False

    @property
    def is_conclusive(self) -> bool:
        """Whether the work need not be asked for again. An unconfirmed null may mean that it was merged."""
        return self.abstract is not None or self.confirmed


_decode: Final = msgspec.json.Decoder(Abstract).decode


def read_abstract(value: bytes | None) -> Abstract | None:
    """Decode a message. Returns None for a tombstone, or a value that is not ours."""
    try:
        return _decode(value) if value else None
    except (ValueError, RecursionError):
        return None
