"""The three roles in docs/clusters.md, against a broker that denies all else."""

import asyncio
import re
from itertools import pairwise

import pytest
from confluent_kafka.admin import AclBindingFilter

from tests.kafka.roles import READING, ROLES, SECTION, guarded_deployment, rights_of
from tests.review.abstracts.openalex_server import serving
from tests.support import reviewing
from tests.support.commands import http, run
from tests.support.managed import add_acls, sasl
from tests.support.records import SAMPLES, SAMPLES_FILE, encoded, work
from tests.support.verdicts import verdict
from tests.support.waiting import until
from tests.test_docs import COMMANDS, options_of

SCRAM = ("SASL_CLEAR", *sasl("SCRAM-SHA-256"))
ON_REVIEW = list(SAMPLES)[1]
LANE = "[lanes.all]\nmin_priority = 0\n"
REVIEWER = "reviewer-one"


def commands_of(role):
    """The commands that the role's description names. `queue` stands for all that start with that word."""
    description = re.search(rf"\*\*{role}\*\*.*?\.\s", SECTION, re.DOTALL)[0]
    named = re.findall("`(.+?)`", description)
    return {command for command in COMMANDS if command in named or command.split()[0] in named}


def role_of(command):
    [role] = [role for role in ROLES if command in commands_of(role)]
    return role


def covers(right, other):
    kind, name, pattern, operation = right
    other_kind, other_name, other_pattern, other_operation = other
    if pattern == "prefixed":
        has_name = other_name.startswith(name)
    else:
        has_name = (name, pattern) == (other_name, other_pattern)
    is_implied = other_operation == "describe" and operation in ("read", "write")
    return kind == other_kind and has_name and (operation == other_operation or is_implied)


@pytest.fixture
def empty(managed, tmp_path):
    with guarded_deployment(managed, tmp_path) as guarded:
        yield guarded


@pytest.fixture(scope="module")
def running(managed, tmp_path_factory):
    """A deployment with a worker, a lane, a sample, a queue, a link, a conflict and a refused verdict."""
    with guarded_deployment(managed, tmp_path_factory.mktemp("roles")) as guarded:
        asyncio.run(set_up(guarded))
        yield guarded


async def set_up(guarded):
    site = guarded.site
    await guarded.call("client", "publish", SAMPLES_FILE, "--partitions", 1)
    worker = await site.start_worker(*guarded.flags("operator"), "--policy", site.policy_file(LANE)).ready()
    await worker.caught_up()
    answers = guarded.folder / "answers.jsonl"
    conflict = [verdict(ON_REVIEW, REVIEWER, sts=True), verdict(ON_REVIEW, "r2", sts=False)]
    answers.write_bytes(b"\n".join(map(encoded, conflict)))
    await guarded.call("lead", "sample draw", "a1", "--size", 5, "--ask", "sts")
    await guarded.call("lead", "guide apply", site.policy_file('questions.own.text = "Well?"'))
    await guarded.call("lead", "queue open", "q1")
    await guarded.call("lead", "reviewers add", "r4")
    await guarded.call("lead", "reviewers add", REVIEWER)
    refused = verdict(ON_REVIEW, REVIEWER, genre="no such label")
    await site.send_to(f"{site.prefix}.verdicts", {"value": encoded(refused)})
    await guarded.call("lead", "verdicts import", answers)


def test_every_command_that_connects_has_one_role():
    connecting = [name for name, command in COMMANDS.items() if "--broker" in options_of(command)]
    assert sorted(name for role in ROLES for name in commands_of(role)) == sorted(connecting)


@pytest.mark.parametrize(("lesser", "greater"), list(pairwise(ROLES)))
def test_each_role_has_the_rights_of_the_one_before(lesser, greater):
    held = rights_of(greater, "metacan")
    needed = rights_of(lesser, "metacan")
    assert needed
    assert [right for right in needed if not any(covers(each, right) for each in held)] == []


