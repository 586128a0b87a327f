"""Makes this fixture anew: `python -m tests.releases.commit_6bf5b3d.make`.

Commit 6bf5b3d, which is release 0.1.0, stores a small deployment of works, and prints and serves it.
"""

import asyncio
import itertools
import json
import signal

from tests.releases import outputs
from tests.releases.commit_6bf5b3d import names
from tests.releases.commit_6bf5b3d.names import FIXTURE
from tests.releases.making import make_empty, save_printed, save_served, site_of, slimmed
from tests.releases.state_folders import RECORD_AGENT, save_state
from tests.releases.topics import save_topics
from tests.support import commands, recount
from tests.support.records import encoded
from tests.support.waiting import until

COMMIT = "6bf5b3d"
POLICY = "[rules]\ngenre_differs = false\n\n[weights]\nretracted = 0.6\n"
SMALL_LIMIT = 8192  # For max.message.bytes.
LARGE_LIMIT = 100_000
TRACE = [("traceparent", b"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")]
ODD_HEADERS = [("binary", b"\xff\x00"), ("null", None), ("twice", b"1"), ("twice", b"2")]
BY_KEY = {"partitioner": "murmur2_random"}

clock = itertools.count(1_735_689_600_000, 1000)  # The harvester's, from the start of 2025.


def message(record, **changes):
    """The arguments of `produce` for a record that is keyed by its id."""
    return {"key": record["id"], "value": encoded(record), "timestamp": next(clock)} | changes


def withdrawal(work_id, **changes):
    return message({"id": work_id}, value=None, **changes)


class Harvest:
    """The synthetic works of the fixture, from the release's own generator."""

    def __init__(self, site):
        generated = commands.run("generate", 1000, "--seed", 1, program=site.program).lines()
        simplest = {}  # For each reason, the work that has it with the fewest others.
        for record in sorted(generated, key=lambda record: len(recount.reasons_of(record))):
            for reason in recount.reasons_of(record):
                simplest.setdefault(reason, record)
        self.assorted = [*{record["id"]: slimmed(record) for record in simplest.values()}.values()]
        self.assorted += [
            {"id": "W120", "synthetic": True},
            {"id": "W121", "synthetic": True, "title": "Synthetic étude", "venue": "Synthetic  A &amp; B"},
        ]
        self._accepted = slimmed(simplest["no_objection"])

    def work(self, work_id, **fields):
        """A work that is accepted, unless `fields` change that. Such works share rows across partitions."""
        number = int(work_id[1:])
        own = {
            "id": work_id,
            "doi": f"10.5555/synthetic.{number}",
            "title": f"Synthetic study number {number}",
            "venue": f"Synthetic Journal {number % 2}",
            "ca_institutions": f"Université synthétique; Synthetic Institute {number % 3}",
            "cited_by": number,
        }
        return self._accepted | own | fields


async def send(site, worker, *messages):
    """Send messages and wait until they are handled, so that no later message can overtake them."""
    await site.send(*messages, **BY_KEY)
    await worker.caught_up()


async def begin_and_apply_a_policy(site, harvest):
    """Route the samples and a few works by the default policy, and then by another."""
    await site.run_once()
    for destination in ("auto_accept", "review", "dead_letter"):
        await site.set_limit(destination, SMALL_LIMIT)
    samples = (site.source / "samples" / "works.jsonl").read_bytes()
    # From standard input, or the dead letter's `metacan.source` header would hold a path.
    await site.command("publish", "-", stdin=samples + b'{"id": "W130", "year": "soon"}\n', status=1)
    worker = await site.start_worker().ready(3)
    early = (names.STAYED, names.MOVED, names.WITHDRAWN, names.RETURNED)
    await send(site, worker, *(message(harvest.work(work_id), headers=TRACE) for work_id in early))

    await site.apply_policy(POLICY)
    forwarding = site.topic("forwarding")
    await until(
        lambda: site.admin.offsets(forwarding, 3, "earliest") == site.admin.offsets(forwarding, 3, "latest"),
        "the forwarding topic to be trimmed",
    )
    await worker.stop()


