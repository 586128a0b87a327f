"""JSON Schema for the input record and the routed record."""

import json
from typing import Any, Final

import msgspec
from pydantic.json_schema import GenerateJsonSchema

from stream_app.devkit.synthetic import synthetic_works
from stream_app.policy.model import Policy
from stream_app.records.models import Work
from stream_app.records.parsing import parse_record
from stream_app.triage.result import Triage
from stream_app.triage.rules import enrich, triage_record

Schema = dict[str, Any]

_DIALECT: Final = "https://json-schema.org/draft/2020-12/schema"


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def definitions(base: str) -> dict[str, Schema]:
    """`Work`, `RoutedWork` and all that they refer to, with references that start with `base`."""
    work = Work.model_json_schema(ref_template=base + "{model}", schema_generator=_WithoutFieldTitles)
    parts: dict[str, Schema] = work.pop("$defs")
    (triage,), triage_parts = msgspec.json.schema_components([Triage], ref_template=base + "{name}")
    routed = {
        "title": "RoutedWork",
        "description": "The record as it came, unknown fields included, plus `triage`.",
        "allOf": [{"$ref": base + "Work"}],
        "type": "object",
        "properties": {"triage": triage},
        "required": ["triage"],
    }
    return {"Work": work, **parts, "RoutedWork": routed, **triage_parts}


def examples() -> tuple[Any, Any]:
    """A synthetic record, and the same once routed."""
    # The machine scores are printed in full, and their last digit can differ between platforms.
    work = next(synthetic_works(1)) | {"machine_scores": None}
    record = parse_record(msgspec.json.encode(work))
    return work, json.loads(enrich(record, triage_record(record, Policy())))


def work_schema() -> Schema:
    return _standalone("Work", examples()[0])


def routed_work_schema() -> Schema:
    return _standalone("RoutedWork", examples()[1])


def _standalone(name: str, example: Any) -> Schema:
    available = definitions("#/$defs/")
    schema = {"$schema": _DIALECT, **available.pop(name), "$defs": {}}
    while used := [other for other in available if f'"#/$defs/{other}"' in json.dumps(schema)]:
        schema["$defs"] |= {other: available.pop(other) for other in used}
    return schema | {"examples": [example]}
