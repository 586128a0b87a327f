"""Dead letters, read back."""

import base64
import contextlib
from collections.abc import AsyncGenerator, Mapping
from typing import Any

from stream_app.kafka.cluster import Cluster, Topic
from stream_app.pipeline.dead_letters import DeadLetter, read_dead_letter
from stream_app.views.snapshot import snapshot_of


async def dead_letters(cluster: Cluster, topic: Topic) -> AsyncGenerator[DeadLetter, None]:
    snapshot = await snapshot_of(cluster, topic)
    async with contextlib.aclosing(snapshot.read()) as records:
        async for _, record in records:
            if letter := read_dead_letter((record.key, record.value, record.headers)):
                yield letter


async def has_letter_from(cluster: Cluster, topic: Topic, offsets: Mapping[int, range]) -> bool:
    """Whether a message at these offsets of the input's partitions was refused."""
    async with contextlib.aclosing(dead_letters(cluster, topic)) as letters:
        async for letter in letters:
            if letter.stamp.offset in offsets.get(letter.stamp.partition, ()):
                return True
    return False


def as_json(letter: DeadLetter) -> dict[str, Any]:
    key, value, headers = letter.original
    return {
        "code": letter.code,
        "message": letter.message,
        "topic": letter.topic,
        "partition": letter.stamp.partition,
        "offset": letter.stamp.offset,
        "timestamp": letter.stamp.timestamp,
        "truncated": letter.truncated,
        **_bytes_as("key", key),
        **_bytes_as("value", value),
        "headers": [{"name": name, **_bytes_as("value", content)} for name, content in headers],
    }


def _bytes_as(name: str, content: bytes | None) -> dict[str, str | None]:
    """Text where the bytes are UTF-8, and base64 under another name where they are not."""
    if content is None:
        return {name: None}
    try:
        return {name: content.decode()}
    except UnicodeDecodeError:
        return {name: None, f"{name}_base64": base64.b64encode(content).decode()}
