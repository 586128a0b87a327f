"""Which partition a key belongs to."""

import struct
from typing import Final

_SEED: Final = 0x9747B28C
_MULTIPLIER: Final = 0x5BD1E995
_32_BITS: Final = 0xFFFFFFFF


def partition_of(key: bytes, partitions: int) -> int:
    """The Java client's default: MurmurHash2. aiokafka's own takes three times as long, byte by byte."""
    words, odd_bytes = divmod(len(key), 4)
    digest = _SEED ^ len(key)
    for word in struct.unpack_from("<" + "I" * words, key):
        word = word * _MULTIPLIER & _32_BITS
        digest = (digest * _MULTIPLIER ^ (word ^ word >> 24) * _MULTIPLIER) & _32_BITS
    if odd_bytes:
        digest = (digest ^ int.from_bytes(key[-odd_bytes:], "little")) * _MULTIPLIER & _32_BITS
    digest = (digest ^ digest >> 13) * _MULTIPLIER & _32_BITS
    return ((digest ^ digest >> 15) & 0x7FFFFFFF) % partitions
