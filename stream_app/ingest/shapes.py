"""The shapes in which MétaCan gives out a work, and how a row of each becomes a full record.

Values are moved but never checked, so validation refuses a bad row as it would a bad record.
"""

from collections.abc import Mapping
from typing import Final, NamedTuple

import msgspec
from msgspec import Raw

from stream_app.records.refusal import Refusal

MAX_SCAN_BYTES: Final = 4 * 2**20  # How far a splitter looks for the end of a record.
NULL: Final = Raw(b"null")
ROUTE_COLUMNS: Final = {f"route_{name}": name for name in ("ca_aff", "ca_fund", "ca_venue", "about_ca")}
# A splitter returns warnings such as these among its records. Each is shown once for a file.
TRUNCATED: Final = (
    "this export is truncated: its cohort has more works. Export the rest with narrower filters."
)
WINDOWS_1252: Final = "some text is not UTF-8, and was read as Windows-1252."

_SCORE_COLUMNS: Final = ["score_opus", "score_gpt", "score_spread", "validation_status"]
_SCORE_NAMES: Final = {name: f"score_{name}" for name in ("opus", "gpt", "spread")}
_ABSENT: Final = Raw()

Row = dict[str, Raw]


class Shape(NamedTuple):
    """A layout of a work other than the full record, with the fields that it lacks."""

    name: str
    lacks: tuple[str, ...]

    @property
    def is_partial(self) -> bool:
        """Whether it lacks the prediction, without which a work goes to `insufficient_payload`."""
        return "prediction" in self.lacks


COHORT_PAGE: Final = Shape("a cohort page", ("screen (all but n_in)", "retraction.reason", "retraction.date"))
JSON_EXPORT: Final = Shape("a JSON export", ("retraction", "screen"))
LIST_PAGE: Final = Shape("a list page", ("prediction", "machine_scores", "direct_labels", "ca_institutions"))


class RawRecord(msgspec.Struct, gc=False):
    """A record that was cut from a file and is not yet validated. It may be any broken text."""

    line: int
    value: bytes  # The message to send. Empty if there is nothing whole to pass on.
    shape: Shape | None = None  # What `value` was converted from.
    problem: Refusal | None = None  # Set if the splitter knows the cause better than validation would.
    extra_lines: int = 0
    nth_on_line: int = 1

    @property
    def place(self) -> str:
        """Where the record is in its file, such as `4`, `5-6` or `1 (record 7)`."""
        if self.extra_lines:
            return f"{self.line}-{self.line + self.extra_lines}"
        return f"{self.line} (record {self.nth_on_line:,})" if self.nth_on_line > 1 else str(self.line)


class ShapeKeys(msgspec.Struct, gc=False):
    """The members that tell a JSON object's shape. Each is truthy if it is there, even as null."""

    id: Raw = _ABSENT
    results: Raw = _ABSENT
    prediction: Raw = _ABSENT
    machine_scores: Raw = _ABSENT
    direct_labels: Raw = _ABSENT
    route_ca_aff: Raw = _ABSENT
    score_spread: Raw = _ABSENT
    screen_n_in: Raw = _ABSENT
    score: Raw = _ABSENT
    labels: Raw = _ABSENT


_decode_shape_keys: Final = msgspec.json.Decoder(ShapeKeys).decode
_decode_row: Final = msgspec.json.Decoder(Row).decode


def shape_keys(value: bytes) -> ShapeKeys | None:
    """Read the members that tell a value's shape. Returns None unless it is one JSON object."""
    try:
        return _decode_shape_keys(value)
    except (ValueError, RecursionError):
        return None


def as_record(value: bytes, keys: ShapeKeys, *, in_page: bool) -> tuple[bytes, Shape | None]:
    """Convert a row to a full record, and name the shape that it had. A full record keeps its bytes."""
    if keys.machine_scores or keys.direct_labels:
        return value, None
    if keys.route_ca_aff or keys.score_spread:
        shape, convert = JSON_EXPORT, from_export
    elif keys.screen_n_in or (keys.labels and bytes(keys.score).startswith((b"{", b"null"))):
        shape, convert = COHORT_PAGE, _from_cohort
    elif in_page and not keys.prediction:
        shape, convert = LIST_PAGE, _from_list
    else:
        return value, None
    if not keys.prediction and not shape.is_partial:  # An older API gave no predictions.
        shape = Shape(shape.name, ("prediction", *shape.lacks))
    row = _members(value)
    return (value, None) if row is None else (encode_row(convert(row)), shape)


def encode_row(row: Row) -> bytes:
    """Encode a row as one line of compact JSON."""
    return msgspec.json.format(msgspec.json.encode(row), indent=-1)


def from_export(row: Row) -> Row:
    """Nest the flat row of a JSON or CSV export as a full record has it."""
    row = _renamed(row, {"labels": "direct_labels"})
    if routes := {name: row.pop(column) for column, name in ROUTE_COLUMNS.items() if column in row}:
        row["routes"] = _raw(routes)
    if scores := {column: row.pop(column) for column in _SCORE_COLUMNS if column in row}:
        row["machine_scores"] = NULL if all(score == NULL for score in scores.values()) else _raw(scores)
    if row.get("direct_labels") == NULL:
        row["direct_labels"] = Raw(b"[]")
    if (prediction := _members(row.get("prediction", NULL))) and prediction.pop("id", None):
        row["prediction"] = _raw(prediction)
    return row


def _from_cohort(row: Row) -> Row:
    row = _renamed(row, {"score": "machine_scores", "labels": "direct_labels"})
    if scores := _members(row.get("machine_scores", NULL)):
        row["machine_scores"] = _raw(_renamed(scores, _SCORE_NAMES))
    if n_in := row.pop("screen_n_in", None):
        row.setdefault("screen", NULL if n_in == NULL else _raw({"n_in": n_in}))
    return row


def _from_list(row: Row) -> Row:
    if screen := _members(row.get("screen", NULL)):
        for screener in ("opus", "gpt", "grok"):
            if tier := screen.pop(f"{screener}_tier", None):
                screen[screener] = _raw({"tier": tier})
        row["screen"] = _raw(screen)
    return row


def _renamed(row: Row, names: Mapping[str, str]) -> Row:
    return {names.get(name, name): value for name, value in row.items()}


def _members(value: bytes | Raw) -> Row | None:
    try:
        return _decode_row(value)
    except (ValueError, RecursionError):
        return None


def _raw(members: Row) -> Raw:
    return Raw(msgspec.json.encode(members))
