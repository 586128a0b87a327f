"""Writing a deployment to a backup file. It only reads from Kafka, and workers may be running or not."""

from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Final

from stream_app.backup.file import CURRENT, Item, Manifest, Writer, writing
from stream_app.backup.replacing import (
    check_nothing_lost,
    check_same_deployment,
    earlier_backup,
    refusal_to_replace,
)
from stream_app.backup.work_items import ROUTING_ROLES, WorksReader
from stream_app.errors import Failure
from stream_app.files.scratch import scratch_database
from stream_app.harvests.log import as_message
from stream_app.harvests.reader import Harvests
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.following import Follower
from stream_app.kafka.patches.batches import MAX_HELD_BYTES
from stream_app.kafka.reading import OnStep
from stream_app.messages import Message, size_of
from stream_app.policy.log import IF_LOST, stored_policy
from stream_app.policy.model import Policy
from stream_app.records.refusal import MAX_RECORD_BYTES, Code, Refusal
from stream_app.records.vocabulary import Answer
from stream_app.stats.deleted_topics import deleted_topic
from stream_app.topology import (
    ALL_ROLES,
    COMMAND_TOPICS,
    FORWARDING,
    GUIDE,
    HARVEST_LOG,
    HISTORY,
    LEDGER,
    POLICY,
    RESOLVING,
    VERDICTS,
    WORKS,
    Deployment,
    Topology,
    find,
    look_up,
)
from stream_app.triage.result import Route
from stream_app.verdicts.backlog import IF_DELETED
from stream_app.verdicts.log import Logged, VerdictLog
from stream_app.verdicts.verdict import REFUSED_HEADER, check_answers

_PLACEHOLDER: Final = Message(None, bytes(MAX_RECORD_BYTES + 1))  # Refused as too large, like its original.


@dataclass(frozen=True)
class BackupResult:
    """What a backup holds, and what it does not."""

    manifest: Manifest
    dead_letters: int
    """The records that workers had refused."""
    unreadable: int
    """The messages that were too large to read, each of which has a placeholder."""
    gaps: list[str]
    """A sentence for each thing that Kafka has lost, and that the backup therefore lacks."""


async def back_up(cluster: Cluster, topology: Topology, path: Path, on_step: OnStep) -> BackupResult:
    """Write a backup to a file. Raises `Failure`, and keeps the file, if replacing it would lose anything."""
    with earlier_backup(path) as earlier:
        if earlier is None:
            with writing(path, cluster.clock.now()) as writer:
                return await save(cluster, topology, writer, on_step)
        await find(cluster, topology, WORKS)
        await check_same_deployment(earlier, await look_up(cluster, topology, *ALL_ROLES))
        with writing(path, cluster.clock.now(), partial(check_nothing_lost, earlier)) as writer:
            saved = await save(cluster, topology, writer, on_step)
            if saved.gaps:
                raise refusal_to_replace(path, " ".join(saved.gaps))
        return saved


async def save(cluster: Cluster, topology: Topology, writer: Writer, on_step: OnStep) -> BackupResult:
    """Write all that the deployment held when this was called. It may add some of what came since."""
    deployment = await look_up(cluster, topology, *ALL_ROLES)
    has_run = any(map(deployment.has, ROUTING_ROLES))
    await find(cluster, topology, WORKS, *ROUTING_ROLES if has_run else ())
    if lost := await deleted_topic(cluster, topology, RESOLVING, VERDICTS):
        raise Failure(f"{lost} was deleted, so no backup was written. {IF_DELETED}")
    policy = await stored_policy(cluster, topology)
    largest = Counter[str]()
    unreadable = 0
    gaps: list[str] = []
    with scratch_database() as database:
        works = WorksReader(deployment, policy or Policy(), database, on_step)
        # The files come before the works, or one that is taken meanwhile could be saved without its records.
        files = _copy(deployment, HARVEST_LOG, on_step)
        # The verdicts come early, since `restore` looks for their guide first.
        verdicts = _verdicts(deployment, gaps, on_step)
        others = [
            _copy(deployment, role, on_step) for role in COMMAND_TOPICS if role not in (HARVEST_LOG, GUIDE)
        ]
        for items in (files, verdicts, works.items(), _harvest_counts(deployment), *others):
            async for item in items:
                if size_of(item.message) > MAX_HELD_BYTES:
                    item.message = _PLACEHOLDER
                    unreadable += 1
                largest[item.role] = max(largest[item.role], size_of(item.message))
                writer.add(item)
    largest |= Counter(
        dict.fromkeys((FORWARDING, *Route), works.largest_routed)
        | dict.fromkeys((LEDGER, HISTORY), works.largest_row)
    )
    limits = {
        role: int(deployment.topic(role).config["max.message.bytes"])
        for role in filter(deployment.has, ALL_ROLES)
    }
    stored = policy.model_dump_json() if policy else None
    ids = {role: deployment.topic(role).id for role in limits}
    manifest = writer.finish(topology.prefix, stored, limits, {**largest}, ids)
    gaps += [gap async for gap in _trimmed(deployment)]
    if policy is None and manifest.counts.get(CURRENT):
        gaps.append(f"{topology.name(POLICY)} has lost the policy. {IF_LOST}")
    return BackupResult(manifest, works.dead_letters, unreadable, gaps)


