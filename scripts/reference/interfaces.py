"""The pages of messages, labels and HTTP routes, from the documents in `schemas/`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Final

from scripts.reference.markdown import code, table

_SCHEMAS: Final = Path(__file__).parents[2] / "schemas"

Schema = dict[str, Any]


def messages_page() -> Iterator[str]:
    """Describe the public topics, their messages, and the objects in those."""
    document = _read("asyncapi.json")
    schemas = document["components"]["schemas"]
    yield "# Messages"
    yield "[`schemas/`](../../schemas) has the same as AsyncAPI and JSON Schema, and the input record too."
    yield table(
        ["topic", "what it holds", "messages"],
        (
            [code(channel["address"]), channel["description"], code(*channel["messages"])]
            for channel in document["channels"].values()
        ),
    )
    yield table(
        ["message", "meaning", "headers"],
        (
            [code(name), message["summary"], code(*message.get("headers", {}).get("properties", ()))]
            for name, message in document["components"]["messages"].items()
        ),
    )
    yield table(["header", "on", "meaning"], _headers(document["components"]["messages"]))
    for name in ("Triage", "Consensus", "Disagreement", "AxisComparison", "HeadVotes"):
        yield from _object(name, schemas[name])
    yield from _vocabulary("Warning", schemas["Warning"])
    for name in ("Verdict", "Resolution", "Resolved", "Abstract"):
        yield from _object(name, schemas[name])


def labels_page() -> Iterator[str]:
    """List the heads, and the labels of each axis."""
    schemas = _read("routed-work.schema.json")["$defs"]
    yield "# Heads and labels"
    yield "Teachers and reviewers answer yes or no to each head, and choose one label on each axis."
    yield from _vocabulary("Heads", schemas["Head"])
    for axis, name in {"domain": "Domain", "study_design": "StudyDesign", "genre": "Genre"}.items():
        yield from _vocabulary(f"Labels of `{axis}`", schemas[name])


def http_page() -> Iterator[str]:
    """Describe every route, and the objects that commands print too."""
    document = _read("openapi.json")
    yield "# HTTP routes"
    yield "[`schemas/openapi.json`](../../schemas/openapi.json) also has every body and every error."
    for path, operations in document["paths"].items():
        yield f"## `{path}`"
        yield "\n".join(f"- {verb.upper()}: {operation['summary']}" for verb, operation in operations.items())
        parameters = {
            parameter["name"]: parameter
            for operation in operations.values()
            for parameter in operation.get("parameters", ())
        }
        yield table(
            ["parameter", "type", "meaning"],
            (
                [code(name), _type_of(parameter["schema"]), parameter.get("description", "")]
                for name, parameter in parameters.items()
            ),
        )
    for name in ("Summary", "Row", "Agreement", "Figure"):
        yield from _object(name, document["components"]["schemas"][name])


def _read(name: str) -> Any:
    return json.loads((_SCHEMAS / name).read_text(encoding="utf-8"))


def _headers(messages: dict[str, Schema]) -> list[list[str]]:
    """Make a row for each header and meaning, with the messages that have it."""
    kinds = defaultdict[tuple[str, str], list[str]](list)
    for kind, message in messages.items():
        for name, header in message.get("headers", {}).get("properties", {}).items():
            if "description" in header:
                kinds[name, header["description"]].append(kind)
    return [[code(name), code(*each), meaning] for (name, meaning), each in kinds.items()]


def _object(name: str, schema: Schema) -> Iterator[str]:
    yield f"## {name}"
    yield schema.get("description", "")
    yield table(
        ["field", "type", "meaning"],
        (
            [code(field), _type_of(part), part.get("description", "")]
            for field, part in schema["properties"].items()
        ),
    )


def _vocabulary(title: str, schema: Schema) -> Iterator[str]:
    yield f"## {title}"
    yield table(
        ["name", "meaning"],
        ([code(each["const"]), each["description"]] for each in schema["anyOf"] if "const" in each),
    )


def _type_of(schema: Schema) -> str:
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if "anyOf" in schema:
        return " or ".join(map(_type_of, schema["anyOf"]))
    if "enum" in schema:
        return code(*schema["enum"])
    if "items" in schema:
        return f"list of {_type_of(schema['items'])}"
    kinds = schema.get("type", "any")
    return kinds if isinstance(kinds, str) else " or ".join(kinds)
