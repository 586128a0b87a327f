"""Mends the types that R, pandas and Excel change when they save a record. Only files get this leniency.

Each value is compared with the record's schema, so only fields that the service reads are touched.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, Final

import msgspec

from stream_app.files import cells
from stream_app.records.models import Work
from stream_app.records.shapes import Row

_Schema = dict[str, Any]
_FROM_TEXT: Final[dict[str, Callable[[str], object]]] = {
    "integer": cells.whole_number,
    "number": cells.number,
    "boolean": cells.boolean,
}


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
