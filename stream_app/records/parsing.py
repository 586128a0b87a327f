"""Parsing a message's bytes into a valid record, or into a `Refusal` that says what is wrong.

A full record is never encoded again. Adding or removing a member edits its bytes, and leaves every other byte
as the harvester wrote it.
"""

import codecs
import contextlib
import json
import re
from typing import Any, Final

import msgspec
from msgspec import UNSET
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from stream_app.files.json_values import members_of
from stream_app.records.decoder import decode_ordinary
from stream_app.records.envelopes import TO_WITHDRAW, check_is_a_work
from stream_app.records.models import KEPT_MEMBERS, Work
from stream_app.records.names import canonical_id, institution_names, venue_name
from stream_app.records.refusal import (
    MAX_INSTITUTIONS,
    MAX_NAME_LENGTH,
    MAX_NESTING,
    MAX_RECORD_BYTES,
    Code,
    Refusal,
    excerpt,
)
from stream_app.records.shapes import encode_row, missing_members

_validate: Final = Work.__pydantic_validator__.validate_json  # Skips the wrapper `model_validate_json`.
_LINE_FEED, _RETURN = b"\n\r"  # As integers, which `in` finds several times faster than bytes.
_NAME_TOO_LONG: Final = f"a name is over the limit of {MAX_NAME_LENGTH:,} characters"
_JSON_KINDS: Final = {list: "an array", str: "a string", bool: "a boolean", type(None): "null"}

REGISTRY_PREFIX_BYTES: Final = 5  # A schema registry's prefix: a zero byte, then the schema's id.
_STRING: Final = rb'"(?:[^"\\]++|\\.)*+"'
_NAME: Final = re.compile(rb"\s*(%s)" % _STRING)
_UP_TO_PUNCTUATION: Final = re.compile(rb'(?:[^"\[\]{},]++|%s)*+(.)' % _STRING)


class Record(msgspec.Struct, gc=False):
    """A valid work, with its id and names in the form in which they are compared."""

    id: str
    work: Work
    body: bytes  # One line of JSON: the record as it came, without its framing or any `triage` member.
    venue: str | None
    institutions: tuple[str, ...]
    gives: tuple[bool, ...]  # For each of the `KEPT_MEMBERS`, whether it is there, even as null.

    def lacks(self, member: str) -> bool:
        """Whether the record leaves out a member of `Work`, as opposed to giving it as null."""
        return getattr(self.work, member) is None and member not in (members_of(self.body) or ())


def parse_record(value: bytes) -> Record:
    """Parse and validate one record, or a row of another shape. Raises `Refusal`, and nothing else."""
    check_size(len(value))
    body = _unframe(value)
    work = decode_ordinary(body)
    if work is None:
        with contextlib.suppress(ValidationError):
            work = _validate(body)
    if not (work and _is_full(work)) and (row := members_of(body)):
        added = missing_members(row)
        check_is_a_work(row | added)
        if added:
            body = encode_row(row | added)
            work = None
    return _record(work or _validated(body), body)


def parse_stored(body: bytes) -> Record:
    """Parse a record that is on a route. It keeps its bytes, whichever release accepted it."""
    return _record(decode_ordinary(body) or _validated(body), body)


def _is_full(work: Work) -> bool:
    """Whether a valid work is plainly a full record, which spares a second look at its members."""
    return (
        bool(work.prediction and work.machine_scores) and work.direct_labels is not None and not work.deleted
    )


def _validated(body: bytes) -> Work:
    try:
        work: Work = _validate(body)
    except ValidationError as invalid:
        raise _explain(invalid.errors(include_url=False)[0], body) from None
    return work


def _record(work: Work, body: bytes) -> Record:
    work_id = canonical_id(work.id)
    if work_id is None:
        raise _unusable_id(work.id)
    if _LINE_FEED in body or _RETURN in body:
        body = _on_one_line(body)
    if type(work) is Work:  # pydantic decoded it. The faster decoder declines both cases below.
        if b"NaN" in body or b"Infinity" in body:  # pydantic reads them in members that it skips.
            _on_one_line(body)  # Called only for its check.
        if "triage" in work.model_fields_set:
            body = _without_triage(body)
        gives = tuple(name in work.model_fields_set for name in KEPT_MEMBERS)
    else:
        gives = _unset_to_none(work)

    venue = venue_name(work.venue)
    institutions = institution_names(work.ca_institutions)
    if len(venue or "") + sum(map(len, institutions)) > MAX_NAME_LENGTH:  # One test clears most records.
        _check_names(venue, institutions)
    return Record(work_id, work, body, venue, institutions, gives)


def _unset_to_none(work: Any) -> tuple[bool, ...]:
    """Make the faster decoder's result like pydantic's, and say which of the `KEPT_MEMBERS` it had."""
    gives = (work.retraction is not UNSET, work.screen is not UNSET, work.abstract is not UNSET)
    if not gives[0]:  # A loop would cost a worker half a percent of its time.
        work.retraction = None
    if not gives[1]:
        work.screen = None
    if not gives[2]:
        work.abstract = None
    return gives


def check_size(size: int) -> None:
    """Raise `Refusal` if a record of this many bytes is too large."""
    if size > MAX_RECORD_BYTES:
        raise Refusal(Code.TOO_LARGE, f"record: {size:,} bytes is over the limit of {MAX_RECORD_BYTES:,}")


