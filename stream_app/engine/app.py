"""A Faust app whose agent handles batches, each in one Kafka transaction."""

import asyncio
import dataclasses
import logging
from collections.abc import Iterable
from typing import Any, NoReturn, cast

import faust
from aiokafka import TopicPartition
from faust.app.base import BootStrategy
from faust.assignor import PartitionAssignor
from faust.transport.drivers.aiokafka import Consumer
from faust.types import TP, ConsumerMessage, ConsumerT, Message, TopicT
from mode import Service, ServiceT

from stream_app.engine.batch import Batch
from stream_app.engine.folder import StateFolder
from stream_app.engine.layout import Layout
from stream_app.engine.status import Status
from stream_app.engine.supervisor import Supervisor
from stream_app.engine.tables import Table, Tables
from stream_app.engine.tenure import Context
from stream_app.kafka.cluster import Cluster

Batches = faust.StreamT[Batch]


class _Undecoded(faust.Schema[Any, Any]):
    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class _SubscriptionOnly(Consumer):
    """Faust's streams need a consumer to report to. This one never connects: `Member` does the reading."""

    def _new_consumer_thread(self) -> Any:
        self.subscribed = asyncio.Event()
        return Service()

    async def subscribe(self, topics: Iterable[str]) -> None:
        self.subscribed.set()

    def assignment(self) -> set[TP]:
        return set()


class _AgentsAndTables(BootStrategy):
    def server(self) -> Iterable[ServiceT]:
        return [self.app.agents, self.app.topics, self.app.tables]


class BatchApp(faust.App):
    """Faust brings the agent, its stream, the tables and the assignor. Its web routes are never started."""

    BootStrategy = _AgentsAndTables
    logger = logging.getLogger("faust")  # Or Faust logs each start and stop under our name.

    def __init__(self, cluster: Cluster, layout: Layout, folder: StateFolder, *, url: str | None) -> None:
        """`url` is where this worker serves HTTP. The assignor tells the other workers."""
        super().__init__(
            layout.group,
            broker="aiokafka://",
            canonical_url=url or "none://",
            Table=Table,
            TableManager=Tables,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )
        self._cluster, self._layout, self._folder = cluster, layout, folder
        self.status = Status()

    def table(self, name: str, *, changelog: str) -> Table:
        self._layout = dataclasses.replace(
            self._layout, changelogs={**self._layout.changelogs, name: changelog}
        )
        options = {"folder": self._folder}
        return cast(Table, self.Table(name, changelog_topic=self.topic(changelog), options=options))

    def batches(self, *topics: str) -> TopicT:
        """The channel for the app's agent. One batch holds records of the same partition of each topic."""
        self._layout = dataclasses.replace(self._layout, sources=topics)
        return self.topic(*topics, schema=_Undecoded(), acks=False)

    def row(self, table: str, partition: int, key: bytes) -> bytes | None:
        """A committed row of a partition that this worker works on."""
        return cast(Table, self.tables[table]).get((partition, key))

    def url_of_owner(self, partition: int) -> str | None:
        """Where the last rebalance said that its worker serves HTTP, if it does."""
        for url, owned in cast(PartitionAssignor, self.assignor).external_topics_metadata().items():
            if url.startswith("http") and partition in owned.get(self._layout.sources[0], ()):
                return url
        return None

    async def serve(self, *, skip_expired: bool = False) -> NoReturn:
        """Work until cancelled. Raises `Failure` for what no retry can mend."""
        context = Context(self._cluster, self._layout, self._folder, self, self.status, skip_expired)
        try:
            await self.start()
            await cast(_SubscriptionOnly, self.consumer).subscribed.wait()
            self.flow_control.resume()
            await Supervisor(context, self.assignor).run()
        finally:
            await self.stop()

    async def assign(self, partitions: set[TopicPartition]) -> None:
        await self.topics.on_partitions_assigned({TP(*tp) for tp in partitions})

    async def deliver(self, batch: Batch) -> None:
        """One event for the whole batch: Faust spends more on an event than we do on a record."""
        tp = TP(self._layout.sources[0], batch.partition)
        message = ConsumerMessage(*tp, 0, 0.0, 0, None, None, cast(bytes, batch), None, 0, 0, tp)
        message.generation_id = self.consumer_generation_id  # A stream drops events of any other.
        await self.topics.on_message(message)

    def _new_consumer(self) -> ConsumerT:
        return _SubscriptionOnly(
            self.transport,
            callback=self.topics.on_message,
            on_partitions_revoked=self._on_partitions_revoked,
            on_partitions_assigned=self._on_partitions_assigned,
            beacon=self.beacon,
        )

    def _create_directories(self) -> None:
        pass
