"""Finds the ids in returned files that no work of the deployment has ever had."""

import contextlib
from collections.abc import Set

from stream_app.accuracy.topic import SampleReader
from stream_app.errors import Denied
from stream_app.kafka.snapshot import OnProgress, read_to_present
from stream_app.topology import LEDGER, Deployment


async def unknown_among(deployment: Deployment, ids: Set[str], on_progress: OnProgress) -> set[str] | None:
    """Pick the ids that are of no work, not even a withdrawn or a sampled one.

    Returns None if no work was routed yet. Raises `Denied` without the right to read the ledger.
    """
    cluster, name = deployment.cluster, deployment.topology.name(LEDGER)
    unseen: set[bytes | None] = {work_id.encode() for work_id in ids}
    has_works = False
    if ledger := (await cluster.topics([name])).get(name):
        async with contextlib.aclosing(read_to_present(cluster, ledger, {}, on_progress)) as rows:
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
