"""Patches that let aiokafka read two kinds of record batch that would stop a partition for good.

One has a header whose name is not UTF-8, at which aiokafka raises. The other takes gigabytes once it is
decompressed, since Kafka limits only the compressed size. Both go to `unpack`, a slower reader of our own.
The format is at https://kafka.apache.org/documentation/#recordbatch.
"""

import contextlib
import gzip
import io
import struct
from collections.abc import Iterator
from enum import IntEnum
from functools import partial
from typing import IO, Any, Final, NamedTuple, Self, cast

import lz4.frame
import zstandard
from aiokafka.codec import snappy_decode
from aiokafka.consumer import fetcher
from aiokafka.record._crecords import default_records
from aiokafka.record.memory_records import _MemoryRecordsPy

from stream_app.messages import HEADER_OVERHEAD_BYTES, Headers

MAX_HELD_BYTES: Final = 16 * 2**20  # A larger key, value or set of headers is measured and not kept.

# Twice what ordinary clients send. A batch of this size that is full of empty headers takes aiokafka 100 MB.
_ORDINARY_BYTES: Final = 2 * 2**20
# The first offset, the attributes, the first and the latest timestamp, and the number of records.
_BATCH_HEADER: Final = struct.Struct(">q13xh4xqq14xi")
_CODEC_BITS: Final = 0b0111
_STAMPED_BY_BROKER: Final = 0b1000
_BUFFER_BYTES: Final = 2**16
_SKIP_BYTES: Final = 2**20


class Codec(IntEnum):
    """A compression codec, by its number in a batch's attributes."""

    NONE = 0
    GZIP = 1
    SNAPPY = 2
    LZ4 = 3
    ZSTD = 4


class Oversized(bytes):
    """A placeholder for a key, a value or headers that were too large to keep in memory.

    It has their length and no content. It fits on no topic, so it is refused and never written.
    """

    length: int

    def __new__(cls, length: int) -> Self:
        """Make one of this length."""
        placeholder = super().__new__(cls)
        placeholder.length = length
        return placeholder

    def __len__(self) -> int:
        return self.length


class UnpackedRecord(NamedTuple):
    """One record of a batch."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


def _decompressing(codec: Codec, payload: bytes | memoryview) -> IO[bytes]:
    match codec:
        case Codec.NONE:
            return io.BytesIO(payload)
        case Codec.SNAPPY:  # It cannot be streamed, but it never compresses by more than 22 to 1.
            return io.BytesIO(snappy_decode(payload))
        case Codec.GZIP:
            return _buffered(gzip.open(io.BytesIO(payload)))
        case Codec.LZ4:
            return _buffered(lz4.frame.open(io.BytesIO(payload)))
        case Codec.ZSTD:
            return _buffered(zstandard.ZstdDecompressor().stream_reader(payload, read_across_frames=True))


def _buffered(stream: object) -> IO[bytes]:
    return io.BufferedReader(cast(io.RawIOBase, stream), _BUFFER_BYTES)


# aiokafka, kafka-python and librdkafka all decompress a batch whole, so none of them can do this.
def unpack(batch: memoryview) -> Iterator[UnpackedRecord]:
    """Read a batch one record at a time, in bounded memory. The broker has checked that it is well formed."""
    first_offset, attributes, first_timestamp, latest_timestamp, count = _BATCH_HEADER.unpack_from(batch)
    with _decompressing(Codec(attributes & _CODEC_BITS), batch[_BATCH_HEADER.size :]) as stream:
        for _ in range(count):
            length = _read_varint(stream)
            end = stream.tell() + length
            stream.read(1)  # Attributes, of which none is defined.
            timestamp = first_timestamp + _read_varint(stream)
            offset = first_offset + _read_varint(stream)
            if attributes & _STAMPED_BY_BROKER:
                timestamp = latest_timestamp
            yield UnpackedRecord(
                offset, timestamp, _read_bytes(stream), _read_bytes(stream), _read_headers(stream, end)
            )


def _read_headers(stream: IO[bytes], end: int) -> Headers:
    """Read a record's headers. Bytes of a name that are not UTF-8 become U+FFFD, as in the Java client."""
    count = _read_varint(stream)
    length = end - stream.tell()
    held = length + count * HEADER_OVERHEAD_BYTES
    if held > MAX_HELD_BYTES:
        _skip(stream, length)
        return [("", Oversized(held))]
    return [
        ((_read_bytes(stream) or b"").decode(errors="replace"), _read_bytes(stream)) for _ in range(count)
    ]


def _read_bytes(stream: IO[bytes]) -> bytes | None:
    length = _read_varint(stream)
    if length < 0:
        return None
    if length <= MAX_HELD_BYTES:
        return stream.read(length)
    _skip(stream, length)
    return Oversized(length)


def _skip(stream: IO[bytes], length: int) -> None:
    for done in range(0, length, _SKIP_BYTES):
        stream.read(min(length - done, _SKIP_BYTES))


def _read_varint(stream: IO[bytes]) -> int:
    """Read a zigzag varint: seven bits a byte, the lowest first, with the sign in the lowest bit."""
    zigzag = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        zigzag |= (byte & 0x7F) << shift
        shift += 7
    zigzag |= byte << shift
    return (zigzag >> 1) ^ -(zigzag & 1)


class _BatchTooLarge(Exception):
    """The batch is too large for aiokafka to decompress whole."""


def _decompress_if_small(codec: Codec, payload: bytes) -> bytes:
    """Replaces aiokafka's decompressors, which have no limit.

    Test: `test_a_batch_that_unpacks_to_far_more_is_read_in_bounded_memory`.
    """
    with _decompressing(codec, payload) as stream:
        whole = stream.read(_ORDINARY_BYTES + 1)
    if len(whole) > _ORDINARY_BYTES:
        raise _BatchTooLarge
    return whole


class _FetchedBatches:
    """Replaces aiokafka's list of a fetch's batches, to keep each batch's raw bytes at hand for `unpack`.

    Test: `test_a_header_name_that_is_not_utf8_is_read`.
    """

    def __init__(self, data: bytes) -> None:
        self._batches = _MemoryRecordsPy(data)
        self.has_next = self._batches.has_next
        self.size_in_bytes = self._batches.size_in_bytes

    def next_batch(self) -> "_FetchedBatch":
        raw = self._batches._next_slice
        assert raw is not None
        return _FetchedBatch(self._batches.next_batch(), raw)


class _FetchedBatch:
    """A batch that aiokafka reads if it can, and that `unpack` reads otherwise."""

    def __init__(self, batch: Any, raw: memoryview) -> None:
        self._batch = batch
        self._raw = raw

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __next__(self) -> Any:
        return next(self._batch)

    def __iter__(self) -> Iterator[Any]:
        if len(self._raw) <= _ORDINARY_BYTES:
            with contextlib.suppress(UnicodeDecodeError, _BatchTooLarge):
                yield from self._batch
                return
        # This starts the batch over, but aiokafka skips the offsets that it has already seen.
        yield from unpack(self._raw)


REPLACEMENTS: Final[list[tuple[object, str, object]]] = [
    (fetcher, "MemoryRecords", _FetchedBatches),
    *(
        (default_records, f"{codec.name.lower()}_decode", partial(_decompress_if_small, codec))
        for codec in Codec
        if codec is not Codec.NONE
    ),
]
