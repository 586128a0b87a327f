"""Reading the dead letters, the ledger and the input back from Kafka. No worker needs to be running."""

import contextlib
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable, Mapping

from aiokafka import TopicPartition

from stream_app.kafka.cluster import Offsets
from stream_app.kafka.reading import read_at, read_between, span_of
from stream_app.messages import Message
from stream_app.routing.changes import Inputs
from stream_app.routing.dead_letters import DeadLetter, read_dead_letter
from stream_app.routing.ledger import LedgerEntry, decode_entry
from stream_app.routing.stamps import Stamp
from stream_app.topology import DEAD_LETTER, LEDGER, WORKS, Deployment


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


async def input_at(deployment: Deployment, stamps: Iterable[Stamp], role: str = WORKS) -> Inputs:
    """Read the messages with these stamps from an input topic. None stands for one that it no longer has."""
    topic = deployment.topic(role)
    found: dict[Stamp, Message | None] = dict.fromkeys(stamps)
    offsets = defaultdict[TopicPartition, set[int]](set)
    for stamp in found:
        if stamp.partition in range(topic.partitions):
            offsets[TopicPartition(topic.name, stamp.partition)].add(stamp.offset)
    async for record in read_at(deployment.cluster.connection, offsets):
        for stamp in found.keys() & {Stamp.of(record), Stamp.of(record).without_time()}:
            found[stamp] = record.message()
    return found


async def ledger_ends(deployment: Deployment) -> Offsets:
    """The offsets at which the ledger's changelog ends now."""
    return await deployment.cluster.settled_ends(deployment.topic(LEDGER).all_partitions)


async def entries_since(deployment: Deployment, starts: Offsets) -> dict[str, LedgerEntry]:
    """The ledger entries written since `starts`, by id. A re-sent work has one too, as its stamp changes."""
    rows = read_between(deployment.cluster.connection, starts, await ledger_ends(deployment))
    return {row.key.decode(): decode_entry(row.value) async for row in rows if row.key and row.value}