async def revise_withdraw_and_refuse(site, worker, harvest):
    """Give the worker every kind of message.

    In each `send`, all that needs forwarding goes to one partition. Otherwise two transactions could overlap
    on the forwarding topic, which `load_topics` cannot reproduce.
    """
    work = harvest.work
    assorted = harvest.assorted
    prediction = work("W131")["prediction"] | {"consensus_categories": ["metaresearch"]}
    await send(
        site,
        worker,
        *(message(record) for record in assorted[:-4]),
        *(message(record, key=None, partition=0, headers=ODD_HEADERS) for record in assorted[-4:-2]),
        *(message(record, key="another key", partition=0) for record in assorted[-2:]),
        message(work(names.STAYED, cited_by=1000, venue="Synthetic Letters")),
        message(work(names.MOVED, is_retracted=True), headers=TRACE),
        withdrawal(f"https://openalex.org/{names.WITHDRAWN}", partition=0, headers=TRACE),
        withdrawal(names.RETURNED),
        withdrawal(names.NEVER_SEEN),
        message(work(names.RESENT)),
        message(work(names.OUTDATED), partition=0),
        message(work(names.UNREAD_REVISED)),
        message(work(names.REPLAYED, padding="x" * 5400)),
        message(work(names.TOO_LARGE, is_retracted=True, padding="x" * 7000)),
        message(work("W131", prediction=prediction)),
        message({"id": "W132"}, value=b"\xff not JSON", headers=ODD_HEADERS),
        message({"id": "no id"}),
        withdrawal("no id"),
    )
    await send(
        site,
        worker,
        message(work(names.RETURNED, year=2001)),
        message(work(names.RESENT)),
        message(work(names.OUTDATED, year=1999), partition=1, timestamp=next(clock) - 3_600_000),
    )


async def leave_work_undone(site, worker, harvest):
    """Leave messages unread on the input and on forwarding, and no worker running."""
    second = site.start_worker("--data-dir", site.data_dir / "second")
    await until(second.partitions, "the second worker's share")
    ours = await until(worker.partitions, "the first worker's share")
    second.popen.send_signal(signal.SIGSTOP)  # It keeps its partitions until its session ends.
    in_transit = [message(harvest.work(work_id), key=None, partition=ours[0]) for work_id in names.IN_TRANSIT]
    await site.send(*in_transit)
    end = site.admin.offsets(site.input, 3, "latest")[ours[0]]

    async def are_passed_on():
        rows = await site.read_topic(site.changelog("totals"))
        checkpoints = [row.value for row in rows if (row.key, row.partition) == (b"checkpoint", ours[0])]
        return json.loads(checkpoints[-1])["offsets"][site.input] == end

    await until(are_passed_on, "the first worker to forward them")
    await worker.stop()
    await second.stop(signal.SIGKILL)

    await site.set_limit("auto_accept", LARGE_LIMIT)
    assert (await site.command("replay")).out.startswith(names.REPLAYED)
    await site.send(
        message(harvest.work(names.UNREAD_NEW)),
        message(harvest.work(names.UNREAD_REVISED, is_retracted=True)),
        message({"id": "W133", "cited_by": "many"}),
        **BY_KEY,
    )


async def main():
    async with site_of(COMMIT, names.PREFIX) as site:
        make_empty(FIXTURE)
        harvest = Harvest(site)
        await begin_and_apply_a_policy(site, harvest)
        save_state(site, RECORD_AGENT, FIXTURE / "older-state")

        worker = await site.start_worker().ready(3)
        await revise_withdraw_and_refuse(site, worker, harvest)
        await leave_work_undone(site, worker, harvest)
        save_state(site, RECORD_AGENT, FIXTURE / "state")
        save_topics(site, FIXTURE)
        await save_printed(site, names.COMMANDS, FIXTURE)

        # Only a worker serves HTTP, so these replies are those after it has read what was left.
        worker = await site.start_worker().ready(3)
        await worker.caught_up()
        work_ids = sorted({row.key.decode() for row in await site.read_topic(site.changelog("ledger"))})
        paths = [f"/api/works/{work_id}" for work_id in (*work_ids, names.TOO_LARGE)]
        save_served(await outputs.served(worker, paths), FIXTURE)


if __name__ == "__main__":
    asyncio.run(main())
