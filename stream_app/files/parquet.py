"""Writes rows as Parquet, a row group at a time."""

import contextlib
import io
from collections.abc import Callable, Iterator, Mapping
from typing import Any, BinaryIO, Final

import pyarrow
import pyarrow.parquet

from stream_app.files.rows import ColumnType

_ROWS_IN_A_GROUP: Final = 16_384
_TYPES: Final[Mapping[ColumnType, Any]] = {
    "text": pyarrow.string(),
    "category": pyarrow.dictionary(pyarrow.int32(), pyarrow.string()),
    "integer": pyarrow.int64(),
    "boolean": pyarrow.bool_(),
}


@contextlib.contextmanager
def parquet_writer(
    out: BinaryIO, columns: Mapping[str, ColumnType]
) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """Yield the function that writes a row. If the block fails, the file has no end, and so does not open."""
    schema = pyarrow.schema({name: _TYPES[kind] for name, kind in columns.items()}.items())
    written = _Buffer()
    rows: list[Mapping[str, Any]] = []

    def write(row: Mapping[str, Any]) -> None:
        rows.append(row)
        if len(rows) == _ROWS_IN_A_GROUP:
            writer.write_table(pyarrow.Table.from_pylist(rows, schema))
            rows.clear()
            written.move_to(out)

    with pyarrow.parquet.ParquetWriter(written, schema, compression="zstd") as writer:
        yield write
        writer.write_table(pyarrow.Table.from_pylist(rows, schema))
    written.move_to(out)


class _Buffer(io.BytesIO):
    """Holds back what pyarrow writes, since it ends a file properly even after an error."""

    def move_to(self, out: BinaryIO) -> None:
        out.write(self.getvalue())
        self.seek(0)
        self.truncate()
