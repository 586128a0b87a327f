"""A Faust app whose agents handle batches, each in one Kafka transaction."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from pathlib import Path
from typing import Any, cast

import faust
from faust.app.base import BootStrategy
from faust.assignor import PartitionAssignor
from faust.transport.drivers.aiokafka import Consumer
from faust.types import TP, ConsumerMessage, ConsumerT, Message
from mode import Service, ServiceT

from stream_app.engine.agent import BatchAgent
from stream_app.engine.batch import Batch
from stream_app.engine.folders import state_folder
from stream_app.engine.status import Status
from stream_app.engine.store import StateFolder
from stream_app.engine.supervisor import Supervisor
from stream_app.engine.tables import Table, TableManager, Topic
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.tasks import Tasks
from stream_app.kafka.topics import TopicSpec

Batches = AsyncIterator[Batch]
AgentFunction = Callable[[Batches], Coroutine[Any, Any, None]]


class _AgentsAndTables(BootStrategy):
    """The only services of Faust's that are started. Its producer, consumer and web server are not."""

    def server(self) -> Iterable[ServiceT]:
        return [self.app.agents, self.app.topics, self.app.tables]


class BatchApp(faust.App):
    """A Faust app that leaves fetching, committing and recovery to the engine.

    Faust provides the agents and their streams, the topics, the tables and the partition assignor.
    """

    BootStrategy = _AgentsAndTables
    logger = logging.getLogger("faust")  # Otherwise Faust logs each start and stop under our name.

    def __init__(self, name: str, cluster: Cluster, data_dir: Path) -> None:
        super().__init__(
            name,
            broker="aiokafka://",
            canonical_url="none://",  # Or the assignor sends this host's name to the group.
            Table=Table,
            TableManager=TableManager,
            Topic=Topic,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )
        self.cluster = cluster
        self._data_dir = data_dir
        self.batch_agents: dict[str, BatchAgent] = {}
        self._known_partitions: set[TP] = set()

    def declare_topic(self, spec: TopicSpec) -> Topic:
        """Declare a topic that an agent reads or writes. It must exist before the app is served."""
        topic = cast(Topic, self.topic(spec.name))
        topic.name = spec.name
        topic.spec = spec
        return topic

    def declare_table(self, name: str, changelog: TopicSpec) -> Table:
        """Declare a table, whose rows are kept in the topic `changelog` and cached on the local disk."""
        return cast(Table, self.Table(name, changelog_topic=self.declare_topic(changelog)))

    def batch_agent(
        self,
        *,
        group: str,
        reads: Sequence[Topic],
        writes: Sequence[Topic],
        tables: Sequence[Table],
        checkpoint_in: Table,
    ) -> Callable[[AgentFunction], BatchAgent]:
        """A decorator that makes a function into a Faust agent that iterates over batches.

        The agent has a consumer group, transactional ids and a state folder of its own, all named after
        `group`. Its topics must have equal partition counts, and no other agent may use its tables.
        Rebalances and outages, which every agent meets, are logged only by the first.
        """

        def register(function: AgentFunction) -> BatchAgent:
            for name, other in self.batch_agents.items():
                shares_a_table = any(table.name in other.changelogs for table in tables)
                if name == function.__name__ or other.group == group or shares_a_table:
                    raise ValueError(f"{function.__name__} has the name, the group or a table of {name}")
            first = next(iter(self.batch_agents.values()), None)
            agent = self.batch_agents[function.__name__] = BatchAgent(
                group=group,
                sources=[topic.name for topic in reads],
                specs=[topic.spec for topic in (*reads, *writes, *(table.changelog for table in tables))],
                changelogs={table.name: table.changelog.name for table in tables},
                checkpoint_table=checkpoint_in.name,
                cluster=self.cluster,
                folder=StateFolder(state_folder(self._data_dir, group)),
                assignor=PartitionAssignor(self),
                deliver=self._deliver,
                status=Status(logged_by=first.status if first else None),
            )

            @self.agent(self.topic(*agent.sources, schema=_NoDecoding(), acks=False), name=function.__name__)
            async def _(stream: faust.StreamT[Batch]) -> None:
                # Faust shows a topic's events to all its readers, and a batch can be revoked in the queue.
                await function(batch async for batch in stream if batch.group == group and batch.is_wanted)

            return agent

        return register

    async def serve(self, *, skip_expired: bool = False) -> None:
        """Run every agent until cancelled. Raises `Failure`, in a group, for what no retry can mend."""
        try:
            await self.start()
            await cast(_IdleConsumer, self.consumer).subscribed.wait()
            self.flow_control.resume()
            async with Tasks() as tasks:
                for agent in self.batch_agents.values():
                    agent.skip_expired = skip_expired
                    tasks.start(Supervisor(agent).run())
                await tasks.forever()
        finally:
            await self.stop()

    async def _deliver(self, batch: Batch, topic: str) -> None:
        """Hand a whole batch to Faust as one event. Faust spends more on an event than we do on a record."""
        tp = TP(topic, batch.partition)
        if tp not in self._known_partitions:
            self._known_partitions.add(tp)
            await self.topics.on_partitions_assigned(self._known_partitions)
        message = ConsumerMessage(*tp, 0, 0.0, 0, None, None, cast(bytes, batch), None, 0, 0, tp)
        message.generation_id = self.consumer_generation_id  # A stream drops events of other generations.
        await self.topics.on_message(message)

    def _new_consumer(self) -> ConsumerT:
        return _IdleConsumer(
            self.transport,
            callback=self.topics.on_message,
            on_partitions_revoked=self._on_partitions_revoked,
            on_partitions_assigned=self._on_partitions_assigned,
            beacon=self.beacon,
        )

    def _create_directories(self) -> None:
        """Faust's data directory is not used."""


class _NoDecoding(faust.Schema[Any, Any]):
    """A schema that passes an event's value, a `Batch`, on as it is."""

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class _IdleConsumer(Consumer):
    """The consumer that Faust's streams report to. It never connects: `engine.group` does the reading."""

    def _new_consumer_thread(self) -> Any:
        self.subscribed = asyncio.Event()
        return Service()

    async def subscribe(self, topics: Iterable[str]) -> None:
        self.subscribed.set()

    def assignment(self) -> set[TP]:
        return set()
