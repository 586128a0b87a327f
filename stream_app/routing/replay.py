"""Replaying the dead letters that have become valid, for instance after a topic's limit was raised."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import replace
from enum import StrEnum
from functools import partial
from typing import TypeVar

from stream_app.kafka.cluster import TopicInfo
from stream_app.kafka.following import table_rows
from stream_app.kafka.writing import publisher
from stream_app.messages import Message
from stream_app.policy.model import Policy
from stream_app.records.refusal import Refusal
from stream_app.routing.changes import DecisionContext, InputNeeded, Outcome
from stream_app.routing.dead_letters import DeadLetter
from stream_app.routing.decide import apply
from stream_app.routing.read_back import dead_letters, input_at
from stream_app.routing.stamps import Stamp, stamped
from stream_app.routing.validate import Arrival, admit, forwarded
from stream_app.topology import DEAD_LETTER, FORWARDING, LEDGER, WORKS, Deployment
from stream_app.triage.result import Route

_Valid = TypeVar("_Valid")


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
    forwarding = deployment.topic(FORWARDING)
    arrivals = partial(valid_letters, deployment, DEAD_LETTER, WORKS, partial(admit, replayed=True))
    ids = {each.work_id.decode() async for each in arrivals(Counter())}
    rows = await table_rows(deployment.cluster, deployment.topology.name(LEDGER), ids)

    async def try_out(arrival: Arrival, context: DecisionContext = context) -> Finding:
        """What a worker would do with the letter, found by calling the functions that the worker calls."""
        try:
            forwarded(arrival.message, arrival.stamp, forwarding.max_message_bytes, replayed=True)
            change, _ = apply(arrival, rows.get(arrival.work_id.decode()), context)
        except Refusal:
            return Finding.REFUSED
        except InputNeeded as needed:  # It is older than the current version, but has a member that is new.
            return await try_out(arrival, replace(context, inputs=await input_at(deployment, [needed.stamp])))
        return Finding.SUPERSEDED if change.outcome in (Outcome.KNOWN, Outcome.STALE) else Finding.VALID

    newest: dict[bytes, Stamp] = {}
    async for arrival in arrivals(Counter()):
        is_newest = arrival.work_id not in newest or arrival.stamp.supersedes(newest[arrival.work_id])
        if is_newest and await try_out(arrival) is Finding.VALID:
            newest[arrival.work_id] = arrival.stamp
    async with publisher(deployment.cluster.connection, forwarding) as sender:
        async for arrival in arrivals(findings):
            if newest.get(arrival.work_id) != arrival.stamp:
                is_refused = await try_out(arrival) is Finding.REFUSED
                findings[Finding.REFUSED if is_refused else Finding.SUPERSEDED] += 1
                continue
            del newest[arrival.work_id]
            findings[Finding.VALID] += 1
            if not dry_run:
                message = stamped(arrival.message, arrival.source or arrival.stamp, replayed=True)
                await sender.publish([(arrival.work_id, message)])
            yield arrival


async def valid_letters(
    deployment: Deployment,
    role: str,
    input_role: str,
    validate: Callable[[Message, Stamp], _Valid],
    findings: Counter[Finding],
) -> AsyncIterator[_Valid]:
    """Validate each letter of the topic with `role`. `findings` counts those that are not yielded."""
    async for letter in dead_letters(deployment, role):
        original = await _original_of(letter, deployment, input_role)
        if original is None:
            findings[Finding.GONE] += 1
            continue
        try:
            yield validate(original, letter.stamp)
        except Refusal:
            findings[Finding.REFUSED] += 1


async def _original_of(letter: DeadLetter, deployment: Deployment, role: str) -> Message | None:
    """The message that was refused. If the letter is cut short, it is read from the topic with `role`."""
    if not letter.truncated:  # One that lost its value must not be taken for a withdrawal.
        return letter.original
    return (await input_at(deployment, [letter.stamp], role))[letter.stamp]
