"""Commands that need every verdict to count, with no worker running and few rights."""

import asyncio

from tests.support.commands import run
from tests.support.managed import add_acls, oauth
from tests.support.records import encoded, work
from tests.support.reviewing import lead
from tests.support.verdicts import verdict

READ = ("read", "describe_configs")


async def test_each_further_right_lets_a_command_do_more_about_waiting_verdicts(
    managed, tenant, token_server, tmp_path
):
    async def allow(user, kind, name, *operations):
        await add_acls(tenant, [(kind, tenant.prefix + name, "prefixed", each) for each in operations], user)

    async def call(user, *arguments, **options):
        flags = managed.flags("SASL_CLEAR", *oauth(token_server, user))
        return await asyncio.to_thread(run, *arguments, *tenant.flags, *flags, **options)

    await tenant.send(work("W1"))
    await tenant.run_once()
    await lead(tenant, "sample draw", "a", "--size", 1, "--ask", "sts", "--reviewers", 1)
    (file := tmp_path / "r1.jsonl").write_bytes(encoded(verdict(sts=True)))
    importing, figures = ("verdicts", "import", file), ("accuracy", "a", "--format", "jsonl")

    await allow("importer", "topic", ".verdicts", *READ, "write")
    for user in ("reader", "analyst"):
        await allow(user, "topic", ".works.", *READ)
        await allow(user, "topic", ".samples", *READ)
    for user in ("importer", "reader"):  # Without seeing that no worker runs, they would wait for one.
        await allow(user, "group", ".verdicts", "describe")
    assert "do not count yet" in (await call("importer", *importing, status=1)).err
    await allow("reader", "topic", ".verdicts", "describe", "describe_configs")
    await allow("reader", "topic", ".changelog.verdicts", *READ)
    assert "do not count yet" in (await call("reader", *figures, status=1)).err

    for topic in (".works.reviewed", ".changelog.verdicts"):
        await allow("importer", "topic", topic, *READ, "write")
    await allow("importer", "group", ".verdicts", "read")
    await allow("importer", "transactional_id", ".verdicts", "write")
    assert "1 already known" in (await call("importer", *importing)).err
    assert {row["provisional"] for row in (await call("reader", *figures)).lines()} == {False}
    unsure = await call("analyst", *figures)
    assert ({row["provisional"] for row in unsure.lines()}, "lack the rights" in unsure.err) == ({True}, True)
