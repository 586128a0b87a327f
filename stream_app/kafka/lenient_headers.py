"""Lets aiokafka read a header whose name is not UTF-8.

Kafka stores such names and librdkafka sends them. aiokafka raises while unpacking the batch, which
would stop its partition for good. Here the bad bytes become U+FFFD, as in the Java client.
"""

from collections.abc import Iterator
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import _MemoryRecordsPy


def install() -> None:
    fetcher.MemoryRecords = _Batches  # type: ignore[attr-defined,assignment]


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
        try:
            yield from self._batch
        except UnicodeDecodeError:
            # From the batch's start again: aiokafka skips the offsets that it has already seen.
            lenient = iter(_DefaultRecordBatchPy(self._raw))
            lenient._buffer = _LenientBytes(lenient._buffer)
            yield from lenient


class _LenientBytes(bytearray):
    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _LenientBytes(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