async def _trimmed(deployment: Deployment) -> AsyncIterator[str]:
    """Name each topic that must keep every message, and has not."""
    for role in filter(deployment.has, (VERDICTS, *COMMAND_TOPICS)):
        starts = await deployment.cluster.start_offsets(deployment.partitions(role))
        if deployment.topology[role].keeps_everything and any(starts.values()):
            advice = f" {IF_DELETED}" if role == VERDICTS else ""
            yield f"Kafka has deleted the oldest messages of {deployment.topology.name(role)}.{advice}"


async def _verdicts(deployment: Deployment, gaps: list[str], on_step: OnStep) -> AsyncIterator[Item]:
    """Yield the verdicts and then the guide, and add to `gaps` if that lacks something that they need.

    A worker must accept and refuse the same verdicts after a restore. A refusal for a work's limit of
    reviewers depends on the order, so refused verdicts go last. One for a time that was ahead depends on the
    clock, so such a verdict is flagged for `restored_timestamp`. One by an earlier guide gets a header.
    """
    log = VerdictLog(deployment.topology, existing=deployment.topics)
    used = set[tuple[str, Answer | None]]()
    if deployment.has(VERDICTS):
        report = partial(on_step, VERDICTS)
        async for logged in log.read(deployment.cluster, report, wait_for_transactions=True):
            used.update(logged.verdict.answers.items() if logged.verdict else ())
            yield _verdict_item(logged)
    for logged, code, cause in log.set_aside():
        if cause.startswith("answers"):
            yield _verdict_item(logged, refused_for=cause)
        else:
            yield _verdict_item(logged, mistimed=code == Code.INVALID_FIELD)
    choices = (await log.guides.refresh(deployment.cluster)).choices
    try:
        for question, answer in used:
            check_answers({question: answer}, choices)
    except Refusal:
        gaps.append(
            f"{deployment.topology.name(GUIDE)} has lost the question {question}, or a label of it, so a "
            "restore would refuse the verdicts that answer it. Give it again with `guide apply`."
        )
    with_guide = await look_up(deployment.cluster, deployment.topology, GUIDE)  # It may be new.
    async for item in _copy(with_guide, GUIDE, on_step):
        yield item


async def _copy(deployment: Deployment, role: str, on_step: OnStep) -> AsyncIterator[Item]:
    if deployment.has(role):
        report = partial(on_step, role)
        follower = Follower(deployment.topic(role))
        async for record in follower.read(deployment.cluster, report, wait_for_transactions=True):
            yield Item(role, record.key, record.timestamp, record.message())


async def _harvest_counts(deployment: Deployment) -> AsyncIterator[Item]:
    """Yield the harvests table as entries of the harvest log, since the restored input will not give it."""
    harvests = await Harvests(deployment.topology).refresh(deployment.cluster)
    for counts in harvests.counts_to_save():
        yield Item(HARVEST_LOG, None, deployment.clock.milliseconds(), as_message(counts))


def _verdict_item(logged: Logged, *, mistimed: bool = False, refused_for: str | None = None) -> Item:
    """Make a verdict's item. A valid verdict is partitioned by its work's id, and any other by its key."""
    record = logged.record
    address = logged.verdict.id.encode() if logged.verdict else record.key
    headers = [header for header in record.headers if header[0] != REFUSED_HEADER]
    if refused_for:
        headers.append((REFUSED_HEADER, refused_for.encode()))
    return Item(VERDICTS, address, record.timestamp, Message(record.key, record.value, headers), mistimed)
