"""Undoing a harvest, by sending each work that it changed as it was before.

The ledger and its history say which works those are, and where in the input each earlier version is. Each
message is placed right after the one that it undoes, so it leaves alone a work that changes meanwhile. What
is left to do is worked out anew at each run, so an undo is safe to interrupt and to repeat.
"""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Final

import msgspec
import xxhash

from stream_app.errors import Failure
from stream_app.harvests.reader import Harvests
from stream_app.harvests.rehearsal import Rehearsal
from stream_app.harvests.withdraw import withdrawal_after
from stream_app.kafka.writing import PartitionedMessage
from stream_app.messages import Message
from stream_app.records.refusal import MAX_RECORD_BYTES, Refusal
from stream_app.routing.changes import InputNeeded, Inputs, Outcome
from stream_app.routing.decide import apply
from stream_app.routing.headers import WHOLE_HEADER, harvesters_headers, labelled_header, size_without_ours
from stream_app.routing.kept import filled_in
from stream_app.routing.ledger import OVERTAKEN, LedgerEntry, decode_entry, encode_entry
from stream_app.routing.read_back import input_at
from stream_app.routing.routed import body_of
from stream_app.routing.stamps import Stamp, placed_after
from stream_app.routing.validate import admit
from stream_app.topology import WORKS, Deployment

_PREFIX: Final = "undo-"
_MAX_NAME_LENGTH: Final = 60
_AT_ONCE: Final = 500


class _Reversal(msgspec.Struct, array_like=True):
    """What it takes to put one work back."""

    work_id: bytes
    latest: Stamp
    before: bytes | None
    """Its row in the ledger from before the harvest, if it had one."""
    overtaken: list[Stamp]
    """The messages that were sent before the harvest's, but arrived after a newer one."""

    @property
    def source(self) -> Stamp | None:
        """Where the version from before is in the input. None if the work was on no route."""
        entry = decode_entry(self.before) if self.before else None
        return (entry.version.source or entry.stamp) if entry and entry.version else None


_decode_reversal: Final = msgspec.msgpack.Decoder(_Reversal).decode


@dataclasses.dataclass
class Findings:
    """What became of the works that a harvest changed."""

    sent: int = 0
    changed_since: int = 0
    undone_earlier: int = 0
    failed: int = 0
    """Those whose version from before is not in the input, or is not accepted any more."""

    def settle(self, *, stale: int, refused: int) -> None:
        """Allow for the messages that workers did not apply."""
        self.sent -= stale + refused
        self.changed_since += stale
        self.failed += refused


def undo_name(harvest: str) -> str:
    """The name of the harvest that undoes another. It is the same at each run."""
    name = _PREFIX + harvest
    suffix = f".{xxhash.xxh32_hexdigest(harvest.encode())}"
    return name if len(name) <= _MAX_NAME_LENGTH else name[: _MAX_NAME_LENGTH - len(suffix)] + suffix


async def check_can_undo(deployment: Deployment, harvests: Harvests, name: str) -> None:
    """Raise `Failure` unless the input has the versions from before a harvest."""
    works = deployment.topic(WORKS)
    if any(each.harvest == name for each in harvests.log.restored):
        cause = "it is from before the restore, and a backup keeps only the current versions"
    elif any((await deployment.cluster.start_offsets(works.all_partitions)).values()):
        cause = f"Kafka has deleted the oldest messages of {works.name}, where the earlier versions were"
    else:
        return
    raise Failure(
        f"The harvest {name} cannot be undone: {cause}. Send the right files with `publish --again`, and "
        f"`withdraw` what is left of `export all --harvest {name}`."
    )


