"""Recognising an object that is not a work, though it may have a work's id.

Only `id` is required of a record, so such an object would pass validation and replace the work with nothing.
"""

from typing import Final

import msgspec

from stream_app.files.json_values import members_of
from stream_app.records.models import Work
from stream_app.records.refusal import Code, Refusal, excerpt
from stream_app.records.shapes import NULL, Row

TO_WITHDRAW: Final = "A withdrawal needs a null value, with the work's id as its key."

_FIELDS: Final = Work.model_fields.keys() - {"id", "triage", "deleted"}
_DISTINCTIVE_FIELDS: Final = _FIELDS - {"type", "topic"}  # Envelopes have members of those two names too.
_TRUE: Final = (b"true", b'"true"', b"1", b'"1"')
_CONNECT: Final = "Set value.converter.schemas.enable=false."
_DEBEZIUM: Final = "Add the transform io.debezium.transforms.ExtractNewRecordState."


def check_is_a_work(row: Row) -> None:
    """Raise a `Refusal` that says what the object looks like and what to do, unless it may be a work."""
    if bytes(row.get("__deleted", NULL)).lower() in _TRUE:
        found: str | None = (
            f"a row marked __deleted, not a work. {TO_WITHDRAW} "
            "In Debezium, set delete.tombstone.handling.mode=tombstone."
        )
    else:
        found = _envelope(row) or _other_object(row) if _DISTINCTIVE_FIELDS.isdisjoint(row) else None
    if found:
        raise Refusal(Code.NOT_A_WORK, f"record: {found}")


def _envelope(row: Row) -> str | None:
    names = row.keys()
    if "specversion" in names:
        return "a CloudEvent, not a work. Send its data as the value, as CloudEvents' binary mode does."
    if names >= {"schema", "payload"}:
        if _is_change_event(members_of(row["payload"]) or {}):
            return f"a Debezium event in a Kafka Connect envelope, not a work. {_CONNECT} {_DEBEZIUM}"
        hint = f" {TO_WITHDRAW}" if row["payload"] == NULL else ""
        return f"a Kafka Connect envelope, not a work. {_CONNECT}{hint}"
    if _is_change_event(row):
        hint = f" {TO_WITHDRAW}" if row.get("after", NULL) == NULL else ""
        return f"a Debezium change event, not a work. {_DEBEZIUM}{hint}"
    if names >= {"id", "revision", "moved_to"}:
        return f"a line of `tail` that says a work left a route, not a work. Leave it out. {TO_WITHDRAW}"
    if names >= {"code", "message", "partition", "offset"}:
        return "a dead letter as `tail` and `export` print it, not a work. Mend its value, and send that."
    if wrapper := next((name for name, value in row.items() if _holds_a_work(value)), None):
        return f"an envelope, with a work in its member {excerpt(wrapper)}. Send that member as the value."
    return None


def _other_object(row: Row) -> str | None:
    """Describe an object that has an id and other members, none of which a record has."""
    others = [name for name in row if name not in ("id", "triage")]
    if "id" not in row or not others or not _FIELDS.isdisjoint(others):
        return None
    listed = ", ".join(map(excerpt, others[:3])) + ", ..." * (len(others) > 3)
    return (
        f"not a work: beside its id it has {listed}, and no field of a record. "
        "A message replaces the whole work, so send the whole record."
    )


def _is_change_event(row: Row) -> bool:
    return "op" in row and ("before" in row or "after" in row)


def _holds_a_work(value: msgspec.Raw) -> bool:
    inner = members_of(value)
    return inner is not None and "id" in inner and not _DISTINCTIVE_FIELDS.isdisjoint(inner)
