"""Converts the rows of a CSV export to records, also after a spreadsheet has saved it again."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Final

import msgspec

from stream_app.files import cells
from stream_app.files.items import JsonValue, TableHeader, TableRow
from stream_app.files.json_values import members_of
from stream_app.files.sources import Merge
from stream_app.files.tables import SEPARATORS, TableKind, column_name
from stream_app.harvests.raw import RawRecord, mended, record_of_json
from stream_app.records import shapes
from stream_app.records.names import canonical_id
from stream_app.records.refusal import Code, Refusal, excerpt

_COLUMNS: Final[dict[str, type]] = {
    **dict.fromkeys(("id", "doi", "title"), str),
    "year": int,
    **dict.fromkeys(("lang", "type", "venue", "topic", "field"), str),
    "cited_by": int,
    **dict.fromkeys(("is_retracted", "has_abstract", *shapes.ROUTE_COLUMNS), bool),
    **dict.fromkeys(("ca_institutions", "funders", "keywords"), str),
    **dict.fromkeys(("score_opus", "score_gpt", "score_spread"), float),
    "validation_status": str,
    **dict.fromkeys(("prediction_json", "labels_json"), msgspec.Raw),
    **dict.fromkeys(("label_agreement", "abstract", "abstract_source"), str),
}
_OPTIONAL: Final = ("label_agreement", "abstract", "abstract_source")
# These columns only repeat what the two JSON columns say.
_REDUNDANT_COLUMN: Final = re.compile(
    r"label_(?:models|categories_union)|prediction_(?:model_version|status|\w+_categories|\w+_score)"
)
_READERS: Final[dict[type, Callable[[str], object]]] = {
    str: cells.text,
    int: cells.whole_number,
    float: cells.number,
    bool: cells.boolean,
    msgspec.Raw: cells.nested,
}
_encode: Final = msgspec.json.Encoder().encode


def _id_columns(headings: Sequence[str]) -> list[int]:
    return [index for index, heading in enumerate(headings) if column_name(heading) == "id"]


CSV_EXPORT: Final = TableKind(_id_columns, canonical_id)


class ExportColumns:
    """The columns of a CSV export, which convert the rows below its header to records."""

    def __init__(self, header: TableHeader) -> None:
        names = list(map(column_name, header.cells))
        self._id_columns = header.key_columns
        self._has_nested = any(map(_is_nested, names))
        # In our order and not the file's, so that moving a column does not revise every work.
        known = {name: _READERS[kind] for name, kind in _COLUMNS.items() if name in names}
        known |= dict.fromkeys(sorted(filter(_is_nested, names)), _any_value)
        places = {name: index for index, name in enumerate(names)}
        self._columns = [
            (name, name.removesuffix("_json"), places[name], read) for name, read in known.items()
        ]
        repeated = next((name for name, n in Counter(names).items() if n > 1 and name in known), None)
        self.problem = repeated and f"two columns are named {repeated}. Delete one."
        others = (name for name in names if name and name not in known)
        self.unknown = [name for name in others if not _REDUNDANT_COLUMN.fullmatch(name)]
        given = {name.partition(".")[0].removesuffix("_json") for name in (*known, *_OPTIONAL)}
        missing = (name for column in _COLUMNS if (name := column.removesuffix("_json")) not in given)
        self._shape = shapes.Shape("a CSV export", (*missing, "retraction", "screen"))

    def record_of(self, row: TableRow, merges: Sequence[Merge]) -> RawRecord:
        """Convert a row, and name its first bad cell. That cell stays text, so a worker refuses it too."""
        if cause := row.problem or self.problem:
            return _as_written(row, cause)
        for lines, columns in merges:
            if columns.start in self._id_columns and lines.start < row.place.line:
                return _as_written(
                    row, f"its id is merged with that of row {lines.start}. Give a work one row"
                )
        flat: shapes.Row = {}
        problem = None
        for name, member, index, read in self._columns:
            cell = row.cells[index].strip()
            try:
                value = shapes.NULL if cell in cells.MISSING else msgspec.Raw(_encode(read(cell)))
            except ValueError as cause:
                value = msgspec.Raw(_encode(cell))
                if read is not _any_value:  # That may be text in brackets, or a field that nobody reads.
                    problem = problem or Refusal(Code.INVALID_FIELD, f"{name}: {cause}, not {excerpt(cell)}")
            flat[member] = value
        record, shape = shapes.as_record(flat) if self._has_nested else (flat, None)
        if shape is None and "direct_labels" not in record and "machine_scores" not in record:
            record = shapes.from_export(record)
            shape = self._shape
        if self._has_nested and not problem:
            record = mended(record)
        return RawRecord(row.place, shapes.encode_row(record), shape, problem)


def looks_like_export(text: str) -> bool:
    """Whether text that has no header with an `id` has a row of an export, or some of its headings."""
    for line in text.replace('"', "").split("\n"):
        first, *others = re.split(f"[{SEPARATORS}]", line.removeprefix("\ufeff"))
        if (others and canonical_id(first)) or len(_COLUMNS.keys() & map(column_name, [first, *others])) > 1:
            return True
    return False


def _as_written(row: TableRow, cause: str) -> RawRecord:
    """The record for a row that cannot be converted."""
    value = row.text.rstrip("\n").encode()
    if members := members_of(value):  # JSON Lines were appended, and a worker would accept them.
        return record_of_json(JsonValue(row.place, value, members, in_page=False))
    return RawRecord(row.place, value, problem=Refusal(Code.NOT_JSON, f"row: {cause}"))


def _is_nested(name: str) -> bool:
    """Whether a column holds a member of a JSON row, or a part of one, as when a data frame was saved."""
    return name.partition(".")[0] in shapes.NESTED_IN_ROWS or name == "screen_n_in"


def _any_value(cell: str) -> object:
    """Read a cell of unknown type. Mending gives text its type later."""
    return cells.nested(cell) if cell.startswith(("{", "[")) else cells.text(cell)
