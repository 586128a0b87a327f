"""Creating topics, seeing that their settings lose no data, and trimming one that has been read."""

import asyncio
import itertools
import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Final, NoReturn

from aiokafka import errors
from aiokafka.admin import NewTopic

from stream_app.errors import Failure, Unavailable
from stream_app.kafka.cluster import RETENTION_LIMITS, Cluster, Offsets, TopicInfo
from stream_app.kafka.connection import ANSWER_SECONDS, reason_given
from stream_app.kafka.polling import poll

log = logging.getLogger(__name__)

PROPAGATION_SECONDS: Final = 5.0  # How long a change to a topic may take to reach every broker.

_TRIM_SECONDS: Final = 10.0
_MAX_ATTEMPTS: Final = 100  # To find the settings that a service refuses.
_MAX_DEFAULT_REPLICATION: Final = 3
_MIN_MESSAGE_BYTES: Final = 8 * 1024  # Any stats row fits in this, and any dead letter's explanation.

_REFUSED_SETTINGS: Final = (
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidRequestError,
)
_ESSENTIAL: Final = ("cleanup.policy", "retention.ms")  # No topic is created without these.
# What it costs if a topic has less than we asked for. Any other setting only tunes disk use and speed.
_COSTS: Final = {
    "retention.ms": "Kafka deletes older messages, read or not",
    "retention.bytes": "Kafka deletes the oldest messages beyond that size, read or not",
    "min.insync.replicas": "losing a broker can lose committed messages",
    "delete.retention.ms": "a consumer that is away for longer can miss tombstones",
    "min.compaction.lag.ms": "a consumer that is further behind sees only the latest message of each key",
    "max.message.bytes": "the largest messages do not fit whole",
}


class NotCreated(Failure):
    """Kafka refused to create a topic."""


@dataclass(frozen=True)
class TopicSpec:
    """A topic that is needed, and what is required of it."""

    name: str
    config: Mapping[str, str]
    """The settings that it is created with. An existing topic must have the same `cleanup.policy`."""
    keeps_everything: bool = False
    """Whether expiry by age or size would lose data that exists nowhere else."""
    replaceable: bool = False
    """Whether an operator may delete it and have it created again, without harm to the counts."""
    if_mismatched: str = (
        "They must match, and cannot change once works are counted: "
        "see “Starting anew” in docs/operations.md."
    )
    """The advice to give if it has the wrong number of partitions."""


async def create_missing(
    cluster: Cluster, specs: Sequence[TopicSpec], partitions: int, replication: int | None
) -> dict[str, TopicInfo]:
    """Create the topics that do not exist, and describe all of them. An existing topic is never altered."""
    names = [spec.name for spec in specs]
    topics = await cluster.topics(names)
    missing = [spec for spec in specs if spec.name not in topics]
    if not missing:
        return topics
    replicas = replication or min(await cluster.broker_count(), _MAX_DEFAULT_REPLICATION)
    # With three replicas a write waits for two, so losing a leader loses nothing that was committed.
    durability = {"min.insync.replicas": "2"} if replicas >= 3 else {}
    wanted = [
        NewTopic(spec.name, partitions, replicas, None, {**durability, **spec.config}) for spec in missing
    ]
    refusals = await cluster.create(wanted)
    for topic in wanted:
        if topic.name in refusals:
            await _create_with_fewer_settings(cluster, topic, refusals[topic.name])
    topics = await poll(lambda: cluster.topics(names), until=set(names).issubset, seconds=ANSWER_SECONDS)
    if len(topics) < len(names):
        raise Unavailable(f"Kafka at {cluster.connection} does not list the topics that it just created.")
    _log_ignored_settings(wanted, topics, cluster.ignored_settings)
    return topics


async def _create_with_fewer_settings(
    cluster: Cluster, topic: NewTopic, refusal: errors.BrokerResponseError
) -> None:
    """Retry a refused topic, leaving out as few of its settings as possible. Raises `NotCreated`.

    Each managed service words its refusals differently, so the settings at fault are found by trying.
    """
    config = topic.topic_configs
    optional = [setting for setting in config if setting not in _ESSENTIAL]
    subsets = (choice for n in range(1, len(optional)) for choice in itertools.combinations(optional, n))
    choices = itertools.chain(itertools.islice(subsets, _MAX_ATTEMPTS), [tuple(optional)])
    while isinstance(refusal, _REFUSED_SETTINGS) and (left_out := next(choices, None)):
        fewer = {setting: value for setting, value in config.items() if setting not in left_out}
        attempt = NewTopic(topic.name, topic.num_partitions, topic.replication_factor, None, fewer)
        refusals = await cluster.create([attempt])
        if not refusals:
            return
        refusal = refusals[topic.name]
    raise NotCreated(
        f"Kafka did not create {topic.name}: {reason_given(refusal)}. "
        "An administrator can make the topics beforehand: see docs/clusters.md."
    )


def _log_ignored_settings(
    wanted: Sequence[NewTopic], topics: Mapping[str, TopicInfo], logged: set[str]
) -> None:
    """Log the settings that new topics did not get. Some services accept one, then ignore or cap it.

    `logged` has the tuning settings that were named before, and gains those that are named now.
    """
    tuning: set[str] = set()
    costly: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for topic in wanted:
        created = topics[topic.name]
        for setting, asked in topic.topic_configs.items():
            got = created.config.get(setting) or "unknown"
            if got == asked:
                continue
            if setting not in _COSTS or asked == "0":
                tuning.add(setting)
            elif created.limit(setting, default=0) < (math.inf if asked == "-1" else int(asked)):
                costly[setting, asked, got].append(topic.name)
    if settings := ", ".join(sorted(tuning - logged)):
        logged |= tuning
        log.info("Kafka did not take our %s, and uses its own. That only costs disk and time.", settings)
    for (setting, asked, got), names in costly.items():
        log.warning(
            "Kafka did not take %s=%s for %s. Its own value is %s, so %s.",
            *(setting, asked, ", ".join(names), got, _COSTS[setting]),
        )


