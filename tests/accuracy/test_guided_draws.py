"""Drawing `--for` a head, and extending a sample."""

from collections import Counter
from datetime import timedelta

import msgspec
import numpy as np
import pytest

from stream_app.accuracy.drawing import draw_sample, extend_sample
from stream_app.accuracy.labels import MachineLabels
from stream_app.accuracy.plan import Allocation, DrawPlan, parse_strata, wanted_by
from stream_app.accuracy.scores import bands_of
from stream_app.devkit.synthetic import synthetic_works
from stream_app.errors import Failure
from stream_app.triage.filters import Filters, Wanted
from tests.accuracy.made_up import NOW, design_of
from tests.support.catalogs import indexed, message_of
from tests.support.records import encoded, work
from tests.support.routed import routed_bytes

HEAD = "about_ca_topic"
RECORDS = [*synthetic_works(1300, seed=3)]
WORKS = [routed_bytes(encoded(record)) for record in RECORDS]
MESSAGES = [message_of(each, at) for at, each in enumerate(WORKS)]
ALL = Wanted(Filters())


@pytest.fixture(scope="module")
def snapshot():
    with indexed(MESSAGES[:1000]) as found:
        yield found


def drawn(snapshot, size, heads=(HEAD,), strata=(), allocation=Allocation.PROPORTIONAL):
    plan = DrawPlan(size, parse_strata(strata) if strata else [], allocation, [HEAD], 2, seed=1, heads=heads)
    return draw_sample(snapshot, "pilot", plan, ALL, NOW).sample


def chances(sample):
    return {each.id: each.probability for each in sample.works}


def test_the_votes_decide_the_band_whatever_the_rounding_and_the_first_head_with_a_yes_leads():
    scores = np.float32([[0, 0.3, 0.35, 0.65, 0.7, 1, 0.35, 0.001], [0, 0, 0, 0, 0, 0, 1, 0.01]]).astype(
        float
    )
    numbers, names = bands_of(["a", "b"], scores)
    assert [names[number] for number in numbers] == [
        "a: 0 yes votes, score 0 to 0.005",
        "a: 0 yes votes, score 0.5 to 1",
        "a: 1 yes vote, score 0 to 0.5",
        "a: 1 yes vote, score 0.5 to 1",
        "a: 2 yes votes, score 0 to 0.85",
        "a: 2 yes votes, score 0.97 to 1",
        "a: 1 yes vote, score 0 to 0.5",
        "b: 0 yes votes, score 0.03 to 0.15",
    ]


def test_the_works_with_a_yes_get_more_and_the_others_at_least_half_of_their_share(snapshot):
    sample = drawn(snapshot, 200)
    said = {record["id"]: record["prediction"][f"{HEAD}_candidate"] for record in RECORDS}
    assert all(said[each.id] == ("0 yes votes" not in each.stratum) for each in sample.works)
    assert min(p for key, p in chances(sample).items() if said[key]) > 0.3
    assert min(chances(sample).values()) >= 0.1
    assert sum(1 / p for p in chances(sample).values()) == pytest.approx(1000)


def test_the_rarest_head_comes_first_and_its_strata_may_have_the_other_s_yeses(snapshot):
    sample = drawn(snapshot, 200, [HEAD, "metaresearch"])
    assert sample.design.heads == ["metaresearch", HEAD]
    labels = MachineLabels(sample)
    said_yes = labels.group(np.array(labels.of("gemma", HEAD)) == 1, labels.splits_of_a_yes(HEAD))
    assert said_yes.strata.tolist() == ["0 yes votes" not in each.name for each in sample.design.strata]


def test_the_allocation_divides_the_sample_among_the_other_strata(snapshot):
    sample = drawn(snapshot, 100, strata=["year:2020-"], allocation=Allocation.EQUAL)
    recent = sum(each.stratum.startswith("year:2020- / ") for each in sample.works)
    assert recent == pytest.approx(50, abs=2)


@pytest.mark.parametrize("plan", [{}, {"heads": [], "strata": ["route,lang"], "allocation": Allocation.SQRT}])
def test_an_extended_sample_is_the_one_that_a_larger_draw_gives(snapshot, plan):
    sample = first = drawn(snapshot, 100, **plan)
    for size in (150, 400):
        sample = extend_sample(snapshot, sample, size, ALL, NOW).sample
    larger = drawn(snapshot, 400, **plan)
    assert (chances(sample), sample.design.strata) == (chances(larger), larger.design.strata)
    assert [*chances(sample)][:100] == [*chances(first)]
    assert [each.size for each in sample.extensions] == [50, 250]
    with pytest.raises(Failure, match="Use --size 1000 for all"):
        extend_sample(snapshot, sample, 1001, ALL, NOW)


def since(works, when):
    dated = (msgspec.structs.replace(each, since=int(when.timestamp() * 1000)) for each in works)
    return [message_of(each, at) for at, each in enumerate(dated)]


def test_a_few_works_that_came_later_are_passed_over(snapshot):
    with indexed(
        since(WORKS[:1000], NOW - timedelta(1)), since(WORKS[1000:1030], NOW + timedelta(1))
    ) as later:
        sample = extend_sample(later, drawn(snapshot, 200), 900, ALL, NOW).sample
    assert (sample.design.years, sample.extensions[0].drift) == ((2000, 2025), pytest.approx(0.03, abs=0.005))
    assert chances(sample).keys() <= {each.id for each in WORKS[:1000]}
    assert Counter(each.stratum for each in sample.works) == {s.name: s.size for s in sample.design.strata}


def test_a_restore_which_dates_every_work_anew_is_no_change(snapshot):
    with indexed(since(WORKS[:1000], NOW + timedelta(1))) as restored:
        sample = extend_sample(restored, drawn(snapshot, 100), 200, ALL, NOW).sample
    assert chances(sample) == chances(drawn(snapshot, 200))


def relabelled():
    records = (record | {"prediction": work()["prediction"]} for record in RECORDS[:200])
    return [*(message_of(routed_bytes(encoded(record))) for record in records), *MESSAGES[200:1000]]


@pytest.mark.parametrize(
    "messages",
    [lambda: MESSAGES[:1100], lambda: MESSAGES[:850], lambda: MESSAGES[200:1200], relabelled],
    ids=["added", "withdrawn", "replaced", "relabelled"],
)
def test_works_that_have_changed_too_much_are_refused(snapshot, messages):
    with (
        indexed(messages()) as changed,
        pytest.raises(Failure, match="changed too much since pilot was drawn"),
    ):
        extend_sample(changed, drawn(snapshot, 200), 300, ALL, NOW)


def test_the_lists_of_a_draw_must_be_given_again():
    design = design_of([], filters={"lang": ["fr"], "exclude": ["2"]})
    wanted = wanted_by(design, Wanted(Filters(), excluded={"W1", "W2"}))
    assert ([*wanted.filters.wanted], wanted.excluded) == (["lang"], {"W1", "W2"})
    with pytest.raises(Failure, match="drawn with --exclude and a list of 2"):
        wanted_by(design, ALL)
    with pytest.raises(Failure, match="drawn with no --include"):
        wanted_by(design, Wanted(Filters(), included={"W1"}))
