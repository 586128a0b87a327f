"""Late topics: outputs that an agent does not declare, but looks up as it runs.

They may be created and deleted without harm to its tables.
"""

import asyncio
import logging
from collections.abc import Sequence
from typing import Final, NoReturn

from stream_app.errors import Failure, Unavailable
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.polling import poll
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.kafka.topics import PROPAGATION_SECONDS, TopicSpec, check_topic

log = logging.getLogger(__name__)

_PROBE_SECONDS: Final = 3.0
_POLL_SECONDS: Final = 0.5


class LateTopics:
    """The late topics of one assignment. Once one is found, its description is cached until the rebalance."""

    def __init__(self, cluster: Cluster, first_source: TopicInfo) -> None:
        self._cluster = cluster
        self._first_source = first_source
        self._missing: set[str] = set()
        self._specs: dict[str, TopicSpec] = {}
        self._warned_of: set[str] = set()  # By topic id.
        self.found: dict[str, TopicInfo] = {}

    async def look_for(self, specs: Sequence[TopicSpec]) -> None:
        """Add the topics that exist to `found`. Raises `Unavailable` for one whose settings must change."""
        names = {spec.name for spec in specs} - self.found.keys()
        if not names:
            return
        expected = names - self._missing  # We wait for each topic only once.
        topics = await poll(
            lambda: without_stray_cancellation(self._cluster.topics(names)),
            until=expected.issubset,
            seconds=PROPAGATION_SECONDS,
            interval=_POLL_SECONDS,
        )
        self._missing |= names - topics.keys()
        for spec in specs:
            if spec.name in topics and self._is_usable(spec, topics[spec.name]):
                self.found[spec.name] = topics[spec.name]
                self._specs[spec.name] = spec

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
