"""Generating `schemas/` from the models: JSON Schema for records, and AsyncAPI for the public topics.

`make reference` runs this module with the folder to write to.
"""

import json
import sys
from pathlib import Path
from typing import Any, Final

import msgspec
from pydantic.json_schema import GenerateJsonSchema

from scripts.openapi import Schema, openapi_document
from scripts.verdicts import verdict_schema
from scripts.vocabularies import with_meanings
from stream_app.devkit.synthetic import synthetic_works
from stream_app.policy.model import Policy
from stream_app.records.abstracts import Abstract
from stream_app.records.models import Work
from stream_app.records.parsing import parse_record
from stream_app.records.refusal import Code
from stream_app.routing.changes import WITHDRAWN
from stream_app.routing.headers import (
    CHANGE_HEADER,
    ERROR_HEADER_PREFIX,
    HARVEST_HEADER,
    LABELLED_HEADER,
    MOVED_TO_HEADER,
    PARTIAL_HEADER,
    REVISION_HEADER,
    SINCE_HEADER,
    SOURCE_HEADER,
)
from stream_app.topology import (
    ABSTRACTS,
    DEAD_LETTER,
    DEFAULT_PREFIX,
    REVIEWED,
    VERDICT_DEAD_LETTER,
    VERDICTS,
    Topology,
)
from stream_app.triage.filters.kinds import LANE_NAME_RULE, SAMPLE_NAME
from stream_app.triage.result import SCHEMA_VERSION, ChangeKind, HeadVotes, Route, Triage
from stream_app.triage.rules import enrich, triage_record
from stream_app.verdicts.resolution import Resolution
from stream_app.verdicts.stages import apply_verdict
from stream_app.verdicts.verdict import Verdict

_LANE: Final = "lane"
_SCHEMAS: Final = "#/components/schemas/"
_WITHDRAWAL_KEY: Final = 'The id in any spelling: W123, "W123", {"id": "W123"} or Struct{id=W123}.'
_CHANGE: Final = (
    "Why it was written: the work is `new` on the routes, was `relabelled` by a teacher, was routed again "
    "after a change of `policy`, or had any other revision, of its `metadata`. Missing on older records."
)
_NUMBER: Final = {"type": "string", "pattern": "^-?[0-9]+$"}
_HARVEST_NAME: Final = {"type": "string", "pattern": f"^{SAMPLE_NAME.pattern}$"}
_WORK_KEY: Final = {"type": "string", "pattern": "^W[0-9]+$", "description": "The work's id."}

_PURPOSES: Final = {
    "works": "Harvesters publish here, with any key, partition, compression and headers.",
    Route.REVIEW: "Works that a rule objects to. `triage.priority` ranks them.",
    Route.AUTO_ACCEPT: "The teachers agree and no rule objects. That does not make the labels right.",
    Route.INSUFFICIENT_PAYLOAD: "Works with too little to judge by.",
    _LANE: "The works in review that pass one lane's filters, as they are on the review topic.",
    DEAD_LETTER: "Messages that are not works, each with its cause.",
    VERDICTS: "Reviewers' answers arrive here, with any key and partition. They never expire.",
    REVIEWED: "What the verdicts on each work come to. It names no reviewer.",
    VERDICT_DEAD_LETTER: "Messages that are not verdicts, each with its cause.",
    ABSTRACTS: "What `abstracts fetch` got from OpenAlex for each work.",
}

_VERDICT: Final = {
    "id": "W123",
    "reviewer": "r1",
    "answers": {"metaresearch": True, "study_design": "observational"},
    "time": "2026-12-01T15:04:05Z",
    "synthetic": True,
}

_ROUTED_HEADERS: Final = {REVISION_HEADER: "1", HARVEST_HEADER: "march", CHANGE_HEADER: ChangeKind.NEW}

_DIALECT: Final = "https://json-schema.org/draft/2020-12/schema"


def documents() -> dict[str, str]:
    """Return the text of each file in `schemas/`, by its name."""
    work, routed = _examples()
    contents = {
        "work.schema.json": _standalone("Work", work),
        "routed-work.schema.json": _standalone("RoutedWork", routed),
        "verdict.schema.json": _standalone("Verdict", _VERDICT),
        "resolution.schema.json": _standalone("Resolution", _resolution()),
        "asyncapi.json": _asyncapi_document(),
        "openapi.json": openapi_document(),
    }
    return {name: json.dumps(each, indent=2, ensure_ascii=False) + "\n" for name, each in contents.items()}


