"""Real workers and brokers, a feed, and faults to strike them with."""

import asyncio
import contextlib
import re
import shutil
import signal
import time
from collections import defaultdict
from pathlib import Path
from random import Random

from confluent_kafka import KafkaException

from tests.faults.feed import Feed
from tests.faults.promise import check_promise
from tests.support import recount
from tests.support.commands import Process, Script, have_ended, run
from tests.support.compaction import EAGER, empty_batches, transactional, write
from tests.support.lanes import FIRST, SECOND, removing, toml_of
from tests.support.site import Site
from tests.support.verdicts import resolutions_in
from tests.support.waiting import until

FAULTS = {}
TABLES = ("ledger", "venues", "institutions", "totals", "harvests", "verdicts")
RESULTS = (*recount.ROUTES, "reviewed")
# Longer than the catalog takes to build, which no reader can do without, and shorter than some faults last.
TOMBSTONE_MS = 10_000


def fault(strike):
    FAULTS[strike.__name__] = strike
    return strike


def sabotaged(how):
    return Script(Path(__file__).with_name("sabotaged.py"), how)


class Harness:
    """A deployment under load, with the workers and brokers that faults strike.

    Every fault leaves one to three workers running, and `strike` returns once they share all partitions.
    """

    def __init__(self, site, brokers, seed):
        self.site = site
        self.brokers = brokers
        self.random = Random(seed)
        self.feed = Feed(site, seed)
        self.workers = []
        self.lanes = [FIRST]
        """The lanes of each policy so far."""
        self.seconds = defaultdict(list)
        """By kind of fault, the seconds from each until every partition was being worked on again."""
        self.compacted = False
        self.emptied_markers = 0
        """The most transaction markers that compaction had emptied, at any restore from nothing."""

    def compact_eagerly(self):
        """Have Kafka compact the tables and the routes within a second. No worker may have run yet."""
        self.compacted = True
        for topic in self._changelogs():
            self.site.admin.create(topic, self.site.partitions, **EAGER)
        settings = EAGER | {"delete_retention_ms": TOMBSTONE_MS}
        for role in RESULTS:
            self.site.admin.create(self.site.topic(role), self.site.partitions, **settings)

    def count_emptied_markers(self, *topics):
        """Count the markers that compaction has emptied in these topics, or in all compacted ones."""
        topics = topics or (*self._changelogs(), *map(self.site.topic, RESULTS))
        found = (empty_batches(broker, topic) for broker in self.brokers for topic in topics)
        return sum(kinds.count("marker") for kinds in found)

    def _changelogs(self):
        return [*map(self.site.changelog, TABLES), f"{self.site.prefix}.verdicts.ballots"]

    @contextlib.asynccontextmanager
    async def under_load(self, workers=2, per_second=100, lull_seconds=2):
        """Start workers and feed them while the block runs. Then stop both, and check the promise.

        The rate is full as a fault strikes. While processes start and sessions expire, the feed sends only
        every `lull_seconds`, since each send costs a transaction on every partition.
        """
        await self.site.run_once("--policy", self.site.policy_file(toml_of(self.lanes[0])))
        for _ in range(workers):
            self.start_worker()
        await self.settled()
        feeding = asyncio.create_task(self.feed.run(per_second, lull_seconds))
        try:
            yield self
        finally:
            feeding.cancel()
        await self.feed.flush()
        await self.workers[0].caught_up(seconds=300)
        await until(self._has_resolved_all, "the verdicts", 300)
        for worker in self.workers:
            assert await worker.stop() == 0, worker.log
        for worker in self.site.processes:
            assert "Traceback" not in worker.log, worker.log
        await check_promise(self.site, self.feed, self.lanes, compacted=self.compacted)

    async def _has_resolved_all(self):
        return not (await self.site.review_progress()).lag

    def start_worker(self):
        self.workers.append(self.site.start_worker())
        return self.workers[-1]

    async def settled(self, what=None, since=None):
        """Wait until the workers share all partitions. With `what`, record the time from `since`."""

        async def share_everything():
            for worker in self.workers:
                assert worker.is_alive, worker.log
            owned = await asyncio.gather(*(worker.partitions() for worker in self.workers))
            return None not in owned and sorted(n for some in owned for n in some) == [
                *range(self.site.partitions)
            ]

        await until(share_everything, lambda: "\n---\n".join(worker.log for worker in self.workers), 120)
        if what:
            self.seconds[what].append(time.monotonic() - since)

    async def progress(self):
        """Feed at the full rate, and wait until the number of works changes."""

        async def works():
            _, summary = await self.workers[0].get("/api/summary")
            return summary.get("works") if summary else None

        async def has_moved():
            return await works() not in (None, before)

        with self.feed.surge():
            before = await until(works, "the first works")
            await until(has_moved, lambda: f"progress:\n{self.workers[0].log}", 120)

    async def strike(self, name):
        await self.progress()  # So that the fault meets workers in mid-stream.
        await FAULTS[name](self)
        await self.settled()

    async def signal_one(self, number, among=None):
        """Send a signal to one worker, and return that worker once the others have taken over."""
        if len(self.workers) == 1:
            self.start_worker()
            await self.settled()
        victim = self.random.choice(among or self.workers)
        self.workers.remove(victim)
        struck = time.monotonic()
        victim.popen.send_signal(number)
        await self.settled(number.name, struck)
        return victim

    async def stop_all(self, number):
        while self.workers:
            await self.workers.pop().stop(number)

    async def crash(self, how):
        """Hand every partition to a worker that kills itself at one point, then to a sound one."""
        await self.stop_all(signal.SIGTERM)
        doomed = self.site.start_worker(program=sabotaged(how))
        assert await doomed.exit_status(120) == -signal.SIGKILL, doomed.log
        self.start_worker()

    async def hand_over_to_two_workers(self):
        """Replace the workers with one `run --workers 2`, and return it once it is routing."""
        await self.stop_all(signal.SIGTERM)
        self.workers.append(self.site.start_worker("--workers", 2))
        await self.settled()
        await self.progress()
        return self.workers[0]

    @property
    def state(self):
        return self.site.data_dir / "state"


