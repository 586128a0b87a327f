"""The columns of the CSV export, and the record that a row of them makes."""

import contextlib
import csv
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Final

import msgspec

from stream_app.files.reading import csv_cells as cells
from stream_app.files.reading.csv_syntax import SEPARATORS, column_name, read_rows
from stream_app.files.reading.shapes import NULL, ROUTE_COLUMNS, Row, encode_row, from_export
from stream_app.files.reading.spans import Shape
from stream_app.records.refusal import Code, Refusal, excerpt

_READERS: Final[dict[str, Callable[[str], object]]] = {
    **dict.fromkeys(("id", "doi", "title"), cells.text),
    "year": cells.whole_number,
    **dict.fromkeys(("lang", "type", "venue", "topic", "field"), cells.text),
    "cited_by": cells.whole_number,
    **dict.fromkeys(("is_retracted", "has_abstract", *ROUTE_COLUMNS), cells.boolean),
    **dict.fromkeys(("ca_institutions", "funders", "keywords"), cells.text),
    **dict.fromkeys(("score_opus", "score_gpt", "score_spread"), cells.number),
    "validation_status": cells.text,
    **dict.fromkeys(("prediction_json", "labels_json"), cells.json_value),
    **dict.fromkeys(("label_agreement", "abstract", "abstract_source"), cells.text),
}
_NOT_MISSED: Final = ("label_agreement", "abstract", "abstract_source")
# These only repeat what the two JSON columns say.
_SUMMARIES: Final = re.compile(
    r"label_(?:models|categories_union)|prediction_(?:model_version|status|\w+_categories|\w+_score)"
)


class Header:
    def __init__(self, names: Sequence[str], separator: str) -> None:
        self.separator = separator
        self.width = max(index for index, name in enumerate(names, 1) if name)
        self.repeated = next((name for name in _READERS if names.count(name) > 1), None)
        self.unknown = [
            name for name in names if name and not (name in _READERS or _SUMMARIES.fullmatch(name))
        ]
        self.id_index = names.index("id")
        # In our order and not the file's, so that moving a column does not revise every work.
        self._columns = [(name, names.index(name), read) for name, read in _READERS.items() if name in names]
        missing = (name.removesuffix("_json") for name in _READERS if name not in (*names, *_NOT_MISSED))
        self.shape = Shape("a CSV export", (*missing, "retraction", "screen"))

    def record_of(self, row: Sequence[str]) -> tuple[bytes, Refusal | None]:
        """A cell that cannot be read stays text, for which the worker will refuse the record too."""
        flat: Row = {}
        problem = None
        for name, index, read in self._columns:
            cell = row[index].strip()
            try:
                value = msgspec.Raw(msgspec.json.encode(read(cell))) if cell else NULL
            except ValueError as cause:
                value = msgspec.Raw(msgspec.json.encode(cell))
                problem = problem or Refusal(Code.INVALID_FIELD, f"{name}: {cause}, not {excerpt(cell)}")
            flat[name.removesuffix("_json")] = value
        return encode_row(from_export(flat)), problem


def find_header(line: bytes) -> Header | None:
    return next((Header(names, separator) for names, separator in _readings(line) if "id" in names), None)


def known_columns(line: bytes) -> set[str]:
    """Those of the export's that `line` has."""
    return {name for names, _ in _readings(line) for name in names if name in _READERS}


def _readings(line: bytes) -> Iterator[tuple[list[str], str]]:
    text = line.decode("utf-8-sig", errors="replace")
    for separator in SEPARATORS:
        with contextlib.suppress(csv.Error):
            names = next(read_rows([text], separator), [])
            yield list(map(column_name, names)), separator
