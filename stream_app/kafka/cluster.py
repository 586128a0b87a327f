"""Questions and requests to a cluster. Each is answered within a deadline, or raises `Unavailable`."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from typing import Any, Final, TypeVar

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from stream_app.errors import Failure
from stream_app.kafka import clients
from stream_app.kafka.connection import ANSWER_SECONDS, Connection
from stream_app.kafka.metadata import MetadataWithIds
from stream_app.kafka.problems import Denied, explain
from stream_app.kafka.reaching import reach
from stream_app.kafka.unpacking import MAX_HELD_BYTES

Offsets = dict[TopicPartition, int]

_T = TypeVar("_T")
_ATTEMPT_SECONDS: Final = 4  # Short enough that a hung broker leaves time to ask another.
_SETTLE_SECONDS: Final = 1.0
_CLOSE_SECONDS: Final = 1.0


@dataclasses.dataclass(frozen=True)
class Topic:
    name: str
    id: str
    partitions: int
    config: Mapping[str, str]
    leaderless: frozenset[int]

    @property
    def room(self) -> int:
        """The largest message or batch that it takes, less what framing and compression may add."""
        limit = min(int(self.config["max.message.bytes"]), MAX_HELD_BYTES)  # Or we could not read it back.
        return limit - limit // 50 - 200  # Snappy adds up to 1.6% to text that it can barely compress.

    @property
    def all_partitions(self) -> list[TopicPartition]:
        return [TopicPartition(self.name, number) for number in range(self.partitions)]


class Cluster:
    def __init__(
        self,
        connection: Connection,
        admin: AIOKafkaAdminClient,
        committed: AIOKafkaConsumer,
        uncommitted: AIOKafkaConsumer,
    ) -> None:
        self.connection = connection
        self._admin, self._committed, self._uncommitted = admin, committed, uncommitted

    async def topics(self, names: Collection[str]) -> dict[str, Topic]:
        """Those of `names` that exist."""
        return await self._ask(lambda: self._describe(names))

    async def broker_count(self) -> int:
        return len((await self._ask(lambda: self._metadata([])))["brokers"])

    async def has_members(self, group: str) -> bool:
        """A member that died is listed until its session runs out."""
        return await self._ask(lambda: self._has_members(group))

    async def create(self, topics: list[NewTopic]) -> None:
        """A topic that someone else made in the meantime is left as it is."""
        response: Any = await self._ask(lambda: self._admin.create_topics(topics))
        for name, code, message in response.topic_errors:
            if code and code != errors.TopicAlreadyExistsError.errno:
                raise Failure(
                    f"Kafka did not create {name}: {message or errors.for_code(code).__name__} "
                    "An administrator can make the topics beforehand: see docs/operations.md."
                )

    async def start_offsets(self, partitions: Collection[TopicPartition]) -> Offsets:
        return dict(await self._ask(lambda: self._committed.beginning_offsets(partitions)))

    async def committed_ends(self, partitions: Collection[TopicPartition]) -> Offsets:
        """How far a `read_committed` reader can get now. No transaction is open below these offsets."""
        return dict(await self._ask(lambda: self._committed.end_offsets(partitions)))

    async def written_ends(self, partitions: Collection[TopicPartition]) -> Offsets:
        """The end of everything written, open transactions included."""
        return dict(await self._ask(lambda: self._uncommitted.end_offsets(partitions)))

    async def settled_ends(self, partitions: Collection[TopicPartition]) -> Offsets:
        """`committed_ends`, after a moment's wait: a commit returns before each partition has heard of it."""
        written = await self.written_ends(partitions)
        deadline = asyncio.get_running_loop().time() + _SETTLE_SECONDS
        while True:
            ends = await self.committed_ends(partitions)
            if all(ends[tp] >= written[tp] for tp in ends) or asyncio.get_running_loop().time() > deadline:
                return ends
            await asyncio.sleep(0.02)

    async def trim(self, offsets: Offsets) -> None:
        """Delete the records before each offset."""
        request = {tp: RecordsToDelete(offset) for tp, offset in offsets.items()}
        await self._ask(lambda: self._admin.delete_records(request))

    async def _metadata(self, names: Collection[str]) -> dict[str, Any]:
        try:
            response = await self._admin._send_request(MetadataWithIds(names))
        except NotImplementedError:
            raise Failure(f"Kafka at {self.connection} is too old. Use version 2.8 or later.") from None
        return response.to_object()

    async def _describe(self, names: Collection[str]) -> dict[str, Topic]:
        found = {}
        for topic in (await self._metadata(names))["topics"]:
            if topic["error_code"] == errors.UnknownTopicOrPartitionError.errno:
                continue
            if topic["error_code"]:
                raise errors.for_code(topic["error_code"])(topic["name"])
            found[topic["name"]] = topic
        resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in found]
        topics = {}
        responses: list[Any] = await self._admin.describe_configs(resources)
        for response in responses:
            for code, _, _, name, entries in response.resources:
                if code:
                    raise errors.for_code(code)(name)
                config = {entry[0]: entry[1] for entry in entries}
                partitions = found[name]["partitions"]
                leaderless = frozenset(each["partition"] for each in partitions if each["leader"] < 0)
                topics[name] = Topic(name, found[name]["id"].hex(), len(partitions), config, leaderless)
        return topics

    async def _has_members(self, group: str) -> bool:
        responses: list[Any] = await self._admin.describe_consumer_groups([group])
        [description] = responses[0].to_object()["groups"]
        if description["error_code"]:
            raise errors.for_code(description["error_code"])(group)
        return bool(description["members"])

    async def _ask(self, request: Callable[[], Awaitable[_T]]) -> _T:
        latest: Exception = TimeoutError()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(ANSWER_SECONDS):
                while True:
                    try:
                        async with asyncio.timeout(_ATTEMPT_SECONDS):
                            return await request()
                    except (errors.KafkaError, OSError) as error:
                        latest = error
                        if isinstance(error, errors.BrokerResponseError) and not error.retriable:
                            break
                    await asyncio.sleep(0.1)
        problem = explain(latest, self.connection)
        if not isinstance(problem, Denied):
            await clients.bootstrap_again(self.connection, self._admin, self._committed, self._uncommitted)
        raise problem


@contextlib.asynccontextmanager
async def connect(connection: Connection) -> AsyncIterator[Cluster]:
    way_in = await reach(connection)
    admin = AIOKafkaAdminClient(**way_in.client_options)
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            await admin.start()
        async with (
            clients.consumer(way_in) as committed,
            clients.consumer(way_in, isolation_level="read_uncommitted") as uncommitted,
        ):
            yield Cluster(connection, admin, committed, uncommitted)
    finally:
        with contextlib.suppress(OSError):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await admin.close()