@pytest.mark.parametrize(
    ("command", "arguments", "expected"),
    [
        ("export", ["review", "--status", "conflict"], ON_REVIEW),
        ("show", [ON_REVIEW], "Codex says"),
        ("stats", [], "Reviewed by people: 1 work"),
        ("stats", ["venues"], "ACM SIGPLAN Notices"),
        ("policy show", [], "[lanes.all]"),
        ("guide show", [], "[questions.own]"),
        ("sample list", [], "a1"),
        ("sample show", ["a1"], "review"),
        ("accuracy", ["a1", "--format", "jsonl"], '"measure":"accuracy"'),
        ("labels", ["--certify", "a1", "--datasheet", "/dev/null"], '"own_source"'),
        ("harvests list", [], "Harvest"),
        ("publish", [SAMPLES_FILE, "--again", "--complete", "--dry-run"], "would have 5 messages"),
        ("withdraw", ["W1"], "1 w"),
        ("queue list", [], "q1"),
        ("reviewers list", [], REVIEWER),
        ("reviewers report", [], REVIEWER),
        ("reviewers exclude", ["r4"], "is now excluded"),
        ("verdicts conflicts", [], f"{REVIEWER}: yes"),
        ("verdicts export", ["--each"], REVIEWER),
        ("replay", ["--verdicts"], "dead letter"),
    ],
    ids=lambda value: (
        value if isinstance(value, str) else " ".join(each for each in value if isinstance(each, str))
    ),
)
async def test_a_command_works_with_its_role(running, command, arguments, expected):
    result = await running.call(role_of(command), command, *arguments)
    assert expected in result.out + result.err
    assert ("denied" in result.err, "lack the rights" in result.err) == (False, False)


async def test_a_client_follows_a_route(running, background):
    tail = background("tail", "review", *running.site.flags, *running.flags("client"))
    await tail.says(ON_REVIEW)
    assert await tail.stop() == 0


async def test_a_client_may_read_a_sample_to_make_up_verdicts(running):
    result = await running.call("client", "generate", "--verdicts-for", "a1", status=1)
    assert "synthetic" in result.err.splitlines()[-1]  # It has found the real works, and refuses them.


@pytest.mark.parametrize(
    "command", ["verdicts export --each", "reviewers list", "export dead_letter --verdicts"]
)
async def test_a_client_is_denied_the_topics_with_names_and_notes(running, command):
    result = await running.call("client", command, status=1)
    assert "denied access" in result.err
    assert REVIEWER not in result.out


async def test_only_a_lead_is_shown_who_answered(running):
    client, lead = [await running.call(role, "show", ON_REVIEW) for role in ("client", "lead")]
    assert (REVIEWER in client.out, REVIEWER in lead.out) == (False, True)


async def test_only_a_lead_gets_the_reviewers_agreement(running):
    client, lead = [
        (await running.call(role, "accuracy", "a1", "--format", "jsonl")).lines()
        for role in ("client", "lead")
    ]
    assert client[:-2] == lead[:-2]
    assert ("no right" in client[-1]["note"], "no right" in lead[-1]["note"]) == (True, False)


async def test_a_lead_closes_a_queue(running):
    await running.call("lead", "queue open", "closing")
    await running.call("lead", "queue close", "closing")
    assert "closing" not in (await running.call("lead", "queue list")).out


async def test_a_lead_fetches_abstracts(running):
    async with serving() as openalex:
        result = await running.call("lead", "abstracts fetch", "--openalex-url", openalex.url)
    assert "does not know" in result.err


async def test_a_lead_serves_both_pages_and_revokes_a_link(running):
    server = await running.site.start_server(*running.flags("lead")).ready()
    await until(lambda: http(server.port, "/api/works")[1].get("total") == 5, "the server's catalog")
    assert (await server.get("/api/samples/a1/accuracy"))[0] == 200
    await until(lambda: http(server.port, "/api/summary")[1]["any_worker_is_running"], "the worker")

    token = (await running.call("lead", "reviewers add", "r3")).out.strip().partition("#")[2]
    answer = {"id": ON_REVIEW, "answers": {"genre": "review"}}
    assert (await reviewing.call(server, "/api/verdicts", token, answer))[0] == 200

    async def is_refused():
        return (await reviewing.call(server, "/api/review", token))[0] == 401

    await running.call("lead", "reviewers revoke", "r3")
    await until(is_refused, "the revocation")
    assert await server.stop() == 0
    assert "denied" not in server.log


async def test_a_lanes_team_needs_only_its_topic(running):
    topic = running.site.topic("review.all")
    await running.grant("team", [("topic", topic, "literal", each) for each in READING])
    assert len((await running.call("team", "export", "review", "--lane", "all")).lines()) == 3


async def test_a_server_that_may_read_only_the_changelogs_still_gives_the_stats(running):
    site = running.site
    rights = [("topic", f"{site.prefix}.changelog.", "prefixed", each) for each in READING]
    rights += [("topic", site.input, "prefixed", each) for each in ("describe", "describe_configs")]
    await running.grant("counter", rights)
    server = await site.start_server(*running.flags("counter")).ready()
    await server.says("The catalog is not being updated.")
    status, body = await server.get("/api/works")
    assert (status, "denied access" in body["error"]) == (503, True)
    summary = (await server.get("/api/summary"))[1]
    assert (summary["works"], summary["verdicts"], summary["any_worker_is_running"]) == (5, None, None)
    assert server.log.count("warning") == 1, server.log


