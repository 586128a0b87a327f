"""Changing a deployment's policy, and routing its known works again under the new one.

A worker reads the policy after it has fetched a batch. So once the input that was waiting at the change has
been handled, nothing more is routed by an older policy, and the routed topics hold every work that was. Those
works are sent through the forwarding topic again. Each step is safe to repeat.
"""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Final

from stream_app.errors import Failure
from stream_app.kafka.cluster import Offsets
from stream_app.kafka.following import latest_records
from stream_app.kafka.reading import OnStep, ends_after_transactions, read_between
from stream_app.kafka.topics import PROPAGATION_SECONDS
from stream_app.kafka.writing import PartitionedMessage, Publisher, publisher
from stream_app.messages import KafkaRecord, size_of
from stream_app.policy.lanes import lane_ids_among, lane_ids_of, set_up_lanes
from stream_app.policy.model import Policy
from stream_app.policy.rerouting import resubmission, routing_of, triage_under
from stream_app.policy.topic import PolicyTopic
from stream_app.routing.routed import read_routed
from stream_app.stats.reader import ChangelogReader, until_drained
from stream_app.stats.totals import LaneIds
from stream_app.topology import FORWARDING, Deployment, Topology
from stream_app.triage.result import Route
from stream_app.triage.summary import Changes
from stream_app.triage.wording import counted

_CHUNK_BYTES: Final = 4 * 2**20
_MAX_BACKLOG: Final = 20_000  # Of the forwarding topic, where harvesters' records wait behind ours.
_POLL_SECONDS: Final = 0.1
_MAX_ROUNDS: Final = 4


@dataclass
class Applied:
    """The result of applying a policy: how many works were sent again, and what became of them."""

    sent: int = 0
    left_behind: int = 0
    """Works that keep their old route, because they are too large to forward or were refused."""
    lane_ids: LaneIds = field(default_factory=dict)
    moves: Counter[tuple[Route, Route]] = field(default_factory=Counter)
    """Works by old and new route. This includes any that a revision moved in the meantime."""

    def what_is_left(self, topology: Topology) -> str:
        """The message for works that were left behind."""
        works = counted(self.left_behind, "work")
        return (
            f"The old policy still routes {works}: too large for {topology.name(FORWARDING)}, or refused "
            "for the cause that `export dead_letter` gives. Mend that, and apply the policy again."
        )


class Superseded(Failure):
    """Another policy was applied before this one had reached every work."""


async def store_policy(deployment: Deployment, policy: Policy) -> LaneIds:
    """Put a policy in force, after creating its lanes' topics. Returns their ids."""
    topics = await set_up_lanes(deployment, policy.lanes)
    await PolicyTopic(deployment).change_to(policy)
    return lane_ids_among(policy.lanes, topics)


async def preview(deployment: Deployment, policy: Policy, on_step: OnStep) -> Changes:
    """Triage every routed work under `policy`, and compare that with where it is now. This writes nothing."""
    changes = Changes()
    async with contextlib.aclosing(_routed_works(deployment, on_step)) as records:
        async for record in records:
            if work := read_routed(record.value or b""):
                changes.add(work.fields.triage, triage_under(policy, work))
    return changes


async def _routed_works(deployment: Deployment, on_step: OnStep) -> AsyncGenerator[KafkaRecord, None]:
    for route in Route:
        records = latest_records(deployment.cluster, deployment.topic(route), partial(on_step, route))
        async with contextlib.aclosing(records):
            async for record in records:
                yield record


