"""An import's use of Kafka: reading the earlier verdicts, sending the new ones, and finding refusals."""

import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence, Set
from typing import Final

from stream_app.accuracy.topic import SampleReader
from stream_app.errors import Denied
from stream_app.kafka.following import Follower
from stream_app.kafka.reading import OnProgress
from stream_app.kafka.writing import PartitionedMessage, publisher
from stream_app.review.imports.entries import Findings
from stream_app.review.imports.history import AnswerHistory
from stream_app.routing.headers import SOURCE_HEADER
from stream_app.routing.read_back import dead_letters
from stream_app.topology import (
    LEDGER,
    VERDICT_DEAD_LETTER,
    VERDICTS,
    WORKS,
    Deployment,
    find,
    look_up,
    with_topics,
)
from stream_app.verdicts.backlog import check_verdict_topics
from stream_app.verdicts.log import VerdictLog

_AT_ONCE: Final = 10_000


async def with_verdicts_topic(deployment: Deployment, *, create: bool) -> Deployment:
    """Check the verdicts topic, or create it. Only creating it needs the right to see the input."""
    await check_verdict_topics(deployment)
    found = await look_up(deployment.cluster, deployment.topology, VERDICTS)
    if found.has(VERDICTS):
        return await with_topics(found, VERDICTS)
    found = await find(deployment.cluster, deployment.topology, WORKS)
    return await with_topics(found, VERDICTS) if create else found


async def read_history(
    deployment: Deployment, files: Sequence[Findings], on_progress: OnProgress
) -> AnswerHistory:
    """Read every earlier answer about the files' works, even behind another program's open transaction."""
    history = AnswerHistory(files, deployment.clock.milliseconds())
    log = VerdictLog(deployment.topology, existing=deployment.topics)
    async for logged in log.read(deployment.cluster, on_progress, wait_for_transactions=True):
        history.read(logged)
    return history


async def unknown_among(deployment: Deployment, ids: Set[str], on_progress: OnProgress) -> set[str] | None:
    """Pick the ids that are of no work, not even a withdrawn or a sampled one.

    Returns None if no work was routed yet. Raises `Denied` without the right to read the ledger.
    """
    ledger = Follower(deployment.topology.name(LEDGER))
    unseen: set[bytes | None] = {work_id.encode() for work_id in ids}
    has_works = False
    async with contextlib.aclosing(
        ledger.read(deployment.cluster, on_progress, wait_for_transactions=True)
    ) as rows:
        async for row in rows:
            has_works = True
            unseen.discard(row.key)
            if not unseen:
                return set()
    if not has_works:
        return None
    with contextlib.suppress(Denied):
        for sample in (await SampleReader(deployment).read()).values():
            unseen -= {work.id.encode() for work in sample.works}
    return {work_id for work_id in ids if work_id.encode() in unseen}


async def send(deployment: Deployment, messages: Sequence[PartitionedMessage]) -> Mapping[int, range]:
    """Send verdicts. Returns the offsets that they got, by partition."""
    async with publisher(deployment.cluster.connection, deployment.topic(VERDICTS)) as sender:
        for start in range(0, len(messages), _AT_ONCE):
            await sender.publish(messages[start : start + _AT_ONCE])
    return sender.offsets


async def refusals(deployment: Deployment, offsets: Mapping[int, range]) -> AsyncIterator[str]:
    """Yield the place in its file and the cause for each verdict at these offsets that a worker refused."""
    found = await look_up(deployment.cluster, deployment.topology, VERDICT_DEAD_LETTER)
    if offsets and found.has(VERDICT_DEAD_LETTER):
        async for letter in dead_letters(found, VERDICT_DEAD_LETTER):
            source = dict(letter.original.headers).get(SOURCE_HEADER)
            if source and letter.stamp.offset in offsets.get(letter.stamp.partition, ()):
                yield f"{source.decode(errors='replace')}: {letter.message}"
