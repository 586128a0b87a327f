"""Reading ballots and resolutions back from Kafka. No worker needs to be running."""

from collections.abc import Collection

from stream_app.kafka.cluster import Cluster
from stream_app.kafka.following import Follower
from stream_app.kafka.reading import read_between
from stream_app.messages import partition_of
from stream_app.records.vocabulary import ReviewStatus
from stream_app.topology import BALLOTS, REVIEWED, Deployment, Topology, look_up
from stream_app.verdicts.ballots import Ballots, decode_ballots
from stream_app.verdicts.resolution import read_resolution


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
    deployment = await look_up(cluster, topology, BALLOTS)
    row = (await ballot_rows(deployment, [work_id])).get(work_id) if deployment.has(BALLOTS) else None
    return decode_ballots(row) if row else Ballots()


class Statuses:
    """Each work's review status, held in memory. `refresh` updates it."""

    def __init__(self, cluster: Cluster, topology: Topology) -> None:
        self._cluster, self._statuses = cluster, dict[str, ReviewStatus]()
        self._follower = Follower(topology.name(REVIEWED), self._statuses.clear)

    def __getitem__(self, work_id: str) -> ReviewStatus:
        return self._statuses.get(work_id, ReviewStatus.UNREVIEWED)

    async def refresh(self) -> None:
        """Read every resolution that is committed by now."""
        async for record in self._follower.read(self._cluster):
            resolution = read_resolution(record.value)
            status = resolution.status if resolution else ReviewStatus.UNREVIEWED
            self._statuses[(record.key or b"").decode(errors="replace")] = status
