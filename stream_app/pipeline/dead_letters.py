"""A refused message, with headers that say why and where it came from."""

from dataclasses import dataclass
from typing import Final

from stream_app.pipeline.messages import Message, Stamp, size_of
from stream_app.records.refusal import Refusal

ERROR_HEADER_PREFIX: Final = "metacan.error."


@dataclass(frozen=True)
class DeadLetter:
    original: Message
    code: str
    message: str
    topic: str
    stamp: Stamp
    truncated: list[str]  # The parts of the original that were left out.


def dead_letter(original: Message, refusal: Refusal, topic: str, stamp: Stamp, room: int) -> Message:
    """Whole if it fits in `room` bytes. Otherwise `truncated` lists the parts that were left out."""
    key, value, headers = original
    cause = {
        "code": refusal.code,
        "message": refusal.message,
        "topic": topic,
        "partition": stamp.partition,
        "offset": stamp.offset,
        "timestamp": stamp.timestamp,
    }
    why = [(ERROR_HEADER_PREFIX + name, str(text).encode()) for name, text in cause.items()]
    truncated = ERROR_HEADER_PREFIX + "truncated"
    for letter in (
        (key, value, [*headers, *why]),
        (key, None, [*headers, *why, (truncated, b"value")]),
        (key, None, [*why, (truncated, b"value,headers")]),
    ):
        if size_of(letter) <= room:
            return letter
    return None, None, [*why, (truncated, b"value,headers,key")]


def read_dead_letter(letter: Message) -> DeadLetter | None:
    """Undo `dead_letter`. None for a message that something else wrote to the topic."""
    key, value, headers = letter
    # Ours start at the last `code`: the original may itself have been a dead letter.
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
        original = (key, value, headers[: starts[-1]])
        return DeadLetter(original, why["code"], why["message"], why["topic"], stamp, truncated)
    except (KeyError, ValueError):
        return None
