"""Dividing a sample among strata, and drawing it from a catalog."""

import dataclasses
from collections import Counter
from itertools import pairwise
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.accuracy.drawing import draw_sample
from stream_app.accuracy.plan import (
    Allocation,
    DrawPlan,
    Split,
    allocate,
    parse_domains,
    parse_strata,
    stratum_name,
)
from stream_app.accuracy.precision import likely_interval, plain_interval
from stream_app.accuracy.sample import Stratum
from stream_app.clock import Clock
from stream_app.devkit.synthetic import synthetic_works
from stream_app.errors import Failure
from stream_app.policy.model import Policy
from stream_app.triage.filters import Filters, Wanted
from tests.support import recount
from tests.support.catalogs import indexed, message_of
from tests.support.records import encoded
from tests.support.routed import routed_bytes

LANGUAGES = ["en", "en", "en", "fr", "fr", "FR", None]
RECORDS = [record | {"lang": LANGUAGES[at % 7]} for at, record in enumerate(synthetic_works(140))]
MESSAGES = [message_of(routed_bytes(encoded(record)), at) for at, record in enumerate(RECORDS)]


def drawn(snapshot, strata, size, seed=1, **filters):
    plan = DrawPlan(size, parse_strata([strata]), Allocation.EQUAL, ["genre"], reviewers=2, seed=seed)
    return draw_sample(snapshot, "pilot", plan, Wanted(Filters(**filters)), Clock().now()).sample


def allocated(populations, size, allocation):
    return allocate(
        populations, {name: Allocation(allocation).quota(n) for name, n in populations.items()}, size
    )


@pytest.mark.parametrize(
    ("allocation", "sizes"), [("proportional", [89, 10, 2]), ("sqrt", [74, 25, 2]), ("equal", [49, 49, 3])]
)
def test_allocations(allocation, sizes):
    strata = allocated({"c": 3, "a": 9000, "b": 1000}, 101, allocation)
    assert [stratum.size for stratum in strata] == sizes


@given(st.lists(st.integers(1, 300), min_size=1, max_size=8), st.sampled_from(Allocation), st.data())
def test_the_size_is_exact_and_each_stratum_has_two_or_all(populations, allocation, data):
    size = data.draw(st.integers(sum(min(2, each) for each in populations), sum(populations)))
    strata = allocated({str(at): each for at, each in enumerate(populations)}, size, allocation)
    assert sum(stratum.size for stratum in strata) == size
    assert all(min(2, stratum.population) <= stratum.size <= stratum.population for stratum in strata)


@pytest.mark.parametrize(("size", "problem"), [(4, "3 strata take --size 5 or more"), (22, "Use --size 21")])
def test_a_size_that_cannot_be_drawn_is_told_what_can(size, problem):
    with pytest.raises(Failure, match=problem):
        allocated({"a": 10, "b": 10, "c": 1}, size, Allocation.EQUAL)


@pytest.mark.parametrize(
    ("parse", "given", "problem"),
    [
        (parse_strata, ["route,lnag"], "Did you mean lang"),
        (parse_strata, ["category"], "as in category:NAME"),
        (parse_strata, ["category:metareserch"], "Did you mean metaresearch"),
        (parse_strata, [","], "should be like route"),
        (parse_domains, "status:agreed", "records do not have"),
    ],
)
def test_mistaken_fields(parse, given, problem):
    with pytest.raises(ValueError, match=problem):
        parse(given)


def test_no_two_strata_have_one_name():
    values = [None, "(no lang)", "a / b", '"a / b"', "a", "b", "a /", "/ b"]
    splits = [Split("lang"), Split("type")]
    assert len({stratum_name(splits, [a, b]) for a in values for b in values}) == len(values) ** 2