def _standalone(name: str, example: Any) -> Schema:
    """Build a JSON Schema that holds only the definitions that `name` needs."""
    available = _definitions("#/$defs/")
    schema = {"$schema": _DIALECT, **available.pop(name), "$defs": {}}
    while used := [other for other in available if f'"#/$defs/{other}"' in json.dumps(schema)]:
        schema["$defs"] |= {other: available.pop(other) for other in used}
    return schema | {"examples": [example]}


def _definitions(base: str) -> dict[str, Schema]:
    """Return the schemas of `Work`, `RoutedWork` and their parts. References start with `base`."""
    work = Work.model_json_schema(ref_template=base + "{model}", schema_generator=_WithoutFieldTitles)
    parts: dict[str, Schema] = work.pop("$defs")
    (triage, _), triage_parts = msgspec.json.schema_components(
        [Triage, HeadVotes], ref_template=base + "{name}"
    )
    routed = {
        "title": "RoutedWork",
        "description": "The record as it came, unknown fields included, plus any kept members and `triage`.",
        "allOf": [{"$ref": base + "Work"}],
        "type": "object",
        "properties": {"triage": triage},
        "required": ["triage"],
    }
    _, others = msgspec.json.schema_components([Resolution, Abstract], ref_template=base + "{name}")
    works = {"Work": work, **parts, "RoutedWork": routed, **with_meanings(triage_parts, base)}
    return works | {"Verdict": verdict_schema(with_reviewer=True), **others}


def _resolution() -> Any:
    """Return what the example of a verdict comes to."""
    verdict = msgspec.convert(_VERDICT, Verdict)
    return msgspec.to_builtins(apply_verdict(verdict, None, sys.maxsize)[0].new)


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _examples() -> tuple[Any, Any]:
    """Return a synthetic record, and the same record once it is routed."""
    # The machine scores are printed in full, and their last digit can differ between platforms.
    work = next(synthetic_works(1)) | {"machine_scores": None}
    record = parse_record(msgspec.json.encode(work))
    return work, json.loads(enrich(record, triage_record(record, Policy())))


def _asyncapi_document() -> Schema:
    topology = Topology(DEFAULT_PREFIX)
    carried: dict[str, tuple[str, ...]] = {
        "works": ("work", "withdrawal"),
        **dict.fromkeys([*map(str, Route), _LANE], ("routedWork", "tombstone")),
        DEAD_LETTER: ("deadLetter",),
        VERDICTS: ("verdict",),
        REVIEWED: ("resolution", "takenBack"),
        VERDICT_DEAD_LETTER: ("deadLetter",),
        ABSTRACTS: ("abstract",),
    }
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "metacan-stream",
            "version": str(SCHEMA_VERSION),
            "description": "Read with isolation.level=read_committed. Our header values are UTF-8 text.",
            "license": {"name": "MIT"},
        },
        "defaultContentType": "application/json",
        "servers": {"embedded": {"host": "127.0.0.1:9092", "protocol": "kafka"}},
        "channels": {role: _channel(topology, role, kinds) for role, kinds in carried.items()},
        "operations": {
            name: {
                "action": "receive" if name in ("works", VERDICTS) else "send",
                "channel": {"$ref": f"#/channels/{name}"},
            }
            for name in carried
        },
        "components": {"messages": _messages(), "schemas": _definitions(_SCHEMAS)},
    }


def _channel(topology: Topology, role: str, kinds: tuple[str, ...]) -> Schema:
    spec = topology.lane("{lane}") if role == _LANE else topology[role]
    topic = spec.name
    config = spec.config
    parameters = {"prefix": {"default": topology.prefix, "description": "The deployment's --prefix."}}
    if role == _LANE:
        parameters[_LANE] = {"description": f"The lane's name in the policy: {LANE_NAME_RULE}."}
    settings = {key: [value] if key == "cleanup.policy" else int(value) for key, value in config.items()}
    return {
        "address": "{prefix}" + topic.removeprefix(topology.prefix),
        "description": _PURPOSES[role],
        "parameters": parameters,
        "messages": {kind: {"$ref": f"#/components/messages/{kind}"} for kind in kinds},
        "bindings": {"kafka": {"topicConfiguration": settings}},
    }