async def end_inherited_expiry(
    cluster: Cluster, specs: Sequence[TopicSpec], topics: Mapping[str, TopicInfo]
) -> dict[str, TopicInfo]:
    """Remove the retention limits that these topics only inherit from the broker, as auto-created ones do.

    Returns all of `topics` as they are then. If Kafka refuses, this raises `Failure` for a topic that must
    keep everything. For any other it only warns: stopping would leave more of its messages to expire unread.
    """
    current = dict(topics)
    for spec in specs:
        if limits := _inherited_limits(spec, topics[spec.name]):
            current[spec.name] = await _remove_limits(cluster, spec, topics[spec.name], limits)
    return current


def _inherited_limits(spec: TopicSpec, topic: TopicInfo) -> list[str]:
    if "delete" not in topic.config["cleanup.policy"]:
        return []
    return [
        setting
        for setting in RETENTION_LIMITS
        if spec.config.get(setting) == "-1"
        and setting not in topic.own_settings
        and topic.limit(setting) < math.inf
    ]


async def _remove_limits(
    cluster: Cluster, spec: TopicSpec, topic: TopicInfo, limits: Sequence[str]
) -> TopicInfo:
    inherited = " and ".join(f"{setting}={topic.config[setting]}" for setting in limits)
    unlimited = ",".join(f"{setting}=-1" for setting in limits)
    refusal = await cluster.alter(topic.name, dict.fromkeys(limits, "-1"))
    if refusal is None and (changed := await _wait_for_change(cluster, spec)):
        log.info(
            "Set %s on %s, so that its messages never expire. It had the broker's default %s.",
            *(unlimited, topic.name, inherited),
        )
        return changed
    problem = (
        f"{topic.name} has the broker's default {inherited}, so Kafka deletes its old messages, read or not. "
        f"{_why_unchanged(refusal)} To keep them, an administrator can run: kafka-configs.sh "
        f"--bootstrap-server {cluster.connection} --alter --topic {topic.name} --add-config {unlimited}"
    )
    if spec.keeps_everything:
        raise Failure(problem)
    log.warning("%s", problem)
    return topic


async def _wait_for_change(cluster: Cluster, spec: TopicSpec) -> TopicInfo | None:
    """Describe the topic once its change shows. Returns None if it never does, as some services ignore it."""

    def has_changed(topics: Mapping[str, TopicInfo]) -> bool:
        return spec.name in topics and not _inherited_limits(spec, topics[spec.name])

    topics = await poll(lambda: cluster.topics([spec.name]), until=has_changed, seconds=PROPAGATION_SECONDS)
    return topics[spec.name] if has_changed(topics) else None


def _why_unchanged(refusal: errors.KafkaError | None) -> str:
    if refusal is None:
        return "Kafka ignored our change."
    if isinstance(refusal, errors.TopicAuthorizationFailedError):
        return "To change that, this command needs the right AlterConfigs on the topic."
    return f"Kafka refused our change: {reason_given(refusal)}."


def check_topics(specs: Sequence[TopicSpec], topics: Mapping[str, TopicInfo]) -> None:
    """Raise `Failure` unless all topics have the first one's partition count, and settings that suit them."""
    for spec in specs:
        check_topic(spec, topics[spec.name], topics[specs[0].name])


def check_topic(spec: TopicSpec, topic: TopicInfo, reference: TopicInfo) -> None:
    """Raise `Failure` unless a topic has as many partitions as `reference`, and settings that suit it."""

    def needs(setting: str, value: object, because: str) -> Failure:
        return Failure(
            f"{topic.name} has {setting}={topic.config[setting]}, {because}. "
            f"Set {setting}={value} on it, for example with kafka-configs.sh."
        )

    if topic.partitions != reference.partitions:
        raise Failure(
            f"{spec.name} has {topic.partitions} partitions, "
            f"but {reference.name} has {reference.partitions}. {spec.if_mismatched}"
        )
    wanted = spec.config["cleanup.policy"]
    if topic.config["cleanup.policy"] != wanted:
        raise needs("cleanup.policy", wanted, "under which Kafka would drop messages that are still needed")
    for setting in RETENTION_LIMITS:
        if spec.keeps_everything and topic.limit(setting) < math.inf:
            raise needs(setting, -1, "but it must keep its messages")
    if int(topic.config["max.message.bytes"]) < _MIN_MESSAGE_BYTES:
        raise needs("max.message.bytes", spec.config.get("max.message.bytes", 2**20), "which is too small")


async def keep_trimmed(cluster: Cluster, topic: str, next_offsets: Offsets) -> NoReturn:
    """Every few seconds, delete the topic's records before `next_offsets`, which the caller keeps current."""
    trimmed: Offsets = {}
    warned = False
    while True:
        await asyncio.sleep(_TRIM_SECONDS)
        due = {tp: at for tp, at in next_offsets.items() if tp.topic == topic and at > trimmed.get(tp, 0)}
        try:
            if due:
                await cluster.trim(due)
            trimmed |= due
        except Unavailable as problem:
            if not warned:
                log.warning("%s is not being trimmed, which only costs disk. %s", topic, problem)
            warned = True
