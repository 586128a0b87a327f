"""Replaying the dead letters that have become valid, for instance after a topic's limit was raised."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator
from enum import StrEnum

from aiokafka import TopicPartition

from stream_app.kafka.reading import OutOfRange, read_between
from stream_app.kafka.writing import publisher
from stream_app.messages import Message, size_of
from stream_app.pipeline.dead_letters import DeadLetter, check_fits
from stream_app.pipeline.decide import Outcome, apply
from stream_app.pipeline.reading import dead_letters, ledger_rows
from stream_app.pipeline.stamps import Stamp, stamped
from stream_app.pipeline.validate import Arrival, admit
from stream_app.policy.model import Policy
from stream_app.records.refusal import Refusal
from stream_app.topology import FORWARDING, LEDGER, WORKS, Deployment
from stream_app.triage.result import Route


class Finding(StrEnum):
    """What a replay found out about one dead letter, in the words of its report."""

    VALID = "now valid"
    REFUSED = "still refused"
    SUPERSEDED = "already replayed, or older than what is held"
    GONE = "cut short, and expired from the input"


async def replay_dead_letters(
    deployment: Deployment, policy: Policy, findings: Counter[Finding], *, dry_run: bool
) -> AsyncIterator[Arrival]:
    """Send and yield the newest valid letter of each work, if a worker would now accept it.

    It goes to the forwarding topic under its original stamp, so it cannot replace a newer version.
    `findings` counts every letter. The topic is read twice, so that memory holds ids and no values.
    """
    async with publisher(deployment.cluster.connection, deployment.topic(FORWARDING)) as sender:
        newest: dict[bytes, Stamp] = {}
        async for arrival in _valid_letters(deployment, Counter()):
            if arrival.work_id not in newest or arrival.stamp.supersedes(newest[arrival.work_id]):
                newest[arrival.work_id] = arrival.stamp
        rows = await ledger_rows(deployment, newest)
        async for arrival in _valid_letters(deployment, findings):
            finding = Finding.SUPERSEDED
            if newest.get(arrival.work_id) == arrival.stamp:
                del newest[arrival.work_id]
                finding = _try_out(deployment, arrival, rows.get(arrival.work_id), policy)
            findings[finding] += 1
            if finding is Finding.VALID:
                if not dry_run:
                    await sender.publish([(arrival.work_id, _as_replayed(arrival))])
                yield arrival


def _as_replayed(arrival: Arrival) -> Message:
    return stamped(arrival.message, arrival.stamp, replayed=True)


def _try_out(deployment: Deployment, arrival: Arrival, row: bytes | None, policy: Policy) -> Finding:
    """What a worker would do with the letter, found by calling the function that the worker calls."""
    limits = {route: deployment.topic(route).max_message_bytes for route in Route}
    try:
        check_fits(size_of(_as_replayed(arrival)), deployment.topic(FORWARDING).max_message_bytes, FORWARDING)
        change, _ = apply(arrival, row, policy, deployment.topic(LEDGER).max_message_bytes, limits)
    except Refusal:
        return Finding.REFUSED
    return Finding.SUPERSEDED if change.outcome in (Outcome.KNOWN, Outcome.STALE) else Finding.VALID


async def _valid_letters(deployment: Deployment, findings: Counter[Finding]) -> AsyncIterator[Arrival]:
    async for letter in dead_letters(deployment):
        # A letter that lost its value must not be taken for a withdrawal.
        original = await _read_from_input(deployment, letter) if letter.truncated else letter.original
        if original is None:
            findings[Finding.GONE] += 1
            continue
        try:
            arrival = admit(original, letter.stamp, replayed=True)
        except Refusal:
            findings[Finding.REFUSED] += 1
        else:
            yield arrival


async def _read_from_input(deployment: Deployment, letter: DeadLetter) -> Message | None:
    works, stamp = deployment.topic(WORKS), letter.stamp
    if (tp := TopicPartition(works.name, stamp.partition)) not in works.all_partitions:
        return None
    with contextlib.suppress(OutOfRange):
        records = read_between(deployment.cluster.connection, {tp: stamp.offset}, {tp: stamp.offset + 1})
        for record in [record async for record in records]:
            if record.timestamp == stamp.timestamp:
                return record.message()
    return None
