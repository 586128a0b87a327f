"""What a reader finds in a file."""

from collections.abc import Callable, Iterable, Mapping
from typing import Final, NamedTuple, Protocol

import msgspec
from msgspec import Raw

from stream_app.records.refusal import Refusal

MAX_SPAN_BYTES: Final = 4 * 2**20


class Shape(NamedTuple):
    """A form of a work other than the full record."""

    name: str
    lacks: tuple[str, ...]

    @property
    def is_partial(self) -> bool:
        return "prediction" in self.lacks


class Span(msgspec.Struct, gc=False):
    """One record, or what stands in the place of one."""

    line: int
    value: bytes  # The message to send. Empty where there is nothing whole to pass on.
    shape: Shape | None = None  # What `value` was made from.
    problem: Refusal | None = None  # Set where the reader knows the cause better than validation would.
    further_lines: int = 0
    nth_on_line: int = 1

    @property
    def place(self) -> str:
        if self.further_lines:
            return f"{self.line}-{self.line + self.further_lines}"
        return f"{self.line} (record {self.nth_on_line:,})" if self.nth_on_line > 1 else str(self.line)


class Notice(NamedTuple):
    """Worth telling once for a file, but no reason to refuse anything."""

    text: str


TRUNCATED: Final = Notice(
    "this export is truncated: its cohort has more works. Export the rest with narrower filters."
)
WINDOWS_1252: Final = Notice("some text is not UTF-8, and was read as Windows-1252.")


class Splitter(Protocol):
    line: int

    def feed(self, data: bytes, *, final: bool) -> Iterable[Span | Notice]:
        """What `data` completes. It may end anywhere, and `final` says that the file does."""


# Rows of MétaCan's pages and exports, made into the one record that the worker knows.
#
# Values are moved and never judged, so validation refuses a bad row as it would a bad record.

Row = dict[str, Raw]

COHORT_PAGE: Final = Shape("a cohort page", ("screen (all but n_in)", "retraction.reason", "retraction.date"))
JSON_EXPORT: Final = Shape("a JSON export", ("retraction", "screen"))
LIST_PAGE: Final = Shape("a list page", ("prediction", "machine_scores", "direct_labels", "ca_institutions"))

NULL: Final = Raw(b"null")
ROUTE_COLUMNS: Final = {f"route_{name}": name for name in ("ca_aff", "ca_fund", "ca_venue", "about_ca")}

_SCORE_COLUMNS: Final = ["score_opus", "score_gpt", "score_spread", "validation_status"]
_SCORE_NAMES: Final = {name: f"score_{name}" for name in ("opus", "gpt", "spread")}
_ABSENT: Final = Raw()
_decode_row: Final = msgspec.json.Decoder(Row).decode


class Marks(msgspec.Struct, gc=False):
    """The members by which a JSON object's shape is told. Each is true if it is there, even as null."""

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


_decode_marks: Final = msgspec.json.Decoder(Marks).decode


def marks_of(value: bytes) -> Marks | None:
    """None unless `value` is one JSON object."""
    try:
        return _decode_marks(value)
    except (ValueError, RecursionError):
        return None


def as_record(value: bytes, marks: Marks, *, in_page: bool) -> tuple[bytes, Shape | None]:
    """A full record keeps its bytes. A row is known by its members, so also outside its page."""
    convert: Callable[[Row], Row]
    if marks.machine_scores or marks.direct_labels:
        return value, None
    if marks.route_ca_aff or marks.score_spread:
        shape, convert = JSON_EXPORT, from_export
    elif marks.screen_n_in or (marks.labels and bytes(marks.score).startswith((b"{", b"null"))):
        shape, convert = COHORT_PAGE, _from_cohort
    elif in_page and not marks.prediction:
        shape, convert = LIST_PAGE, _from_list
    else:
        return value, None
    if not marks.prediction and not shape.is_partial:  # From an older API.
        shape = Shape(shape.name, ("prediction", *shape.lacks))
    row = _members(value)
    return (value, None) if row is None else (encode_row(convert(row)), shape)


def encode_row(row: Row) -> bytes:
    return msgspec.json.format(msgspec.json.encode(row), indent=-1)


def from_export(flat: Row) -> Row:
    row = _renamed(flat, {"labels": "direct_labels"})
    if routes := {name: row.pop(column) for column, name in ROUTE_COLUMNS.items() if column in row}:
        row["routes"] = _raw(routes)
    if scores := {column: row.pop(column) for column in _SCORE_COLUMNS if column in row}:
        row["machine_scores"] = NULL if all(score == NULL for score in scores.values()) else _raw(scores)
    if row.get("direct_labels") == NULL:
        row["direct_labels"] = Raw(b"[]")
    if (prediction := _members(row.get("prediction", NULL))) and prediction.pop("id", None):
        row["prediction"] = _raw(prediction)
    return row


def _from_cohort(cohort_row: Row) -> Row:
    row = _renamed(cohort_row, {"score": "machine_scores", "labels": "direct_labels"})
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
