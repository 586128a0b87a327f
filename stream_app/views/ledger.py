"""The ledger, read from its changelog."""

from collections.abc import Collection

from stream_app.kafka.cluster import Offsets
from stream_app.kafka.deployment import Deployment
from stream_app.kafka.partitioning import partition_of
from stream_app.kafka.reading import read_between
from stream_app.pipeline.ledger import LEDGER, Entry, decode_entry


async def ledger_ends(deployment: Deployment) -> Offsets:
    return await deployment.cluster.settled_ends(deployment.topic(LEDGER).all_partitions)


async def entries_since(deployment: Deployment, starts: Offsets) -> dict[str, Entry]:
    """By work id. A re-sent record is among them, since it moves its entry's stamp on."""
    rows = read_between(deployment.cluster.connection, starts, await ledger_ends(deployment))
    return {row.key.decode(): decode_entry(row.value) async for row in rows if row.key and row.value}


async def rows_of(deployment: Deployment, work_ids: Collection[bytes]) -> dict[bytes, bytes]:
    """The stored rows of these works. This reads through every partition that owns one of them."""
    owners = {partition_of(work_id, deployment.input.partitions) for work_id in work_ids}
    ends = {tp: end for tp, end in (await ledger_ends(deployment)).items() if tp.partition in owners}
    if not ends:
        return {}
    rows = read_between(deployment.cluster.connection, dict.fromkeys(ends, 0), ends)
    return {row.key: row.value async for row in rows if row.key and row.value and row.key in work_ids}
