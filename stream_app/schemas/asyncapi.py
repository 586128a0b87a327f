"""An AsyncAPI document for the public topics."""

from typing import Any, Final

from stream_app.pipeline.dead_letters import ERROR_HEADER_PREFIX, SOURCE_HEADER
from stream_app.pipeline.decide import MOVED_TO_HEADER, REVISION_HEADER, WITHDRAWN
from stream_app.records.names import ID_PATTERN
from stream_app.records.refusal import Code
from stream_app.schemas.records import Schema, definitions, examples
from stream_app.topology import DEAD_LETTER, DEFAULT_PREFIX, Topology
from stream_app.triage.result import SCHEMA_VERSION, Route

_SCHEMAS: Final = "#/components/schemas/"
_NUMBER: Final = {"type": "string", "pattern": "^-?[0-9]+$"}
_WORK_KEY: Final = {"type": "string", "pattern": "^W[0-9]+$", "description": "The work's id."}

_PURPOSES: Final = {
    "works": "Harvesters publish here, with any key, partition, compression and headers.",
    Route.REVIEW: "Works that a rule objects to. `triage.priority` ranks them.",
    Route.AUTO_ACCEPT: "The teachers agree and no rule objects. That does not make the labels right.",
    Route.INSUFFICIENT_PAYLOAD: "Works with too little to judge by.",
    DEAD_LETTER: "Messages that are not works, each with its cause.",
}


def asyncapi_document() -> Schema:
    names = Topology(DEFAULT_PREFIX)
    carried: dict[str, tuple[str, ...]] = {
        "works": ("work", "withdrawal"),
        **dict.fromkeys(map(str, Route), ("routedWork", "tombstone")),
        DEAD_LETTER: ("deadLetter",),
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
        "channels": {name: _channel(names, name, kinds) for name, kinds in carried.items()},
        "operations": {
            name: {
                "action": "receive" if name == "works" else "send",
                "channel": {"$ref": f"#/channels/{name}"},
            }
            for name in carried
        },
        "components": {"messages": _messages(), "schemas": definitions(_SCHEMAS)},
    }


def _channel(names: Topology, name: str, kinds: tuple[str, ...]) -> Schema:
    topic, config = names.name(name), names[name].config
    settings = {key: [value] if key == "cleanup.policy" else int(value) for key, value in config.items()}
    return {
        "address": "{prefix}" + topic.removeprefix(names.prefix),
        "description": _PURPOSES[name],
        "parameters": {"prefix": {"default": names.prefix, "description": "The deployment's --prefix."}},
        "messages": {kind: {"$ref": f"#/components/messages/{kind}"} for kind in kinds},
        "bindings": {"kafka": {"topicConfiguration": settings}},
    }


def _messages() -> dict[str, Schema]:
    work, routed = examples()
    revision = {REVISION_HEADER: _NUMBER | {"description": "Rises with each message about the work."}}
    moved_to = {MOVED_TO_HEADER: {"type": "string", "enum": [*Route, WITHDRAWN]}}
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
    return {
        "work": {
            "summary": "A new work, or a revision that replaces one whole.",
            "payload": {"$ref": _SCHEMAS + "Work"},
            "examples": [{"name": "synthetic", "payload": work}],
        },
        "withdrawal": {
            "summary": "A null value takes the work that the key names off its route and out of the counts.",
            "payload": {"type": "null"},
            "bindings": {"kafka": {"key": {"type": "string", "pattern": ID_PATTERN}}},
        },
        "routedWork": {
            "summary": "The current version of a work. It keeps its incoming headers.",
            "headers": _headers(revision),
            "payload": {"$ref": _SCHEMAS + "RoutedWork"},
            "bindings": {"kafka": {"key": _WORK_KEY}},
            "examples": [{"name": "synthetic", "headers": {REVISION_HEADER: "1"}, "payload": routed}],
        },
        "tombstone": {
            "summary": "The work has left this route.",
            "headers": _headers(revision | moved_to),
            "payload": {"type": "null"},
            "bindings": {"kafka": {"key": _WORK_KEY}},
        },
        "deadLetter": {
            "summary": "The original key, value and headers, as any bytes, and headers that say why.",
            "contentType": "application/octet-stream",
            "headers": _headers(
                {ERROR_HEADER_PREFIX + name: schema for name, schema in cause.items()},
                optional={ERROR_HEADER_PREFIX + "truncated": truncated, SOURCE_HEADER: source},
            ),
        },
    }


def _headers(required: dict[str, Any], optional: dict[str, Any] | None = None) -> Schema:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}
