"""The topic that keeps the samples: reading them back, and adding, extending and closing one."""

import dataclasses
import itertools
import logging
import uuid
from collections import defaultdict
from collections.abc import Mapping
from typing import Final

from stream_app.accuracy.answers import WorkAnswers
from stream_app.accuracy.sample import (
    AnsweredSample,
    Closing,
    Design,
    Extension,
    FrozenWork,
    NoSuchSample,
    Sample,
    SampledWork,
    Stored,
    read_message,
)
from stream_app.errors import Failure
from stream_app.kafka.following import Follower
from stream_app.kafka.writing import publisher
from stream_app.messages import size_of
from stream_app.topology import SAMPLES, Deployment, find, with_topics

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
        # The works that wait for the message that completes them: by its id, and by their own.
        self._drawn: defaultdict[str, dict[str, SampledWork]] = defaultdict(dict)
        self._frozen: defaultdict[str, dict[str, WorkAnswers]] = defaultdict(dict)
        self._samples = {}

    def _take(self, message: Stored | None) -> None:
        match message:
            case SampledWork():
                self._drawn[message.draw][message.id] = message
            case FrozenWork():
                self._frozen[message.closing][message.id] = message.answers
            case Design():
                works = self._drawn.pop(message.draw, {})
                if message.name not in self._samples:
                    self._keep(Sample(message, [*works.values()]), is_whole=len(works) == message.size)
            case Extension():
                works = self._drawn.pop(message.draw, {})
                sample = self._samples.get(message.name)
                if sample and sample.latest.draw == message.after and not sample.closed:
                    self._keep(sample.extended(message, works.values()), is_whole=len(works) == message.size)
            case Closing():
                answers = self._frozen.pop(message.id, {})
                sample = self._samples.get(message.name)
                if sample and sample.latest.draw == message.draw and not sample.closed:
                    closed = dataclasses.replace(sample, closed=message.with_works(answers))
                    self._keep(closed, is_whole=len(answers) == message.size)

    def _keep(self, sample: Sample, *, is_whole: bool) -> None:
        name = sample.design.name
        if is_whole:
            self._samples = {**self._samples, name: sample}
        elif sample.closed:
            log.warning("%s has lost frozen answers of the sample %s, so it is open.", self._name, name)
        else:
            what = "their extension" if sample.extensions else "it"
            log.warning("%s has lost works of the sample %s, so %s is left out.", self._name, name, what)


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
    """Store a sample's latest draw. `deployment` must have its input topic.

    Raises `Failure` if another command was first to take the name, or to extend or close the sample.
    """
    deployment = await with_topics(deployment, SAMPLES)
    limit = deployment.topic(SAMPLES).max_message_bytes
    if max(map(size_of, sample.messages())) > limit:
        raise Failure(
            f"The sample's design or one of its records is over the {limit:,} bytes that "
            f"{deployment.topic(SAMPLES).name} takes. Use fewer strata, or raise its max.message.bytes."
        )
    await _send(deployment, sample)
    name = sample.design.name
    stored = await read_sample(deployment, name)
    if stored.design.draw != sample.design.draw:
        raise name_is_taken(name)
    if stored.extensions[: len(sample.extensions)] != sample.extensions:
        raise Failure(f"Another command has just extended or closed the sample {name}. Nothing was added.")


def check_can_close(answered: AnsweredSample) -> None:
    """Raise `Failure` unless these are surely all the answers, and all that the figures need."""
    cause = answered.left_out
    if answered.lacks_ballots or answered.lacks_guide:
        what = "reviewers' own answers" if answered.lacks_ballots else "guide"
        cause = f"Closing needs the {what}, which we lack the rights to read. See “ACLs” in docs/clusters.md."
    if cause:
        raise Failure(f"The sample {answered.sample.design.name} stays open. {cause}")


async def store_closing(deployment: Deployment, answered: AnsweredSample) -> bool:
    """Close a sample with these answers. Returns False if another closing came first. Raises `Failure`."""
    check_can_close(answered)
    design = answered.sample.design
    answers = answered.answers
    now = deployment.clock.now().replace(microsecond=0)
    closing = Closing(
        uuid.uuid4().hex, answered.sample.latest.draw, design.name, now, len(answers.works), answers
    )
    await _send(await find(deployment.cluster, deployment.topology, SAMPLES), closing)
    closed = (await read_sample(deployment, design.name)).closed
    if not closed:
        raise Failure(f"The sample {design.name} is still open, since it has just been extended or damaged.")
    return closed.id == closing.id


async def _send(deployment: Deployment, whole: Sample | Closing) -> None:
    messages = whole.messages()
    async with publisher(deployment.cluster.connection, deployment.topic(SAMPLES)) as sender:
        while part := [(None, message) for message in itertools.islice(messages, _WORKS_AT_ONCE)]:
            await sender.publish(part)
