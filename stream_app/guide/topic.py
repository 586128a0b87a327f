"""The guide's topic, which has each version as a message.

A message counts only if its version is a new one. So of two changes that are made at once, neither can
replace the other unseen.
"""

import contextlib

import msgspec

from stream_app.guide.model import Guide, default_guide
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.following import Follower
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.kafka.writing import publisher
from stream_app.messages import Message
from stream_app.topology import GUIDE, Deployment, Topology, with_topics


class GuideReader:
    """A reader of the guide that goes on from where it stopped. A missing topic has only the default."""

    def __init__(self, topology: Topology, topic: TopicInfo | None = None) -> None:
        self.versions = [default_guide()]
        """Each version that was read, the oldest first."""
        self._follower = Follower(topic or topology.name(GUIDE), self._start_over)

    @property
    def guide(self) -> Guide:
        """The guide in force at the last `refresh`."""
        return self.versions[-1]

    async def refresh(self, cluster: Cluster) -> Guide:
        """Read what is new, and return the guide in force. Raises `Denied` if an ACL is missing."""
        await without_stray_cancellation(self._read(cluster))
        return self.guide

    async def _read(self, cluster: Cluster) -> None:
        async for record in self._follower.read(cluster):
            with contextlib.suppress(ValueError, RecursionError):  # The message is not ours.
                guide = msgspec.json.decode(record.value or b"", type=Guide)
                if guide.version > self.guide.version:
                    self.versions.append(guide)

    def _start_over(self) -> None:
        del self.versions[1:]


async def read_guide(deployment: Deployment) -> Guide:
    """Read the guide in force. Raises `Denied` if an ACL is missing."""
    return await GuideReader(deployment.topology).refresh(deployment.cluster)


async def store_guide(deployment: Deployment, guide: Guide) -> bool:
    """Store a version, and return False if another took its number first. `deployment` needs its input."""
    topic = (await with_topics(deployment, GUIDE)).topic(GUIDE)
    async with publisher(deployment.cluster.connection, topic) as sender:
        await sender.publish([(None, Message(b"%d" % guide.version, msgspec.json.encode(guide)))])
    reader = GuideReader(deployment.topology, topic)
    await reader.refresh(deployment.cluster)
    return guide in reader.versions
