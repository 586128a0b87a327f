"""Which works are exported, and in what order."""

from stream_app.catalog.snapshot import blind_rank
from stream_app.export.selection import select
from stream_app.policy.model import Policy
from stream_app.triage.filters import Filters, Wanted
from tests.support.catalogs import indexed, message_of
from tests.support.records import ACCEPTED, BOTH_DIFFER, DESIGN_DIFFERS
from tests.support.routed import routed

WORKS = [
    routed("W1", year=2010, venue="Science &amp;  Society", ca_institutions="R &amp; D; Université A"),
    routed("W2", like=DESIGN_DIFFERS, year=2015.0, venue="Science & Society", ca_institutions=""),
    routed("W3", like=BOTH_DIFFER, year=None, venue=None, ca_institutions="Université A, Campus B"),
    routed("W4", like=ACCEPTED, venue="Elsewhere"),
]
EVERY_WORK = Wanted(Filters())


def selected(works, wanted=EVERY_WORK, route="review", **options):
    with indexed([message_of(work, offset) for offset, work in enumerate(works)]) as snapshot:
        selection = select(snapshot, Filters(route=[route] if route else []), wanted, **options)
        return [*snapshot.ids(selection.slots)], selection


def test_a_name_that_no_work_on_the_route_has_is_noticed_whatever_the_other_filters_drop():
    filters = Filters(venue=["science & society", "Elsewhere"], institution=["R & D"], year=["1900"])
    ids, selection = selected(WORKS, Wanted(filters))
    assert (ids, selection.unmatched) == ([], [("venue", "Elsewhere")])


def test_a_selection_accounts_for_every_work_on_the_route():
    ids, selection = selected(WORKS, Wanted(Filters(reason=["genre_differs"]), excluded={"W3", "W2"}))
    assert (ids, selection.filtered_out, selection.excluded, selection.below_top) == (["W1"], 1, 1, 0)
    ids, selection = selected(WORKS, Wanted(Filters(), included={"W1", "W3", "W4", "W99"}), top=1)
    assert (ids, selection.filtered_out, selection.excluded, selection.below_top) == (["W3"], 1, 0, 1)


def test_all_works_come_route_by_route_in_the_order_of_their_latest_versions():
    assert selected([*WORKS[::-1], WORKS[2]], route=None)[0] == ["W2", "W1", "W3", "W4"]


def test_ties_go_by_the_number_in_the_id_in_whatever_order_they_come():
    works = [routed("W10"), routed("W9"), routed("W11"), routed("W500", like=BOTH_DIFFER)]
    for order in (works, works[::-1]):
        assert selected(order, top=3)[0] == ["W500", "W9", "W10"]


def test_a_score_chooses_the_works_in_place_of_the_priority_and_those_with_none_come_last():
    agreed = {"candidate_categories": ["metaresearch"], "consensus_categories": ["metaresearch"]}
    works = [
        routed("W1", prediction=None),
        routed("W10"),
        routed("W9"),
        routed("W20", like=ACCEPTED, prediction=agreed),
    ]
    by_score = {"route": None, "sort": "score:metaresearch"}
    assert selected(works, **by_score)[0] == ["W20", "W9", "W10", "W1"]
    assert selected(works, **by_score, top=2, shuffle=True)[0] == sorted(["W20", "W9"], key=blind_rank)
    assert selected(works, route=None, sort="priority")[0] == ["W9", "W10", "W1", "W20"]


def test_a_shuffle_shows_neither_the_incoming_order_nor_the_audit_sample():
    audit = Policy(audit={"rate": 0.5})
    works = [routed(f"W{number}", like=ACCEPTED, policy=audit) for number in range(250)]
    order, _ = selected(works, route=None, shuffle=True)
    assert sorted(order) == sorted(work.id for work in works)
    assert order == selected(works[::-1], route=None, shuffle=True)[0]
    drawn = {work.id for work in works if work.fields.triage.audit_rate}
    assert 40 < len(drawn.intersection(order[:125])) < 85
    assert 40 < len({work.id for work in works[:125]}.intersection(order[:125])) < 85