@fault
async def kill(harness):
    await (await harness.signal_one(signal.SIGKILL)).exit_status()


@fault
async def stop(harness):
    victim = await harness.signal_one(signal.SIGTERM)
    assert await victim.exit_status() == 0, victim.log


@fault
async def pause(harness):
    """Pause a worker past its session timeout. It wakes believing that it still owns its partitions."""
    victim = await harness.signal_one(signal.SIGSTOP)
    victim.popen.send_signal(signal.SIGCONT)
    harness.workers.append(victim)


@fault
async def kill_a_child(harness):
    """Kill a worker of `run --workers 2`, and half of the time its HTTP server too."""
    command = await harness.hand_over_to_two_workers()
    children = [harness.random.choice(["Worker 1", "Worker 2"]), "The HTTP server"]
    names = children[: harness.random.randint(1, 2)]
    struck = time.monotonic()
    for name in names:
        command.children[name].kill()
    await command.says("Starting it again", times=len(names))
    await harness.settled("killed child", struck)
    await harness.progress()
    assert await harness.workers.pop().stop() == 0, command.log
    harness.start_worker()


@fault
async def kill_a_parent(harness):
    command = await harness.hand_over_to_two_workers()
    children = command.children.values()
    harness.start_worker()
    await harness.settled()
    harness.workers.remove(command)
    struck = time.monotonic()
    await command.stop(signal.SIGKILL)
    await harness.settled("killed parent", struck)
    await until(lambda: have_ended(children), "the orphans to end")


@fault
async def scale(harness):
    """Go from one worker to three and back, so that partitions return to the first one's stale files."""
    for count in (1, 3, 1):
        while len(harness.workers) > count:
            assert await harness.workers.pop().stop() == 0
        while len(harness.workers) < count:
            harness.start_worker()
        await harness.settled()


@fault
async def die_before_the_disk_write(harness):
    await harness.crash("before_the_disk_write")


@fault
async def die_inside_a_transaction(harness):
    await harness.crash("inside_a_transaction")


@fault
async def die_while_resolving(harness):
    await harness.crash("inside_a_transaction_of_verdicts")
    await harness.settled()
    await harness.crash("before_the_disk_write_of_ballots")


@fault
async def fence_an_open_transaction(harness):
    """Fence a producer that never writes again, so that compaction must keep its marker."""
    site = harness.site
    name = f"{site.prefix}.gone-{harness.random.random()}"

    def leave_open_and_fence():
        doomed = transactional(site.address, name)
        write(doomed, [(topic, b"W0", b"junk") for topic in (site.changelog("ledger"), site.topic("review"))])
        transactional(site.address, name)

    await asyncio.to_thread(leave_open_and_fence)


@fault
async def die_during_a_restore(harness):
    await harness.stop_all(signal.SIGTERM)
    shutil.rmtree(harness.state)
    await harness.crash("during_a_restore")


@fault
async def stop_during_a_restore(harness):
    await harness.stop_all(signal.SIGTERM)
    shutil.rmtree(harness.state)
    restoring = harness.site.start_worker()
    await until(lambda: any(harness.state.rglob("partition-*")), "a restore to begin")
    assert await restoring.stop() == 0, restoring.log
    harness.start_worker()


@fault
async def restore_from_nothing(harness):
    """Start a worker as on a new machine, and an export. Both read past what earlier crashes left."""
    await harness.stop_all(signal.SIGTERM)
    shutil.rmtree(harness.state)
    harness.emptied_markers = max(harness.emptied_markers, harness.count_emptied_markers())
    harness.start_worker()
    assert (await harness.site.command("export", "review")).lines()


