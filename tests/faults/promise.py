"""Whether the promise held: nothing lost, repeated or misplaced, and every row a recount."""

import json
from collections import Counter, defaultdict
from itertools import groupby

from aiokafka.partitioner import murmur2

from tests.support import recount
from tests.support.catalogs import assert_catalog_holds
from tests.support.lanes import assert_lanes_hold, lanes_of


async def check_promise(site, feed, lanes, *, compacted=False):
    """Assert that the deployment holds exactly what `feed` sent. `lanes` has those of each policy in turn."""
    works = [versions[-1] for versions in feed.versions.values() if versions[-1]]
    feeds = await site.assert_holds(works)
    await assert_catalog_holds(site, works)
    removed = {name for each in lanes for name in each} - {*lanes[-1]}
    feeds |= await assert_lanes_hold(site, works, lanes[-1], emptied=removed)
    by_work = defaultdict(list)
    for route, messages in feeds.items():
        for message in messages:
            assert message.partition == (murmur2(message.key) & 0x7FFFFFFF) % site.partitions, "misplaced"
            by_work[message.key.decode()].append((route, message))

    for work_id, sent in feed.versions.items():
        if compacted:  # Kafka has dropped most of the history, but what is left must have no repeat.
            left = [(route, message.header("metacan.revision")) for route, message in by_work[work_id]]
            assert len(left) == len(set(left)), f"{work_id} repeated a revision"
            continue
        history = _history(work_id, by_work[work_id], lanes)
        changes = [version for version, _ in groupby([None, *sent])][1:]
        if work_id in feed.scattered:
            remaining = iter(changes)  # A version that was overtaken is stale, and rightly missing.
            assert all(version in remaining for version in history), f"{work_id} is out of order"
        else:
            assert history == changes, f"{work_id} lost or repeated a version"

    letters = [letter.value for letter in await site.dead_letters()]
    assert Counter(letters) == Counter(feed.invalid), "dead letters were lost or repeated"
    assert (await site.stats())["dead_letters"] == len(letters)
    counted = await _messages_counted(site)
    sent = feed.sent.total() + feed.rerouted
    assert counted == sent, f"{sent} messages had {counted} outcomes"
    await feed.verdicts.check(site, works, compacted=compacted)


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
        if not (history and record == history[-1] and policy != last_policy):  # Or it was only rerouted.
            history.append(record)
        before = now
        last_policy = policy
    return history


async def _messages_counted(site):
    shares = {(row.partition, row.key): row.value for row in await site.read_topic(site.changelog("totals"))}
    return sum(
        int.from_bytes(share, "little") for (_, key), share in shares.items() if key.startswith(b'["outcome"')
    )
