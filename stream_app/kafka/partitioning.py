"""Which partition a key belongs to."""

from aiokafka.partitioner import murmur2


def partition_of(key: bytes, partitions: int) -> int:
    """The same as the Java client's default partitioner."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions  # type: ignore[no-untyped-call]
