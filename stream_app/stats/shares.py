"""How the three stats tables are stored.

Each partition keeps its own share of a row, as one little-endian integer, and a row is the sum of
its shares. No record is shuffled for counting, and a name on a third of all works is no hot spot.
"""

from typing import Final

import msgspec

VENUES: Final = "venues"
INSTITUTIONS: Final = "institutions"
TOTALS: Final = "totals"

# A key of `totals` is one of these kinds, followed by what is counted.
ALL_WORKS: Final = "works"  # A full row. Every other kind is a single count.
REASON: Final = "reason"
WARNING: Final = "warning"
MODEL_VERSION: Final = "model_version"
CONFUSION: Final = "confusion"  # Then the axis, Codex's label and Gemma's.
DEAD_LETTER: Final = "dead_letter"
OUTCOME: Final = "outcome"


def encode_share(share: int) -> bytes:
    """Never empty. Raises OverflowError if more was taken out than was put in."""
    return share.to_bytes(share.bit_length() // 8 + 1, "little")


def decode_share(value: bytes) -> int:
    return int.from_bytes(value, "little")


def name_key(name: str | None) -> bytes:
    """No name is empty, so the empty key stands for the row of works without one."""
    return name.encode() if name else b""


def name_of(key: bytes) -> str | None:
    return key.decode() or None


def totals_key(parts: tuple[str, ...]) -> bytes:
    return msgspec.json.encode(parts)


def parts_of(key: bytes) -> tuple[str, ...]:
    return msgspec.json.decode(key, type=tuple[str, ...])
