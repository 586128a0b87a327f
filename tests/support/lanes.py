"""Lanes, each as a policy has it and as a plain test of a record. It imports nothing of the product."""

import json
from collections.abc import Callable
from typing import NamedTuple

from tests.support import clients, recount


class Lane(NamedTuple):
    toml: str
    picks: Callable[[dict], bool]


def _prediction(work):
    return work.get("prediction") or {}


FRENCH = Lane('lang = ["FR"]', lambda work: work["lang"] == "fr")
RECENT = Lane('year = ["2020-", "2010"]', lambda work: work["year"] >= 2020 or work["year"] == 2010)
OLD_GENRE = Lane(
    'year = "-2019"\nreason = ["genre_differs"]',
    lambda work: work["year"] < 2020 and "genre_differs" in recount.reasons_of(work),
)
CANADA = Lane('category = ["about_ca_topic"]', lambda work: _prediction(work).get("about_ca_topic_candidate"))
LARGEST = Lane(
    'institution = ["synthetic university 1", "Universite\u0301 synthétique 2"]',
    lambda work: bool(
        {"Synthetic University 1", "Université synthétique 2"} & {*work["ca_institutions"].split("; ")}
    ),
)

# From the first to the second, one lane stays, one changes its filters, one goes and two come.
FIRST = {"french": FRENCH, "years": RECENT, "canada": CANADA}
SECOND = {"french": FRENCH, "years": OLD_GENRE, "largest": LARGEST, "2020s": RECENT}


def removing(before, after):
    """The options with which `policy apply` may go from these lanes to those."""
    return [f"--remove-lane={lane}" for lane in before if lane not in after]


def toml_of(lanes):
    return "# Lanes.\n" + "".join(f"[lanes.{name}]\n{lane.toml}\n" for name, lane in lanes.items())


def lanes_of(work, lanes):
    in_review = recount.route_of(work) == "review"
    return [name for name in sorted(lanes) if in_review and lanes[name].picks(work)]


async def assert_lanes_hold(site, works, lanes, emptied=()):
    """Each lane has review's own messages for the works that it picks, and no others. Returns its feed."""
    names = [*lanes, *emptied]
    feeds = await site.read("review", *(f"review.{name}" for name in names))
    review = clients.current(feeds["review"])
    expected = {work["id"].encode(): lanes_of(work, lanes) for work in works}
    for key, message in review.items():
        assert json.loads(message.value)["triage"]["lanes"] == expected[key], key
    for name in names:
        held = clients.current(feeds[f"review.{name}"])
        assert held.keys() == {key for key, found in expected.items() if name in found}, name
        for key, copy in held.items():
            original = review[key]
            assert (copy.partition, copy.value, copy.headers) == (
                original.partition,
                original.value,
                original.headers,
            )
    totals = await site.stats()
    assert totals["lanes"] == {name: sum(name in found for found in expected.values()) for name in lanes}
    assert not totals["missing_from_lanes"]
    return {name: feeds[f"review.{name}"] for name in names}
