"""The gravest faults once each, under load. `make chaos` strikes every fault several times."""

from functools import partial

import pytest

from tests.faults.feed import Feed
from tests.faults.harness import Harness, sabotaged
from tests.faults.promise import check_promise
from tests.support.waiting import until

# Those of state folders, restores and child processes have quicker tests in `engine` and `runtime`.
FAULTS = (
    "pause",
    "die_before_the_disk_write",
    "die_inside_a_transaction",
    "change_the_lanes",
    "kill_a_broker",
)


async def test_the_promise_holds_through_the_gravest_faults(own_broker, site_on):
    broker = own_broker()
    await broker.start()
    async with Harness(site_on(broker), [broker], seed=1).under_load(per_second=50) as harness:
        for name in FAULTS:
            await harness.strike(name)


async def test_restores_and_exports_read_past_what_compaction_leaves_of_a_transaction(broker, site):
    harness = Harness(site, [broker], seed=3)
    harness.compact_eagerly()
    async with harness.under_load(workers=1, per_second=50):
        await harness.strike("fence_an_open_transaction")
        for topic in (site.changelog("ledger"), site.topic("review")):
            await until(partial(harness.count_emptied_markers, topic), "the log cleaner", 180)
        await harness.strike("restore_from_nothing")
    assert harness.emptied_markers


async def test_the_harness_notices_a_broken_transaction(site):
    async def split_one_transaction():
        async with Harness(site, [], seed=2).under_load(workers=1) as harness:
            await harness.progress()
            await harness.crash("with_a_split_transaction")
            await harness.settled()

    with pytest.raises(AssertionError) as failure:
        await split_one_transaction()
    # A repeat, or a work on two routes: which one depends on where the batches happen to end.
    assert "check_promise" in [entry.name for entry in failure.traceback], failure.value


@pytest.mark.parametrize(
    ("how", "complaint"),
    [
        ("with_lost_harvest_counts", "a harvest is missing|lost or repeated a message"),
        ("with_no_kept_members", r"assert \[b'W"),  # The works whose routed record is not the merged one.
        ("with_no_votes_compared", "gives the wrong change|miscounted"),
        ("with_no_harvest_header", "names the wrong harvest"),
    ],
)
async def test_the_recount_notices_a_worker_that_gets_harvests_wrong(site, how, complaint):
    site.admin.create_all({name: (site.partitions, {}) for name in (site.input, f"{site.prefix}.verdicts")})
    feed = Feed(site, seed=4)
    feed.send(200)
    await feed.flush()
    await site.run_once(program=sabotaged(how))
    with pytest.raises(AssertionError, match=complaint):
        await check_promise(site, feed, [{}])
