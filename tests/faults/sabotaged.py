"""The real command, with some of the engine's fault points armed: `sabotaged.py HOW ARGUMENTS...`."""

import asyncio
import os
import signal
import sys

from stream_app.cli import main
from stream_app.engine import group, status
from stream_app.engine.checkpoint import CHECKPOINT_KEY, decode_checkpoint
from stream_app.engine.faults import FaultPoint, armed
from stream_app.routing import kept, migration, versions

ROUTED = (".review", ".auto-accept")


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def before_the_disk_write():
    """Kafka has committed a batch, and the folder never hears of it."""
    armed[FaultPoint.AFTER_COMMIT] = lambda transaction: transaction.rows.get("ledger") and die()


def before_the_disk_write_of_ballots():
    armed[FaultPoint.AFTER_COMMIT] = lambda transaction: transaction.rows.get("ballots") and die()


def during_a_migration():
    """One chunk of a partition's ledger has been committed, and the next has not."""
    migration._CHUNK_RECORDS = 2
    armed[FaultPoint.AFTER_COMMIT] = lambda transaction: transaction.rows.get("ledger") and die()


def during_a_restore():
    armed[FaultPoint.ROWS_RESTORED] = lambda table: table == "ledger" and die()


def inside_a_transaction():
    """Routed records are in the log, and their transaction stays open."""
    armed[FaultPoint.AFTER_SEND] = lambda topic: topic.endswith(ROUTED) and die()


def inside_a_transaction_of_verdicts():
    armed[FaultPoint.AFTER_SEND] = lambda topic: topic.endswith(".reviewed") and die()


def with_a_split_transaction():
    """The mistake that the engine exists to avoid: the outputs commit, and the rows and offsets do not."""

    def split(transaction):
        if any(topic.endswith(ROUTED) for topic, _ in transaction.messages):
            held = decode_checkpoint(transaction.store.get("totals", CHECKPOINT_KEY)).offsets
            transaction.next_offsets = {tp: held[tp.topic] for tp in transaction.next_offsets}
            transaction.rows = {table: {} for table in transaction.rows}
            armed[FaultPoint.AFTER_COMMIT] = lambda committed: committed is transaction and die()
            del armed[FaultPoint.BEFORE_TRANSACTION]

    armed[FaultPoint.BEFORE_TRANSACTION] = split


def with_lost_harvest_counts():
    """The harvests' rows of one transaction are left out of it."""

    def lose(transaction):
        if transaction.rows.get("harvests"):
            transaction.rows["harvests"].clear()
            del armed[FaultPoint.BEFORE_TRANSACTION]

    armed[FaultPoint.BEFORE_TRANSACTION] = lose


def with_no_kept_members():
    kept.filled_in = lambda record, values: record


def with_no_votes_compared():
    versions.short_votes = lambda votes: ""


def with_no_harvest_header():
    versions.harvesters_headers = lambda headers, harvest: []


def with_a_bug():
    armed[FaultPoint.IN_AGENT] = lambda records: (
        any(b"This trips the bug" in record.value for record in records) and 1 / 0
    )


def with_a_bug_in_the_engine():
    armed[FaultPoint.BEFORE_RESTORE] = lambda _: {}["no such key"]


def with_a_stall():
    """No fetch ever returns, and the worker's patience is short."""
    status._STALLED_SECONDS = 1
    group.GroupMember.fetch = lambda *_: asyncio.Future()


if __name__ == "__main__":
    globals()[sys.argv.pop(1)]()
    main()
