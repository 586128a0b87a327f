"""Replaying the dead letters that have become valid, for instance after a topic's limit was raised."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from enum import StrEnum

from aiokafka import TopicPartition

from stream_app.kafka.cluster import TopicInfo
from stream_app.kafka.following import table_rows
from stream_app.kafka.reading import OutOfRange, read_between
from stream_app.kafka.writing import publisher
from stream_app.messages import Message, size_of
from stream_app.policy.model import Policy
from stream_app.records.refusal import Refusal
from stream_app.routing.dead_letters import DeadLetter, check_fits
from stream_app.routing.decide import DecisionContext, Outcome, apply
from stream_app.routing.read_back import dead_letters
from stream_app.routing.stamps import Stamp, stamped
from stream_app.routing.validate import Arrival, admit
from stream_app.topology import FORWARDING, LEDGER, WORKS, Deployment
from stream_app.triage.result import Route


class Finding(StrEnum):
    """What a replay found out about one dead letter, in the words of its report."""

    VALID = "now valid"
    REFUSED = "still refused"
    SUPERSEDED = "already replayed, or older than what is held"
    GONE = "cut short, and expired from the input"


async def replay_dead_letters(
    deployment: Deployment,
    policy: Policy,
    lanes: Mapping[str, TopicInfo],
    findings: Counter[Finding],
    *,
    dry_run: bool,
) -> AsyncIterator[Arrival]:
    """For each work, send and yield the newest dead letter that a worker would now accept.

    It goes to the forwarding topic under its original stamp, so it cannot replace a newer version.
    `findings` counts every letter. The topic is read three times, so that memory holds ids and no values.
    """
    limits = {route: deployment.topic(route).max_message_bytes for route in Route}
    now = deployment.clock.milliseconds()
    context = DecisionContext(policy, now, deployment.topic(LEDGER).max_message_bytes, limits, lanes=lanes)
    async with publisher(deployment.cluster.connection, deployment.topic(FORWARDING)) as sender:
        ids = {each.work_id.decode() async for each in _valid_letters(deployment, Counter())}
        rows = await table_rows(deployment.cluster, deployment.topology.name(LEDGER), ids)

        def try_out(arrival: Arrival) -> Finding:
            return _try_out(
                arrival, rows.get(arrival.work_id.decode()), context, sender.topic.max_message_bytes
            )

        newest: dict[bytes, Stamp] = {}
        async for arrival in _valid_letters(deployment, Counter()):
            is_newest = arrival.work_id not in newest or arrival.stamp.supersedes(newest[arrival.work_id])
            if is_newest and try_out(arrival) is Finding.VALID:
                newest[arrival.work_id] = arrival.stamp
        async for arrival in _valid_letters(deployment, findings):
            if newest.get(arrival.work_id) == arrival.stamp:
                del newest[arrival.work_id]
                finding = Finding.VALID
            else:
                finding = Finding.REFUSED if try_out(arrival) is Finding.REFUSED else Finding.SUPERSEDED
            findings[finding] += 1
            if finding is Finding.VALID:
                if not dry_run:
                    await sender.publish([(arrival.work_id, _as_replayed(arrival))])
                yield arrival


def _as_replayed(arrival: Arrival) -> Message:
    return stamped(arrival.message, arrival.stamp, replayed=True)


def _try_out(
    arrival: Arrival, row: bytes | None, context: DecisionContext, max_forwarded_bytes: int
) -> Finding:
    """What a worker would do with the letter, found by calling the function that the worker calls."""
    try:
        check_fits(size_of(_as_replayed(arrival)), max_forwarded_bytes, FORWARDING)
        change, _ = apply(arrival, row, context)
    except Refusal:
        return Finding.REFUSED
    return Finding.SUPERSEDED if change.outcome in (Outcome.KNOWN, Outcome.STALE) else Finding.VALID


async def _valid_letters(deployment: Deployment, findings: Counter[Finding]) -> AsyncIterator[Arrival]:
    async for letter in dead_letters(deployment):
        original = await original_of(letter, deployment, WORKS)
        if original is None:
            findings[Finding.GONE] += 1
            continue
        try:
            arrival = admit(original, letter.stamp, replayed=True)
        except Refusal:
            findings[Finding.REFUSED] += 1
        else:
            yield arrival


async def original_of(letter: DeadLetter, deployment: Deployment, role: str) -> Message | None:
    """The message that was refused. If the letter is cut short, it is read from the topic with `role`."""
    if not letter.truncated:  # One that lost its value must not be taken for a withdrawal.
        return letter.original
    topic = deployment.topic(role)
    stamp = letter.stamp
    tp = TopicPartition(topic.name, stamp.partition)
    if tp not in topic.all_partitions:
        return None
    with contextlib.suppress(OutOfRange):
        records = read_between(deployment.cluster.connection, {tp: stamp.offset}, {tp: stamp.offset + 1})
        for record in [record async for record in records]:
            if record.timestamp == stamp.timestamp:
                return record.message()
    return None
