"""The table of ACLs in docs/clusters.md, against a broker that denies all else."""

import asyncio
import re

import pytest
from confluent_kafka.admin import AclBindingFilter

from stream_app.topology import TRIAGE_TOPICS, Topology
from tests.review.abstracts.openalex_server import serving
from tests.support import reviewing
from tests.support.commands import http, run
from tests.support.managed import add_acls, oauth, sasl
from tests.support.records import ROOT, SAMPLES, SAMPLES_FILE, encoded, work
from tests.support.verdicts import verdict
from tests.support.waiting import until
from tests.test_docs import COMMANDS, options_of, sections_of

ROW = re.compile(r"^\| (`.+`) \| ([a-z ]+?)s? `metacan(.*)` \| (\w+) \| (.+) \|$", re.MULTILINE)
ROWS = ROW.findall(sections_of(ROOT / "docs" / "clusters.md")["acls"])
READING = ("read", "describe_configs")
SCRAM = ("SASL_CLEAR", *sasl("SCRAM-SHA-256"))


def documented(command, site):
    return [
        (
            kind.replace(" ", "_"),
            site.prefix + name,
            pattern,
            operation.replace("Configs", "_configs").lower(),
        )
        for commands, kind, name, pattern, operations in ROWS
        if f"`{command}`" in commands
        for operation in operations.split(", ")
    ]


def test_the_table_has_every_command_that_connects():
    listed = {command for commands, *_ in ROWS for command in re.findall("`(.+?)`", commands)}
    assert listed == {name for name, command in COMMANDS.items() if "--broker" in options_of(command)}


async def test_each_command_works_with_only_its_own_rows(managed, tenant, token_server, background, tmp_path):
    async def flags_of(command):
        user = f"{tenant.prefix}-{command.replace(' ', '-')}"
        await add_acls(tenant, documented(command, tenant), user)
        return [*tenant.flags, *managed.flags("SASL_CLEAR", *oauth(token_server, user))]

    async def call(command, *arguments):
        return await asyncio.to_thread(run, *command.split(), *arguments, *await flags_of(command))

    await call("publish", SAMPLES_FILE, "--partitions", 2)
    tenant.admin.create(tenant.topic("review"), 2, cleanup_policy="compact", max_message_bytes=20_000)
    large = work("W1", like=list(SAMPLES)[1], abstract="long " * 5000)
    await tenant.send(*({"value": encoded(large), "partition": number} for number in range(2)))
    worker = await tenant.start_worker(*await flags_of("run"), "--partitions", 2).ready()
    await worker.caught_up()

    tenant.admin.alter(tenant.topic("review"), max_message_bytes=2**20)
    tail = background("tail", "review", *await flags_of("tail"))
    venues, letters, exported, policy = await asyncio.gather(
        call("stats", "venues"), call("export", "dead_letter"), call("export", "review"), call("policy show")
    )
    server = await tenant.start_server(*await flags_of("serve")).ready()
    assert (await server.caught_up())["works"] == 5
    assert "Codex says" in (await call("show", list(SAMPLES)[1])).out
    await until(lambda: http(server.port, "/api/works")[1].get("total") == 5, "the server's catalog")
    await call("sample draw", "a1", "--size", 5, "--ask", "genre")
    _, _, figures = await asyncio.gather(
        call("sample list"), call("sample show", "a1"), call("accuracy", "a1", "--format", "jsonl")
    )
    served = (await server.get("/api/samples/a1/accuracy"))[1]["rows"]
    assert (served[:-2], "no right" in served[-1]["note"]) == (figures.lines()[:-2], False)
    await check_reviewing(call, tenant, server, tmp_path)
    assert "no right" in (await call("accuracy", "a1", "--format", "jsonl")).lines()[-1]["note"]
    assert "ACM SIGPLAN Notices" in venues.out
    assert (len(letters.lines()), len(exported.lines())) == (2, 3)
    assert "The deployment routes by" in policy.err
    forwarding = tenant.topic("forwarding")
    await until(lambda: any(tenant.admin.offsets(forwarding, 2, "earliest").values()), "the trim")
    assert await worker.stop() == 0
    assert "denied" not in worker.log

    assert "Sent 1." in (await call("replay")).err
    (tmp_path / "policy.toml").write_text("[rules]\naudit_sample = true\n[lanes.all]\nmin_priority = 0\n")
    assert "No worker is running" in (await call("policy apply", tmp_path / "policy.toml")).err
    await tail.says('{"id":"W1"')
    await call("withdraw", "W1")
    async with serving() as openalex:
        assert "does not know" in (await call("abstracts fetch", "--openalex-url", openalex.url)).err
    await call("backup", tmp_path / "backup")

    await add_acls(
        tenant, [("topic", tenant.topic("review.all"), "literal", each) for each in READING], "team"
    )
    team = (*tenant.flags, *managed.flags("SASL_CLEAR", *oauth(token_server, "team")))
    assert len((await asyncio.to_thread(run, "export", "review", "--lane", "all", *team)).lines()) == 4

    # The rights that release 0.1.0 asked for `stats` do not cover the catalog, and its other routes go on.
    rights = [("topic", f"{tenant.prefix}.changelog.", "prefixed", each) for each in READING]
    rights += [("topic", tenant.input, "prefixed", each) for each in ("describe", "describe_configs")]
    await add_acls(tenant, rights, "old")
    old = managed.flags("SASL_CLEAR", *oauth(token_server, "old"))
    server = await tenant.start_server(*old, "--data-dir", tmp_path / "old").ready()
    await server.says("The catalog is not being updated.")
    status, body = await server.get("/api/works")
    assert (status, "denied access" in body["error"]) == (503, True)
    assert (await server.get("/api/summary"))[1]["verdicts"] is None
    assert server.log.count("warning") == 1, server.log

    tenant.close()
    await tenant.admin_deletes(*tenant.admin.topics(tenant.prefix))
    assert "now hold 5 works" in (await call("restore", tmp_path / "backup", "--partitions", 1)).err


