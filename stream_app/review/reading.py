"""Reading ballots and resolutions back from Kafka. No worker needs to be running."""

import contextlib
from collections.abc import Collection

from stream_app.errors import Denied
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.reading import read_between
from stream_app.messages import partition_of
from stream_app.review.ballots import Ballots, decode_ballots
from stream_app.stats.reader import changelog_reader
from stream_app.topology import BALLOTS, RESOLVING, Deployment, Topology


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


async def has_waiting_verdicts(cluster: Cluster, topology: Topology) -> bool:
    """Whether there are verdicts that no worker has resolved yet, as far as we have the right to tell."""
    with contextlib.suppress(Denied):
        deployment = Deployment(cluster, topology, await cluster.topics([*map(topology.name, RESOLVING)]))
        if deployment.has(*RESOLVING):
            async with changelog_reader(deployment, of=RESOLVING) as totals:
                await totals.refresh()
                return bool(totals.lag)
        if deployment.has(RESOLVING.input):  # An import can create it before any worker of this release runs.
            ends = await cluster.committed_ends(deployment.topic(RESOLVING.input).all_partitions)
            return any(ends.values())
    return False
