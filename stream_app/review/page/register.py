"""A topic of named entries with a single partition, in which the last message under a key counts."""

from typing import TypeVar

import msgspec

from stream_app.errors import Failure
from stream_app.kafka.following import LatestValues
from stream_app.kafka.writing import publisher
from stream_app.messages import Message, size_of
from stream_app.topology import Deployment, Topology, with_topics

_Entry = TypeVar("_Entry")


class Register(LatestValues[_Entry]):
    """The latest entry under each name in a single-partition topic. Entries are stored as JSON."""

    def __init__(self, topology: Topology, role: str, kind: type[_Entry]) -> None:
        super().__init__(topology.name(role), msgspec.json.Decoder(kind).decode)
        self._role = role

    async def put(self, deployment: Deployment, key: str, entry: _Entry | None) -> None:
        """Store an entry, or with None remove it. `deployment` must have its input topic."""
        topic = (await with_topics(deployment, self._role)).topic(self._role)
        message = Message(key.encode(), None if entry is None else msgspec.json.encode(entry))
        size = size_of(message)
        if size > topic.max_message_bytes:
            raise Failure(f"That takes {size:,} bytes, and {topic.name} holds {topic.max_message_bytes:,}.")
        async with publisher(deployment.cluster.connection, topic) as sender:
            await sender.publish([(None, message)])