def with_member(body: bytes, name: bytes, value: bytes) -> bytes:
    """Append a member to a JSON object that has at least one."""
    return b"".join((body[:-1], b',"', name, b'":', value, b"}"))


def _unframe(value: bytes) -> bytes:
    """Drop a schema registry's prefix, a byte order mark and surrounding white space."""
    if value[:1] == b"{" and value[-1:] == b"}":
        return value
    if value.startswith(b"\0"):
        payload = _trimmed(value[REGISTRY_PREFIX_BYTES:])
        if payload.startswith(b"{") and b"\0" not in payload:  # UTF-16 can start with a zero too.
            return payload
    return _trimmed(value)


def _trimmed(value: bytes) -> bytes:
    return value.removeprefix(codecs.BOM_UTF8).strip(b" \t\r\n")


def _on_one_line(body: bytes) -> bytes:
    try:
        return msgspec.json.format(body, indent=-1)
    except msgspec.DecodeError as error:
        raise Refusal(Code.NOT_JSON, f"record: NaN and Infinity are not JSON ({error})") from None


def _check_names(venue: str | None, institutions: tuple[str, ...]) -> None:
    if venue and len(venue) > MAX_NAME_LENGTH:
        raise Refusal(Code.TOO_LARGE, f"venue: {_NAME_TOO_LONG}")
    if institutions and max(map(len, institutions)) > MAX_NAME_LENGTH:
        raise Refusal(Code.TOO_LARGE, f"ca_institutions: {_NAME_TOO_LONG}")
    if len(institutions) > MAX_INSTITUTIONS:
        raise Refusal(
            Code.TOO_LARGE,
            f"ca_institutions: {len(institutions):,} names is over the limit of {MAX_INSTITUTIONS:,}",
        )


def _explain(error: ErrorDetails, body: bytes) -> Refusal:
    kind = error["type"]
    location = error["loc"]
    found = error["input"]
    if kind == "json_invalid":
        return _explain_syntax(error["ctx"]["error"], body)
    if not location:
        what = _JSON_KINDS.get(type(found), "a number")
        hint = f". {TO_WITHDRAW}" if found is None else ""
        return Refusal(Code.NOT_JSON, f"record: {what}, not a JSON object{hint}")
    if location == ("id",):
        if kind != "missing":
            return _unusable_id(found)
        if "error" in found:
            return Refusal(Code.MISSING_ID, f"id: missing; this is an API error: {excerpt(found['error'])}")
        if "results" in found:
            return Refusal(Code.MISSING_ID, "id: missing; this is a page of results, not one of its records")
        return Refusal(Code.MISSING_ID, "id: missing")

    # A location ends with a type's name where the field allows several types.
    steps = location[: location.index("confidence") + 1] if "confidence" in location else location
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    if kind == "missing":
        return Refusal(Code.INVALID_FIELD, f"{field}: missing")
    cause = error["msg"].removeprefix("Input ")
    if kind in ("too_long", "string_too_long"):
        return Refusal(Code.TOO_LARGE, f"{field}: {cause.replace(' after validation', '')}")
    return Refusal(Code.INVALID_FIELD, f"{field}: {cause}, not {_shown(found)}")


def _explain_syntax(cause: str, body: bytes) -> Refusal:
    if cause.startswith("recursion limit"):
        return Refusal(Code.TOO_LARGE, f"record: nested more than {MAX_NESTING} levels deep")
    cause = cause.replace(" at line 1 column ", " at byte ").replace(" at line ", " at the record's line ")
    if not body:
        cause = f"empty. {TO_WITHDRAW}"
    elif body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, b"{\0", b"\0{", b"\0\0\0{")):
        cause = "UTF-16 or UTF-32, not UTF-8"
    elif (position := _first_byte_outside_utf8(body)) is not None:
        cause = f"not UTF-8 (0x{body[position]:02x} at byte {position})"
    elif cause.startswith("EOF"):
        cause = f"the JSON is cut off ({cause})"
    elif "hex escape" in cause:
        cause = f"half of a surrogate pair ({cause})"
    else:
        cause = f"not JSON ({cause})"
    return Refusal(Code.NOT_JSON, f"record: {cause}")


def _first_byte_outside_utf8(body: bytes) -> int | None:
    try:
        codecs.utf_8_decode(body, "strict", False)  # Not final, so a cut-off character is no error.
    except UnicodeDecodeError as error:
        return error.start
    return None


def _shown(value: object) -> str:
    return excerpt(value) if isinstance(value, str | list | dict) else json.dumps(value)[:80]


def _unusable_id(found: object) -> Refusal:
    return Refusal(Code.MISSING_ID, f"id: {_shown(found)} is not a work's id, such as 'W3148573243'")


def _without_triage(body: bytes) -> bytes:
    """Remove the top-level `triage` from a valid JSON object. This undoes `with_member` exactly."""
    kept = []
    depth = 1
    start = 1
    for match in _UP_TO_PUNCTUATION.finditer(body, start):
        if match[1] in b"[{":
            depth += 1
        elif depth == 1:
            name = _NAME.match(body, start)
            if name and json.loads(name[1]) != "triage":
                kept.append(body[start : match.start(1)])
            start = match.end()
        elif match[1] != b",":
            depth -= 1
    return b"{%b}" % b",".join(kept)
