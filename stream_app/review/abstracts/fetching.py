"""Choosing the works that need an abstract, and fetching theirs into the abstracts topic."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Final

import msgspec

from stream_app.errors import Failure
from stream_app.kafka.writing import PartitionedMessage, Publisher
from stream_app.messages import Message, size_of
from stream_app.records.abstracts import Abstract
from stream_app.records.text import plain_text
from stream_app.review.abstracts.openalex import IDS_AT_ONCE, NoAnswer, OpenAlex, OpenAlexWork
from stream_app.routing.routed import RoutedWork

_MAX_UNUSABLE_IN_A_ROW: Final = 200


class SkipReason(StrEnum):
    """Why OpenAlex is not asked for a work's abstract, in the words of the report."""

    HAS_ONE = "with an abstract"
    HAS_NONE = "known to have none"
    SYNTHETIC = "synthetic"


def why_skipped(work: RoutedWork, *, again: bool) -> SkipReason | None:
    """Why not to ask for this work, or None. With `again`, one that had no abstract is asked for too."""
    if plain_text(work.fields.abstract):
        return SkipReason.HAS_ONE
    if work.is_synthetic:
        return SkipReason.SYNTHETIC  # OpenAlex has no work with its id, or an unrelated one.
    return None if again or work.fetched_abstract is None else SkipReason.HAS_NONE


@dataclass
class FetchCounts:
    """What a fetch has done so far. It counts only what Kafka has acknowledged."""

    abstracts: int = 0
    without: int = 0
    merged: int = 0
    # Nothing is stored of these two kinds of works, so the next fetch asks again.
    unknown: list[str] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)

    @property
    def works(self) -> int:
        """How many works have been dealt with."""
        return self.abstracts + self.without + len(self.unknown) + len(self.unusable)


async def fetch(
    dois: Mapping[str, str],
    openalex: OpenAlex,
    sender: Publisher,
    counts: FetchCounts,
    on_progress: Callable[[], None],
) -> None:
    """Ask for works in their order, and store each answer as it comes. It updates `counts`.

    `dois` has each work's id, with its DOI or an empty string.
    """
    in_a_row = 0
    async for answers in _answers(dois, openalex):
        before = len(counts.unusable)
        storing = asyncio.ensure_future(_store(answers, sender, counts, openalex.clock.now()))
        try:
            await asyncio.shield(storing)
        finally:
            await storing  # Ctrl-C must not waste an answer that the budget has paid for.
        in_a_row = in_a_row + len(answers) if len(counts.unusable) - before == len(answers) else 0
        if in_a_row >= _MAX_UNUSABLE_IN_A_ROW:
            raise Failure(f"The answers for {in_a_row} works in a row were unusable. Check --openalex-url.")
        on_progress()


async def _answers(
    dois: Mapping[str, str], openalex: OpenAlex
) -> AsyncIterator[dict[str, OpenAlexWork | NoAnswer]]:
    ids = list(dois)
    for start in range(0, len(ids), IDS_AT_ONCE):
        asked = ids[start : start + IDS_AT_ONCE]
        listed = await openalex.list_works(asked)
        yield {**listed}
        for work_id in asked:
            if work_id not in listed:
                yield {work_id: await openalex.get_work(work_id, dois[work_id])}


async def _store(
    answers: dict[str, OpenAlexWork | NoAnswer], sender: Publisher, counts: FetchCounts, now: datetime
) -> None:
    now = now.replace(microsecond=0)
    messages: list[PartitionedMessage] = []
    kept: list[Abstract] = []
    for work_id, found in answers.items():
        if isinstance(found, OpenAlexWork):
            merged_into = None if found.id == work_id else found.id
            abstract = Abstract(work_id, found.abstract, now, merged_into, confirmed=found.abstract is None)
            message = Message(work_id.encode(), msgspec.json.encode(abstract))
            if size_of(message) <= sender.topic.max_message_bytes:
                messages.append((message.key, message))
                kept.append(abstract)
                continue
        (counts.unknown if found is NoAnswer.UNKNOWN else counts.unusable).append(work_id)
    await sender.publish(messages)
    counts.abstracts += sum(each.abstract is not None for each in kept)
    counts.without += sum(each.abstract is None for each in kept)
    counts.merged += sum(each.merged_into is not None for each in kept)
