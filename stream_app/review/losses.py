"""Telling a topic that was deleted from one that never had a verdict, by the verdict agent's checkpoints."""

import contextlib
from typing import Final

from stream_app.engine.checkpoint import CHECKPOINT_KEY, decode_checkpoint
from stream_app.errors import Denied
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.snapshot import snapshot_of
from stream_app.topology import VERDICT_TOTALS, VERDICTS, Topology

WHAT_TO_DO: Final = "See “If a topic is deleted” in docs/verdicts.md."


async def lost_topic(cluster: Cluster, topology: Topology, *roles: str) -> str | None:
    """Name one of these topics that was deleted after verdicts were resolved, even if it was made anew.

    Returns None if there is none, or we have no right to tell.
    """
    names, totals = [*map(topology.name, roles)], topology.name(VERDICT_TOTALS)
    with contextlib.suppress(Denied):
        if totals in (topics := await cluster.topics([*names, totals])):
            rows = (await snapshot_of(cluster, topics[totals])).read()
            latest = {row.partition: row.value async for _, row in rows if row.key == CHECKPOINT_KEY}
            checkpoints = map(decode_checkpoint, filter(None, latest.values()))
            if used := next((each for each in checkpoints if each.offsets[topology.name(VERDICTS)]), None):
                kept = {name for name, topic in topics.items() if topic.id == used.topic_ids.get(name)}
                return next((name for name in names if name not in kept), None)
    return None
