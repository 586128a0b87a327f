"""Reading a deployment's works for a backup, while workers go on routing.

Each step sees at least what the step before it saw, so no message can slip between them:

1. The checkpoints say which input is waiting.
2. The forwarded messages that wait are put aside, before a worker can trim them.
3. The ledger names one revision of each work, and the routes have that revision's record.
4. The waiting messages are tried against the ledger as a worker would, and kept if they still matter.
"""

import dataclasses
import sqlite3
import sys
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Final

import msgspec

from stream_app.backup.file import CURRENT, INVALID, WAITING, WITHDRAWALS, Item
from stream_app.engine.checkpoint import START_ANEW
from stream_app.errors import Failure
from stream_app.kafka.following import Follower
from stream_app.kafka.reading import OnStep
from stream_app.messages import KafkaRecord, Message, size_of
from stream_app.policy.model import Policy
from stream_app.policy.rerouting import routing_of
from stream_app.records.refusal import Refusal
from stream_app.routing.changes import DecisionContext, InputNeeded, Outcome
from stream_app.routing.decide import apply
from stream_app.routing.headers import (
    HARVEST_HEADER,
    PARTIAL_HEADER,
    REVISION_HEADER,
    TITLES_HEADER,
    WHOLE_HEADER,
    harvest_in,
    harvesters_headers,
    labelled_header,
    titles_headers,
)
from stream_app.routing.ledger import decode_entry
from stream_app.routing.read_back import input_at
from stream_app.routing.routed import body_of
from stream_app.routing.stamps import AFTER_HEADER, LOWEST_STAMP, Stamp
from stream_app.routing.validate import admit
from stream_app.routing.waiting import WaitingInput
from stream_app.topology import FORWARDING, LEDGER, TOTALS, Deployment
from stream_app.triage.result import Route

ROUTING_ROLES: Final = (FORWARDING, LEDGER, TOTALS, *Route)

_MAX_ROUNDS: Final = 5


