"""The migration from format 1, whose ledger lacks each work's kept members, votes and title.

They are read from the routed records. A row that has them is left alone, so it is safe to repeat.
"""

import contextlib
from collections.abc import AsyncIterator, Sequence
from typing import Final

import xxhash
from aiokafka import TopicPartition
from msgspec.structs import replace

from stream_app.kafka.reading import ends_after_transactions, reader
from stream_app.messages import KafkaRecord, TableLike
from stream_app.policy.model import Policy
from stream_app.records.parsing import Record, parse_stored
from stream_app.records.refusal import Refusal
from stream_app.records.titles import Titles, title_digest
from stream_app.routing.harvests import HarvestTally, Membership
from stream_app.routing.kept import CLEARED, kept_of
from stream_app.routing.ledger import Version, decode_entry, encode_entry, short_votes
from stream_app.routing.routed import body_of
from stream_app.topology import Deployment
from stream_app.triage.result import Route
from stream_app.triage.rules import triage_record

_CHUNK_RECORDS: Final = 2000
_ANY_POLICY: Final = Policy()  # No setting changes the votes.


async def routed_records(deployment: Deployment, partition: int) -> AsyncIterator[Sequence[KafkaRecord]]:
    """Yield all that is on one partition of the routed topics, a chunk at a time."""
    cluster = deployment.cluster
    partitions = [TopicPartition(deployment.topology.name(route), partition) for route in Route]
    ends = await ends_after_transactions(cluster, partitions)
    async with reader(cluster.connection, await cluster.start_offsets(partitions)) as source:
        async for _, records in source.read_to(ends, chunk=_CHUNK_RECORDS):
            yield records


def migrate(routed: Sequence[KafkaRecord], ledger: TableLike, harvests: HarvestTally, now: int) -> None:
    """Fill in the ledger's row for each of these records that is its work's current version.

    The harvests table learns of their model versions, so that no later harvest seems to bring one of those.
    """
    records = [(each.key, each.value) for each in routed if each.key and each.value]
    written = {}
    for (work_id, value), row in zip(records, ledger.get_many([key for key, _ in records]), strict=True):
        entry = decode_entry(row) if row else None
        if entry is None or entry.version is None or entry.version.votes is not None:
            continue
        with contextlib.suppress(ValueError, Refusal):  # No worker wrote it, or only an earlier one could.
            body = body_of(value)
            if xxhash.xxh3_128_digest(body) != entry.version.digest:
                continue
            record = parse_stored(body)
            version = _filled_in(entry.version, record)
            entry = replace(entry, titles=Titles(title_digest(record.work.title)))
            row = encode_entry(replace(entry, version=version))
            if len(work_id) + len(row) > ledger.max_message_bytes:
                row = encode_entry(replace(entry, version=replace(version, kept=CLEARED)))
            written[work_id] = row
            if model := version.facts.model_version:
                time = min(max(entry.stamp.timestamp, 0), now)
                harvests.note_model(Membership(None, time, is_counted=False), model)
    ledger.update(written)


def _filled_in(version: Version, record: Record) -> Version:
    votes = short_votes(bytes(triage_record(record, _ANY_POLICY).votes))
    return replace(version, votes=votes, kept=kept_of(record, is_whole=False))
