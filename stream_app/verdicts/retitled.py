"""Telling whether a work's title has changed since people judged it.

A routed record's header has the work's `Titles`, and a resolution's header has its `Reading`s.
"""

from collections import defaultdict
from typing import Final

import msgspec

from stream_app.records.titles import Titles
from stream_app.verdicts.ballots import Ballots, latest

JUDGED_HEADER: Final = "metacan.judged"


class Reading(msgspec.Struct, array_like=True, frozen=True):
    """The answers that were given under one title, by the times of the first and the last."""

    title: int | None
    """The title's digest, or None for the answers whose verdicts did not give it."""
    first: int
    last: int


def readings_of(ballots: Ballots, only: str | None = None) -> list[Reading]:
    """Sum up the answers that decide a work's questions, or `only` one. A ruling decides alone."""
    times = defaultdict[int | None, list[int]](list)
    for question, (answers, rulings) in ballots.by_question().items():
        if only in (None, question):
            for each in [latest(rulings)] if rulings else answers:
                times[each.title].append(each.time // 1000)
    return [Reading(title, min(times[title]), max(times[title])) for title in sorted(times, key=str)]


def readings_in(header: bytes | None, timestamp: int) -> list[Reading]:
    """Decode a resolution's `JUDGED_HEADER`. One with no such header is dated by its `timestamp`."""
    try:
        return msgspec.json.decode(header or b"", type=list[Reading])
    except ValueError:
        return [Reading(None, timestamp, timestamp)]


def is_retitled(titles: Titles | None, readings: list[Reading]) -> bool:
    """Whether an answer was given under another title than the work has now.

    A title that the work is not known to have had may be one that a spreadsheet garbled, so the time decides.
    """
    if titles is None:
        return False
    known = {titles.current, *(title for title, _ in titles.earlier)}
    seen = (
        each.title if each.title in known else titles.at(time)
        for each in readings
        for time in (each.first, each.last)
    )
    return any(title != titles.current for title in seen)
