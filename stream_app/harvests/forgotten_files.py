"""Recognising the files that a deployment took while it had format 1, which remembered none.

Until a user has marked those files as taken, each new file is checked for records that would put back an
older version of a work.
"""

import contextlib
from collections.abc import AsyncIterable

import xxhash

from stream_app.errors import Denied
from stream_app.harvests.files import FileBatch
from stream_app.harvests.rehearsal import Rehearsal
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.following import Follower
from stream_app.kafka.reading import OnProgress, span_of
from stream_app.records.refusal import Refusal
from stream_app.routing.decide import is_current
from stream_app.routing.headers import RESTORED_HEADER
from stream_app.routing.ledger import decode_entry
from stream_app.topology import LEDGER, WORKS, Topology, look_up


async def predates_harvests(cluster: Cluster, topology: Topology) -> bool:
    """Whether the ledger has a work that came in no harvest, as all those of format 1 did."""
    deployment = await look_up(cluster, topology, WORKS)
    ends = await cluster.written_ends(deployment.partitions(WORKS))
    if not any(ends.values()):
        return False  # So a client who may only publish can start a deployment.
    async with contextlib.aclosing(Follower(topology.name(LEDGER)).read(cluster)) as rows:
        async for row in rows:
            if row.value and decode_entry(row.value).harvest is None:
                return True
    return False


async def outdated_records(
    rehearsal: Rehearsal, batches: AsyncIterable[FileBatch], on_progress: OnProgress
) -> dict[str, int]:
    """Count, for each file, the records that would change a known work and that were sent before.

    If the input cannot tell what was sent before, every record that would change a known work counts.
    """
    execute = rehearsal.database.execute
    execute("CREATE TABLE changing (digest PRIMARY KEY, file, was_sent DEFAULT 0) WITHOUT ROWID")
    async for batch in batches:
        source = batch.source.encode(errors="backslashreplace")
        for raw in batch.records:
            with contextlib.suppress(Refusal):
                record = raw.parse()
                row = rehearsal.ledger.get(record.id.encode())
                version = decode_entry(row).version if row else None
                if row and not (version and is_current(record, version)):
                    digest = xxhash.xxh3_128_digest(raw.value)
                    execute("INSERT OR IGNORE INTO changing (digest, file) VALUES (?, ?)", (digest, source))
    has_any = execute("SELECT 1 FROM changing LIMIT 1").fetchall()
    if has_any and not await _mark_sent(rehearsal, on_progress):
        execute("UPDATE changing SET was_sent = 1")
    by_file = execute("SELECT file, count(*) FROM changing WHERE was_sent GROUP BY file")
    return {file.decode(): records for file, records in by_file}


async def _mark_sent(rehearsal: Rehearsal, on_progress: OnProgress) -> bool:
    """Look for the changing records in the input. Returns False if that does not have all that was sent."""
    deployment = rehearsal.deployment
    with contextlib.suppress(Denied):
        span = await span_of(deployment.cluster, deployment.topic(WORKS))
        if any(span.starts.values()):
            return False
        async with contextlib.aclosing(span.read(on_progress)) as records:
            async for record in records:
                if RESTORED_HEADER in dict(record.headers):
                    return False
                digest = xxhash.xxh3_128_digest(record.value or b"")
                rehearsal.database.execute("UPDATE changing SET was_sent = 1 WHERE digest = ?", [digest])
        return True
    return False
