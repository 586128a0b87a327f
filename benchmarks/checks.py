"""A contender's results against the feed's recount. Each check yields what is wrong."""

from collections.abc import Iterator

import msgspec

from benchmarks.contenders import Contender
from benchmarks.feed import Feed


class _Triage(msgspec.Struct):
    route: str
    reasons: list[str]


class _Routed(msgspec.Struct):
    id: str
    triage: _Triage


def check_counts(contender: Contender, feed: Feed) -> Iterator[str]:
    """Every venue's and institution's works on each route, and the number of dead letters."""
    tables = contender.tables()
    for table, expected in feed.tables.items():
        found = tables[table]
        if wrong := [key for key in expected.keys() | found.keys() if found[key] != expected[key]]:
            name, route = first = min(wrong)
            yield (
                f"{len(wrong):,} counts of {table} are wrong: {name.decode()!r} has "
                f"{found[first]:,} on {route}, not {expected[first]:,}"
            )
    if (dead := sum(1 for _ in contender.broker.read([contender.dead_letters]))) != feed.invalid:
        yield f"{dead:,} dead letters, not {feed.invalid:,}"


def check_routes(contender: Contender, feed: Feed) -> Iterator[str]:
    """Every work is on its route's topic once, with its reasons, and nothing else is there."""
    missing = feed.works()
    wrong = []
    decode = msgspec.json.Decoder(_Routed).decode
    for message in contender.broker.read(contender.routed):
        work = missing.pop(message.key(), None)
        if (
            work is None
            or message.topic() != contender.topology.name(work.route)
            or decode(message.value()) != _Routed(message.key().decode(), _Triage(work.route, work.reasons))
        ):
            wrong.append(message.key())
    if wrong:
        yield f"{len(wrong):,} routed messages are wrong or repeated, such as {wrong[0]!r}"
    if missing:
        yield f"{len(missing):,} works are on no route, such as {min(missing)!r}"
