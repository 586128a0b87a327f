"""The ledger: what we hold for each work. It makes re-sent records harmless and revisions exact."""

from typing import Final

import msgspec
import xxhash

from stream_app.pipeline.messages import Stamp
from stream_app.stats.facts import Facts

LEDGER: Final = "ledger"


class Version(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The version of a work that is on a route."""

    digest: bytes
    policy: str
    priority: float | None
    facts: Facts


class Entry(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Stored by position, so a change of fields is a change of the stored format.

    A withdrawn work keeps its entry, without a version: its stamp is what stops an older copy.
    """

    stamp: Stamp
    revision: int
    version: Version | None


encode_entry: Final = msgspec.json.Encoder().encode
decode_entry: Final = msgspec.json.Decoder(Entry).decode


def digest_of(body: bytes) -> bytes:
    return xxhash.xxh3_128_digest(body)
