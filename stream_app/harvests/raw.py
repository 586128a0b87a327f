"""A record as it was read from a file, and the mending of the types that R, pandas and Excel change in it.

Only files get this leniency. Values are compared with the record's schema, so other fields are not touched.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, Final

import msgspec

from stream_app.files import cells
from stream_app.files.items import JsonValue, Place
from stream_app.files.json_values import members_of
from stream_app.records.models import Work
from stream_app.records.names import canonical_id
from stream_app.records.parsing import Record, parse_record
from stream_app.records.refusal import Code, Refusal
from stream_app.records.shapes import NULL, Row, Shape, as_record, encode_row

_Schema = dict[str, Any]
_FROM_TEXT: Final[dict[str, Callable[[str], object]]] = {
    "integer": cells.whole_number,
    "number": cells.number,
    "boolean": cells.boolean,
}
_MENDABLE: Final = (Code.INVALID_FIELD, Code.MISSING_ID, Code.INCONSISTENT_PREDICTION)


class RawRecord(msgspec.Struct, gc=False):
    """A record that was cut from a file and is not yet validated. It may be any broken text."""

    place: Place
    value: bytes  # The message to send. Empty if there is nothing whole to pass on.
    shape: Shape | None = None  # What `value` was converted from.
    problem: Refusal | None = None  # Set if the reader knows the cause better than validation would.

    def parse(self) -> Record:
        """Validate the record, or raise `Refusal`. If its types need mending, `value` is replaced first."""
        if self.problem:
            raise self.problem
        try:
            return parse_record(self.value)
        except Refusal as refusal:
            row = members_of(self.value) if refusal.code in _MENDABLE else None
            if row is None:
                raise
            first_message = refusal.message
        as_written = self.value
        self.value = encode_row(mended(row))
        try:
            return parse_record(self.value)
        except Refusal as refusal:
            if refusal.message == first_message:  # Mending did not help.
                self.value = as_written
            raise

    def listed_id(self) -> str | None:
        """The id of the work that the record is about, valid or not. None if it has none that can be read."""
        member = (members_of(self.value) or {}).get("id")
        with contextlib.suppress(ValueError):
            return canonical_id(msgspec.json.decode(mended({"id": member or NULL})["id"], type=str))
        return None


def record_of_json(value: JsonValue) -> RawRecord:
    """Convert a JSON value of any shape. A full record keeps its bytes."""
    if value.members is None:
        return RawRecord(value.place, value.data)
    record, shape = as_record(value.members, in_page=value.in_page)
    return RawRecord(value.place, value.data if record is value.members else encode_row(record), shape)


def mended(row: Row) -> Row:
    """Return a record with the types that its fields should have. What cannot be mended stays as it is."""
    fields = _work_schema()["properties"]
    changed = {}
    for name in row.keys() & fields.keys():
        with contextlib.suppress(ValueError, RecursionError):
            value = msgspec.json.decode(row[name])
            new = msgspec.json.encode(_mended(value, fields[name]))
            if new != msgspec.json.encode(value):
                changed[name] = msgspec.Raw(new)
    return row | changed


@functools.cache
def _work_schema() -> _Schema:
    return Work.model_json_schema()


def _mended(value: Any, schema: _Schema) -> Any:
    kinds = _kinds_of(schema)
    if "array" not in kinds and isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None  # To R, every value is a list.
    if _is_missing(value):
        # R has one notation for null and for a list of none.
        return [] if value == {} and kinds.keys() == {"array"} else None
    if isinstance(value, str) and "string" not in kinds:
        value = _from_text(value, kinds)
    if "array" in kinds:
        items = value if isinstance(value, list) else [value]
        return [_mended(item, kinds["array"]["items"]) for item in items]
    if "object" in kinds and isinstance(value, dict):
        if all(_is_missing(member) or member == [] for member in value.values()):
            return None  # A data frame gives every row all the columns.
        fields = kinds["object"]["properties"]
        return {name: _mended(each, fields[name]) if name in fields else each for name, each in value.items()}
    return bool(value) if "boolean" in kinds and value in (0, 1) else value


def _kinds_of(schema: _Schema) -> dict[str, _Schema]:
    """The schema's alternatives, by JSON type."""
    options = [
        _work_schema()["$defs"][option["$ref"].rpartition("/")[2]] if "$ref" in option else option
        for option in schema.get("anyOf", [schema])
    ]
    return {option["type"]: option for option in options}


def _is_missing(value: object) -> bool:
    return value is None or value == {} or (isinstance(value, str) and value in cells.MISSING)


def _from_text(text: str, kinds: dict[str, _Schema]) -> object:
    read = next((_FROM_TEXT[kind] for kind in kinds if kind in _FROM_TEXT), None)
    with contextlib.suppress(ValueError):
        return read(text.strip()) if read else msgspec.json.decode(cells.nested(text.strip()))
    return text