class WorksReader:
    """A reader of all works for one backup. It copies the ledger to `database`, so memory does not grow."""

    def __init__(
        self, deployment: Deployment, policy: Policy, database: sqlite3.Connection, on_step: OnStep
    ) -> None:
        self._deployment = deployment
        self._on_step = on_step
        self._followers = {
            role: Follower(deployment.topic(role)) for role in filter(deployment.has, (LEDGER, *Route))
        }
        self._context = DecisionContext(
            policy, deployment.clock.milliseconds(), sys.maxsize, dict.fromkeys(Route, sys.maxsize)
        )
        self._execute = database.execute
        self._execute("CREATE TABLE ledger (id PRIMARY KEY, row, saved DEFAULT 0) WITHOUT ROWID")
        self._waiting = WaitingInput(deployment, database)
        self.largest_routed = 0
        self.largest_row = 0

    @property
    def dead_letters(self) -> int:
        """The number of records that workers had refused."""
        return self._waiting.totals.outcomes[Outcome.REFUSED] if self._waiting.totals else 0

    async def items(self) -> AsyncIterator[Item]:
        """Yield each current work and each withdrawal once, and then the input that is waiting."""
        await self._waiting.find()
        if self._deployment.has(*ROUTING_ROLES):
            async for item in self._routed():
                yield item
        async for waiting in self._waiting.read(partial(self._on_step, "waiting input")):
            if kept := await self._unless_ignored(*waiting):
                yield kept

    async def _routed(self) -> AsyncIterator[Item]:
        """Yield the ledger's works. It takes another round if one changed and was compacted meanwhile."""
        statement = "INSERT OR REPLACE INTO ledger (id, row) VALUES (:id, :row)"
        for _ in range(_MAX_ROUNDS):
            async for record in self._read(LEDGER):
                if record.key and record.value:
                    self._execute(statement, {"id": record.key, "row": record.value})
            for route in Route:
                async for record in self._read(route):
                    if item := self._current(record):
                        yield item
            if not any(decode_entry(row).version for _, row in self._unsaved()):
                for work_id, row in self._unsaved():
                    entry = decode_entry(row)
                    headers = harvesters_headers((), entry.harvest)
                    if entry.titles:  # Even a single one, since the work may come back under another.
                        headers.append((TITLES_HEADER, msgspec.json.encode(entry.titles)))
                    withdrawal = Message(work_id, None, headers)
                    yield Item(WITHDRAWALS, work_id, entry.stamp.timestamp, withdrawal)
                return
            statement = "UPDATE ledger SET row = :row WHERE id = :id AND NOT saved"
        lost = next(work_id for work_id, row in self._unsaved() if decode_entry(row).version)
        raise Failure(f"The routed topics lack {lost.decode()}, which the ledger has. {START_ANEW}")

    def _read(self, role: str) -> AsyncIterator[KafkaRecord]:
        report = partial(self._on_step, role)
        return self._followers[role].read(self._deployment.cluster, report, wait_for_transactions=True)

    def _unsaved(self) -> Iterator[tuple[bytes, bytes]]:
        return self._execute("SELECT id, row FROM ledger WHERE NOT saved")

    def _current(self, record: KafkaRecord) -> Item | None:
        """Return a routed record's item, unless its work is saved already or has a later revision."""
        work_id = record.key
        value = record.value
        found = self._execute("SELECT row FROM ledger WHERE id = ? AND NOT saved", [work_id]).fetchone()
        revision = dict(record.headers).get(REVISION_HEADER) or b""
        if not (found and value and revision.isdigit() and routing_of(value)):
            return None
        entry = decode_entry(found[0])
        if entry.version is None or int(revision) < entry.revision:
            return None
        self._execute("UPDATE ledger SET saved = 1 WHERE id = ?", [work_id])
        self._note_sizes(record.message(), found[0])
        headers = harvesters_headers(record.headers, harvest_in(dict(record.headers).get(HARVEST_HEADER)))
        headers += [*titles_headers(entry.titles), labelled_header(entry.version.labelled_at)]
        if entry.version.provisional:
            headers.append((PARTIAL_HEADER, b"backup"))
        return Item(CURRENT, work_id, entry.stamp.timestamp, Message(work_id, body_of(value), headers))

    async def _unless_ignored(self, message: Message, stamp: Stamp, replayed: bool) -> Item | None:
        """Return a waiting message's item, unless a worker would ignore it. So no stamp need be saved."""
        work_id = None
        is_overtaken = False
        try:
            arrival = admit(message, stamp, replayed=replayed)
            work_id = arrival.work_id
            found = self._execute("SELECT row FROM ledger WHERE id = ?", [work_id])
            [held] = found.fetchone() or [None]
            try:
                change, row = apply(arrival, held, self._context)
            except InputNeeded as needed:
                is_overtaken = True
                inputs = await input_at(self._deployment, [needed.stamp])
                change, row = apply(arrival, held, dataclasses.replace(self._context, inputs=inputs))
        except Refusal:
            return Item(INVALID, work_id, stamp.timestamp, message)
        if not row:
            return None
        self._execute("INSERT OR REPLACE INTO ledger VALUES (?, ?, 1)", (work_id, row))
        entry = decode_entry(row)
        if change.outcome in (Outcome.REROUTED, Outcome.STALE) or (is_overtaken and not change.routed):
            return None
        self._note_sizes(change.routed or message, row)
        headers = [each for each in message.headers if each[0] not in (HARVEST_HEADER, AFTER_HEADER)]
        if is_overtaken and change.routed:  # A restore would make it the newest, so its result is saved.
            message = Message(None, body_of(change.routed.value or b""))
            headers = [*harvesters_headers(change.routed.headers, None), (WHOLE_HEADER, b"")]
        message = Message(message.key, message.value, [*headers, *harvesters_headers((), entry.harvest)])
        # Only a restore that was not routed yet leaves a new work with the lowest stamp.
        part = CURRENT if stamp == LOWEST_STAMP else WAITING
        return Item(part, work_id, entry.stamp.timestamp if is_overtaken else stamp.timestamp, message)

    def _note_sizes(self, routed: Message, row: bytes) -> None:
        self.largest_routed = max(self.largest_routed, size_of(routed))
        self.largest_row = max(self.largest_row, len(row))
