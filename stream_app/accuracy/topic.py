"""The topic that keeps the samples: reading them back, and adding one."""

import itertools
import logging
from collections import defaultdict
from collections.abc import Mapping
from typing import Final

from stream_app.accuracy.sample import Design, NoSuchSample, Sample, SampledWork, read_message
from stream_app.errors import Failure
from stream_app.kafka.following import Follower
from stream_app.kafka.writing import publisher
from stream_app.messages import size_of
from stream_app.topology import SAMPLES, Deployment, with_topics

log = logging.getLogger(__name__)

_WORKS_AT_ONCE: Final = 500


class SampleReader:
    """A reader of the samples topic that goes on from where it stopped. A missing topic is an empty one."""

    _samples: Mapping[str, Sample]

    def __init__(self, deployment: Deployment) -> None:
        self._cluster = deployment.cluster
        self._name = deployment.topology.name(SAMPLES)
        self._follower = Follower(self._name, self._start_over)
        self._start_over()

    async def read(self) -> Mapping[str, Sample]:
        """Return every sample that is stored now, by name, with the oldest first."""
        async for record in self._follower.read(self._cluster):
            self._take(read_message(record.value))
        return self._samples

    def _start_over(self) -> None:
        self._unclosed: defaultdict[str, dict[str, SampledWork]] = defaultdict(dict)  # By draw and by id.
        self._samples = {}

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
    """Store a sample. `deployment` must have its input topic. Raises `Failure` if the name is taken."""
    deployment = await with_topics(deployment, SAMPLES)
    limit = deployment.topic(SAMPLES).max_message_bytes
    if max(map(size_of, sample.messages())) > limit:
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
