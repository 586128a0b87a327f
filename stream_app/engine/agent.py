"""One agent as the engine runs it: its part of the topology, and the state that outlasts a rebalance."""

from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any

from faust.assignor import PartitionAssignor

from stream_app.engine.batch import Batch
from stream_app.engine.status import Status
from stream_app.engine.store import StateFolder
from stream_app.kafka.cluster import Cluster, Offsets
from stream_app.kafka.topics import TopicSpec

Transactions = Callable[[], AbstractAsyncContextManager[None]]
"""Opens a transaction that handles no input. It commits when its block ends."""


@dataclass
class BatchAgent:
    """An agent with its own consumer group, sources, tables and checkpoint. `BatchApp` creates these."""

    group: str
    sources: Sequence[str]
    specs: Sequence[TopicSpec]
    """Every topic that the agent reads or writes, its first source first."""
    changelogs: Mapping[str, str]
    """The changelog topic of each table."""
    checkpoint_table: str
    cluster: Cluster
    folder: StateFolder
    assignor: PartitionAssignor
    deliver: Callable[[Batch, str], Awaitable[None]]
    """Hands a batch to the agent's function, as an event of the named topic."""
    skip_expired: bool = False
    """Whether to go on past input that expired before it was read."""
    while_assigned: list[Callable[[], Coroutine[Any, Any, None]]] = field(default_factory=list)
    """Background tasks, which are started with each assignment and cancelled at its end."""
    migrate: Callable[[int, Transactions], Awaitable[None]] | None = None
    """Brings a partition's rows up from an earlier format, before any input. It must be safe to repeat."""
    next_offsets: Offsets = field(default_factory=dict)
    """The committed position in each source, for the partitions that this worker has open now."""
    status: Status = field(default_factory=Status)
