"""The stages of the verdict agent: validate each verdict, cast it, publish the resolution, and count.

As with works, a verdict that arrives on another partition than its id's is forwarded to that one.
An exclusion is forwarded to every partition, which then resolves its reviewer's works again.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Final

import msgspec

from stream_app.messages import KafkaRecord, Message, TableLike, TopicLike, partition_of
from stream_app.records.refusal import Code, Refusal
from stream_app.records.vocabulary import Choices
from stream_app.routing.changes import Outcome
from stream_app.routing.count import add_to
from stream_app.routing.dead_letters import Refused, check_fits
from stream_app.routing.headers import REVISION_HEADER
from stream_app.routing.stamps import Stamp, unstamped
from stream_app.routing.validate import forwarded
from stream_app.stats.rows import Kind, totals_key
from stream_app.verdicts.ballots import Ballots, decode_as_stored, decode_ballots, encode_ballots
from stream_app.verdicts.exclusions import EXCLUSIONS_KEY, Exclusion, Exclusions, read_exclusion
from stream_app.verdicts.resolution import Resolution, resolve
from stream_app.verdicts.retitled import JUDGED_HEADER, readings_of
from stream_app.verdicts.verdict import REFUSED_HEADER, Verdict, read_verdict

OUTCOMES: Final = (Outcome.NEW, Outcome.KNOWN, Outcome.REFUSED)
"""What can become of a verdict. It is known if it changes no ballot: it was sent before, or is outdated."""
# The warnings in this agent's totals, which count works and ballots.
SYNTHETIC: Final = "synthetic"
EXCLUDED: Final = "excluded"


class Received(msgspec.Struct, gc=False):
    """A valid verdict, with the message that it came in."""

    verdict: Verdict
    message: Message
    stamp: Stamp


class ReceivedExclusion(msgspec.Struct, gc=False):
    """A valid exclusion, with the message that it came in."""

    exclusion: Exclusion
    message: Message
    stamp: Stamp


Validated = Received | ReceivedExclusion | Refused


class Cast(msgspec.Struct, gc=False):
    """What a valid verdict or an exclusion did to one work: its resolution before and after."""

    outcome: Outcome | None
    """None for an exclusion, which is no verdict."""
    old: Resolution | None = None
    new: Resolution | None = None
    message: Message | None = None
    """For the reviewed topic, if the resolution has changed."""
    excluded: int = 0
    """How many more of its ballots are excluded than before."""


def validate_verdicts(
    fetched: Sequence[KafkaRecord], verdicts: TopicLike, forwarding: TopicLike, now: int, choices: Choices
) -> Iterator[Validated]:
    """Yield each message of this partition, valid or refused, and forward those that belong to another."""
    for each in fetched:
        is_input = each.topic == verdicts.name
        message, stamp, replayed = (each.message(), Stamp.of(each), False) if is_input else unstamped(each)
        try:
            found: Validated
            if exclusion := read_exclusion(message):
                found = ReceivedExclusion(exclusion, message, stamp)
                owners = [*range(verdicts.partition_count)] if is_input else []
            else:
                verdict = read_verdict(message, stamp.timestamp, now, choices)
                if not replayed and (cause := dict(message.headers).get(REFUSED_HEADER)):
                    raise Refusal(Code.INVALID_FIELD, cause.decode(errors="replace"))
                found = Received(verdict, message, stamp)
                owners = [*{partition_of(verdict.id.encode(), verdicts.partition_count)} - {each.partition}]
            for owner in owners:
                forwarding.write(forwarded(message, stamp, forwarding.max_message_bytes), owner)
            if not owners:
                yield found
        except Refusal as refusal:
            yield Refused(message, stamp, refusal.code, refusal.message)


def cast(validated: Iterable[Validated], ballots: TableLike) -> list[Cast | Refused]:
    """Add each verdict to its work's ballots, and resolve the work. Refused messages pass through.

    An exclusion is only stored, so `recount` must follow in the same transaction.
    """
    results: list[Cast | Refused] = []
    exclusions = Exclusions(*ballots.get_many([EXCLUSIONS_KEY]))
    for each in validated:
        if isinstance(each, Refused):
            results.append(each)
            continue
        try:
            if isinstance(each, ReceivedExclusion):
                exclusions = _with_stored(each.exclusion, exclusions, ballots)
                continue
            key = each.verdict.id.encode()
            [row] = ballots.get_many([key])
            result, row = apply_verdict(each.verdict, row, ballots.max_message_bytes, exclusions)
        except Refusal as refusal:
            results.append(Refused(each.message, each.stamp, refusal.code, refusal.message))
        else:
            results.append(result)
            ballots.update({key: row} if row else {})
    return results


def _with_stored(exclusion: Exclusion, before: Exclusions, ballots: TableLike) -> Exclusions:
    """Store an exclusion, and return the partition's exclusions with it. Raises `Refusal`."""
    after = Exclusions(before.row())
    if after.add(exclusion):
        row = after.row()
        check_fits(len(EXCLUSIONS_KEY) + len(row), ballots.max_message_bytes, "ballots")
        ballots.update({EXCLUSIONS_KEY: row})
    return after


