"""Several agents in one app, and the topics and tables through which an agent reads and writes."""

import json
import signal
import sys
from collections import Counter, defaultdict

import pytest

from stream_app.devkit.synthetic import synthetic_works
from stream_app.kafka.topics import TopicSpec, create_missing
from stream_app.messages import Message
from stream_app.stats.rows import ROW_BYTES, sums_of
from tests.engine import two_agents
from tests.engine.two_agents import add_toy, real_app, serving
from tests.support.records import SAMPLES, SAMPLES_FILE
from tests.support.waiting import until


def pings(count):
    return [{"key": f"ping-{number % 7}", "value": b"."} for number in range(count)]


async def counts_written(site):
    """Each count that the toy agent has committed, by key and in order."""
    written = defaultdict(list)
    for message in await site.read_topic(f"{site.prefix}.counted"):
        written[message.key.decode()].append(int(message.value))
    return written


async def has_counted(site, messages):
    return sum(map(len, (await counts_written(site)).values())) >= messages


async def test_two_agents_each_handle_every_message_once_through_kills(site, background):
    site.admin.create(f"{site.prefix}.pings", site.partitions)
    works, sent = list(synthetic_works(300)), Counter()

    async def feed(some_works):
        await site.send(*some_works)
        await site.send_to(f"{site.prefix}.pings", *pings(100))
        sent.update([each["id"] for each in some_works] + [ping["key"] for ping in pings(100)])

    def start(*point):
        program = (sys.executable, two_agents.__file__)
        return background(site.address, site.prefix, site.data_dir, *point, program=program)

    for index, point in enumerate(("AFTER_SEND", "AFTER_COMMIT")):
        await feed(works[100 * index : 100 * index + 100])
        doomed = start(point)
        assert await doomed.exit_status(120) == -signal.SIGKILL, doomed.log
    await feed(works[200:])
    survivor = start()

    async def is_done():
        assert survivor.is_alive, survivor.log
        return await has_counted(site, sent.total()) and (await site.stats())["lag"] == 0

    await until(is_done, "both agents", 120)
    assert await counts_written(site) == {key: list(range(1, count + 1)) for key, count in sent.items()}
    await site.assert_holds(works)
    rows = await site.read_topic(site.changelog("counts"))
    toys = [json.loads(row.value) for row in rows if row.key == b"checkpoint"]
    assert {(*each["offsets"],) for each in toys} == {(site.input, f"{site.prefix}.pings")}
    assert {(*each["offsets"],) for each in await site.checkpoints()} == {
        (site.input, site.topic("forwarding"))
    }
    assert {path.name for path in (site.data_dir / "state").iterdir()} == {site.prefix, f"{site.prefix}.toy"}


async def test_an_added_source_is_read_once_from_its_start(site):
    for name in ("pings", "more-pings"):
        site.admin.create(f"{site.prefix}.{name}", site.partitions)
    await site.send_to(f"{site.prefix}.more-pings", *pings(7))
    one, both = ["pings"], ["pings", "more-pings"]
    for sources, rounds in ((one, 1), (both, 3), (both, 4)):
        await site.send_to(f"{site.prefix}.pings", *pings(7))
        async with real_app(site.address, site.prefix, site.data_dir) as app:
            await add_toy(app, site.prefix, sources)
            async with serving(app):
                await until(lambda rounds=rounds: has_counted(site, 7 * rounds), "the toy agent")
    assert await counts_written(site) == {ping["key"]: [1, 2, 3, 4] for ping in pings(7)}


@pytest.mark.parametrize("shared", ["name", "group", "table"])
async def test_two_agents_cannot_share_a_name_a_group_or_a_table(site, shared):
    async def second(batches):
        pass

    second.__name__ = "triage" if shared == "name" else "second"
    async with real_app(site.address, site.prefix, site.data_dir) as app:
        topic = TopicSpec(site.changelog("own"), {})
        table = app.tables["venues"] if shared == "table" else app.declare_table("own", topic)
        group = site.prefix if shared == "group" else "another"
        register = app.batch_agent(group=group, reads=[], writes=[], tables=[table], checkpoint_in=table)
        with pytest.raises(ValueError, match="the name, the group or a table of triage"):
            register(second)


async def test_the_triage_agents_tables_hold_the_rows_and_are_closed_outside_its_transactions(site):
    await site.run_once(SAMPLES_FILE)
    async with real_app(site.address, site.prefix, site.data_dir / "another") as app, serving(app):
        triage = app.batch_agents["triage"]

        def rows(table):
            stores = triage.folder.stores
            return [(key, stores[n].get(table, key)) for n in stores for key in stores[n].keys(table)]

        assert {key.decode() for key, _ in rows("ledger")} == set(SAMPLES)
        assert sum(sums_of(share.ljust(ROW_BYTES, b"\0")).works for _, share in rows("venues")) == 5
        with pytest.raises(TypeError, match="transaction"):
            app.tables["venues"][b"Nature"] = b"\1"


MISUSES = {
    "are never deleted": lambda own, other: own.pop(b"key"),
    "venues is not among the tables": lambda own, other: other.get(b"key"),
    "venues is not among the topics": lambda own, other: other.changelog.write(Message(b"key", b"")),
    "use `write`": lambda own, other: own.changelog.send(value=b""),
}


@pytest.mark.parametrize("message", MISUSES)
async def test_a_write_that_would_escape_the_transaction_halts_the_partition(site, message):
    source = TopicSpec(f"{site.prefix}.pings", {"cleanup.policy": "delete"})
    changelog = TopicSpec(site.changelog("own"), {"cleanup.policy": "compact"})
    seen = []
    async with real_app(site.address, site.prefix, site.data_dir) as app:
        await create_missing(app.cluster, [source, changelog], 1, None)
        own = app.declare_table("own", changelog)
        pings_topic = app.declare_topic(source)

        @app.batch_agent(group=source.name, reads=[pings_topic], writes=[], tables=[own], checkpoint_in=own)
        async def careless(batches):
            async for batch in batches:
                with batch.transaction():
                    own[b"key"] = b"value"
                    seen.append((set(own), own.get_many([b"key", b"none"])))
                    await MISUSES[message](own, app.tables["venues"])

        await site.send_to(source.name, *pings(1))
        async with serving(app):
            assert message in await until(careless.status.why_unhealthy, "the halt")
    assert seen == [({b"key", b"checkpoint"}, [b"value", None])]
    assert {row.key for row in await site.read_topic(changelog.name)} == {b"checkpoint"}