async def check_reviewing(call, tenant, server, tmp_path):
    work_id = list(SAMPLES)[1]
    (tmp_path / "r1.jsonl").write_bytes(encoded(verdict(work_id, "r1", sts=True)))
    link, *_ = await asyncio.gather(
        call("reviewers add", "r2"), call("queue open", "q"), call("verdicts import", tmp_path / "r1.jsonl")
    )
    token, answers = link.out.strip().partition("#")[2], {"id": work_id, "answers": {"sts": False}}
    assert (await reviewing.call(server, "/api/verdicts", token, answers))[0] == 200
    await until(lambda: http(server.port, "/api/summary")[1]["verdicts"]["works"]["conflict"], "the conflict")
    listed = ("verdicts conflicts", "verdicts export", "queue list", "reviewers list", "stats")
    outputs = [each.out for each in await asyncio.gather(*map(call, listed))]
    expected = ("r1: yes", '"status":"conflict"', "metaresearch", "r2", "Reviewed by people: 1 work")
    assert [text for text, out in zip(expected, outputs, strict=True) if text not in out] == []
    await asyncio.gather(
        call("queue close", "q"), call("reviewers revoke", "r2"), call("replay", "--verdicts")
    )


@pytest.mark.parametrize("lacking", ["group", "create"])
async def test_routing_goes_on_without_the_rights_for_verdicts(managed, tenant, lacking):
    """Release 0.1.0 needed no second group, and no Create where its topics were made beforehand."""
    rights = documented("run", tenant)
    if lacking == "group":
        rights.remove(("group", f"{tenant.prefix}.verdicts", "literal", "read"))
    else:
        rights.remove(("topic", f"{tenant.prefix}.", "prefixed", "create"))
        rights += [
            ("topic", Topology(tenant.prefix).name(role), "literal", "create") for role in TRIAGE_TOPICS
        ]
    await add_acls(tenant, rights)
    result = await tenant.run_once(SAMPLES_FILE, *managed.flags(*SCRAM))
    [warning] = [line for line in result.err.splitlines() if "verdicts" in line and "segment" not in line]
    assert (f"{tenant.prefix}.verdicts" in warning, "Routing goes on" in warning) == (True, True)
    await tenant.assert_holds(list(SAMPLES.values()))


@pytest.mark.parametrize(
    ("without", "message"),
    [
        (("topic", "create"), "Kafka did not create"),
        (("topic", "read"), "denied access to a topic"),
        (("topic", "write"), "denied access to a topic"),
        (("topic", "describe_configs"), "denied access to a topic"),
        (("group", "read"), "denied access to the consumer group"),
        (("transactional_id", "write"), "denied access to a transactional id"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, tuple) else "",
)
async def test_a_missing_acl_is_named(managed, tenant, without, message):
    await add_acls(tenant, [acl for acl in documented("run", tenant) if (acl[0], acl[3]) != without])
    result = await tenant.run_once(SAMPLES_FILE, *managed.flags(*SCRAM), status=1)
    assert message in result.err.splitlines()[-1]


@pytest.mark.parametrize("topic", ["review", "review.all"])
async def test_a_send_that_the_broker_refuses_is_retried_and_nothing_else_of_its_batch_shows(
    managed, tenant, topic
):
    await add_acls(tenant, documented("run", tenant))
    await add_acls(tenant, [("topic", tenant.topic(topic), "literal", "write")], permission="deny")
    tenant.partitions = 1
    policy = tenant.policy_file("[lanes.all]\nmin_priority = 0")
    worker = await tenant.start_worker(*managed.flags(*SCRAM), "--policy", policy).ready()
    await tenant.send(*SAMPLES.values(), **{"linger.ms": 1000})
    await worker.says(f"denied access to a topic ({tenant.topic(topic)})")
    await tenant.assert_holds([])

    denial = AclBindingFilter("topic", tenant.topic(topic), "literal", None, None, "any", "deny")
    tenant.admin.client.delete_acls([denial])[denial].result()
    await worker.caught_up()
    feeds = await tenant.assert_holds(list(SAMPLES.values()))
    assert sum(map(len, feeds.values())) == 5
    assert worker.log.count("warning") == 1, worker.log
