"""Late topics: outputs that an agent does not declare, but looks up as it runs.

They may be created and deleted without harm to its tables.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from typing import Final, NoReturn

from stream_app.errors import Failure, Unavailable
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.kafka.topics import PROPAGATION_SECONDS, TopicSpec, check_topic

log = logging.getLogger(__name__)

_PROBE_SECONDS: Final = 3.0
_POLL_SECONDS: Final = 0.5


class LateTopics:
    """The late topics of one assignment. Once one is found, its description stays to the end."""

    def __init__(self, cluster: Cluster, first_source: TopicInfo) -> None:
        self._cluster = cluster
        self._first_source = first_source
        self._missing: set[str] = set()
        self._specs: dict[str, TopicSpec] = {}
        self._warned_of: set[str] = set()  # By topic id.
        self.found: dict[str, TopicInfo] = {}

    async def look_for(self, specs: Sequence[TopicSpec]) -> None:
        """Add the topics that exist to `found`. Raises `Unavailable` for one whose settings must change."""
        deadline = time.monotonic() + PROPAGATION_SECONDS
        while specs := [spec for spec in specs if spec.name not in self.found]:
            topics = await without_stray_cancellation(self._cluster.topics([spec.name for spec in specs]))
            for spec in specs:
                topic = topics.get(spec.name)
                if topic:
                    if self._is_usable(spec, topic):
                        self.found[spec.name] = topic
                        self._specs[spec.name] = spec
                elif time.monotonic() > deadline:
                    self._missing.add(spec.name)
            specs = [spec for spec in specs if spec.name not in {*topics, *self._missing}]
            if specs:
                await asyncio.sleep(_POLL_SECONDS)

    async def watch(self) -> NoReturn:
        """Raise `Unavailable` once a topic that was found is deleted or changed, to end the assignment."""
        while True:
            await asyncio.sleep(_PROBE_SECONDS)
            known = dict(self.found)
            try:
                now = await self._cluster.topics(known) if known else {}
            except Unavailable:  # The supervisor reports an outage.
                continue
            for name, topic in known.items():
                if name not in now or now[name].has_changed_since(topic):
                    raise Unavailable(f"{name} {'has changed' if name in now else 'was deleted'}.")
                self._is_usable(self._specs[name], now[name])

    def _is_usable(self, spec: TopicSpec, topic: TopicInfo) -> bool:
        """Whether a topic has the right partition count. Raises `Unavailable` if a setting is wrong.

        A setting can be corrected while the worker retries, but a partition count cannot. A wrong count
        usually means that the broker created a deleted topic again, because a consumer asked for it.
        """
        try:
            check_topic(spec, topic, self._first_source)
        except Failure as problem:
            if topic.partitions == self._first_source.partitions:
                raise Unavailable(str(problem)) from None
            if topic.id not in self._warned_of:
                self._warned_of.add(topic.id)
                log.warning("%s", problem)
            return False
        return True
