"""A topic of named entries with a single partition, in which the last message under a key counts."""

import contextlib
from typing import Generic, TypeVar

import msgspec

from stream_app.errors import Failure
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.following import Follower
from stream_app.kafka.writing import publisher
from stream_app.messages import Message, size_of
from stream_app.topology import Deployment, Topology, with_topics

_Entry = TypeVar("_Entry")


class Register(Generic[_Entry]):
    """The entries of one such topic, as of the last `refresh`."""

    def __init__(self, topology: Topology, role: str, kind: type[_Entry]) -> None:
        self._role, self._decode = role, msgspec.json.Decoder(kind).decode
        self.entries: dict[str, _Entry] = {}
        self._follower = Follower(topology.name(role), self.entries.clear)

    async def refresh(self, cluster: Cluster) -> None:
        """Read what is new. A tombstone removes its entry, and so does a message that is not ours."""
        async for record in self._follower.read(cluster):
            self.entries.pop(key := (record.key or b"").decode(errors="replace"), None)
            with contextlib.suppress(ValueError, RecursionError):
                self.entries[key] = self._decode(record.value or b"")

    async def put(self, deployment: Deployment, key: str, entry: _Entry | None) -> None:
        """Store an entry, or with None remove it. The deployment's input must be known."""
        topic = (await with_topics(deployment, self._role)).topic(self._role)
        message = Message(key.encode(), None if entry is None else msgspec.json.encode(entry))
        if (size := size_of(message)) > topic.max_message_bytes:
            raise Failure(f"That takes {size:,} bytes, and {topic.name} holds {topic.max_message_bytes:,}.")
        async with publisher(deployment.cluster.connection, topic) as sender:
            await sender.publish([(None, message)])
