"""Topics that an agent learns of only as it runs, and that may come and go without harm to its tables."""

import asyncio
import logging
import time
from collections.abc import Sequence
from typing import Final, NoReturn

from stream_app.errors import Failure, Unavailable
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.kafka.topics import SPREAD_SECONDS, TopicSpec, check_topic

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
        self._useless: set[str] = set()  # By topic id.
        self.found: dict[str, TopicInfo] = {}

    async def look_for(self, specs: Sequence[TopicSpec]) -> None:
        """Add the topics that exist to `found`. Raises `Unavailable` for one whose settings must change."""
        deadline = time.monotonic() + SPREAD_SECONDS
        while specs := [spec for spec in specs if spec.name not in self.found]:
            topics = await without_stray_cancellation(self._cluster.topics([spec.name for spec in specs]))
            for spec in specs:
                if topic := topics.get(spec.name):
                    if self._is_usable(spec, topic):
                        self.found[spec.name] = topic
                        self._specs[spec.name] = spec
                elif time.monotonic() > deadline:
                    self._missing.add(spec.name)
            if specs := [spec for spec in specs if spec.name not in {*topics, *self._missing}]:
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
        """A wrong setting can be mended while the worker waits, so it raises `Unavailable`.

        Other partitions cannot. A broker gives them to a deleted topic that it makes again for a consumer.
        """
        try:
            check_topic(spec, topic, self._first_source)
        except Failure as problem:
            if topic.partitions == self._first_source.partitions:
                raise Unavailable(str(problem)) from None
            if topic.id not in self._useless:
                self._useless.add(topic.id)
                log.warning("%s", problem)
            return False
        return True