@fault
async def delete_the_folders_in_use(harness):
    for folder in harness.state.glob("*/worker-*/partition-*"):
        shutil.rmtree(folder, ignore_errors=True)


@fault
async def corrupt_the_folders(harness):
    await harness.stop_all(signal.SIGTERM)
    for path in sorted(harness.state.rglob("*")):
        if (path.suffix == ".sst" or path.name.startswith("MANIFEST")) and harness.random.random() < 0.5:
            content = bytearray(path.read_bytes())
            at = harness.random.randrange(len(content) + 1)
            content[at : at + 16] = harness.random.randbytes(16)
            path.write_bytes(content)
    harness.start_worker()


@fault
async def bring_back_old_folders(harness):
    await harness.stop_all(signal.SIGTERM)
    backup = shutil.copytree(harness.state, harness.site.data_dir / "backup")
    await harness.start_worker().ready()
    await harness.progress()
    await harness.stop_all(signal.SIGTERM)
    shutil.rmtree(harness.state)
    backup.rename(harness.state)
    harness.start_worker()


@fault
async def change_the_lanes(harness):
    """Apply a policy with other lanes, and kill a worker while the works are routed again."""
    harness.lanes.append(SECOND if harness.lanes[-1] is FIRST else FIRST)
    changes = harness.workers[0].log.count("from now on")
    options = removing(*harness.lanes[-2:])
    applying = asyncio.create_task(harness.site.apply_policy(toml_of(harness.lanes[-1]), *options))
    await harness.workers[0].says("from now on", times=changes + 1)
    earlier = [*harness.workers]
    # A worker that starts now sends works too, and says how many only if it lives.
    await (await harness.signal_one(signal.SIGKILL, among=earlier)).exit_status()
    sent = [re.search(r"([0-9,]+) works? sent through again", (await applying).out)[1]]
    for worker in (each for each in harness.workers if each not in earlier):
        await worker.says("Routing by")
        await worker.ready()
        if "this command finishes it" in worker.log:  # It cannot tell that the change is still under way.
            await worker.says("Sent through again", seconds=300)
            sent += re.findall(r"Sent through again: ([0-9]+)", worker.log)
    harness.feed.rerouted += sum(int(count.replace(",", "")) for count in sent)


@fault
async def undo_a_harvest(harness):
    """Undo a harvest that may not be routed yet, and kill a worker meanwhile."""
    site = harness.site
    name, earlier = harness.feed.send_a_mistake()
    await harness.feed.flush()
    undoing = asyncio.create_task(asyncio.to_thread(run, "harvests", "undo", name, *site.flags))
    await (await harness.signal_one(signal.SIGKILL)).exit_status()
    assert f"Put back {len(earlier)} works" in (await undoing).out
    header = ("metacan.harvest", f"undo-{name}".encode())
    timestamps = [each.timestamp for each in await site.read_input() if header in each.headers]
    harness.feed.note_undo(f"undo-{name}", earlier, timestamps)


@fault
async def restore_a_backup(harness):
    """Back up just after a crash, kill the restore, run it again, check the copy, and destroy that."""
    site = harness.site
    file = site.data_dir / "deployment.backup"
    if len(harness.workers) == 1:
        harness.start_worker()
        await harness.settled()
    async with harness.feed.paused():
        works = [*harness.feed.model.works.values()]
        resolutions = harness.feed.verdicts.resolutions()
        await harness.workers.pop().stop(signal.SIGKILL)
        await site.command("backup", file)

    copy = Site(site.address, site.data_dir, harness.random.randint(1, 4), prefix=f"{site.prefix}.copy")
    restore = ("restore", file, "--partitions", copy.partitions)
    site.processes.append(doomed := Process(*restore, *copy.flags))
    watched = harness.random.choice([copy.input, copy.topic("review")])

    def has_begun():
        assert doomed.is_alive or not doomed.popen.returncode, doomed.log
        with contextlib.suppress(KafkaException):  # The topic is not there yet.
            return any(copy.admin.offsets(watched, copy.partitions, "latest").values())

    await until(lambda: watched in copy.admin.topics(copy.prefix) and has_begun(), "the restore", 300)
    await doomed.stop(signal.SIGKILL)
    await copy.command(*restore)
    await copy.assert_holds(works)
    assert resolutions_in((await copy.read("reviewed"))["reviewed"]) == resolutions

    def has_no_worker():
        groups = copy.admin.client.describe_consumer_groups([copy.prefix, f"{copy.prefix}.verdicts"])
        return not any(group.result().members for group in groups.values())

    await until(has_no_worker, "Kafka to notice that the killed restore's worker is gone", 60)
    flags = ("--yes", "--broker", site.address, "--data-dir", site.data_dir)
    await asyncio.to_thread(run, "destroy", copy.prefix, *flags)


@fault
async def kill_a_broker(harness):
    broker = harness.random.choice(harness.brokers)
    broker.kill()
    await broker.start()
    back = time.monotonic()
    await harness.progress()
    await harness.settled("broker back", back)
