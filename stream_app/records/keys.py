"""Reading the id in a withdrawal's key, however the harvester's serialiser wrote it."""

import re
from typing import Final

import msgspec

from stream_app.records.names import canonical_id
from stream_app.records.parsing import REGISTRY_PREFIX_BYTES
from stream_app.records.refusal import Code, Refusal, excerpt

_CONNECT_STRUCT: Final = re.compile(r"Struct\{(.*)\}")


def id_in_key(key: bytes | None) -> str:
    """The id in a key that is plain, quoted, a JSON object or a Connect struct. Raises `Refusal`."""
    if key is not None:
        bare = key[REGISTRY_PREFIX_BYTES:] if key.startswith(b"\0") else key
        text = _unwrapped(bare.decode("utf-8-sig", errors="replace").strip())
        if isinstance(text, str) and (work_id := canonical_id(text)):
            return work_id
    found = "there is none" if key is None else f"it is {excerpt(key.decode(errors='replace'))}"
    raise Refusal(Code.BAD_TOMBSTONE, f"key: a null value needs the id of the work to withdraw, but {found}")


def _unwrapped(text: str) -> object:
    if struct := _CONNECT_STRUCT.fullmatch(text):
        return dict(field.strip().partition("=")[::2] for field in struct[1].split(",")).get("id")
    try:
        value = msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return text.removeprefix("'").removesuffix("'")
    if isinstance(value, dict) and "schema" in value:  # Connect's JSON converter wraps keys too.
        value = value.get("payload", value)
    return value.get("id") if isinstance(value, dict) else value
