"""The ledger's rows. The ledger is the table with one entry for each work.

It is how a record that was sent twice is recognised, and how a revision takes back exactly what the earlier
version added to the counts. Fields are stored by position, so a new one goes last and has a default.
"""

from typing import Final

import msgspec

from stream_app.routing.stamps import Stamp
from stream_app.stats.rows import Facts


class Version(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The version of a work that is on a route: a hash of its bytes, and what its triage gave."""

    digest: bytes
    policy: str
    priority: float | None
    facts: Facts
    provisional: bool = False
    """True for a new work's partial record. Any version with a prediction replaces it, even an older one."""
    since: int | None = None
    """When the work came to its route, in milliseconds since 1970. Release 0.1.0 did not note it."""


class LedgerEntry(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A work's row. A withdrawn work keeps one, with no version, since its stamp keeps an older copy out."""

    stamp: Stamp
    revision: int
    version: Version | None


encode_entry: Final = msgspec.json.Encoder().encode
decode_entry: Final = msgspec.json.Decoder(LedgerEntry).decode
