"""The real app with a toy agent beside the triage agent: `two_agents.py BROKER PREFIX STATE_DIR [POINT]`.

The toy counts the messages of each key, and writes each new count to a topic. With POINT, the process
kills itself when a transaction of the toy's reaches that fault point.
"""

import asyncio
import contextlib
import os
import signal
import sys
from pathlib import Path

from stream_app.app import create_app
from stream_app.engine.faults import FaultPoint, armed
from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.kafka.topics import TopicSpec, create_missing
from stream_app.messages import Message
from stream_app.policy.model import Policy
from stream_app.policy.topic import PolicyTopic
from stream_app.topology import Topology, set_up
from tests.support.waiting import until

PARTITIONS = 3


@contextlib.asynccontextmanager
async def real_app(address, prefix, data_dir):
    async with connect(Connection((address,))) as cluster:
        deployment = await set_up(cluster, Topology(prefix), PARTITIONS, None)
        policies = PolicyTopic(deployment)
        await policies.adopt(Policy())
        yield create_app(deployment, policies, data_dir)


@contextlib.asynccontextmanager
async def serving(app):
    task = asyncio.create_task(app.serve())
    try:
        await until(lambda: all(agent.status.has_run for agent in app.batch_agents.values()), "agents")
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def add_toy(app, prefix, sources):
    """`sources` are the names of the topics that it reads, after the prefix."""
    reads = [TopicSpec(f"{prefix}.{name}", {"cleanup.policy": "delete"}) for name in sources]
    output = TopicSpec(f"{prefix}.counted", {"cleanup.policy": "delete"})
    changelog = TopicSpec(f"{prefix}.changelog.counts", {"cleanup.policy": "compact"})
    await create_missing(app.cluster, [*reads, output, changelog], PARTITIONS, None)
    counted, counts = app.declare_topic(output), app.declare_table("counts", changelog)

    @app.batch_agent(
        group=f"{prefix}.toy",
        reads=[app.declare_topic(spec) for spec in reads],
        writes=[counted],
        tables=[counts],
        checkpoint_in=counts,
    )
    async def toy(batches):
        async for batch in batches:
            with batch.transaction():
                async for messages in batch.slices():
                    for message in messages:
                        counts[message.key] = b"%d" % (int(counts.get(message.key, 0)) + 1)
                        counted.write(Message(message.key, counts[message.key]))

    return toy


async def main(address, prefix, data_dir, point=None):
    def die_if_the_toy_has_counted(detail):
        topics = [detail] if isinstance(detail, str) else [topic for topic, _ in detail.messages]
        if f"{prefix}.counted" in topics:
            os.kill(os.getpid(), signal.SIGKILL)

    if point:
        armed[FaultPoint[point]] = die_if_the_toy_has_counted
    async with real_app(address, prefix, Path(data_dir)) as app:
        await add_toy(app, prefix, ["works", "pings"])  # The two agents share one source.
        await app.serve()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