class Undo:
    """One run of `harvests undo`, on a rehearsal that has the history."""

    def __init__(self, rehearsal: Rehearsal, harvest: str) -> None:
        self._rehearsal = rehearsal
        self._execute = rehearsal.database.execute
        self._harvest = harvest
        self.name = undo_name(harvest)
        self.findings = Findings()

    async def plan(self, on_progress: Callable[[int], None]) -> int:
        """Find the works to put back, and return their number."""
        works = 0
        execute = self._execute
        execute("CREATE INDEX by_id ON history (id)")
        execute("CREATE TABLE reversals (part, at, reversal)")
        named = "SELECT id FROM ledger WHERE instr(row, ?1) UNION SELECT id FROM history WHERE instr(row, ?1)"
        for done, (work_id,) in enumerate(execute(named, [msgspec.json.encode(self._harvest)])):
            history = [
                decode_entry(row) for (row,) in execute("SELECT row FROM history WHERE id = ?", [work_id])
            ]
            row = self._rehearsal.ledger.get(work_id)
            if reversal := row and self._reversal(work_id, decode_entry(row), history):
                source = reversal.source or reversal.latest
                packed = msgspec.msgpack.encode(reversal)
                execute("INSERT INTO reversals VALUES (?, ?, ?)", (source.partition, source.offset, packed))
                works += 1
            if done % _AT_ONCE == 0:
                on_progress(works)
                await asyncio.sleep(0)  # This process may be running a worker too.
        return works

    async def messages(self, on_progress: Callable[[int], None]) -> AsyncIterator[list[PartitionedMessage]]:
        """Yield the messages that put the works back, reading the input in its own order."""
        rows = self._execute("SELECT reversal FROM reversals ORDER BY part, at")
        while some := [_decode_reversal(packed) for (packed,) in rows.fetchmany(_AT_ONCE)]:
            stamps = [stamp for each in some for stamp in (each.source, *each.overtaken) if stamp]
            inputs = await input_at(self._rehearsal.deployment, stamps)
            batch = []
            for reversal in some:
                try:
                    batch.append(self._message(reversal, inputs))
                except Refusal:
                    self.findings.failed += 1
            self.findings.sent += len(batch)
            on_progress(self.findings.sent)
            yield batch

    def _reversal(
        self, work_id: bytes, current: LedgerEntry, history: Sequence[LedgerEntry]
    ) -> _Reversal | None:
        by_revision = {
            each.revision: each for each in history if OVERTAKEN < each.revision < current.revision
        }
        states = [*map(by_revision.__getitem__, sorted(by_revision)), current]
        is_ours = [each.harvest == self._harvest and each.revision > 0 for each in states]
        if not any(is_ours):
            return None
        if current.harvest == self.name:
            self.findings.undone_earlier += 1
            return None
        at = len(states) - 1
        while not is_ours[at]:
            # Undoing a later harvest has not changed a work, if that gave it this harvest's version back.
            same = [index for index in range(at) if _digest(states[index]) == _digest(current)]
            if not (same and (states[at].harvest or "").startswith(_PREFIX)):
                self.findings.changed_since += 1
                return None
            at = same[-1]
        while at and is_ours[at - 1]:
            at -= 1
        before = states[at - 1] if at else None
        overtaken = {
            each.stamp
            for each in history
            if each.revision == OVERTAKEN
            and each.harvest != self._harvest
            and states[at].stamp.supersedes(each.stamp)
        }
        if not overtaken and _digest(before) == _digest(current):  # The harvest took its own change back.
            return None
        in_order = sorted(overtaken, key=lambda stamp: (stamp.timestamp, stamp.offset))
        return _Reversal(work_id, current.stamp, encode_entry(before) if before else None, in_order)

    def _message(self, reversal: _Reversal, inputs: Inputs) -> PartitionedMessage:
        """Rebuild the version from before. Raises `Refusal` if the input does not give it."""
        earlier = None
        if (source := reversal.source) and reversal.before:
            message = inputs[source] or Message(None, b"")
            version = decode_entry(reversal.before).version
            record = admit(message, source).record
            if record and version:
                earlier = Message(None, filled_in(record, version.kept.values).body, message.headers)
        row = reversal.before
        context = dataclasses.replace(self._rehearsal.context, inputs=inputs)
        for stamp in reversal.overtaken:
            with contextlib.suppress(Refusal, InputNeeded):
                arrival = admit(inputs[stamp] or Message(None, b""), stamp)
                change, changed_row = apply(arrival, row, context)
                row = changed_row or row
                if change.routed:
                    earlier = Message(None, body_of(change.routed.value or b""), change.routed.headers)
                elif change.outcome is Outcome.WITHDRAWN:
                    earlier = None
        if earlier is None:
            return withdrawal_after(reversal.work_id, reversal.latest, self.name)
        headers = [*harvesters_headers(earlier.headers, self.name), (WHOLE_HEADER, b"")]
        if row and (restored := decode_entry(row).version) and not reversal.overtaken:
            headers.append(labelled_header(restored.labelled_at))
        whole = placed_after(Message(reversal.work_id, earlier.value, headers), reversal.latest)
        if size_without_ours(whole) > MAX_RECORD_BYTES:
            whole.key = None  # A worker does not need it.
        return max(reversal.latest.partition, 0), whole


def _digest(entry: LedgerEntry | None) -> bytes | None:
    return entry.version.digest if entry and entry.version else None
