"""Topics that an agent learns of only as it runs, and that may come and go without harm to its tables."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from typing import Final, NoReturn

from stream_app.errors import Failure, Unavailable
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.kafka.topics import SPREAD_SECONDS, TopicSpec, check_topic

_PROBE_SECONDS: Final = 3.0
_POLL_SECONDS: Final = 0.5


class LateTopics:
    """The late topics of one assignment. Once one is found, its description stays to the end."""

    def __init__(self, cluster: Cluster, first_source: TopicInfo) -> None:
        self._cluster, self._first_source = cluster, first_source
        self._missing: set[str] = set()
        self.found: dict[str, TopicInfo] = {}

    async def look_for(self, specs: Sequence[TopicSpec]) -> None:
        """Add those of the topics that exist to `found`. Raises `Unavailable` for one that cannot be used."""
        deadline = time.monotonic() + SPREAD_SECONDS
        while specs := [spec for spec in specs if spec.name not in self.found]:
            topics = await without_stray_cancellation(self._cluster.topics([spec.name for spec in specs]))
            for spec in specs:
                if topic := topics.get(spec.name):
                    self.found[spec.name] = self._checked(spec, topic)
                elif time.monotonic() > deadline:
                    self._missing.add(spec.name)
            if specs := [spec for spec in specs if spec.name not in {*topics, *self._missing}]:
                await asyncio.sleep(_POLL_SECONDS)

    async def watch(self) -> NoReturn:
        """Raise `Unavailable` once a topic that was found is deleted or changed, to end the assignment."""
        while True:
            await asyncio.sleep(_PROBE_SECONDS)
            known, now = dict(self.found), None
            with contextlib.suppress(Unavailable):  # The supervisor reports an outage.
                now = await self._cluster.topics(known) if known else None
            for name, topic in known.items():
                if now is not None and (name not in now or now[name].has_changed_since(topic)):
                    raise Unavailable(f"{name} {'has changed' if name in now else 'was deleted'}.")

    def _checked(self, spec: TopicSpec, topic: TopicInfo) -> TopicInfo:
        try:
            check_topic(spec, topic, self._first_source)
        except Failure as problem:
            raise Unavailable(str(problem)) from None  # It can be mended while the worker waits.
        return topic
