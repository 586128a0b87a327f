"""Follows a route or the dead letters: reads the last messages, then each new one, and decodes them."""

import asyncio
import contextlib
import heapq
import logging
from collections import deque
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field, replace
from typing import Final, NoReturn

from aiokafka import TopicPartition

from stream_app.errors import Denied, Failure, Unavailable
from stream_app.files.rows import json_line
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.reading import Span, reader, span_of
from stream_app.messages import KafkaRecord
from stream_app.routing.dead_letters import DeadLetter, read_dead_letter
from stream_app.routing.routed import Departure, RoutedWork, read_arrival, read_departure
from stream_app.topology import DEAD_LETTER
from stream_app.triage.filters import Wanted
from stream_app.verdicts.judgements import Judgements

log = logging.getLogger(__name__)

_POLL_SECONDS: Final = 0.2
_CHECK_SECONDS: Final = 1.0

Event = RoutedWork | Departure | DeadLetter


@dataclass
class EventDecoder:
    """Decodes the messages of one topic in their order, and keeps those about the works that are wanted."""

    route: str
    wanted: Wanted
    judgements: Judgements | None = None  # The filters in `FROM_VERDICTS` need them.
    _shown: set[str] = field(default_factory=set, init=False)

    async def refresh(self) -> None:
        """Read the latest judgements, if a filter needs them."""
        if self.judgements:
            await self.judgements.refresh()

    def event_of(self, record: KafkaRecord) -> Event | None:
        """Decode a message. Returns None for one that is not wanted, or that no worker wrote.

        A tombstone has no fields to filter by, so it is wanted if its work was shown. A work that was shown
        and no longer matches gives a `Departure` whose `moved_to` is the route that it is still on.
        """
        if self.route == DEAD_LETTER:
            letter = read_dead_letter(record.message())
            return letter if letter and letter.passes(self.wanted.filters) else None
        event = read_departure(record.message()) if record.value is None else read_arrival(record)
        if event is None or not self.wanted:
            return event
        if isinstance(event, RoutedWork):
            triage = event.fields.triage
            if self.judgements:
                self.judgements[event.id].add_to(event)
            if self.wanted.admit(event.id, event.fields, triage, **event.outside):
                self._shown.add(event.id)
                return event
            event = Departure(event.id, triage.revision, triage.route)
        if event.id not in self._shown:
            return None
        self._shown.remove(event.id)
        return event


async def tail_of(
    cluster: Cluster, topic: TopicInfo, last: int | None, decoder: EventDecoder
) -> AsyncGenerator[Sequence[KafkaRecord], None]:
    """Yield the `last` messages that are wanted, or all if None, and then every new one.

    An outage delays them but loses none.
    """
    past = await span_of(cluster, topic)
    await decoder.refresh()
    async with reader(cluster.connection, past.starts if last is None else past.ends) as source:
        log.info("Following %s. Ctrl-C stops.", topic.name)
        if last:
            partitions = [await _last_of(past, tp, last, decoder) for tp in topic.all_partitions]
            # A merge keeps each partition's order, whatever its workers' clocks said.
            yield deque(heapq.merge(*partitions, key=lambda record: record.timestamp), maxlen=last)
        in_outage = False
        while True:
            try:
                if in_outage:
                    await _check_unchanged(cluster, topic)
                ends = await cluster.committed_ends(topic.all_partitions)
                if in_outage:
                    log.info("Kafka is back.")
                    in_outage = False
                if any(end < source.positions[tp] for tp, end in ends.items()):
                    await _check_unchanged(cluster, topic)
                if ends != source.positions:
                    await decoder.refresh()
                async for _, records in source.read_to(ends):
                    yield records
            except Denied:
                raise
            except Unavailable as problem:
                if not in_outage:
                    log.warning("%s Waiting for it.", problem)
                in_outage = True
            await asyncio.sleep(_POLL_SECONDS)


async def raise_when_deleted(cluster: Cluster, topic: TopicInfo) -> NoReturn:
    """Raise `Failure` once the topic is gone, or is a new one. Its offsets alone may never show that."""
    while True:
        await asyncio.sleep(_CHECK_SECONDS)
        with contextlib.suppress(Unavailable):  # `tail_of` reports an outage.
            await _check_unchanged(cluster, topic)


def as_json(event: Event) -> bytes:
    """Format an event as a line of JSON. A work keeps the bytes that it has on its route."""
    if isinstance(event, RoutedWork):
        return event.value + b"\n"
    return json_line(event.as_json() if isinstance(event, DeadLetter) else event)


async def _last_of(past: Span, tp: TopicPartition, count: int, decoder: EventDecoder) -> deque[KafkaRecord]:
    """Read a partition's last `count` messages that are wanted."""
    reach = 2 * count  # Transaction markers, aborted records and compaction take up offsets too.
    while True:
        start = max(past.starts[tp], past.ends[tp] - reach)
        records = deque[KafkaRecord](maxlen=count)
        decoder = replace(decoder)  # A copy that has shown nothing yet.
        async for record in Span(past.connection, {tp: start}, {tp: past.ends[tp]}).read():
            if decoder.event_of(record):
                records.append(record)
        if len(records) == count or start == past.starts[tp]:
            return records
        reach *= 8


async def _check_unchanged(cluster: Cluster, topic: TopicInfo) -> None:
    now = (await cluster.topics([topic.name])).get(topic.name)
    if now is None or now.id != topic.id:
        raise Failure(f"{topic.name} was deleted while it was being followed.")
