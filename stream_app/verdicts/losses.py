"""Noticing that a topic of the verdicts was deleted, and what to tell the user then."""

from typing import Final

from stream_app.kafka.cluster import Cluster
from stream_app.stats.losses import deleted_topic
from stream_app.topology import RESOLVING, Topology

WHAT_TO_DO: Final = "See “If a topic is deleted” in docs/verdicts.md."


async def lost_topic(cluster: Cluster, topology: Topology, *roles: str) -> str | None:
    """Name one of these topics that was deleted after verdicts were resolved, as far as we can tell."""
    return await deleted_topic(cluster, topology, RESOLVING, *roles)
