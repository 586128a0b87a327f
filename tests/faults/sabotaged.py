"""The real command, with one piece of our own code made to misbehave: `sabotaged.py HOW ARGUMENTS...`."""

import asyncio
import os
import signal
import sys
from functools import partial

from stream_app.cli import main
from stream_app.engine import partition
from stream_app.engine.batch import Transaction
from stream_app.engine.store import Store
from stream_app.pipeline import step

real_write, real_commit, real_send, real_decide = (
    Store.write,
    partition.Partition.commit,
    partition.send,
    step.decide,
)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def caller():
    return sys._getframe(2).f_code.co_name


def before_the_disk_write():
    """Kafka has committed a batch, and the folder never hears of it."""

    def write(store, rows, positions):
        if caller() == "commit" and "ledger" in rows:
            die()
        real_write(store, rows, positions)

    Store.write = write


def during_a_restore():
    def write(store, rows, positions):
        real_write(store, rows, positions)
        if caller() == "restore" and "ledger" in rows:
            die()

    Store.write = write


def inside_a_transaction():
    """Routed records are in the log, and their transaction stays open."""

    async def send(producer, topic, number, messages):
        end = await real_send(producer, topic, number, messages)
        if topic.name.endswith((".review", ".auto-accept")):
            die()
        return end

    partition.send = send


def with_a_split_transaction():
    """The mistake that the engine exists to avoid: the outputs commit, and the rows and offsets do not."""

    async def commit(self, transaction, next_offsets):
        if any(topic.endswith((".review", ".auto-accept")) for topic, _ in transaction.messages):
            await real_commit(self, Transaction(transaction.messages), self.next_offsets)
            die()
        await real_commit(self, transaction, next_offsets)

    partition.Partition.commit = commit


def with_a_bug():
    def decide(record, *arguments):
        return 1 / 0 if record.work.title == "This trips the bug" else real_decide(record, *arguments)

    step.decide = decide


def with_a_bug_in_the_engine():
    Store.write = lambda *_: {}["no such key"]


def with_a_stray_cancellation(where):
    """Once, as when a future inside aiokafka is cancelled while we wait on it."""
    real = getattr(partition, where)

    async def interrupted(*arguments):
        if where == "send" and not arguments[1].name.endswith(".review"):
            return await real(*arguments)
        setattr(partition, where, real)
        raise asyncio.CancelledError

    setattr(partition, where, interrupted)


with_a_cancelled_restore = partial(with_a_stray_cancellation, "restore")
with_a_cancelled_send = partial(with_a_stray_cancellation, "send")

if __name__ == "__main__":
    globals()[sys.argv.pop(1)]()
    main()
