"""Which works are exported, and in what order."""

from types import SimpleNamespace

from stream_app.export.selection import Selection, highest_priorities, shuffled
from stream_app.policy.model import Policy
from stream_app.triage.filters import Filters, Wanted
from tests.support.records import ACCEPTED, BOTH_DIFFER, DESIGN_DIFFERS
from tests.support.routed import routed

WORKS = [
    routed("W1", year=2010, venue="Science &amp;  Society", ca_institutions="R &amp; D; Université A"),
    routed("W2", like=DESIGN_DIFFERS, year=2015.0, venue="Science & Society", ca_institutions=""),
    routed("W3", like=BOTH_DIFFER, year=None, venue=None, ca_institutions="Université A, Campus B"),
]


async def stream(items):
    for item in items:
        yield item


async def ids_of(works):
    return [work.id async for work in works]


async def test_a_name_that_no_work_has_is_noticed_whatever_the_other_filters_drop():
    filters = Filters(venue=["science & society", "Nowhere"], institution=["R & D"], year=["1900"])
    selection = Selection(Wanted(filters))
    assert await ids_of(selection.of(stream(WORKS))) == []
    assert {name: [*left.values()] for name, left in selection.unmatched.items()} == {
        "venue": ["Nowhere"],
        "institution": [],
    }


async def test_a_selection_accounts_for_every_message():
    values = [*(work.value for work in WORKS), b"not JSON", b'{"id":"W4"}']
    selection = Selection(Wanted(Filters(reason=["genre_differs"]), excluded={"W3", "W2"}))
    assert await ids_of(selection.of(stream(SimpleNamespace(value=value) for value in values))) == ["W1"]
    assert (selection.picked, selection.filtered_out, selection.excluded, selection.foreign) == (1, 1, 1, 2)


async def test_ties_go_by_the_number_in_the_id_in_whatever_order_they_come():
    works = [routed("W10"), routed("W9"), routed("W11"), routed("W500", like=BOTH_DIFFER)]
    for order in (works, works[::-1]):
        assert await ids_of(highest_priorities(stream(order), 3)) == ["W500", "W9", "W10"]


async def test_a_shuffle_shows_neither_the_incoming_order_nor_the_audit_sample():
    audit = Policy(audit={"rate": 0.5})
    works = [routed(f"W{number}", like=ACCEPTED, policy=audit) for number in range(250)]
    order = await ids_of(shuffled(stream(works)))
    assert sorted(order) == sorted(work.id for work in works)
    assert order == await ids_of(shuffled(stream(works[::-1])))
    drawn = {work.id for work in works if work.fields.triage.audit_rate}
    assert 40 < len(drawn.intersection(order[:125])) < 85
    assert 40 < len({work.id for work in works[:125]}.intersection(order[:125])) < 85
