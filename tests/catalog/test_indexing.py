"""The catalog holds every work once, in whatever order the routes deliver their messages."""

import json
from collections import defaultdict

from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.messages import KafkaRecord
from stream_app.policy.model import Policy
from tests.support import recount
from tests.support.catalogs import ids_of, indexed, message_of, rows_of
from tests.support.records import ACCEPTED, GENRE_DIFFERS, INSUFFICIENT, encoded, work
from tests.support.routed import routed
from tests.support.stages import run_stages

IDS = ("W1", "W2", "W3", "W4", "W5", "W6")
CHANGES = st.tuples(st.sampled_from(IDS), st.sampled_from([None, ACCEPTED, GENRE_DIFFERS, INSUFFICIENT]))


def through_a_worker(changes):
    """Returns the messages of each route, and the works that are left."""
    works = {}
    inputs = []
    for offset, (work_id, like) in enumerate(changes):
        works[work_id] = like and work(work_id, like=like, title=f"The version {offset}", venue=f"V{offset}")
        value = like and encoded(works[work_id])
        inputs.append(KafkaRecord("input", 0, offset, 1, work_id.encode(), value, ()))
    written = run_stages(inputs, Policy(), defaultdict(dict).__getitem__)
    feeds = {
        route: [
            KafkaRecord(route, 0, offset, 0, each.key, each.value, each.headers)
            for offset, each in enumerate(written.get((route, None), ()))
        ]
        for route in recount.ROUTES
    }
    return feeds, [each for each in works.values() if each]


def interleaved(feeds, random):
    turns = [route for route, feed in feeds.items() for _ in feed]
    random.shuffle(turns)
    rests = {route: iter(feed) for route, feed in feeds.items()}
    return [next(rests[route]) for route in turns]


@given(st.lists(CHANGES, max_size=20), st.randoms(), st.integers(0, 30), st.booleans())
def test_any_order_ends_in_the_same_catalog(changes, random, cut, is_compacted):
    feeds, works = through_a_worker(changes)
    if is_compacted:
        feeds = {route: [*{each.key: each for each in feed}.values()] for route, feed in feeds.items()}
    messages = interleaved(feeds, random)
    with indexed(messages[:cut], messages[cut:]) as snapshot:
        assert ids_of(snapshot) == sorted(each["id"] for each in works)
        assert rows_of(snapshot, "venue") == recount.table("venues", works)
        for offset, _ in enumerate(changes):
            titled = [each["id"] for each in works if each["title"] == f"The version {offset}"]
            assert ids_of(snapshot, search=[str(offset)]) == titled
        for each in works:
            [found] = snapshot.works(snapshot.slots_of(each["id"]))
            assert json.loads(found.value).items() > each.items()
        assert not snapshot.state.has_moves


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from([ACCEPTED, GENRE_DIFFERS, INSUFFICIENT]), min_size=2, max_size=5), st.randoms()
)
def test_a_work_that_moves_is_listed_once_after_every_message(versions, random):
    messages = interleaved(through_a_worker([("W1", like) for like in versions])[0], random)
    for read in range(1, len(messages) + 1):
        with indexed(messages[:read]) as snapshot:
            assert ids_of(snapshot) == ["W1"]
            assert [row["works"] for row in rows_of(snapshot, "route").values()] == [1]


def test_an_operators_tombstone_counts_on_its_own_topic_and_other_messages_not_at_all():
    def stray(topic, key, value):
        return KafkaRecord(topic, 0, 9, 0, key, value, ())

    strays = [
        stray("review", b"W1", None),
        stray("auto_accept", b"W2", None),
        stray("review", b"W2", b"not JSON"),
        stray("review", b"\xff\0", None),
        stray("review", b"W3", routed("W3").value.replace(b'"revision":1', b'"revision":' + b"9" * 19)),
        stray("review", None, routed("W3").value),
    ]
    with indexed([message_of(routed("W1")), message_of(routed("W2"))], strays, strays) as snapshot:
        assert ids_of(snapshot) == ["W2"]


def test_records_from_before_the_dictionary_can_still_be_read():
    works = [routed("W1", prediction=None), routed("W2")]
    with indexed(*([message_of(each)] for each in works)) as snapshot:
        assert [found.value for each in works for found in snapshot.works(snapshot.slots_of(each.id))] == [
            each.value for each in works
        ]
