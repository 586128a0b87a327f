"""Whether the promise held: nothing lost, repeated or misplaced, and every row a recount."""

import json
from collections import Counter, defaultdict
from itertools import groupby

from aiokafka.partitioner import murmur2

from tests.support import recount


async def check_promise(site, feed, *, compacted=False):
    feeds = await site.assert_holds([versions[-1] for versions in feed.versions.values() if versions[-1]])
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
        history = _history(work_id, by_work[work_id])
        changes = [version for version, _ in groupby([None, *sent])][1:]
        if work_id in feed.scattered:
            remaining = iter(changes)  # A version that was overtaken is stale, and rightly missing.
            assert all(version in remaining for version in history), f"{work_id} is out of order"
        else:
            assert history == changes, f"{work_id} lost or repeated a version"

    letters = [letter.value for letter in await site.dead_letters()]
    assert Counter(letters) == Counter(feed.invalid), "dead letters were lost or repeated"
    assert (await site.stats())["dead_letters"] == len(letters)
    counted, sent = await _messages_counted(site), feed.sent.total()
    assert counted == sent, f"{sent} messages had {counted} outcomes"


def _history(work_id, messages):
    """The work's record at each revision, once each revision is seen to have exactly its own messages."""
    by_revision = defaultdict(list)
    for route, message in messages:
        by_revision[int(message.header("metacan.revision"))].append((route, message))
    history, before = [], None
    for revision in range(1, len(by_revision) + 1):
        values = [json.loads(message.value) for _, message in by_revision[revision] if message.value]
        record = values and {name: value for name, value in values[0].items() if name != "triage"}
        route = recount.route_of(record) if record else None
        expected = [(route, None)] if route else []
        if before and before != route:
            expected.append((before, route or "withdrawn"))
        found = [(topic, message.header("metacan.moved-to")) for topic, message in by_revision[revision]]
        assert found, f"{work_id} lost revision {revision}"
        assert Counter(found) == Counter(expected), (
            f"{work_id} repeated or lost a part of revision {revision}"
        )
        history.append(record or None)
        before = route
    return history


async def _messages_counted(site):
    shares = {(row.partition, row.key): row.value for row in await site.read_topic(site.changelog("totals"))}
    return sum(
        int.from_bytes(share, "little") for (_, key), share in shares.items() if key.startswith(b'["outcome"')
    )
