"""The topic that keeps the samples: reading them back, for a command or a server, and adding one."""

import asyncio
import contextlib
import itertools
import logging
import math
import time
from collections import defaultdict
from collections.abc import Mapping
from typing import Final

from aiokafka import TopicPartition

from stream_app.audit.sample import Design, NoSuchSample, Sample, SampledWork, read_message
from stream_app.errors import Failure
from stream_app.kafka.cluster import Offsets
from stream_app.kafka.reading import read_between
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.kafka.writing import publisher
from stream_app.messages import size_of
from stream_app.stats.live import Connect
from stream_app.topology import SAMPLES, Deployment, with_topics

log = logging.getLogger(__name__)

_WORKS_AT_ONCE: Final = 500


class SampleReader:
    """A reader of the samples topic that goes on from where it stopped. A missing topic is an empty one."""

    _positions: Offsets

    def __init__(self, deployment: Deployment) -> None:
        self._cluster, self._name = deployment.cluster, deployment.topology.name(SAMPLES)
        self._start_over(None)

    async def read(self) -> Mapping[str, Sample]:
        """Return every sample that is stored now, by name, with the oldest first."""
        topic = (await self._cluster.topics([self._name])).get(self._name)
        if (topic_id := topic.id if topic else None) != self._topic_id:
            self._start_over(topic_id)
        if topic and (ends := await self._cluster.committed_ends(topic.all_partitions)) != self._positions:
            self._positions = self._positions or await self._cluster.start_offsets(topic.all_partitions)
            async for record in read_between(self._cluster.connection, self._positions, ends):
                self._take(read_message(record.value))
                self._positions[TopicPartition(record.topic, record.partition)] = record.offset + 1
            self._positions = ends
        return self._samples

    def _start_over(self, topic_id: str | None) -> None:
        self._topic_id = topic_id
        self._positions = {}
        self._unclosed = defaultdict[str, dict[str, SampledWork]](dict)  # By draw, and then by id.
        self._samples: Mapping[str, Sample] = {}

    def _take(self, message: Design | SampledWork | None) -> None:
        if isinstance(message, SampledWork):
            self._unclosed[message.draw][message.id] = message
        elif message:
            works = self._unclosed.pop(message.draw, {})
            if message.name in self._samples:
                return
            if len(works) == message.size:
                self._samples = {**self._samples, message.name: Sample(message, [*works.values()])}
            else:
                log.warning(
                    "%s has lost works of the sample %s, so it is left out.", self._name, message.name
                )


class LiveSamples:
    """The samples as a server holds them. Kafka is asked only when they are, so close this after use."""

    def __init__(self, connect: Connect) -> None:
        self._connect, self._connection, self._lock = connect, contextlib.AsyncExitStack(), asyncio.Lock()
        self._reading: tuple[Deployment, SampleReader] | None = None
        self._samples: Mapping[str, Sample] = {}
        self._read_at = -math.inf

    async def current(self, max_age: float = 0) -> Mapping[str, Sample]:
        """Return the samples, with all that were stored `max_age` seconds ago. Raises `Unavailable`."""
        since = time.monotonic() - max_age
        async with self._lock:  # Requests that wait here share the next read.
            if self._read_at < since:
                began = time.monotonic()
                self._samples, self._read_at = await without_stray_cancellation(self._read()), began
        return self._samples

    @property
    def deployment(self) -> Deployment:
        """The connection that `current` has opened."""
        assert self._reading
        return self._reading[0]

    async def aclose(self) -> None:
        """Close the connection."""
        await self._connection.aclose()

    async def _read(self) -> Mapping[str, Sample]:
        if self._reading is None:
            deployment = await self._connection.enter_async_context(self._connect())
            self._reading = deployment, SampleReader(deployment)
        return await self._reading[1].read()


def named(samples: Mapping[str, Sample], name: str) -> Sample:
    """Pick a sample. Raises `NoSuchSample`."""
    if name not in samples:
        raise NoSuchSample(name, samples)
    return samples[name]


async def read_sample(deployment: Deployment, name: str) -> Sample:
    """Read one sample. Raises `NoSuchSample`."""
    return named(await SampleReader(deployment).read(), name)


def name_is_taken(name: str) -> Failure:
    """The error for a draw under a name that a sample has."""
    return Failure(f"There is already a sample named {name}, and it is never replaced. Choose another name.")


async def store(deployment: Deployment, sample: Sample) -> None:
    """Store a sample in a deployment whose input is known. Raises `Failure` if its name was taken first."""
    deployment = await with_topics(deployment, SAMPLES)
    if max(map(size_of, sample.messages())) > (limit := deployment.topic(SAMPLES).max_message_bytes):
        raise Failure(
            f"The sample's design or one of its records is over the {limit:,} bytes that "
            f"{deployment.topic(SAMPLES).name} takes. Use fewer strata, or raise its max.message.bytes."
        )
    messages = sample.messages()
    async with publisher(deployment.cluster.connection, deployment.topic(SAMPLES)) as sender:
        while part := [(None, message) for message in itertools.islice(messages, _WORKS_AT_ONCE)]:
            await sender.publish(part)
    if (await read_sample(deployment, sample.design.name)).design.draw != sample.design.draw:
        raise name_is_taken(sample.design.name)
