"""Reading ballots and resolutions back from Kafka. No worker needs to be running."""

import contextlib
from collections.abc import Collection

from stream_app.kafka.cluster import Cluster
from stream_app.kafka.reading import Reader, read_between, reader
from stream_app.kafka.snapshot import snapshot_of
from stream_app.messages import partition_of
from stream_app.records.vocabulary import ReviewStatus
from stream_app.review.ballots import Ballots, decode_ballots
from stream_app.review.resolution import read_resolution
from stream_app.topology import BALLOTS, REVIEWED, Deployment, Topology


async def ballot_rows(deployment: Deployment, work_ids: Collection[str] | None = None) -> dict[str, bytes]:
    """The rows of these works, or of all. This reads the whole of every partition that owns one of them."""
    cluster, topic = deployment.cluster, deployment.topic(BALLOTS)
    owners = {partition_of(work_id.encode(), topic.partitions) for work_id in work_ids or ()}
    partitions = [tp for tp in topic.all_partitions if work_ids is None or tp.partition in owners]
    rows: dict[str, bytes] = {}
    starts = dict.fromkeys(partitions, 0)
    # Twice, since during a long read Kafka can compact a row away for a newer one beyond the end.
    for _ in range(2 if partitions else 0):
        if starts != (ends := await cluster.settled_ends(partitions)):
            async for row in read_between(cluster.connection, starts, ends):
                if row.key and row.value and (work_ids is None or row.key.decode() in work_ids):
                    rows[row.key.decode()] = row.value
        starts = ends
    return rows


async def ballots_of(cluster: Cluster, topology: Topology, work_id: str) -> Ballots:
    """The ballots of one work. Raises `Denied` without the right to read reviewers' names and notes."""
    deployment = Deployment(cluster, topology, await cluster.topics([topology.name(BALLOTS)]))
    row = (await ballot_rows(deployment, [work_id])).get(work_id) if deployment.has(BALLOTS) else None
    return decode_ballots(row) if row else Ballots()


class Statuses:
    """Each work's review status, held in memory. `refresh` updates it."""

    def __init__(self, cluster: Cluster, topology: Topology, stack: contextlib.AsyncExitStack) -> None:
        """The topic is opened on `stack`, as soon as it exists."""
        self._cluster, self._name, self._stack = cluster, topology.name(REVIEWED), stack
        self._reader: Reader | None = None
        self._statuses: dict[str, ReviewStatus] = {}

    def __getitem__(self, work_id: str) -> ReviewStatus:
        return self._statuses.get(work_id, ReviewStatus.UNREVIEWED)

    async def refresh(self) -> None:
        """Read every resolution that is committed by now."""
        if self._reader is None:
            if (topic := (await self._cluster.topics([self._name])).get(self._name)) is None:
                return
            past = await snapshot_of(self._cluster, topic)
            self._reader = await self._stack.enter_async_context(reader(past.connection, past.starts))
        ends = await self._cluster.committed_ends([*self._reader.positions])
        async for _, records in self._reader.read_to(ends):
            for record in records:
                resolution = read_resolution(record.value)
                status = resolution.status if resolution else ReviewStatus.UNREVIEWED
                self._statuses[(record.key or b"").decode(errors="replace")] = status
