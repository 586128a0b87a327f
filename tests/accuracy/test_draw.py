"""Dividing a sample among strata, and drawing it from a catalog."""

from collections import Counter
from itertools import pairwise
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.accuracy.drawing import Frame, draw_sample
from stream_app.accuracy.plan import (
    Allocation,
    DrawPlan,
    Split,
    allocate,
    effective_size,
    parse_domains,
    parse_strata,
    stratum_name,
)
from stream_app.accuracy.sample import Stratum
from stream_app.clock import Clock
from stream_app.devkit.synthetic import synthetic_works
from stream_app.errors import Failure
from stream_app.policy.model import Policy
from stream_app.triage.filters import Filters, Wanted
from tests.accuracy.made_up import design_of
from tests.support import recount
from tests.support.catalogs import indexed, message_of
from tests.support.records import encoded
from tests.support.routed import routed_bytes

LANGUAGES = ["en", "en", "en", "fr", "fr", "FR", None]
RECORDS = [record | {"lang": LANGUAGES[at % 7]} for at, record in enumerate(synthetic_works(140))]
MESSAGES = [message_of(routed_bytes(encoded(record)), at) for at, record in enumerate(RECORDS)]


def drawn(snapshot, strata, size, seed=1, **filters):
    frame = Frame(snapshot, snapshot.passing(Filters(**filters)), parse_strata([strata]))
    return frame.draw(design_of(allocate(frame.sizes(), size, Allocation.EQUAL), seed=seed))


@pytest.mark.parametrize(
    ("allocation", "sizes"), [("proportional", [89, 10, 2]), ("sqrt", [74, 25, 2]), ("equal", [49, 49, 3])]
)
def test_allocations(allocation, sizes):
    strata = allocate({"c": 3, "a": 9000, "b": 1000}, 101, allocation)
    assert [stratum.size for stratum in strata] == sizes


@given(st.lists(st.integers(1, 300), min_size=1, max_size=8), st.sampled_from(Allocation), st.data())
def test_the_size_is_exact_and_each_stratum_has_two_or_all(populations, allocation, data):
    size = data.draw(st.integers(sum(min(2, each) for each in populations), sum(populations)))
    strata = allocate({str(at): each for at, each in enumerate(populations)}, size, allocation)
    assert sum(stratum.size for stratum in strata) == size
    assert all(min(2, stratum.population) <= stratum.size <= stratum.population for stratum in strata)


@pytest.mark.parametrize(("size", "problem"), [(4, "3 strata take --size 5 or more"), (22, "Use --size 21")])
def test_a_size_that_cannot_be_drawn_is_told_what_can(size, problem):
    with pytest.raises(Failure, match=problem):
        allocate({"a": 10, "b": 10, "c": 1}, size, Allocation.EQUAL)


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


def test_the_effective_size_of_a_proportional_sample_is_its_size_with_the_correction():
    strata = [Stratum("a", 900, 90), Stratum("b", 100, 10)]
    assert effective_size(strata, [900, 100]) == pytest.approx(100 / 0.9)
    assert effective_size(strata, [450, 0]) == pytest.approx(45 / 0.9)


def test_the_same_works_in_any_order_give_the_same_sample_with_true_probabilities():
    def stratum(record):
        year = "year:2020-" if record["year"] >= 2020 else "not year:2020-"
        return f"{(record['lang'] or '(no lang)').lower()} / {year}"

    with indexed(MESSAGES) as first, indexed(Random(1).sample(MESSAGES, len(MESSAGES))) as second:
        sample, again = (drawn(each, "language,year:2020-", 30, route=["review"]) for each in (first, second))
        other = drawn(first, "lang,year:2020-", 30, seed=2, route=["review"])
    assert sample == again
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


def test_a_dry_run_has_the_design_and_its_precision_but_no_works():
    wanted = Wanted(Filters(route=["review"]), excluded={"W0"})
    with indexed(MESSAGES) as snapshot:
        sample, of_accepted, of_all = draw_sample(
            snapshot, "pilot", PLAN, wanted, Clock().now(), dry_run=True
        )
    assert (sample.works, sample.design.filters) == ([], {"route": ["review"], "exclude": ["1"]})
    assert (of_accepted, of_all) == (None, pytest.approx(10 / (1 - 10 / sample.design.population)))


def test_works_that_two_policies_routed_are_not_drawn():
    policies = [Policy(), Policy(weights={"retracted": 1.0})] * 5
    works = [routed_bytes(encoded(record), policy) for record, policy in zip(RECORDS, policies, strict=False)]
    with indexed([*map(message_of, works)]) as snapshot, pytest.raises(Failure, match="has not finished"):
        draw_sample(snapshot, "pilot", PLAN, Wanted(Filters()), Clock().now())
