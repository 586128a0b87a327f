"""Removing the retention limits that a topic inherits from its broker, as an auto-created topic does."""

import logging
import math
from collections.abc import Mapping, Sequence

from aiokafka import errors

from stream_app.errors import Failure
from stream_app.kafka.cluster import RETENTION_LIMITS, Cluster, TopicInfo
from stream_app.kafka.connection import reason_given
from stream_app.kafka.polling import poll
from stream_app.kafka.topics import PROPAGATION_SECONDS, TopicSpec

log = logging.getLogger(__name__)


async def end_inherited_expiry(
    cluster: Cluster, specs: Sequence[TopicSpec], topics: Mapping[str, TopicInfo]
) -> dict[str, TopicInfo]:
    """Remove the limits that these topics only inherit, and return all of `topics` as they are then.

    If Kafka refuses, this raises `Failure` for a topic that must keep everything. For any other it only
    warns, because stopping would leave more of its messages to expire unread.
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