def test_a_proportional_sample_is_likely_to_be_as_precise_as_a_plain_one():
    strata = [Stratum("a", 9 * 10**8, 90), Stratum("b", 10**8, 10)]
    assert plain_interval(strata, 0.2) == pytest.approx(
        (0.1266556, 0.2918427), abs=1e-3
    )  # binom.test(20, 100).
    assert likely_interval(strata, [9 * 10**8, 10**8], [0.2, 0.2]) == pytest.approx((0.127, 0.292), abs=2e-3)
    assert likely_interval(strata, [5 * 10**8, 0], [0.2, 0.2]) == pytest.approx(
        (0.100, 0.337), abs=2e-3
    )  # 10 of 50.
    assert likely_interval([Stratum("a", 9, 9)], [9], [0.2]) == pytest.approx((0.2, 0.2))


def test_the_same_works_in_any_order_give_the_same_sample_with_true_probabilities():
    def stratum(record):
        year = "year:2020-" if record["year"] >= 2020 else "not year:2020-"
        return f"{(record['lang'] or '(no lang)').lower()} / {year}"

    with indexed(MESSAGES) as first, indexed(Random(1).sample(MESSAGES, len(MESSAGES))) as second:
        sample, again = (drawn(each, "language,year:2020-", 30, route=["review"]) for each in (first, second))
        other = drawn(first, "lang,year:2020-", 30, seed=2, route=["review"])
    assert sample.design.strata == again.design.strata
    assert [(work.id, work.record) for work in sample.works] == [
        (work.id, work.record) for work in again.works
    ]
    assert {work.id for work in sample.works} != {work.id for work in other.works}
    strata = {record["id"]: stratum(record) for record in RECORDS if recount.route_of(record) == "review"}
    populations = Counter(strata.values())
    sizes = Counter(work.stratum for work in sample.works)
    assert {each.name: each.population for each in sample.design.strata} == populations
    assert len({work.id for work in sample.works}) == 30
    for work in sample.works:
        assert work.stratum == strata[work.id]
        assert work.probability == sizes[work.stratum] / populations[work.stratum]
        assert bytes(work.record) in {message.value for message in MESSAGES}
    order = [work.stratum for work in sample.works]
    assert sum(a != b for a, b in pairwise(order)) > 15, "The order should hide the strata."


def test_each_work_is_drawn_as_often_as_its_probability_says():
    with indexed(MESSAGES) as snapshot:
        works = [work for seed in range(300) for work in drawn(snapshot, "lang", 30, seed).works]
    counts = Counter(work.id for work in works)
    chances = {work.id: work.probability for work in works}
    assert len(counts) == len(RECORDS)
    chi_square = sum((counts[key] - 300 * p) ** 2 / (300 * p * (1 - p)) for key, p in chances.items())
    assert 90 < chi_square < 200  # Its mean is 140, and its standard deviation 17.


PLAN = DrawPlan(10, [Split("route")], Allocation.EQUAL, ["genre"], reviewers=2, seed=1)


def test_a_dry_run_has_the_design_but_no_works():
    wanted = Wanted(Filters(route=["review"]), excluded={"W0"})
    with indexed(MESSAGES) as snapshot:
        found = draw_sample(snapshot, "pilot", PLAN, wanted, Clock().now(), dry_run=True)
    assert (found.sample, found.design.filters) == (None, {"route": ["review"], "exclude": ["1"]})
    assert found.accepted == {"review": 0}


@pytest.mark.parametrize("heads", [[], ["sts"]])
def test_filters_that_no_work_passes(heads):
    plan = dataclasses.replace(PLAN, heads=heads)
    with indexed(MESSAGES) as snapshot, pytest.raises(Failure, match=r"from 0\. Check the filters"):
        draw_sample(snapshot, "pilot", plan, Wanted(Filters(lang=["xx"])), Clock().now())


def test_works_that_two_policies_routed_are_not_drawn():
    policies = [Policy(), Policy(weights={"retracted": 1.0})] * 5
    works = [routed_bytes(encoded(record), policy) for record, policy in zip(RECORDS, policies, strict=False)]
    with indexed([*map(message_of, works)]) as snapshot, pytest.raises(Failure, match="has not finished"):
        draw_sample(snapshot, "pilot", PLAN, Wanted(Filters()), Clock().now())