class PolicyChange:
    """One run of `policy apply`. It only sends and waits, so some worker must be running."""

    def __init__(
        self,
        deployment: Deployment,
        totals: ChangelogReader,
        policy: Policy,
        on_progress: Callable[[str], None],
    ) -> None:
        """`on_progress` is given a few words on the current step."""
        self._deployment = deployment
        self._totals = totals
        self._policy = policy
        self._policies = PolicyTopic(deployment)
        self._applied = Applied()
        self._on_progress = on_progress
        self._changes: int | None = None

    async def run(self) -> Applied:
        """Store the policy, and reroute the works. Raises `Superseded` if another is applied meanwhile."""
        before = await self._route_ends()
        self._applied.lane_ids = await store_policy(self._deployment, self._policy)
        return await self._reroute(before)

    async def resume(self) -> Applied:
        """Reroute what an earlier run has left. This stores no policy, so it cannot undo a later change."""
        await self._check_still_wanted()
        self._applied.lane_ids = await lane_ids_of(self._deployment, self._policies)
        return await self._reroute(await self._route_ends())

    async def _reroute(self, before: Offsets) -> Applied:
        applied = self._applied
        await self._check_still_wanted()
        await self._drain()
        refused = self._totals.totals().dead_letter_codes
        for round_ in range(_MAX_ROUNDS):
            if round_:  # A worker had not heard yet of a lane's new topic.
                await asyncio.sleep(PROPAGATION_SECONDS)
            all_fit = await self._send_outdated_works()
            ends = await self._drain()
            all_taken = all_fit and refused == self._totals.totals().dead_letter_codes
            if not (all_taken and self._lacking_lanes()):
                break
        await self._count_moves(before, ends)
        if not all_taken:
            async for _ in self._outdated_works(lacking=()):
                applied.left_behind += 1
        await self._check_still_wanted()
        if not applied.left_behind:
            await self._policies.finish_rerouting()
        return applied

    def _lacking_lanes(self) -> Collection[str]:
        return self._totals.totals().missing_from_lanes(self._applied.lane_ids)

    async def _check_still_wanted(self) -> None:
        stored = await self._policies.stored()
        self._changes = self._changes or len(self._policies.history)
        if stored != self._policy or len(self._policies.history) != self._changes:
            raise Superseded(
                f"Another `policy apply` replaced policy {self._policy.id} meanwhile, and it finishes "
                "the routing. `policy show` prints the policy that now holds."
            )

    async def _drain(self) -> Offsets:
        await until_drained(self._totals, self._report_lag)
        return await self._route_ends()

    async def _route_ends(self) -> Offsets:
        """Return the routed topics' ends. A commit reaches the checkpoint and each route separately."""
        return await ends_after_transactions(self._deployment.cluster, self._deployment.partitions(*Route))

    async def _send_outdated_works(self) -> bool:
        """Send the works of another policy, or of a lane that lacks some. Returns whether all fitted."""
        chunk: list[PartitionedMessage] = []
        chunk_bytes = 0
        all_fit = True
        async with (
            publisher(self._deployment.cluster.connection, self._deployment.topic(FORWARDING)) as sender,
            contextlib.aclosing(self._outdated_works(self._lacking_lanes())) as works,
        ):
            async for work_id, message in works:
                size = size_of(message)
                if size > sender.topic.max_message_bytes:
                    all_fit = False
                    continue
                chunk.append((work_id, message))
                chunk_bytes += size
                if chunk_bytes >= _CHUNK_BYTES:
                    await self._send(sender, chunk)
                    chunk = []
                    chunk_bytes = 0
            await self._send(sender, chunk)
        return all_fit

    async def _outdated_works(self, lacking: Collection[str]) -> AsyncGenerator[PartitionedMessage, None]:
        async with contextlib.aclosing(_routed_works(self._deployment, self._report_reading)) as records:
            async for record in records:
                value = record.value or b""
                now = routing_of(value)
                if now and (now.policy != self._policy.id or any(lane in lacking for lane in now.lanes)):
                    yield record.key, resubmission(value, record.headers)

    async def _send(self, sender: Publisher, chunk: list[PartitionedMessage]) -> None:
        await self._wait_for_small_backlog()
        await self._check_still_wanted()
        await sender.publish(chunk)
        self._applied.sent += len(chunk)

    async def _wait_for_small_backlog(self) -> None:
        await self._totals.refresh()
        while self._totals.left_before(await self._totals.forwarding_ends()) > _MAX_BACKLOG:
            self._report_lag()
            await asyncio.sleep(_POLL_SECONDS)
            await self._totals.refresh()

    async def _count_moves(self, starts: Offsets, ends: Offsets) -> None:
        """Count the changes of route in what the workers wrote between these offsets."""
        async for record in read_between(self._deployment.cluster.connection, starts, ends):
            now = routing_of(record.value or b"")
            if now and now.previous_route and now.previous_route != now.route:
                self._applied.moves[now.previous_route, now.route] += 1
            self._on_progress("counting what moved")

    def _report_reading(self, route: str, done: int, total: int) -> None:
        self._on_progress(f"{self._applied.sent:,} sent, {done / total:.0%} through {route}")

    def _report_lag(self) -> None:
        self._on_progress(f"{self._applied.sent:,} sent, {self._totals.lag:,} waiting for a worker")
