"""A cluster's admin API: describing, creating, changing and deleting topics, and looking up offsets."""

import asyncio
import contextlib
import dataclasses
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from functools import cached_property
from operator import attrgetter
from typing import Any, Final, TypeVar

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from stream_app.clock import Clock
from stream_app.errors import Denied, Failure
from stream_app.kafka import clients
from stream_app.kafka.connection import ANSWER_SECONDS, Connection, explain_error
from stream_app.kafka.patches.batches import MAX_HELD_BYTES
from stream_app.kafka.patches.clients import look_for_leaders
from stream_app.kafka.patches.deleting import delete_group
from stream_app.kafka.patches.metadata import metadata_with_ids
from stream_app.kafka.patches.settings import set_on_topic
from stream_app.kafka.polling import poll

Offsets = dict[TopicPartition, int]

RETENTION_LIMITS: Final = ("retention.ms", "retention.bytes")

_T = TypeVar("_T")
_ATTEMPT_SECONDS: Final = 4  # Short enough that a hung broker leaves time to ask another.
_SETTLE_SECONDS: Final = 1.0
_CLOSE_SECONDS: Final = 1.0
_DYNAMIC_TOPIC_CONFIG: Final = 1  # Kafka's code for the source of a setting that was made on the topic.
_MAY_DELETE: Final = 1 << 6  # Among a topic's authorised operations.


@dataclasses.dataclass(frozen=True)
class TopicInfo:
    """Kafka's description of a topic at one moment. `leaderless` has the partitions that cannot be served."""

    name: str
    id: str
    partitions: int
    config: Mapping[str, str]
    leaderless: frozenset[int]
    own_settings: frozenset[str] = frozenset()
    """The settings that were made for this topic. The rest of `config` is the broker's defaults."""
    replicas: int | None = None

    @cached_property
    def max_message_bytes(self) -> int:
        """The largest batch to send: `max.message.bytes`, less what framing and compression may add."""
        limit = min(int(self.config["max.message.bytes"]), MAX_HELD_BYTES)  # We read back no more.
        return limit - limit // 50 - 200  # Snappy adds up to 1.6% to text that it can barely compress.

    @property
    def is_compacted(self) -> bool:
        """Whether Kafka may drop all but the latest record of each key."""
        return "compact" in self.config.get("cleanup.policy", "compact")

    @property
    def tombstone_seconds(self) -> float:
        """How long compaction keeps a tombstone. Kafka's default applies if the broker reports none."""
        if not self.is_compacted:
            return math.inf
        return self.limit("delete.retention.ms", default=86_400_000) / 1000

    def limit(self, setting: str, default: float = math.inf) -> float:
        """A limit on time or size, or `default` if it is not reported. A negative one is infinite."""
        value = float(self.config.get(setting) or default)
        return math.inf if value < 0 else value

    @property
    def all_partitions(self) -> list[TopicPartition]:
        """Every partition of the topic."""
        return [TopicPartition(self.name, number) for number in range(self.partitions)]

    def has_changed_since(self, earlier: "TopicInfo") -> bool:
        """Whether the topic was created again, or has another partition count or size limit."""
        traits = attrgetter("id", "partitions", "max_message_bytes")
        return traits(self) != traits(earlier)


