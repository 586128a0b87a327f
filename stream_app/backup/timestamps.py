"""The timestamps of restored messages: choosing them, and checking that the topics accept them."""

import math
from collections.abc import Collection, Iterable
from typing import Final, NamedTuple

from stream_app.backup.file import INPUT_PARTS, Item
from stream_app.errors import Failure
from stream_app.kafka.cluster import TopicInfo
from stream_app.routing.stamps import MAX_AHEAD_MS, NO_TIME
from stream_app.topology import VERDICTS
from stream_app.verdicts.verdict import read_ignoring_clock

_NO_LIMIT: Final = 2**63 - 1
_WRITING_MS: Final = 15 * 60 * 1000  # How much older a message may get before it is written.
_EITHER_WAY: Final = "message.timestamp.difference.max.ms"  # Kafka had only this one before 3.6.


class _Limit(NamedTuple):
    """How far from the broker's clock a timestamp may be in one direction, and the setting that says so."""

    ms: float
    setting: str


def restored_timestamp(item: Item, now: int, *, expires: bool) -> int:
    """The timestamp to write an item with. `expires` says whether its topic deletes old messages."""
    is_believed = 0 <= item.timestamp <= now + MAX_AHEAD_MS
    if item.mistimed:  # The clock may have caught up, so it needs a timestamp under which it stays refused.
        has_own_time = read_ignoring_clock(item.message, NO_TIME) is not None
        return 0 if has_own_time else NO_TIME
    if item.part == VERDICTS:
        return item.timestamp if is_believed else NO_TIME
    if item.part not in INPUT_PARTS:
        return min(item.timestamp, now)
    if expires:  # Kafka goes by the timestamp, and could delete the work before it is routed.
        return now
    # A timestamp that is missing or far ahead must not outrank a later version.
    return min(item.timestamp, now) if is_believed else 0


def check_keeps_timestamps(verdicts: TopicInfo) -> None:
    """Raise `Failure` if the verdicts topic would replace each timestamp with the time of the restore."""
    if _uses_its_own_clock(verdicts):
        raise Failure(
            f"{verdicts.name} has message.timestamp.type=LogAppendTime, so verdicts would lose the "
            "times that order them. Set it to CreateTime until the restore is done."
        )


def check_takes_timestamps(
    topics: Collection[TopicInfo], stamps: Iterable[tuple[str, int]], now: int
) -> None:
    """Raise `Failure` if Kafka would refuse any of these timestamps.

    `stamps` has pairs of a topic's name and a timestamp. It is read only if a topic has a limit.
    """
    limits = {topic.name: (_limit(topic, "before"), _limit(topic, "after")) for topic in topics}
    if all(past.ms > now and future.ms >= MAX_AHEAD_MS for past, future in limits.values()):
        return
    exceeded: set[tuple[str, _Limit]] = set()
    for topic, timestamp in stamps:
        past, future = limits[topic]
        if timestamp >= 0 and now - timestamp + _WRITING_MS > past.ms:  # Kafka always takes -1, for none.
            exceeded.add((topic, past))
        if timestamp - now > future.ms:
            exceeded.add((topic, future))
    if exceeded:
        found = ", and ".join(
            f"{topic} has {limit.setting}={limit.ms:.0f}" for topic, limit in sorted(exceeded)
        )
        raise Failure(
            f"{found}, so Kafka would refuse this backup's timestamps. Nothing was written. "
            f"Set that to {_NO_LIMIT}, for example with kafka-configs.sh, and restore again."
        )


def _limit(topic: TopicInfo, direction: str) -> _Limit:
    settings = () if _uses_its_own_clock(topic) else (f"message.timestamp.{direction}.max.ms", _EITHER_WAY)
    return min((_Limit(topic.limit(name), name) for name in settings), default=_Limit(math.inf, ""))


def _uses_its_own_clock(topic: TopicInfo) -> bool:
    return topic.config.get("message.timestamp.type") == "LogAppendTime"
