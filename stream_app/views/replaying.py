"""Which dead letters would change something if they went through again."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator
from enum import StrEnum

from aiokafka import TopicPartition

from stream_app.kafka.deployment import Deployment
from stream_app.kafka.reading import OutOfRange, read_between
from stream_app.pipeline.arrivals import Arrival, admit
from stream_app.pipeline.dead_letters import DeadLetter
from stream_app.pipeline.messages import DEAD_LETTER, Message, Stamp
from stream_app.pipeline.replay import rehearse
from stream_app.pipeline.step import Outcome
from stream_app.records.refusal import Refusal
from stream_app.triage.policy import Policy
from stream_app.views.dead_letters import dead_letters
from stream_app.views.ledger import rows_of


class Verdict(StrEnum):
    VALID = "now valid"
    REFUSED = "still refused"
    SUPERSEDED = "already replayed, or older than what is held"
    GONE = "cut short, and expired from the input"


async def replayable(
    deployment: Deployment, policy: Policy, verdicts: Counter[Verdict]
) -> AsyncIterator[Arrival]:
    """The newest valid letter of each work, where the worker would take it. `verdicts` counts all.

    The letters are read twice, so that memory holds their ids and not their values.
    """
    newest: dict[bytes, Stamp] = {}
    async for arrival in _valid_letters(deployment, Counter()):
        if arrival.work_id not in newest or arrival.stamp.supersedes(newest[arrival.work_id]):
            newest[arrival.work_id] = arrival.stamp
    held, surroundings = await rows_of(deployment, newest), deployment.surroundings()
    async for arrival in _valid_letters(deployment, verdicts):
        outcome = Outcome.STALE
        if newest.get(arrival.work_id) == arrival.stamp:
            del newest[arrival.work_id]
            outcome = rehearse(arrival, held.get(arrival.work_id), surroundings, policy)
        if outcome in (Outcome.KNOWN, Outcome.STALE):
            verdicts[Verdict.SUPERSEDED] += 1
        elif outcome is Outcome.REFUSED:
            verdicts[Verdict.REFUSED] += 1
        else:
            verdicts[Verdict.VALID] += 1
            yield arrival


async def _valid_letters(deployment: Deployment, verdicts: Counter[Verdict]) -> AsyncIterator[Arrival]:
    async for letter in dead_letters(deployment.cluster, deployment.topic(DEAD_LETTER)):
        # A letter without its value must never be taken for a withdrawal.
        original = await _from_input(deployment, letter) if letter.truncated else letter.original
        if original is None:
            verdicts[Verdict.GONE] += 1
            continue
        try:
            arrival = admit(original, letter.stamp, replayed=True)
        except Refusal:
            verdicts[Verdict.REFUSED] += 1
        else:
            yield arrival


async def _from_input(deployment: Deployment, letter: DeadLetter) -> Message | None:
    stamp, tp = letter.stamp, TopicPartition(deployment.names.input, letter.stamp.partition)
    if tp not in deployment.input.all_partitions:
        return None
    with contextlib.suppress(OutOfRange):
        records = read_between(deployment.cluster.connection, {tp: stamp.offset}, {tp: stamp.offset + 1})
        for record in [record async for record in records]:
            if record.timestamp == stamp.timestamp:
                return record.key, record.value, record.headers
    return None
