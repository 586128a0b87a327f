"""A refused message, with headers that say why and where it came from."""

from typing import Final

from stream_app.pipeline.messages import Message, Stamp, size_of
from stream_app.records.refusal import Refusal

ERROR_HEADER_PREFIX: Final = "metacan.error."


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
