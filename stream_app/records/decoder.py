"""A faster decoder for ordinary records, which is derived from the pydantic models at import.

It accepts a subset of what the models accept, and gives the same values. It explains nothing: whatever it
declines goes to pydantic. Its results are msgspec structs, with the models' fields and none of their methods.
"""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Final

import msgspec
from msgspec import Meta
from pydantic import BaseModel

from stream_app.records.models import KEPT_MEMBERS, Work
from stream_app.records.refusal import MAX_NESTING, Refusal

_Schema = Mapping[str, Any]  # A node of pydantic's core schema.

_NOTHING: Final = Annotated[int, Meta(ge=1, le=0)]  # No value has this type, so pydantic gets the record.
_SCALARS: Final = {"str": str, "int": int, "float": float, "bool": bool}
_LIMITS: Final = {"ge", "le", "max_length"}
# These keys of a node set no limit that msgspec lacks: it is always strict, and refuses NaN and infinities.
_HARMLESS: Final = {"type", "metadata", "items_schema", "strict", "allow_inf_nan", "fail_fast"}
_DIGITS_AT_ONCE: Final = 2000  # pydantic refuses over 4,300 digits. Such a number fills one whole block.


def decode_ordinary(body: bytes) -> Work | None:
    """Decode a record that is certainly valid, or return None. An absent kept member is `UNSET`."""
    # msgspec checks neither depth, nor UTF-8, nor the length of numbers in the members that it skips.
    without_brackets = body.replace(b"[", b"").replace(b"{", b"")  # Several times faster than `count`.
    brackets = len(body) - len(without_brackets)
    if brackets >= MAX_NESTING or (len(body) > 2 * _DIGITS_AT_ONCE and _may_hold_a_long_number(body)):
        return None
    try:
        if not body.isascii():
            body.decode()
        return _decode(body)
    except (ValueError, Refusal):
        return None


def struct_for(model: type[BaseModel]) -> Any:
    """Derive the msgspec type that accepts no more than a model does."""
    return _type_of(model.__pydantic_core_schema__, {})


def _may_hold_a_long_number(body: bytes) -> bool:
    return any(
        body[start : start + _DIGITS_AT_ONCE].isdigit() for start in range(0, len(body), _DIGITS_AT_ONCE)
    )


def _type_of(schema: _Schema, named: Mapping[str, _Schema]) -> Any:
    """Translate a node of the schema into a msgspec type. What this does not understand accepts nothing."""
    match schema:
        case {"type": "definitions", "definitions": definitions, "schema": inner}:
            return _type_of(inner, {each["ref"]: each for each in definitions})
        case {"type": "definition-ref", "schema_ref": name}:
            return _type_of(named[name], named)
        case {"type": "model"}:
            return _struct_of(schema, named)
        case {"type": "function-after", "function": {"type": "no-info"}, "schema": {"type": "model"}}:
            return _struct_of(schema["schema"], named, __post_init__=schema["function"]["function"])
        case {"type": "default", "schema": inner}:
            return _type_of(inner, named)
        case {"type": "nullable", "schema": inner}:
            return _type_of(inner, named) | None
        case {"type": "union", "mode": "left_to_right", "choices": [first, *_]}:
            return _type_of(first, named)
        case {"type": "union", "choices": choices}:
            return functools.reduce(operator.or_, (_type_of(choice, named) for choice in choices))
        case {"type": kind} if (kind in _SCALARS or kind == "list") and schema.keys() <= _LIMITS | _HARMLESS:
            plain = _SCALARS.get(kind) or list[_type_of(schema["items_schema"], named)]  # type: ignore[misc]
            limits = {name: schema[name] for name in _LIMITS if name in schema}
            return Annotated[plain, Meta(**limits)] if limits else plain
    return _NOTHING


def _struct_of(model: _Schema, named: Mapping[str, _Schema], **methods: object) -> type[msgspec.Struct]:
    fields = []
    for name, field in model["schema"]["fields"].items():
        is_kept = model["cls"] is Work and name in KEPT_MEMBERS
        default = msgspec.UNSET if is_kept else field["schema"].get("default", msgspec.NODEFAULT)
        declared = msgspec.field(name=field.get("validation_alias"), default=default)
        fields.append((name, _type_of(field["schema"], named), declared))
    return msgspec.defstruct(model["cls"].__name__, fields, namespace=methods, kw_only=True, gc=False)


_decode: Final[Callable[[bytes], Work]] = msgspec.json.Decoder(struct_for(Work)).decode
