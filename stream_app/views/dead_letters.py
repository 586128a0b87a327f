"""Dead letters, read back."""

import base64
from collections.abc import AsyncIterator
from typing import Any

from stream_app.kafka.cluster import Cluster, Topic
from stream_app.kafka.reading import read_between
from stream_app.pipeline.dead_letters import DeadLetter, read_dead_letter


async def dead_letters(cluster: Cluster, topic: Topic) -> AsyncIterator[DeadLetter]:
    ends = await cluster.settled_ends(topic.all_partitions)
    starts = await cluster.start_offsets(topic.all_partitions)
    for tp in topic.all_partitions:
        async for record in read_between(cluster.connection, {tp: starts[tp]}, {tp: ends[tp]}):
            if letter := read_dead_letter((record.key, record.value, record.headers)):
                yield letter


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
