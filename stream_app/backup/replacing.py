"""Deciding whether a new backup may replace a file.

Only a backup of the same deployment is ever replaced, and only by one that lacks nothing of it.
"""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Final

import xxhash

from stream_app.backup.file import CURRENT, INPUT_PARTS, Backup, Item, Unreadable, reading
from stream_app.errors import Failure
from stream_app.files.scratch import scratch_database
from stream_app.policy.log import policy_log
from stream_app.topology import (
    ABSTRACTS,
    GUIDE,
    HARVEST_LOG,
    PRACTICE,
    QUEUES,
    REVIEWERS,
    SAMPLES,
    VERDICTS,
    Deployment,
)

_NOUNS: Final = {
    CURRENT: "works",
    HARVEST_LOG: "taken files",
    VERDICTS: "verdicts",
    SAMPLES: "messages of samples",
    QUEUES: "queues",
    REVIEWERS: "reviewers",
    GUIDE: "versions of the guide",
    PRACTICE: "practice answers",
    ABSTRACTS: "abstracts",
}


def refusal_to_replace(path: Path | str, because: str) -> Failure:
    """The error for a file that `backup` refuses to replace."""
    return Failure(f"{path} is kept as it is, and no backup was written. {because} Name another file.")


@contextlib.contextmanager
def earlier_backup(path: Path) -> Iterator[Backup | None]:
    """Open the backup that is to be replaced, if there is one. Raises `Failure` for any other file."""
    with contextlib.ExitStack() as stack:
        earlier = None
        if path.is_file() and path.stat().st_size:  # An empty file, as `mktemp` makes, has nothing to lose.
            try:
                earlier = stack.enter_context(reading(path))
            except Unreadable:
                raise refusal_to_replace(path, "It is not a backup, or it is damaged.") from None
        yield earlier


async def check_same_deployment(earlier: Backup, deployment: Deployment) -> None:
    """Raise `Failure` unless the backup is of this deployment, or this deployment was restored from it."""
    manifest = earlier.manifest
    if manifest.prefix != deployment.topology.prefix:
        raise refusal_to_replace(earlier.name, f"It is a backup of another deployment, {manifest.prefix}.")
    ids = {topic.id for topic in deployment.topics.values()}
    if manifest.topic_ids and ids.isdisjoint(manifest.topic_ids.values()):
        policies = await policy_log(deployment.cluster, deployment.topology)
        if policies.restore.checksum != manifest.sha256:
            raise refusal_to_replace(
                earlier.name, "It is a backup of another deployment with the same prefix."
            )


def check_nothing_lost(earlier: Backup, new: Backup) -> None:
    """Raise `Failure` if the earlier backup holds something that the new one lacks."""
    parts = {*_NOUNS}  # Not the input that was waiting, which may since have been refused.
    topic_id = earlier.manifest.topic_ids.get(ABSTRACTS)
    if topic_id and topic_id == new.manifest.topic_ids.get(ABSTRACTS):
        parts.remove(ABSTRACTS)  # It is the same topic, so any missing ones were deleted on purpose.
    held = Counter[str]()
    lost = Counter[str]()
    with scratch_database() as database:
        database.execute("CREATE TABLE seen (part, identity, is_earlier, is_safe)")
        # Of the harvest log, only the files have keys. The counts in it are derived.
        kept = (item for item in earlier.items() if item.part in parts)
        needed = (item for item in kept if item.message.key or item.part != HARVEST_LOG)
        rows = itertools.chain(
            ((*_identity(item), True, _is_deletion(item)) for item in needed),
            ((*_identity(item), False, True) for item in new.items()),
        )
        database.executemany("INSERT INTO seen VALUES (?, ?, ?, ?)", rows)
        query = "SELECT part, max(is_safe) FROM seen GROUP BY part, identity HAVING max(is_earlier)"
        for part, is_safe in database.execute(query):
            held[part] += 1
            lost[part] += not is_safe
    losses = [f"{count:,} of its {held[part]:,} {_NOUNS[part]}" for part, count in (+lost).items()]
    if earlier.manifest.policy and not new.manifest.policy:
        losses.append("its policy")
    if losses:
        raise refusal_to_replace(earlier.name, f"The deployment has lost {' and '.join(losses)}.")


def _is_deletion(item: Item) -> bool:
    """Whether it is an abstract's tombstone, with which Kafka drops the abstract too."""
    return item.part == ABSTRACTS and item.message.value is None


def _identity(item: Item) -> tuple[str, bytes]:
    """Return an item's part, and the bytes by which a later backup is searched for it.

    A work stays known through revisions and withdrawal, and an entry such as a reviewer's keeps its key.
    """
    if item.part in INPUT_PARTS:
        return CURRENT, item.address or b""
    if item.part in (VERDICTS, SAMPLES, GUIDE, PRACTICE):
        return item.part, xxhash.xxh3_128_digest(item.message.value or b"")
    return item.part, item.message.key or b""
