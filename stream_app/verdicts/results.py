"""Reading ballots and exclusions back from Kafka. No worker needs to be running."""

from collections.abc import Collection

from stream_app.kafka.following import table_rows
from stream_app.topology import BALLOTS, Deployment
from stream_app.verdicts.ballots import Ballots, decode_ballots
from stream_app.verdicts.exclusions import EXCLUSIONS_KEY, Exclusions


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
