"""The known reasons, warnings, heads and labels as JSON Schema, each with its meaning."""

from collections.abc import Mapping

from scripts.openapi import Schema
from stream_app.guide.model import default_guide
from stream_app.records.vocabulary import AXES, HEADS
from stream_app.triage import meanings


def with_meanings(parts: dict[str, Schema], base: str) -> dict[str, Schema]:
    """Point the members of `Triage` and its parts at the vocabularies, and add those to the definitions."""
    questions = default_guide().questions
    head_meanings = {head: questions[head].help.en for head in HEADS}
    vocabularies = {"Reason": meanings.REASONS, "Warning": meanings.WARNINGS, "Head": head_meanings}
    triage, consensus, disagreement = (
        parts[name]["properties"] for name in ("Triage", "Consensus", "Disagreement")
    )
    triage["reasons"]["items"] = {"$ref": base + "Reason"}
    triage["warnings"]["items"] = {"$ref": base + "Warning"}
    for heads in (consensus["categories"], disagreement["contested"], disagreement["unconfirmed"]):
        _not_null(heads)["items"] = {"$ref": base + "Head"}
    for axis in AXES:
        name = axis.title().replace("_", "")
        vocabularies[name] = {code: each.help.en for code, each in questions[axis].labels.items()}
        label = {"$ref": base + name}
        consensus[axis] = {"anyOf": [label, {"type": "null"}]}
        parts["Axes"]["properties"][axis] = {
            "allOf": [{"$ref": base + "AxisComparison"}],
            "properties": {"codex": label, "gemma": label},
        }
    votes = {"$ref": base + "HeadVotes"}
    triage["votes"] = {
        "description": "Each teacher's vote on each head. Null with no prediction.",
        "type": ["object", "null"],
        "properties": {
            head: {"description": meaning, "allOf": [votes]} for head, meaning in head_meanings.items()
        },
        "additionalProperties": votes,
    }
    return parts | {name: _open_vocabulary(name, known) for name, known in vocabularies.items()}


def _not_null(schema: Schema) -> Schema:
    choices: list[Schema] = schema.get("anyOf", [schema])
    return next(each for each in choices if each["type"] != "null")


def _open_vocabulary(name: str, known: Mapping[str, str]) -> Schema:
    """Not an `enum`, with which a consumer would refuse the first value that a later release adds."""
    other = {"type": "string", "description": "One that is not known yet. Do not refuse it."}
    choices = [{"const": value, "description": meaning} for value, meaning in known.items()]
    return {"title": name, "type": "string", "anyOf": [*choices, other]}
