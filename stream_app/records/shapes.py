"""The shapes in which MétaCan gives out a work, and how a row of each becomes a full record.

Files and messages share this conversion. Values are moved but never checked, so validation refuses a bad row
as it would a bad record. Converting a row twice changes nothing more.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Final, NamedTuple

import msgspec
from msgspec import Raw

from stream_app.files.json_values import members_of

NULL: Final = Raw(b"null")
ROUTE_COLUMNS: Final = {f"route_{name}": name for name in ("ca_aff", "ca_fund", "ca_venue", "about_ca")}

_SCORE_COLUMNS: Final = ["score_opus", "score_gpt", "score_spread", "validation_status"]
_SCORE_NAMES: Final = {name: f"score_{name}" for name in ("opus", "gpt", "spread")}
_JSON_COLUMNS: Final = {"prediction_json": "prediction", "labels_json": "labels"}
# Any of these members shows that a row is an export's, or at least no full record.
_EXPORT_MEMBERS: Final = frozenset({"route_ca_aff", "score_spread", "prediction_json"})
_ROW_MEMBERS: Final = _EXPORT_MEMBERS | {"screen_n_in", "score.spread"}
# A data frame flattens these to dotted names. A full record may have its own `score` or `labels`.
_NESTED: Final = frozenset(
    {"prediction", "machine_scores", "direct_labels", "routes", "retraction", "screen"}
)
NESTED_IN_ROWS: Final = _NESTED | {"score", "labels"}
_MAX_DOTS: Final = 3  # As in `direct_labels.0.categories.0`.

Row = dict[str, Raw]
"""The members of a JSON object, each with the bytes of its value."""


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


def encode_row(row: Row) -> bytes:
    """Encode a row as one line of compact JSON."""
    return msgspec.json.format(msgspec.json.encode(row), indent=-1)


def as_record(row: Row, *, in_page: bool = False) -> tuple[Row, Shape | None]:
    """Convert a row to a full record, and name the shape that it had. A full record comes back itself."""
    row = _unflattened(row) if "." in "".join(row) else row
    if "machine_scores" in row or "direct_labels" in row:
        return row, None
    if not _EXPORT_MEMBERS.isdisjoint(row):
        shape = JSON_EXPORT
        record = from_export(_with_json_columns_read(row))
    elif "screen_n_in" in row or (
        "labels" in row and bytes(row.get("score", b"")).startswith((b"{", b"null"))
    ):
        shape = COHORT_PAGE
        record = _from_cohort(row)
    elif in_page and "prediction" not in row:
        shape = LIST_PAGE
        record = _from_list(row)
    else:
        return row, None
    if "prediction" not in record and not shape.is_partial:  # An older API gave no predictions.
        shape = Shape(shape.name, ("prediction", *shape.lacks))
    return record, shape


def missing_members(row: Row) -> Row:
    """The members that converting a row would add or fill. A message gains these, and keeps its own."""
    record, _ = as_record(row)
    return {
        name: value
        for name, value in record.items()
        if row.get(name, NULL) == NULL and row.get(name) != value
    }


def from_export(row: Row) -> Row:
    """Nest the flat row of a JSON or CSV export as a full record has it."""
    row = _renamed(row, {"labels": "direct_labels"})
    if routes := {name: row.pop(column) for column, name in ROUTE_COLUMNS.items() if column in row}:
        row["routes"] = _raw(routes)
    if scores := {column: row.pop(column) for column in _SCORE_COLUMNS if column in row}:
        row["machine_scores"] = NULL if all(score == NULL for score in scores.values()) else _raw(scores)
    if row.get("direct_labels") == NULL:
        row["direct_labels"] = Raw(b"[]")
    if (prediction := members_of(row.get("prediction", NULL))) and prediction.pop("id", None):
        row["prediction"] = _raw(prediction)
    return row


def _from_cohort(row: Row) -> Row:
    row = _renamed(row, {"score": "machine_scores", "labels": "direct_labels"})
    if scores := members_of(row.get("machine_scores", NULL)):
        row["machine_scores"] = _raw(_renamed(scores, _SCORE_NAMES))
    if n_in := row.pop("screen_n_in", None):
        row.setdefault("screen", NULL if n_in == NULL else _raw({"n_in": n_in}))
    return row


def _from_list(row: Row) -> Row:
    row = dict(row)
    if screen := members_of(row.get("screen", NULL)):
        for screener in ("opus", "gpt", "grok"):
            if tier := screen.pop(f"{screener}_tier", None):
                screen[screener] = _raw({"tier": tier})
        row["screen"] = _raw(screen)
    return row


def _with_json_columns_read(row: Row) -> Row:
    """Read the two columns of a CSV export that hold JSON, in a row that was saved as JSON."""
    row = dict(row)
    for column, name in _JSON_COLUMNS.items():
        if column in row and row.get(name, NULL) == NULL:
            row[name] = _json_in(row.pop(column))
    return row


def _json_in(cell: Raw) -> Raw:
    try:
        text = msgspec.json.decode(cell, type=str)
        return msgspec.json.decode(text, type=Raw) if text.strip() else NULL
    except (ValueError, RecursionError):
        return cell  # It is JSON already, or else broken text, which validation refuses.


def _unflattened(row: Row) -> Row:
    """Nest members such as `prediction.genre_codex`. A nested member that is there and not null prevails."""
    heads = _NESTED if _ROW_MEMBERS.isdisjoint(row) else NESTED_IN_ROWS
    dotted = {
        name: value
        for name, value in row.items()
        if "." in name and (head := name.partition(".")[0]) in heads and row.get(head, NULL) == NULL
    }
    if not dotted:
        return row
    return {name: value for name, value in row.items() if name not in dotted} | _nested(dotted, _MAX_DOTS)


def _nested(flat: Row, dots: int) -> Row:
    members: Row = {}
    groups: defaultdict[str, Row] = defaultdict(dict)
    for name, value in flat.items():
        head, dot, rest = name.partition(".")
        if dot and dots:
            groups[head][rest] = value
        else:
            members[name] = value
    for head, group in groups.items():
        if members.get(head, NULL) == NULL:
            members[head] = _container(_nested(group, dots - 1))
    return members


def _container(members: Row) -> Raw:
    """An object, or a list if the names are numbers. A data frame fills what a row lacks with nulls."""
    if all(value == NULL for value in members.values()):
        return NULL
    if all(name.isdecimal() for name in members):
        in_order = sorted(members, key=lambda number: (len(number), number))
        return _raw([members[number] for number in in_order if members[number] != NULL])
    return _raw(members)


def _renamed(row: Row, names: Mapping[str, str]) -> Row:
    return {names.get(name, name): value for name, value in row.items()}


def _raw(values: Row | list[Raw]) -> Raw:
    return Raw(msgspec.json.encode(values))
