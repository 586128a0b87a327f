"""The rows of the harvests table. Each partition has its share of each harvest's counts on each day."""

import functools
from datetime import UTC, datetime
from enum import StrEnum
from typing import Final

import msgspec

DAY_MS: Final = 24 * 60 * 60 * 1000
BEFORE_HARVESTS: Final = ""
"""In place of a name, for the rows that tell of the works which format 1 stored. They count no message."""


class HarvestOutcome(StrEnum):
    """What became of a harvest's message. Each has exactly one outcome."""

    NEW = "new"
    REVISED = "revised"
    UNCHANGED = "unchanged"
    STALE = "stale"
    WITHDRAWN = "withdrawn"
    REFUSED = "refused"


RELABELLED: Final = "relabelled"
# The other counts have names of several words, which start with one of these.
CHANGE: Final = "change"  # Followed by a question.
MOVE: Final = "move"  # Followed by the old route and the new.
REFUSAL: Final = "refusal"  # Followed by a code.


class Share(msgspec.Struct, array_like=True, gc=False):
    """Some of a harvest's messages, counted. Fields are stored by position, and times are in milliseconds."""

    first: int
    last: int
    counts: dict[str, int] = {}
    models: dict[str, int] = {}
    """The model versions that it brought, each with the time of its first record."""

    def add(self, other: "Share") -> None:
        """Add another share of the same harvest to this one."""
        self.first = min(self.first, other.first)
        self.last = max(self.last, other.last)
        counts = self.counts
        for name, count in other.counts.items():
            counts[name] = counts.get(name, 0) + count
        for model, time in other.models.items():
            self.models[model] = min(self.models.get(model, time), time)


encode_share: Final = msgspec.json.Encoder().encode
decode_share: Final = msgspec.json.Decoder(Share).decode


def share_key(harvest: str, day: str) -> bytes:
    """The key of a harvest's row for a day. The other keys, which are the quota's, have no space."""
    return f"{day} {harvest}".encode()


def harvest_and_day(key: bytes) -> tuple[str, str] | None:
    """Read what `share_key` wrote. Returns None for any other key."""
    day, space, harvest = key.decode(errors="replace").partition(" ")
    return (harvest, day) if space else None


def day_of(milliseconds: int) -> str:
    """The day of a timestamp in UTC, such as 2027-01-12. It also names the harvest of unnamed messages."""
    return _day(milliseconds // DAY_MS)


@functools.lru_cache(maxsize=64)
def _day(number: int) -> str:
    return datetime.fromtimestamp(number * DAY_MS // 1000, UTC).date().isoformat()
