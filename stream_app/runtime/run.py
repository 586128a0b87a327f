"""One `run`: preparing the deployment, running its workers, and counting what they have handled."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, NamedTuple

from stream_app.engine.checkpoint import STORED_FORMAT
from stream_app.errors import Unavailable
from stream_app.harvests.outbox import FEW_WORKS
from stream_app.kafka.cluster import Cluster, Offsets
from stream_app.kafka.tasks import Tasks, in_background
from stream_app.policy.adopting import adopt_policy, finish_policy_change
from stream_app.policy.lanes import lane_ids_of, set_up_lanes
from stream_app.policy.model import Policy
from stream_app.policy.topic import PolicyTopic
from stream_app.routing.ledger import LedgerEntry
from stream_app.routing.read_back import entries_since, ledger_ends
from stream_app.runtime.health import fail_if_stuck
from stream_app.runtime.service import running_workers
from stream_app.stats.reader import ChangelogReader, changelog_reader, until_drained
from stream_app.stats.rows import NO_TOPIC
from stream_app.stats.totals import Totals
from stream_app.topology import RESOLVING, VERDICT_TOPICS, Deployment, Topology, set_up, with_topics
from stream_app.web.health import Workers
from stream_app.web.site import Site

_POLL_SECONDS: Final = 0.1


class Handled(NamedTuple):
    """The records and the verdicts that a deployment has handled, each by outcome."""

    records: Counter[str]
    verdicts: Counter[str]

    def since(self, earlier: "Handled") -> "Handled":
        """What was handled after `earlier`."""
        return Handled(self.records - earlier.records, self.verdicts - earlier.verdicts)


@dataclass
class Run:
    """A deployment that is ready for workers, with readers of its two agents' totals."""

    deployment: Deployment
    policies: PolicyTopic
    records: ChangelogReader
    verdicts: ChangelogReader
    incomplete_lanes: Mapping[str, int]
    """The lanes whose topics were deleted, each with the number of works that it lacks."""
    ledger_starts: Offsets | None
    """Where this run's entries begin. None if a migration is due, which writes every entry."""
    _before: Handled = field(init=False)
    _rerouting: asyncio.Task[bool] = field(init=False)

    def __post_init__(self) -> None:
        self._before = self._handled_ever()

    def handled(self) -> Handled:
        """What all the deployment's workers have handled since this run began, as of the last refresh."""
        return self._handled_ever().since(self._before)

    async def refresh(self) -> None:
        """Read both totals again. In an outage, which the workers report, they stay as they are."""
        for reader in (self.records, self.verdicts):
            with contextlib.suppress(Unavailable):
                await reader.refresh()

    async def changed_works(self) -> dict[str, LedgerEntry]:
        """The ledger entries that this run has written, by id. Empty if there are too many to list."""
        if self.ledger_starts is None or self.handled().records.total() > FEW_WORKS:
            return {}
        return await entries_since(self.deployment, self.ledger_starts)

    @contextlib.asynccontextmanager
    async def working(
        self, data_dir: Path, site: Site | None, *, count: int, skip_expired: bool, niceness: int
    ) -> AsyncIterator[Workers]:
        """Run workers and a server while the block runs, and finish any change of policy meanwhile."""
        running = running_workers(
            self.deployment,
            self.policies,
            data_dir,
            site,
            count=count,
            skip_expired=skip_expired,
            niceness=niceness,
        )
        async with running as workers, Tasks() as tasks:
            self._rerouting = tasks.start(finish_policy_change(self.deployment))
            yield workers

    async def until_routed(self, on_poll: Callable[[], None]) -> bool:
        """Inside `working`, wait until the input is drained. False if some works kept an old policy."""
        while not self._rerouting.done():  # It goes on adding to the backlog.
            await until_drained(self.records, on_poll)
        await until_drained(self.records, on_poll)
        return self._rerouting.result()

    def _handled_ever(self) -> Handled:
        return Handled(self.records.totals().outcomes, self.verdicts.totals().outcomes)


@contextlib.asynccontextmanager
async def prepared_run(
    cluster: Cluster, topology: Topology, policy: Policy | None, partitions: int, replication: int | None
) -> AsyncIterator[Run]:
    """Create what is missing of both agents' topics, the policy and its lanes, and note the totals.

    Raises `Failure` if an ACL is missing, a topic's settings do not suit, or the deployment's policy is not
    `policy`.
    """
    deployment = await set_up(cluster, topology, partitions, replication)
    deployment = await with_topics(deployment, *VERDICT_TOPICS, replication=replication)
    async with (
        changelog_reader(deployment) as records,
        changelog_reader(deployment, of=RESOLVING) as verdicts,
    ):
        await records.refresh()
        await verdicts.refresh()
        policies = await adopt_policy(deployment, policy, has_run=bool(records.next_offsets))
        incomplete = await _prepare_lanes(deployment, policies, records.totals())
        will_migrate = any(stored < STORED_FORMAT for stored in records.formats.values())
        ledger_starts = None if will_migrate else await ledger_ends(deployment)
        yield Run(deployment, policies, records, verdicts, incomplete, ledger_starts)


@contextlib.asynccontextmanager
async def watched(workers: Workers) -> AsyncIterator[None]:
    """Enter the block once the workers have started, and interrupt it with `Failure` if they get stuck."""
    async with in_background(fail_if_stuck(workers)):
        while not (await workers.health()).has_run:
            await asyncio.sleep(_POLL_SECONDS)
        yield


async def _prepare_lanes(deployment: Deployment, policies: PolicyTopic, totals: Totals) -> Mapping[str, int]:
    """Create the missing topics of empty lanes, and return how many works each incomplete lane lacks.

    A deleted topic that had works is not created again, since consumers would take it for complete.
    """
    lane_ids = await lane_ids_of(deployment, policies)
    missing = totals.missing_from_lanes(lane_ids)
    without_topic = {lane for lane, topic_id in lane_ids.items() if topic_id in (None, NO_TOPIC)}
    await set_up_lanes(deployment, without_topic - missing.keys())
    return missing
