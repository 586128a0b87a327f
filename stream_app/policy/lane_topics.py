"""The topics to which a worker copies works. It is apart from `policy.lanes` because it needs Faust."""

import logging
from collections.abc import Iterable

from stream_app.engine.batch import Batch
from stream_app.engine.tables import LateTopic
from stream_app.policy.model import Policy
from stream_app.topology import REFILL_LANE, Topology

log = logging.getLogger(__name__)


class LaneTopics:
    """The lanes' topics, as a worker finds them."""

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._missing: set[str] = set()

    async def named(self, lanes: Iterable[str], batch: Batch) -> dict[str, LateTopic]:
        """Return the topic of each of these lanes, unless it is gone or unusable."""
        specs = {lane: self._topology.lane(lane) for lane in lanes}
        found = await batch.late_topics(list(specs.values()))
        return {lane: LateTopic(spec.name) for lane, spec in specs.items() if spec.name in found}

    async def of(self, policy: Policy, batch: Batch) -> dict[str, LateTopic]:
        """Return the topics of a policy's lanes, and warn once of each that is missing."""
        topics = await self.named(policy.lanes, batch)
        before = self._missing
        self._missing = policy.lanes.keys() - topics.keys()
        for lane in sorted(self._missing - before):
            name = self._topology.lane(lane).name
            log.warning("%s is gone or unusable, so routing goes on without it. %s", name, REFILL_LANE)
        return topics