@dataclasses.dataclass(eq=False)
class Cluster:
    """A connected cluster. Each method retries for `ANSWER_SECONDS`, and then raises `Unavailable`."""

    connection: Connection
    clock: Clock
    """The clock for all code that uses this cluster."""
    _admin: AIOKafkaAdminClient
    _committed: AIOKafkaConsumer
    _uncommitted: AIOKafkaConsumer
    ignored_settings: set[str] = dataclasses.field(default_factory=set)
    """The tuning settings that Kafka ignored on new topics, so that each is logged only once."""

    async def topics(self, names: Collection[str]) -> dict[str, TopicInfo]:
        """Describe those of the named topics that exist."""
        return await self._retry(lambda: self._describe(names)) if names else {}

    async def topic_names(self) -> set[str]:
        """Name every topic that our ACLs let us see."""
        return set(await self._retry(self._admin.list_topics))

    async def id(self) -> str:
        """The cluster's own id, which is the same by whichever address it is reached."""
        return str((await self._retry(lambda: self._metadata([])))["cluster_id"])

    async def broker_count(self) -> int:
        """The number of live brokers."""
        return len((await self._retry(lambda: self._metadata([])))["brokers"])

    async def has_members(self, group: str) -> bool:
        """Whether a consumer group has any member. One that died is listed until its session runs out."""
        return await self._retry(lambda: self._has_members(group))

    async def check_group(self, group: str) -> None:
        """Raise `Denied` if we have no right to a consumer group. On a new cluster this does not wait."""
        with contextlib.suppress(errors.KafkaError, OSError, TimeoutError):
            try:
                async with asyncio.timeout(_ATTEMPT_SECONDS):
                    await self._has_members(group)
            except errors.GroupAuthorizationFailedError:
                raise explain_error(errors.GroupAuthorizationFailedError(group), self.connection) from None

    async def create(self, topics: list[NewTopic]) -> dict[str, errors.BrokerResponseError]:
        """Create topics, and return Kafka's refusals by name. One that exists by now is left as it is."""
        response: Any = await self._retry(lambda: self._admin.create_topics(topics))
        return {
            name: errors.for_code(code)(message)
            for name, code, message in response.topic_errors
            if code and code != errors.TopicAlreadyExistsError.errno
        }

    async def alter(self, topic: str, settings: Mapping[str, str]) -> errors.KafkaError | None:
        """Give a topic these settings and keep its others. Returns Kafka's refusal, if any."""

        async def attempt() -> errors.KafkaError | None:
            refusal = await set_on_topic(self._admin, topic, settings)
            if refusal and refusal.retriable:
                raise refusal
            return refusal

        return await self._retry(attempt)

    async def undeletable(self, names: Collection[str]) -> list[str]:
        """Name those of these topics that Kafka says we have no right to delete."""
        metadata = await self._retry(lambda: metadata_with_ids(self._admin, names, with_rights=True))
        rights = {topic["name"]: topic["authorized_operations"] for topic in metadata["topics"]}
        # The bits are negative where a service does not report them.
        return sorted(name for name, bits in rights.items() if bits >= 0 and not bits & _MAY_DELETE)

    async def delete(self, names: Collection[str]) -> None:
        """Delete topics, and wait briefly until they are no longer listed. A missing one is no error."""

        async def attempt() -> None:
            response: Any = await self._admin.delete_topics(list(names))
            for name, code in response.topic_error_codes:
                if code and code != errors.UnknownTopicOrPartitionError.errno:
                    raise errors.for_code(code)(name)

        if names:
            await self._retry(attempt)
            await poll(self.topic_names, until=set(names).isdisjoint, seconds=ANSWER_SECONDS)

    async def delete_group(self, group: str) -> None:
        """Delete a consumer group with its offsets. Kafka refuses that while the group has a member."""
        await self._retry(lambda: delete_group(self._admin, group))

    async def start_offsets(self, partitions: Collection[TopicPartition]) -> Offsets:
        """The first offset that each partition still has."""
        look_for_leaders(self._committed, partitions)
        return dict(await self._retry(lambda: self._committed.beginning_offsets(partitions)))

    async def committed_ends(self, partitions: Collection[TopicPartition]) -> Offsets:
        """The offsets up to which a `read_committed` consumer can read now."""
        look_for_leaders(self._committed, partitions)
        return dict(await self._retry(lambda: self._committed.end_offsets(partitions)))

    async def written_ends(self, partitions: Collection[TopicPartition]) -> Offsets:
        """The offsets after everything that is written, open transactions included."""
        look_for_leaders(self._uncommitted, partitions)
        return dict(await self._retry(lambda: self._uncommitted.end_offsets(partitions)))

    async def settled_ends(self, partitions: Collection[TopicPartition]) -> Offsets:
        """`committed_ends`, after a short wait for a commit that has not reached every partition yet."""
        written = await self.written_ends(partitions)
        return await poll(
            lambda: self.committed_ends(partitions),
            until=lambda ends: all(ends[tp] >= written[tp] for tp in ends),
            seconds=_SETTLE_SECONDS,
            interval=0.02,
        )

    async def trim(self, offsets: Offsets) -> None:
        """Delete the records before each offset."""
        request = {tp: RecordsToDelete(offset) for tp, offset in offsets.items()}
        await self._retry(lambda: self._admin.delete_records(request))

    async def _metadata(self, names: Collection[str]) -> dict[str, Any]:
        try:
            return await metadata_with_ids(self._admin, names)
        except NotImplementedError:
            raise Failure(f"Kafka at {self.connection} is too old. Use version 2.8 or later.") from None

    async def _describe(self, names: Collection[str]) -> dict[str, TopicInfo]:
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
                topics[name] = _topic_info(found[name], entries)
        return topics

    async def _has_members(self, group: str) -> bool:
        responses: list[Any] = await self._admin.describe_consumer_groups([group])
        [description] = [found for response in responses for found in response.to_object()["groups"]]
        if description["error_code"]:
            raise errors.for_code(description["error_code"])(group)
        return bool(description["members"])

    async def _retry(self, request: Callable[[], Awaitable[_T]]) -> _T:
        last_error: Exception = TimeoutError()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(ANSWER_SECONDS):
                while True:
                    try:
                        async with asyncio.timeout(_ATTEMPT_SECONDS):
                            return await request()
                    except (errors.KafkaError, OSError) as error:
                        last_error = error
                        if isinstance(error, errors.BrokerResponseError) and not error.retriable:
                            break
                    await asyncio.sleep(0.1)
        problem = explain_error(last_error, self.connection)
        if not isinstance(problem, Denied):
            await clients.bootstrap_again(self.connection, self._admin, self._committed, self._uncommitted)
        raise problem


def _topic_info(metadata: Mapping[str, Any], settings: Collection[Any]) -> TopicInfo:
    """Join a topic's entries in the responses to Metadata and to DescribeConfigs."""
    partitions = metadata["partitions"]
    return TopicInfo(
        name=metadata["name"],
        id=metadata["id"].hex(),
        partitions=len(partitions),
        config={name: value for name, value, *_ in settings},
        leaderless=frozenset(each["partition"] for each in partitions if each["leader"] < 0),
        own_settings=frozenset(
            name for name, _, _, source, *_ in settings if source == _DYNAMIC_TOPIC_CONFIG
        ),
        replicas=min((len(each["replicas"]) for each in partitions), default=None),
    )


@contextlib.asynccontextmanager
async def connect(connection: Connection, clock: Clock | None = None) -> AsyncIterator[Cluster]:
    """Connect to a cluster for as long as the block runs. Raises `Unavailable` if no broker answers."""
    reachable = await clients.first_to_answer(connection)
    admin = AIOKafkaAdminClient(**reachable.client_options)
    try:
        await clients.start(admin, connection)
        async with (
            clients.consumer(reachable) as committed,
            clients.consumer(reachable, isolation_level="read_uncommitted") as uncommitted,
        ):
            yield Cluster(connection, clock or Clock(), admin, committed, uncommitted)
    finally:
        with contextlib.suppress(OSError):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await admin.close()
