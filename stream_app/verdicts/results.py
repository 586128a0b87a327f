"""Reading ballots and resolutions back from Kafka. No worker needs to be running."""

from collections.abc import Collection

from stream_app.kafka.cluster import Cluster
from stream_app.kafka.following import LatestValues, table_rows
from stream_app.records.vocabulary import ReviewStatus
from stream_app.topology import BALLOTS, REVIEWED, Deployment, Topology
from stream_app.verdicts.ballots import Ballots, decode_ballots
from stream_app.verdicts.exclusions import EXCLUSIONS_KEY, Exclusions
from stream_app.verdicts.resolution import read_resolution


async def ballot_rows(deployment: Deployment, work_ids: Collection[str] | None = None) -> dict[str, bytes]:
    """Read the encoded ballots of these works, or of all. Raises `Denied` if an ACL is missing."""
    rows = await table_rows(deployment.cluster, deployment.topology.name(BALLOTS), work_ids)
    rows.pop(EXCLUSIONS_KEY.decode(), None)
    return rows


async def read_exclusions(deployment: Deployment) -> Exclusions:
    """Read the exclusions that workers have carried out. Raises `Denied` if an ACL is missing."""
    key = EXCLUSIONS_KEY.decode()
    rows = await table_rows(deployment.cluster, deployment.topology.name(BALLOTS), [key])
    return Exclusions(rows.get(key))


async def ballots_of(deployment: Deployment, work_id: str) -> Ballots:
    """Read the ballots of one work. Raises `Denied` if an ACL is missing."""
    row = (await ballot_rows(deployment, [work_id])).get(work_id)
    return decode_ballots(row) if row else Ballots()


class Statuses:
    """Each work's review status, held in memory. `refresh` updates it."""

    def __init__(self, cluster: Cluster, topology: Topology) -> None:
        self._cluster = cluster
        self._statuses = LatestValues(topology.name(REVIEWED), _status_in)

    def __getitem__(self, work_id: str) -> ReviewStatus:
        return self._statuses.by_key.get(work_id, ReviewStatus.UNREVIEWED)

    async def refresh(self) -> None:
        """Read every resolution that is committed by now."""
        await self._statuses.refresh(self._cluster)


def _status_in(value: bytes) -> ReviewStatus | None:
    resolution = read_resolution(value)
    return resolution.status if resolution else None
