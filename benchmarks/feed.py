"""The input, and what it must add up to.

`generate` would take a quarter of an hour to make a corpus. So it makes a pool of 10,000 synthetic
records, which are used in turn. Each use gets a new id, in no order, and a venue and institutions drawn
anew with the corpus's skew. One record in 1,000 is invalid. The expected routes and reasons come from
the tests' recount, which shares no code with the product.
"""

import functools
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, islice
from random import Random
from typing import Any, Final, NamedTuple

import msgspec

from stream_app.devkit.synthetic import synthetic_works
from tests.support import recount

TABLES: Final = ("venues", "institutions")
ROUTES: Final = recount.ROUTES

Message = tuple[bytes, bytes]  # Key and value.
Counts = Counter[tuple[bytes, str]]  # Works by name and route. No name is b"".

_POOL_SIZE: Final = 10_000
_FAULTS: Final = (
    {"teacher_disagreement_score": 1.5},
    {"threshold_uncertainty_score": "0.5"},
    {"genre_scores_codex": [1.0]},
    {"consensus_categories": ["sts"], "candidate_categories": []},
    {"genre_codex": None},
)


class Template(NamedTuple):
    text: bytes  # With a %b for the id, the venue and the institutions.
    has_venue: bool
    institutions: int
    route: str | None  # None for an invalid record.
    reasons: list[str]


class Feed:
    """Hands out records by number, and counts them. The same numbers always give the same records."""

    def __init__(self) -> None:
        self.tables: dict[str, Counts] = {table: Counter() for table in TABLES}
        self.invalid = 0
        self._taken: list[range] = []

    def take(self, numbers: range) -> Iterator[Message]:
        self._taken.append(numbers)
        random = Random(numbers.start)
        templates = pool()
        venues = _drawn(random, "Synthetic Journal of Arts & Letters {}", 85_000, head_start=12)
        institutions = _drawn(random, "Université synthétique {}, Research Wing", 4_000, head_start=1.3)
        by_venue, by_institution = self.tables.values()
        for number in numbers:
            text, has_venue, wanted, route, _ = templates[number % _POOL_SIZE]
            work_id = id_of(number)
            venue = next(venues) if has_venue else b""
            names = dict.fromkeys(islice(institutions, wanted))
            if route:
                by_venue[venue, route] += 1
                for name in names or (b"",):
                    by_institution[name, route] += 1
            else:
                self.invalid += 1
            yield work_id, text % (work_id, venue, b"; ".join(names))

    def works(self) -> dict[bytes, Template]:
        """The valid records that were taken, by id."""
        used = ((number, pool()[number % _POOL_SIZE]) for numbers in self._taken for number in numbers)
        return {id_of(number): template for number, template in used if template.route}


@functools.cache
def pool() -> list[Template]:
    return [_template(index, work) for index, work in enumerate(synthetic_works(_POOL_SIZE))]


@functools.cache
def valid_records(count: int) -> list[Message]:
    feed = Feed()
    records = list(feed.take(range(count + count // 500 + 1)))
    works = feed.works()
    return [record for record in records if record[0] in works][:count]


def _template(index: int, work: dict[str, Any]) -> Template:
    route = recount.route_of(work)
    reasons = recount.reasons_of(work)
    if index % 1000 == 999:
        work["prediction"] |= _FAULTS[index // 1000 % len(_FAULTS)]
        route = None
    text = msgspec.json.encode(work | dict.fromkeys(("id", "venue", "ca_institutions"), "<blank>"))
    names = work["ca_institutions"].split("; ") if work["ca_institutions"] else []
    text = text.replace(b"%", b"%%").replace(b"<blank>", b"%b")
    return Template(text, bool(work["venue"]), len(names), route, reasons)


def id_of(number: int) -> bytes:
    """A distinct id for each number. They are scattered, since ascending keys would spare RocksDB work."""
    return b"W9%011d" % (number * 61_803_398_877 % 10**11)


def _drawn(random: Random, pattern: str, count: int, head_start: float) -> Iterator[bytes]:
    """Names by Zipf's law, with the parameters of `generate`."""
    names = [pattern.format(rank + 1).encode() for rank in range(count)]
    weights = list(accumulate(1 / (rank + head_start) for rank in range(count)))
    while True:
        yield from random.choices(names, cum_weights=weights, k=10_000)
