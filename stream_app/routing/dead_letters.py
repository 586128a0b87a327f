"""Dead letters: refused messages, with headers that say why they were refused and where they came from."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import astuple

from stream_app.messages import Message, TopicLike, size_of
from stream_app.records.refusal import Code, Refusal
from stream_app.routing.harvests import Membership
from stream_app.routing.headers import ERROR_HEADER_PREFIX, without_errors
from stream_app.routing.stamps import Stamp
from stream_app.triage.filters import Filters


class Refused(msgspec.Struct, gc=False):
    """A message that a stage has refused, on its way to becoming a dead letter."""

    original: Message
    stamp: Stamp
    code: Code
    message: str
    replayed: bool = False
    membership: Membership | None = None
    """Its place in a harvest, which `decide` fills in. A verdict has none."""


@dataclass(frozen=True)
class DeadLetter:
    """A dead letter that was read from its topic."""

    original: Message
    code: str
    message: str
    topic: str
    stamp: Stamp
    truncated: list[str]  # The parts of the original that did not fit.
    harvest: str | None = None  # The one in which it counts as refused.

    def passes(self, filters: Filters) -> bool:
        """Whether it passes the `harvest` filter, which is the only one that a dead letter has."""
        return filters.admit_values({"harvest": [self.harvest or ""]})

    def as_json(self) -> dict[str, Any]:
        """The object that `export` and `tail` print."""
        key, value, headers = astuple(self.original)
        return {
            "code": self.code,
            "message": self.message,
            "topic": self.topic,
            "partition": self.stamp.partition,
            "offset": self.stamp.offset,
            "timestamp": self.stamp.timestamp,
            "truncated": self.truncated,
            **({"harvest": self.harvest} if self.harvest else {}),
            **_as_member("key", key),
            **_as_member("value", value),
            "headers": [{"name": name, **_as_member("value", content)} for name, content in headers],
        }


def check_fits(size: int, max_message_bytes: int, role: str) -> None:
    """Raise `Refusal` if a message is too large for the topic that has this role."""
    if size > max_message_bytes:
        raise Refusal(
            Code.TOO_LARGE,
            f"record: needs {size:,} bytes on the {role} topic, "
            f"whose max.message.bytes leaves room for {max_message_bytes:,}",
        )


def send_dead_letters(decisions: Iterable[object], source: TopicLike, dead_letters: TopicLike) -> None:
    """Write a dead letter for each decision that is a `Refused`. `source` is the input topic."""
    for refused in decisions:
        if isinstance(refused, Refused):
            dead_letters.write(_dead_letter(refused, source.name, dead_letters.max_message_bytes))


def read_dead_letter(letter: Message) -> DeadLetter | None:
    """Decode a dead letter. Returns None for a message that no worker wrote."""
    key, value, headers = astuple(letter)
    # A letter of release 0.1.0 may have the headers of earlier refusals too, so the last `code` counts.
    starts = [index for index, (name, _) in enumerate(headers) if name == ERROR_HEADER_PREFIX + "code"]
    if not starts:
        return None
    why = {
        name.removeprefix(ERROR_HEADER_PREFIX): (content or b"").decode(errors="replace")
        for name, content in headers[starts[-1] :]
    }
    try:
        stamp = Stamp(int(why["timestamp"]), int(why["partition"]), int(why["offset"]))
        truncated = why["truncated"].split(",") if "truncated" in why else []
        original = Message(key, value, headers[: starts[-1]])
        return DeadLetter(
            original, why["code"], why["message"], why["topic"], stamp, truncated, why.get("harvest")
        )
    except (KeyError, ValueError):
        return None


def _dead_letter(refused: Refused, topic: str, max_message_bytes: int) -> Message:
    """The whole original if it fits. Otherwise the header `truncated` lists the parts that were left out."""
    key = refused.original.key
    value = refused.original.value
    stamp = refused.stamp
    headers = without_errors(refused.original.headers)
    cause = {
        "code": refused.code,
        "message": refused.message,
        "topic": topic,
        "partition": stamp.partition,
        "offset": stamp.offset,
        "timestamp": stamp.timestamp,
    }
    if refused.membership and refused.membership.is_counted:
        cause["harvest"] = refused.membership.harvest
    why = [(ERROR_HEADER_PREFIX + name, str(text).encode()) for name, text in cause.items()]
    truncated = ERROR_HEADER_PREFIX + "truncated"
    for letter in (
        Message(key, value, [*headers, *why]),
        Message(key, None, [*headers, *why, (truncated, b"value")]),
        Message(key, None, [*why, (truncated, b"value,headers")]),
    ):
        if size_of(letter) <= max_message_bytes:
            return letter
    return Message(None, None, [*why, (truncated, b"value,headers,key")])


def _as_member(name: str, content: bytes | None) -> dict[str, str | None]:
    """Bytes as text where they are UTF-8, and otherwise as base64 under another name."""
    if content is None:
        return {name: None}
    try:
        return {name: content.decode()}
    except UnicodeDecodeError:
        return {name: None, f"{name}_base64": base64.b64encode(content).decode()}
