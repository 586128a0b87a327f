"""Reading the dead letters and the ledger back from Kafka. No worker needs to be running."""

import contextlib
from collections.abc import AsyncGenerator, Mapping

from stream_app.kafka.cluster import Offsets
from stream_app.kafka.reading import read_between, span_of
from stream_app.routing.dead_letters import DeadLetter, read_dead_letter
from stream_app.routing.ledger import LedgerEntry, decode_entry
from stream_app.topology import DEAD_LETTER, LEDGER, Deployment


async def dead_letters(deployment: Deployment, role: str = DEAD_LETTER) -> AsyncGenerator[DeadLetter, None]:
    """Every dead letter that is now on the topic with this role."""
    span = await span_of(deployment.cluster, deployment.topic(role))
    async with contextlib.aclosing(span.read()) as records:
        async for record in records:
            if letter := read_dead_letter(record.message()):
                yield letter


async def has_letter_from(deployment: Deployment, offsets: Mapping[int, range]) -> bool:
    """Whether any input message at these offsets, given by partition, was refused."""
    async with contextlib.aclosing(dead_letters(deployment)) as letters:
        async for letter in letters:
            if letter.stamp.offset in offsets.get(letter.stamp.partition, ()):
                return True
    return False


async def ledger_ends(deployment: Deployment) -> Offsets:
    """The offsets at which the ledger's changelog ends now."""
    return await deployment.cluster.settled_ends(deployment.topic(LEDGER).all_partitions)


async def entries_since(deployment: Deployment, starts: Offsets) -> dict[str, LedgerEntry]:
    """The ledger entries written since `starts`, by id. A re-sent work has one too, as its stamp changes."""
    rows = read_between(deployment.cluster.connection, starts, await ledger_ends(deployment))
    return {row.key.decode(): decode_entry(row.value) async for row in rows if row.key and row.value}
