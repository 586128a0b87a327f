"""Whether the promise held: nothing lost, repeated or misplaced, and every row a recount."""

import json
from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import groupby, pairwise

from aiokafka.partitioner import murmur2

from tests.faults.feed import SCATTERED
from tests.support import recount
from tests.support.catalogs import assert_catalog_holds
from tests.support.lanes import assert_lanes_hold, lanes_of
from tests.support.reports import reports_of


async def check_promise(site, feed, lanes, *, compacted=False):
    """Assert that the deployment holds exactly what `feed` sent. `lanes` has those of each policy in turn."""
    works = [*feed.model.works.values()]
    feeds = await site.assert_holds(works)
    await assert_catalog_holds(site, works)
    removed = {name for each in lanes for name in each} - {*lanes[-1]}
    feeds |= await assert_lanes_hold(site, works, lanes[-1], emptied=removed)
    by_work = defaultdict(list)
    for route, messages in feeds.items():
        for message in messages:
            assert message.partition == (murmur2(message.key) & 0x7FFFFFFF) % site.partitions, "misplaced"
            by_work[message.key.decode()].append((route, message))

    scattered = Counter()
    for work_id in feed.versions:
        _check_harvest_headers(feed, work_id, [message for _, message in by_work[work_id]])
        if compacted:  # Kafka has dropped most of the history, but what is left must have no repeat.
            left = [(route, message.header("metacan.revision")) for route, message in by_work[work_id]]
            assert len(left) == len(set(left)), f"{work_id} repeated a revision"
            continue
        history = _history(work_id, by_work[work_id], lanes)
        if work_id in feed.scattered:
            _check_order(work_id, history, feed.versions[work_id])
            for old, new in pairwise([None, *history]):
                scattered += recount.effect(old, new)
        else:
            assert history == feed.model.history[work_id], f"{work_id} lost or repeated a version"

    letters = [(each.value, each.header("metacan.error.harvest")) for each in await site.dead_letters()]
    assert Counter(letters) == Counter(feed.invalid), "dead letters were lost or repeated"
    assert (await site.stats())["dead_letters"] == len(letters)
    counted = await _messages_counted(site)
    sent = feed.sent.total() + feed.rerouted
    assert counted == sent, f"{sent} messages had {counted} outcomes"
    _check_harvests(feed, await reports_of(site), None if compacted else scattered)
    await feed.verdicts.check(site, works, compacted=compacted)


def _check_harvests(feed, reports, scattered):
    """Assert that each harvest's report is a recount.

    What a scattered work's message does depends on when it arrives. So those harvests must together have
    made the changes `scattered`, which the routes show unless they were compacted.
    """
    assert reports.keys() == feed.timestamps.keys(), "a harvest is missing or made up"
    together = Counter()
    for name, report in reports.items():
        times = feed.timestamps[name]
        span = [datetime.fromtimestamp(time // 1000, UTC) for time in (times[0], times[-1])]
        assert report["messages"] == len(times), f"the harvest {name} lost or repeated a message"
        assert [report["first"], report["last"]] == span, f"the harvest {name} has the wrong times"
        found = recount.counts_in(report)
        expected = feed.model.harvests[name]
        if name.startswith(SCATTERED):
            refusals = Counter({key: found[key] for key in found if key == "refused" or key[0] == "refusals"})
            assert refusals <= expected, f"the harvest {name} has the wrong refusals"
            assert found["refused"] == expected["refused"], f"the harvest {name} has the wrong refusals"
            together += found - refusals
        else:
            assert found == expected, f"the harvest {name} is miscounted: {found} is not {expected}"
    del together["unchanged"], together["stale"]
    assert scattered in (None, together), f"scattered works are miscounted: {together} is not {scattered}"


def _check_harvest_headers(feed, work_id, messages):
    """Assert that each routed record names the harvest that brought it, and each tombstone one that could."""
    is_scattered = work_id in feed.scattered
    sent = [*zip(feed.versions[work_id], feed.harvests_of[work_id], strict=True)]
    brought = [*zip(feed.model.history[work_id], feed.model.brought_by[work_id], strict=True)]
    for message in messages:
        candidates = sent if is_scattered else brought  # A re-sent copy can overtake its original.
        if message.value:
            serial = json.loads(message.value)["serial"]
            candidates = [each for each in candidates if each[0] and each[0]["serial"] == serial]
        elif message.header("metacan.moved-to") == "withdrawn":
            candidates = [each for each in candidates if each[0] is None]
        harvests = [harvest for _, harvest in candidates]
        assert message.header("metacan.harvest") in harvests, f"{work_id} names the wrong harvest"


def _check_order(work_id, history, sent):
    """Assert that the routed versions are in the order sent. An overtaken one is rightly missing."""

    def own_members(versions):  # An overtaken message can still change the kept members.
        own = (
            each and {k: v for k, v in each.items() if not k.startswith(recount.KEPT)} for each in versions
        )
        return [version for version, _ in groupby([None, *own])][1:]

    remaining = iter(own_members(sent))
    assert all(version in remaining for version in own_members(history)), f"{work_id} is out of order"
    assert all(old != new for old, new in pairwise(history)), f"{work_id} repeated a version"


def _history(work_id, messages, lanes):
    """Return the work's versions, and assert that each revision has exactly its messages on each topic."""
    by_revision = defaultdict(list)
    for topic, message in messages:
        by_revision[int(message.header("metacan.revision"))].append((topic, message))
    history = []
    before = set()
    last_policy = None
    for revision in range(1, len(by_revision) + 1):
        assert by_revision[revision], f"{work_id} lost revision {revision}"
        record = next((json.loads(each.value) for _, each in by_revision[revision] if each.value), None)
        route = "withdrawn"
        now = set()
        policy = None
        if record:
            triage = record.pop("triage")
            route = recount.route_of(record)
            in_lanes = triage.get("lanes", [])
            policy = triage["policy"]
            assert in_lanes in [lanes_of(record, each) for each in lanes], f"{work_id} is in the wrong lanes"
            now = {route, *in_lanes}
        expected = [*((topic, None) for topic in now), *((topic, route) for topic in before - now)]
        found = [(topic, message.header("metacan.moved-to")) for topic, message in by_revision[revision]]
        assert Counter(found) == Counter(expected), (
            f"{work_id} repeated or lost a part of revision {revision}"
        )
        old = history[-1] if history else None
        is_rerouted = record and record == old and policy != last_policy
        if record:
            kinds = {each.header("metacan.change") for _, each in by_revision[revision] if each.value}
            kind = "policy" if is_rerouted else recount.change_kind(old, record)
            assert kinds == {kind}, f"{work_id} gives the wrong change for revision {revision}"
        if not is_rerouted:
            history.append(record)
        before = now
        last_policy = policy
    return history


async def _messages_counted(site):
    shares = {(row.partition, row.key): row.value for row in await site.read_topic(site.changelog("totals"))}
    return sum(
        int.from_bytes(share, "little") for (_, key), share in shares.items() if key.startswith(b'["outcome"')
    )
