"""The ledger entries that were written since some moment."""

from stream_app.kafka.cluster import Offsets
from stream_app.kafka.deployment import Deployment
from stream_app.kafka.reading import read_between
from stream_app.pipeline.ledger import LEDGER, Entry, decode_entry


async def ledger_ends(deployment: Deployment) -> Offsets:
    return await deployment.cluster.settled_ends(deployment.topic(LEDGER).all_partitions)


async def entries_since(deployment: Deployment, starts: Offsets) -> dict[str, Entry]:
    """By work id. A re-sent record is among them, since it moves its entry's stamp on."""
    rows = read_between(deployment.cluster.connection, starts, await ledger_ends(deployment))
    return {row.key.decode(): decode_entry(row.value) async for row in rows if row.key and row.value}
