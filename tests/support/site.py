"""One deployment under test: its commands, its workers, and a check of the promise."""

import asyncio
import contextlib
import json
import time
import uuid

from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.policy.lanes import lane_ids_of
from stream_app.stats.reader import changelog_reader
from stream_app.topology import Topology, find
from stream_app.verdicts.progress import review_progress
from tests.support import clients, commands, recount
from tests.support.ports import free_port
from tests.support.records import encoded
from tests.support.waiting import until

TABLES = ("venues", "institutions")


class Worker(commands.Process):
    def __init__(self, *arguments, command="run", port=None, **options):
        self.port = port or free_port()
        super().__init__(command, "--web-port", self.port, *arguments, **options)

    async def get(self, path):
        return await asyncio.to_thread(commands.http, self.port, path)

    async def partitions(self):
        """Those that it works on, or None while it is not ready."""
        status, body = await self.get("/readyz")
        return body["partitions"] if status == 200 else None

    async def ready(self, partitions=None, seconds=90):
        """Until it runs, with this many partitions if a number is given."""

        async def is_ready():
            assert self.is_alive, self.log
            owned = await self.partitions()
            return owned is not None and partitions in (None, len(owned))

        await until(is_ready, lambda: f"a ready worker:\n{self.log}", seconds)
        return self

    async def caught_up(self, seconds=90):
        async def summary():
            assert self.is_alive, self.log
            elapsed = time.monotonic() - began
            status, body = await self.get("/api/summary")
            return body if status == 200 and body["lag"] == 0 and body["age_seconds"] < elapsed else None

        began = time.monotonic()  # Figures from before this call may not know of the latest input.
        return await until(summary, lambda: f"no lag:\n{self.log}", seconds)


class Site:
    def __init__(self, address, data_dir, partitions=3, prefix=None):
        self.address, self.data_dir, self.partitions = address, data_dir, partitions
        self.prefix = prefix or f"t{uuid.uuid4().hex[:10]}"
        self.input = f"{self.prefix}.works"
        self.admin = clients.Administrator(address)
        self.processes = []

    @property
    def flags(self):
        return ("--broker", self.address, "--prefix", self.prefix, "--data-dir", self.data_dir)

    def topic(self, destination):
        return f"{self.input}.{destination.replace('_', '-')}"

    def changelog(self, table):
        return f"{self.prefix}.changelog.{table}"

    async def command(self, name, *arguments, **options):
        return await asyncio.to_thread(commands.run, name, *self.flags, *arguments, **options)

    async def run_once(self, *arguments, **options):
        return await self.command(
            "run", "--once", "--web-port", 0, "--partitions", self.partitions, *arguments, **options
        )

    def policy_file(self, toml):
        self.data_dir.mkdir(parents=True, exist_ok=True)
        (file := self.data_dir / "policy.toml").write_text(toml)
        return file

    async def apply_policy(self, toml, *arguments, **options):
        command = ("policy", "apply", self.policy_file(toml), *self.flags, *arguments)
        return await asyncio.to_thread(commands.run, *command, **options)

    def start_worker(self, *arguments, **options):
        self.processes.append(Worker(*self.flags, "--partitions", self.partitions, *arguments, **options))
        return self.processes[-1]

    async def worker_without_http(self, *arguments):
        """Start a worker, and wait until it has partitions. This spares the start of a server's process."""
        flags = (*self.flags, "--partitions", self.partitions, "--web-port", 0)
        worker = commands.Process("run", *flags, *arguments)
        self.processes.append(worker)
        await worker.says("Working on partitions", seconds=90)
        return worker

    async def drained(self):
        """Wait until the workers have routed all the input."""

        async def has_no_lag():
            return (await self.stats())["lag"] == 0

        await until(has_no_lag, "no lag", 90)

    def start_server(self, *arguments, **options):
        self.processes.append(Worker(*self.flags, *arguments, command="serve", **options))
        return self.processes[-1]

    async def send(self, *messages, **config):
        """Each is a record, or a dict of `produce` arguments with a `value`. The input is made if need be."""
        if self.input not in self.admin.topics(self.prefix):
            self.admin.create(self.input, self.partitions)
        shaped = [
            each if "value" in each else {"key": each["id"], "value": encoded(each)} for each in messages
        ]
        await self.send_to(self.input, *shaped, **config)

    async def send_to(self, topic, *messages, **config):
        await asyncio.to_thread(clients.produce, self.address, topic, messages, **config)

    async def admin_deletes(self, *topics):
        self.admin.delete(*topics)
        await until(lambda: self.admin.topics(self.prefix).keys().isdisjoint(topics), "the topics to go")

    async def read(self, *destinations):
        seen = await asyncio.to_thread(clients.read_committed, self.address, [*map(self.topic, destinations)])
        return {destination: seen[self.topic(destination)] for destination in destinations}

    async def read_topic(self, name):
        return (await asyncio.to_thread(clients.read_committed, self.address, [name]))[name]

    async def read_input(self):
        return await self.read_topic(self.input)

    async def checkpoints(self):
        rows = await self.read_topic(self.changelog("totals"))
        return [json.loads(row.value) for row in rows if row.key == b"checkpoint"]

    async def dead_letters(self):
        return await self.read_topic(self.topic("dead_letter"))

    async def figures(self):
        """The totals and both tables, through the code behind `stats` but without a process's start-up."""
        async with connect(Connection(tuple(self.address.split(",")))) as cluster:
            names = Topology(self.prefix)
            deployment = await find(cluster, names, "works", "forwarding", "totals", *TABLES)
            async with changelog_reader(deployment, *TABLES) as reader:
                await reader.refresh()
            lane_ids = await lane_ids_of(deployment)
        tables = [{row["name"]: row for row in reader.tables[table].page()[1]} for table in TABLES]
        return {**reader.totals().summary(lane_ids), "lag": reader.lag}, *tables

    async def review_progress(self):
        async with connect(Connection(tuple(self.address.split(",")))) as cluster:
            return await review_progress(cluster, Topology(self.prefix))

    async def stats(self):
        return (await self.figures())[0]

    async def assert_holds(self, works):
        """Each of `works`, and nothing else, is on its route, and every row equals their recount."""
        totals, venues, institutions = await self.figures()
        feeds = await self.read(*recount.ROUTES)
        found = {}
        for route, feed in feeds.items():
            for key, value in {message.key: message.value for message in feed}.items():
                if value is not None:
                    assert key not in found, f"{key} is on two routes"
                    record = json.loads(value)
                    triage = record.pop("triage")
                    assert triage["route"] == route
                    found[key] = (route, triage["reasons"], record)
        expected = {
            work["id"].encode(): (recount.route_of(work), recount.reasons_of(work), work) for work in works
        }
        assert found.keys() == expected.keys()
        assert [key for key in expected if found[key] != expected[key]] == []

        counted = recount.totals(works)
        assert {name: totals[name] for name in counted} == counted
        assert venues == recount.table("venues", works)
        assert institutions == recount.table("institutions", works)
        return feeds

    def close(self):
        for process in self.processes:
            process.discard()


@contextlib.contextmanager
def shared_site(broker, folder, partitions=3):
    """What the `site` fixture gives, for a fixture that several tests share."""
    with contextlib.closing(Site(broker.address, folder / "data", partitions)) as site:
        yield site
    site.admin.delete(*site.admin.topics(site.prefix))
