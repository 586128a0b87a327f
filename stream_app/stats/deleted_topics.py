"""Telling a topic that was deleted from one that was never used, by an agent's checkpoints."""

import contextlib
from typing import Final

from stream_app.engine.checkpoint import CHECKPOINT_KEY, Checkpoint, decode_checkpoint
from stream_app.errors import Denied
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.reading import read_between, span_of
from stream_app.topology import AgentRoles, Topology

_LAST_ROWS: Final = 1000  # Each transaction writes a checkpoint, and fewer totals than this.


async def deleted_topic(cluster: Cluster, topology: Topology, agent: AgentRoles, *roles: str) -> str | None:
    """Name one of an agent's topics that was deleted after it had handled input, even if it was made anew.

    Returns None if there is none, or we have no right to tell.
    """
    names = [*map(topology.name, roles)]
    totals = topology.name(agent.totals)
    with contextlib.suppress(Denied):
        topics = await cluster.topics([*names, totals])
        checkpoints = await _latest_checkpoints(cluster, topics[totals]) if totals in topics else []
        for checkpoint in checkpoints:
            if checkpoint.offsets[topology.name(agent.input)]:
                kept = {name for name, topic in topics.items() if topic.id == checkpoint.topic_ids.get(name)}
                return next((name for name in names if name not in kept), None)
    return None


async def _latest_checkpoints(cluster: Cluster, totals: TopicInfo) -> list[Checkpoint]:
    whole = await span_of(cluster, totals)
    starts = {tp: max(whole.starts[tp], end - _LAST_ROWS) for tp, end in whole.ends.items()}
    rows = read_between(cluster.connection, starts, whole.ends)
    latest = {row.partition: row.value async for row in rows if row.key == CHECKPOINT_KEY}
    return [decode_checkpoint(value) for value in latest.values() if value]