async def test_a_publisher_needs_only_the_first_row(empty):
    site = empty.site
    rights = [
        right for right in rights_of("client", site.prefix) if right[2] == "literal" and right[0] == "topic"
    ]
    await empty.grant("harvester", rights)
    await empty.grant(
        "writer", [("topic", site.input, "literal", each) for each in ("write", "describe_configs")]
    )
    await empty.call("harvester", "publish", SAMPLES_FILE, "--partitions", 1)
    assert "Passed over" in (await empty.call("harvester", "publish", SAMPLES_FILE)).err
    assert "The files are not remembered" in (await empty.call("writer", "publish", SAMPLES_FILE)).err
    assert len(await site.read_input()) == 10


async def test_an_operator_restores_what_a_lead_backed_up(running, empty):
    await running.call("lead", "backup", empty.folder / "backup")
    result = await empty.call("operator", "restore", empty.folder / "backup", "--partitions", 1)
    assert "now hold 5 works" in result.err


async def test_an_operator_replays_and_the_worker_trims_what_was_forwarded(empty):
    site = empty.site
    site.admin.create(site.topic("review"), 1, cleanup_policy="compact", max_message_bytes=20_000)
    await site.send(work("W1", like=ON_REVIEW, abstract="long " * 5000))
    await empty.call("operator", "run", "--once", "--web-port", 0)
    site.admin.alter(site.topic("review"), max_message_bytes=2**20)
    assert "Sent 1." in (await empty.call("operator", "replay")).err

    worker = await site.start_worker(*empty.flags("operator")).ready()
    await until(lambda: any(site.admin.offsets(site.topic("forwarding"), 1, "earliest").values()), "the trim")
    assert await worker.stop() == 0
    assert "denied" not in worker.log


async def test_an_operator_applies_a_policy_with_no_worker_running(empty):
    await empty.call("operator", "run", SAMPLES_FILE, "--once", "--web-port", 0, "--partitions", 1)
    result = await empty.call("operator", "policy apply", empty.site.policy_file(LANE))
    assert "No worker is running" in result.err
    assert len(await empty.site.read_topic(empty.site.topic("review.all"))) == 3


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
    rights = rights_of("operator", tenant.prefix)
    # Kafka denies the whole cluster to a producer that may write to no topic at all.
    elsewhere = ("topic", f"not-{tenant.prefix}", "literal", "write")
    await add_acls(tenant, [elsewhere, *(acl for acl in rights if (acl[0], acl[3]) != without)])
    result = await tenant.run_once(SAMPLES_FILE, *managed.flags(*SCRAM), status=1)
    assert message in result.err.splitlines()[-1]


@pytest.mark.parametrize("kind", ["topic", "group", "transactional_id"])
async def test_a_missing_right_for_verdicts_ends_the_run(managed, tenant, kind):
    await add_acls(tenant, rights_of("operator", tenant.prefix))
    await add_acls(tenant, [(kind, f"{tenant.prefix}.verdicts", "prefixed", "all")], permission="deny")
    result = await tenant.run_once(*managed.flags(*SCRAM), status=1)
    assert f"({tenant.prefix}.verdicts" in result.err.splitlines()[-1]


@pytest.mark.parametrize("topic", ["review", "review.all"])
async def test_a_send_that_the_broker_refuses_is_retried_and_nothing_else_of_its_batch_shows(
    managed, tenant, topic
):
    await add_acls(tenant, rights_of("operator", tenant.prefix))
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


async def test_destroy_deletes_nothing_unless_it_may_delete_everything(empty):
    site = empty.site

    async def destroy(**options):
        arguments = ("destroy", site.prefix, "--yes", *empty.flags("operator"))
        return await asyncio.to_thread(run, *arguments, **options)

    await empty.call("operator", "run", "--once", "--web-port", 0, "--partitions", 1)
    topics = site.admin.topics(site.prefix).keys()
    assert "needs the right Delete on every topic" in (await destroy(status=1)).err
    await empty.grant("operator", [("topic", f"{site.prefix}.", "prefixed", "delete")])
    assert "denied access to the consumer group" in (await destroy(status=1)).err
    assert site.admin.topics(site.prefix).keys() == topics
    await empty.grant("operator", [("group", site.prefix, "prefixed", "delete")])
    await destroy()
    assert site.admin.topics(site.prefix) == {}