def _messages() -> dict[str, Schema]:
    work, routed = _examples()
    revision = {REVISION_HEADER: _NUMBER | {"description": "Rises with each message about the work."}}
    when = "When the work came to its route. Missing if release 0.1.0 put it there."
    since = {SINCE_HEADER: {"type": "string", "format": "date-time", "description": when}}
    labelled = f"When the work came or was last relabelled, if that is not {SINCE_HEADER}."
    since[LABELLED_HEADER] = {"type": "string", "format": "date-time", "description": labelled}
    moved_to = {MOVED_TO_HEADER: {"type": "string", "enum": [*Route, WITHDRAWN]}}
    naming = "Names its harvest. With no valid name, that is its timestamp's day in UTC, such as 2027-01-12."
    named = {HARVEST_HEADER: {"type": "string", "description": naming}}
    harvest = _harvest(HARVEST_HEADER, "The harvest that brought the work's current version, or withdrew it.")
    change = {CHANGE_HEADER: {"type": "string", "enum": [*ChangeKind], "description": _CHANGE}}
    cause = {
        "code": {"type": "string", "enum": [*Code]},
        "message": {"type": "string", "description": "The field and the cause."},
        "topic": {"type": "string"},
        "partition": _NUMBER,
        "offset": _NUMBER,
        "timestamp": _NUMBER | {"description": "The input message's, in milliseconds."},
    }
    truncated = {"type": "string", "description": "The parts that did not fit: value, headers, key."}
    source = {"type": "string", "description": "From `publish` and `run`: the file, the line and the cause."}
    partial = {
        "type": "string",
        "description": "From `publish` and `run`: the file and line of a partial record.",
    }
    return {
        "work": {
            "summary": "A work, or its revision. An absent `retraction`, `screen` or `abstract` is kept.",
            "headers": _headers({}, optional=named),
            "payload": {"$ref": _SCHEMAS + "Work"},
            "examples": [{"name": "synthetic", "payload": work}],
        },
        "withdrawal": {
            "summary": "A null value takes the work that the key names off its route and out of the counts.",
            "headers": _headers({}, optional=named),
            "payload": {"type": "null"},
            "bindings": {"kafka": {"key": {"type": "string", "description": _WITHDRAWAL_KEY}}},
        },
        "routedWork": {
            "summary": "The current version of a work. It keeps its incoming headers.",
            "headers": _headers(revision, optional=since | harvest | change),
            "payload": {"$ref": _SCHEMAS + "RoutedWork"},
            "bindings": {"kafka": {"key": _WORK_KEY}},
            "examples": [{"name": "synthetic", "headers": _ROUTED_HEADERS, "payload": routed}],
        },
        "tombstone": {
            "summary": "The work has left this route or lane. If it left only a lane, it moved to `review`.",
            "headers": _headers(revision | moved_to, optional=harvest),
            "payload": {"type": "null"},
            "bindings": {"kafka": {"key": _WORK_KEY}},
        },
        "verdict": {
            "summary": "A reviewer's later answer to a question replaces her earlier one.",
            "payload": {"$ref": _SCHEMAS + "Verdict"},
            "examples": [{"name": "synthetic", "payload": _VERDICT}],
        },
        "resolution": {
            "summary": "The current resolution of a work, which need not be on any route.",
            "headers": _headers(revision),
            "payload": {"$ref": _SCHEMAS + "Resolution"},
            "bindings": {"kafka": {"key": _WORK_KEY}},
        },
        "takenBack": {
            "summary": "The work's last answer was taken back.",
            "headers": _headers(revision),
            "payload": {"type": "null"},
            "bindings": {"kafka": {"key": _WORK_KEY}},
        },
        "abstract": {
            "summary": "The latest one counts.",
            "payload": {"$ref": _SCHEMAS + "Abstract"},
            "bindings": {"kafka": {"key": _WORK_KEY}},
        },
        "deadLetter": {
            "summary": "The original key, value and headers, as any bytes, and headers that say why.",
            "contentType": "application/octet-stream",
            "headers": _headers(
                {ERROR_HEADER_PREFIX + name: schema for name, schema in cause.items()},
                optional={
                    ERROR_HEADER_PREFIX + "truncated": truncated,
                    **_harvest(ERROR_HEADER_PREFIX + "harvest", "The harvest in which it counts as refused."),
                    SOURCE_HEADER: source,
                    PARTIAL_HEADER: partial,
                },
            ),
        },
    }


def _harvest(header: str, meaning: str) -> Schema:
    return {header: _HARVEST_NAME | {"description": f"{meaning} Missing if there is none."}}


def _headers(required: dict[str, Any], optional: dict[str, Any] | None = None) -> Schema:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


if __name__ == "__main__":
    _, folder = sys.argv
    for filename, text in documents().items():
        Path(folder, filename).write_text(text, encoding="utf-8")
