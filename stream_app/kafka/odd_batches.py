"""Lets aiokafka past two kinds of batch that Kafka stores, and that would stop a partition for good.

One has a header whose name is not UTF-8, at which aiokafka raises. The other takes gigabytes once unpacked,
since Kafka limits only the compressed size. Both are handed to `unpacking`, which is slow and takes anything.
"""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any, Final

from aiokafka.consumer import fetcher
from aiokafka.record._crecords import default_records
from aiokafka.record.memory_records import _MemoryRecordsPy

from stream_app.kafka.unpacking import Codec, decompressing, unpack

# Twice what ordinary clients send. Filled with empty headers, it takes aiokafka over 100 MB.
_ORDINARY_BYTES: Final = 2 * 2**20


def install() -> None:
    fetcher.MemoryRecords = _Batches  # type: ignore[attr-defined,assignment]
    for codec in (Codec.GZIP, Codec.SNAPPY, Codec.LZ4, Codec.ZSTD):
        setattr(default_records, f"{codec.name.lower()}_decode", partial(_decompress_if_small, codec))


class _TooLarge(Exception):
    pass


def _decompress_if_small(codec: Codec, payload: bytes) -> bytes:
    with decompressing(codec, payload) as stream:
        whole = stream.read(_ORDINARY_BYTES + 1)
    if len(whole) > _ORDINARY_BYTES:
        raise _TooLarge
    return whole


class _Batches:
    """A fetch response's batches, each with its raw bytes at hand."""

    def __init__(self, data: bytes) -> None:
        self._batches = _MemoryRecordsPy(data)
        self.has_next, self.size_in_bytes = self._batches.has_next, self._batches.size_in_bytes

    def next_batch(self) -> "_Batch":
        raw = self._batches._next_slice
        assert raw is not None
        return _Batch(self._batches.next_batch(), raw)


class _Batch:
    def __init__(self, batch: Any, raw: memoryview) -> None:
        self._batch, self._raw = batch, raw

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __next__(self) -> Any:
        return next(self._batch)

    def __iter__(self) -> Iterator[Any]:
        if len(self._raw) <= _ORDINARY_BYTES:
            with contextlib.suppress(UnicodeDecodeError, _TooLarge):
                yield from self._batch
                return
        # From the batch's start again: aiokafka skips the offsets that it has already seen.
        yield from unpack(self._raw)
