"""Edits to a record's bytes that leave every other byte as the harvester wrote it."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Final

_REGISTRY_PREFIX_BYTES: Final = 5  # A zero, then a schema's id.
_STRING: Final = rb'"(?:[^"\\]++|\\.)*+"'
_NAME: Final = re.compile(rb"\s*(%s)" % _STRING)
_UP_TO_PUNCTUATION: Final = re.compile(rb'(?:[^"\[\]{},]++|%s)*+(.)' % _STRING)


def unframe(value: bytes) -> bytes:
    """Drop a schema registry's prefix, a byte order mark and surrounding white space."""
    if value[:1] == b"{" and value[-1:] == b"}":
        return value
    if value.startswith(b"\0"):
        payload = _trimmed(value[_REGISTRY_PREFIX_BYTES:])
        if payload.startswith(b"{") and b"\0" not in payload:  # UTF-16 can start with a zero too.
            return payload
    return _trimmed(value)


def _trimmed(value: bytes) -> bytes:
    return value.removeprefix(codecs.BOM_UTF8).strip(b" \t\r\n")


def with_member(body: bytes, name: bytes, value: bytes) -> bytes:
    """Append a member to a JSON object that has at least one."""
    return b"".join((body[:-1], b',"', name, b'":', value, b"}"))


def without_member(body: bytes, name: str) -> bytes:
    """Remove a top-level member from a valid JSON object. This undoes `with_member` exactly."""
    return b"{%b}" % b",".join(member for member in _members(body) if _name_of(member) != name)


def _members(body: bytes) -> Iterator[bytes]:
    depth, start = 1, 1
    for match in _UP_TO_PUNCTUATION.finditer(body, start):
        if match[1] in b"[{":
            depth += 1
        elif depth == 1:
            yield body[start : match.start(1)]
            start = match.end()
        elif match[1] != b",":
            depth -= 1


def _name_of(member: bytes) -> object:
    match = _NAME.match(member)
    return match and json.loads(match[1])
