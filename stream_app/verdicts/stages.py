"""The stages of the verdict agent: validate each verdict, cast it, publish the resolution, and count.

As with works, a verdict that arrives on another partition than its id's is forwarded to that one.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

import msgspec

from stream_app.messages import KafkaRecord, Message, TableLike, TopicLike, partition_of
from stream_app.records.refusal import Refusal
from stream_app.routing.changes import Outcome
from stream_app.routing.count import add_to
from stream_app.routing.dead_letters import Refused, check_fits
from stream_app.routing.headers import REVISION_HEADER
from stream_app.routing.stamps import Stamp, unstamped
from stream_app.routing.validate import forwarded
from stream_app.stats.rows import Kind, totals_key
from stream_app.verdicts.ballots import Ballots, decode_as_stored, encode_ballots
from stream_app.verdicts.resolution import Resolution, resolve
from stream_app.verdicts.verdict import Verdict, read_verdict

OUTCOMES: Final = (Outcome.NEW, Outcome.KNOWN, Outcome.REFUSED)
"""What can become of a verdict. It is known if it changes no ballot: it was sent before, or is outdated."""
SYNTHETIC: Final = "synthetic"  # The only warning in this agent's totals.


class Received(msgspec.Struct, gc=False):
    """A valid verdict, with the message that it came in."""

    verdict: Verdict
    message: Message
    stamp: Stamp


class Cast(msgspec.Struct, gc=False):
    """What one valid verdict did: the work's resolution before it and after it."""

    outcome: Outcome
    old: Resolution | None = None
    new: Resolution | None = None
    message: Message | None = None
    """For the reviewed topic, if the resolution has changed."""


def validate_verdicts(
    fetched: Sequence[KafkaRecord], verdicts: TopicLike, forwarding: TopicLike, now: int
) -> Iterator[Received | Refused]:
    """Yield each message of this partition, valid or refused, and forward those that belong to another."""
    for each in fetched:
        if each.topic == verdicts.name:
            message = each.message()
            stamp = Stamp.of(each)
        else:
            message, stamp, _ = unstamped(each)
        try:
            verdict = read_verdict(message, stamp.timestamp, now)
            owner = partition_of(verdict.id.encode(), verdicts.partition_count)
            if owner == each.partition:
                yield Received(verdict, message, stamp)
            else:
                forwarding.write(forwarded(message, stamp, forwarding.max_message_bytes), owner)
        except Refusal as refusal:
            yield Refused(message, stamp, refusal.code, refusal.message)


def cast(validated: Iterable[Received | Refused], ballots: TableLike) -> list[Cast | Refused]:
    """Add each verdict to its work's ballots, and resolve the work. Refused messages pass through."""
    results: list[Cast | Refused] = []
    for each in validated:
        if isinstance(each, Refused):
            results.append(each)
            continue
        key = each.verdict.id.encode()
        [row] = ballots.get_many([key])
        try:
            result, row = apply_verdict(each.verdict, row, ballots.max_message_bytes)
        except Refusal as refusal:
            results.append(Refused(each.message, each.stamp, refusal.code, refusal.message))
        else:
            results.append(result)
            ballots.update({key: row} if row else {})
    return results


def apply_verdict(verdict: Verdict, row: bytes | None, max_row_bytes: int) -> tuple[Cast, bytes | None]:
    """Apply a verdict to its work's row. Returns the effect, and the row if it changed. Raises `Refusal`."""
    key = verdict.id.encode()
    ballots = decode_as_stored(row) if row else Ballots()
    old = resolve(verdict.id, ballots)
    was_merged = ballots.merge_spellings()  # Only now, since `old` must be what was published and counted.
    if not ballots.cast(verdict) and not was_merged:
        return Cast(Outcome.KNOWN), None
    new = resolve(verdict.id, ballots)
    result = Cast(Outcome.NEW, old, new)
    if new != old:
        ballots.revision += 1
        result.new = new and msgspec.structs.replace(new, revision=ballots.revision)
        value = msgspec.json.encode(result.new) if result.new else None
        result.message = Message(key, value, [(REVISION_HEADER, b"%d" % ballots.revision)])
    row = encode_ballots(ballots)
    check_fits(len(key) + len(row), max_row_bytes, "ballots")
    return result, row


def publish_resolutions(results: Iterable[Cast | Refused], reviewed: TopicLike) -> None:
    """Write each resolution that has changed, or a tombstone where a work's last answer was taken back."""
    for result in results:
        if isinstance(result, Cast) and result.message:
            reviewed.write(result.message)


def count_verdicts(results: Iterable[Cast | Refused], totals: TableLike) -> None:
    """Count each message's outcome, and move each work to the count of its new status."""
    amounts = Counter[tuple[str, ...]]()
    for result in results:
        if isinstance(result, Refused):
            amounts.update([(Kind.DEAD_LETTER, result.code), (Kind.OUTCOME, Outcome.REFUSED)])
            continue
        amounts[Kind.OUTCOME, result.outcome] += 1
        for resolution, sign in ((result.old, -1), (result.new, 1)):
            if resolution:
                amounts[Kind.STATUS, resolution.status] += sign
                amounts[Kind.WARNING, SYNTHETIC] += sign * resolution.synthetic
    add_to(totals, amounts, totals_key)