def recount(keys: Iterable[bytes], ballots: TableLike) -> list[Cast | Refused]:
    """Resolve again those of these works whose ballots are not marked as the exclusions say."""
    results: list[Cast | Refused] = []
    exclusions = Exclusions(*ballots.get_many([EXCLUSIONS_KEY]))
    ids = [key for key in keys if key != EXCLUSIONS_KEY]
    for key, row in zip(ids, ballots.get_many(ids), strict=True):
        if row and (changed := apply_exclusions(key.decode(), row, exclusions)):
            results.append(changed[0])
            ballots.update({key: changed[1]})
    return results


def apply_verdict(
    verdict: Verdict, row: bytes | None, max_row_bytes: int, excluded: Container[str] = ()
) -> tuple[Cast, bytes | None]:
    """Apply a verdict to its work's row. Returns the effect, and the row if it changed. Raises `Refusal`."""
    ballots = decode_as_stored(row) if row else Ballots()
    was_merged = ballots.merge_spellings()
    if not ballots.cast(verdict) and not was_merged:
        return Cast(Outcome.KNOWN), None
    result = _resolve_again(verdict.id, row, ballots, excluded, Outcome.NEW)
    row = encode_ballots(ballots)
    check_fits(len(verdict.id) + len(row), max_row_bytes, "ballots")
    return result, row


def apply_exclusions(work_id: str, row: bytes, excluded: Container[str]) -> tuple[Cast, bytes] | None:
    """Mark a work's ballots by who is excluded. Returns the effect and the new row, if anything changed."""
    ballots = decode_ballots(row)
    if all(ballot.excluded == (ballot.reviewer in excluded) for ballot in ballots.each):
        return None
    return _resolve_again(work_id, row, ballots, excluded, None), encode_ballots(ballots)


def _resolve_again(
    work_id: str, row: bytes | None, ballots: Ballots, excluded: Container[str], outcome: Outcome | None
) -> Cast:
    """Mark the changed `ballots` and resolve them. If they resolve unlike `row`, raise their revision."""
    for ballot in ballots.each:
        ballot.excluded = ballot.reviewer in excluded
    before = decode_as_stored(row) if row else Ballots()  # As it was published and counted.
    result = Cast(outcome, resolve(work_id, before), resolve(work_id, ballots))
    result.excluded = sum(each.excluded for each in ballots.each) - sum(each.excluded for each in before.each)
    readings = readings_of(ballots)
    titles = [each.title for each in readings]
    if result.new != result.old or titles != [each.title for each in readings_of(before)]:
        ballots.revision += 1
        result.message = Message(work_id.encode(), None, [(REVISION_HEADER, b"%d" % ballots.revision)])
        if result.new:
            result.new = msgspec.structs.replace(result.new, revision=ballots.revision)
            result.message.value = msgspec.json.encode(result.new)
            result.message.headers = [*result.message.headers, (JUDGED_HEADER, msgspec.json.encode(readings))]
    return result


def publish_resolutions(results: Iterable[Cast | Refused], reviewed: TopicLike) -> None:
    """Write each resolution that has changed, or a tombstone where no answer counts any more."""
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
        if result.outcome:
            amounts[Kind.OUTCOME, result.outcome] += 1
        if result.excluded:
            amounts[Kind.WARNING, EXCLUDED] += result.excluded
        for resolution, sign in ((result.old, -1), (result.new, 1)):
            if resolution:
                amounts[Kind.STATUS, resolution.status] += sign
                amounts[Kind.WARNING, SYNTHETIC] += sign * resolution.synthetic
    add_to(totals, amounts, totals_key)
