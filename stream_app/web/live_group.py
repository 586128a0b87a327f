"""Whether any worker is running, for a server that has none beside it."""

from typing import Final

from stream_app.errors import Denied
from stream_app.kafka.live_view import LiveView
from stream_app.topology import Connect, Topology

_STALE_SECONDS: Final = 10


class LiveGroup(LiveView):
    """Whether the workers' consumer group has a member.

    A lead may describe only the verdicts' group, which every worker joins too. That is the second choice,
    because a command also joins it while it resolves verdicts.
    """

    def __init__(self, connect: Connect, topology: Topology) -> None:
        super().__init__()
        self._connect = connect
        self._topology = topology
        self._group = topology.prefix
        self._has_members = False

    @property
    def has_members(self) -> bool | None:
        """The answer, or None if Kafka has not given one lately."""
        return self._has_members if self.age_seconds < _STALE_SECONDS else None

    async def _refresh(self) -> None:
        cluster = (await self._connect()).cluster
        try:
            self._has_members = await cluster.has_members(self._group)
        except Denied:
            self._group = self._topology.verdict_group
            self._has_members = await cluster.has_members(self._group)
