"""How the three stats tables are stored.

Each partition keeps its own share of a row, as a JSON array of integers, and a row is the sum of
its shares. No record is shuffled for counting, and a name on a third of all works is no hot spot.
"""

from collections.abc import Iterable, Sequence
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

encode_share: Final = msgspec.json.Encoder().encode
decode_share: Final = msgspec.json.Decoder(list[int]).decode


def add_up(shares: Iterable[Sequence[int]]) -> list[int]:
    return list(map(sum, zip(*shares, strict=True)))


def name_key(name: str | None) -> bytes:
    """No name is empty, so the empty key stands for the row of works without one."""
    return name.encode() if name else b""


def name_of(key: bytes) -> str | None:
    return key.decode() or None


def totals_key(parts: tuple[str, ...]) -> bytes:
    return msgspec.json.encode(parts)


def parts_of(key: bytes) -> tuple[str, ...]:
    return msgspec.json.decode(key, type=tuple[str, ...])
