import asyncio
import json
import resource
import subprocess
import time

import pytest
from aiokafka import conn, errors
from aiokafka.protocol.metadata import MetadataRequest
from pydantic import SecretStr

from stream_app.devkit.node import HOST
from stream_app.kafka.oauth import OAuth, parse_extensions
from stream_app.kafka.security import SaslMechanism, Security
from tests.support.managed import EXTENSIONS, PASSWORD, SESSION_SECONDS, allow_all, sasl
from tests.support.records import GENRE_DIFFERS, encoded, work
from tests.support.tokens import SCOPE, SECRET


async def with_password(managed):
    security = Security(
        sasl_mechanism=SaslMechanism.SCRAM_SHA_256, sasl_username="worker", sasl_password=SecretStr(PASSWORD)
    )
    return await conn.create_conn(HOST, managed.ports["BRIEF"], **security.client_options)


async def with_token(managed, server, scope=SCOPE):
    oauth = OAuth(server.url, "worker", SecretStr(SECRET), scope, parse_extensions(EXTENSIONS))
    security = Security(sasl_mechanism=SaslMechanism.OAUTHBEARER, oauth=oauth)
    return await conn.create_conn(HOST, managed.ports["SASL_CLEAR"], **security.client_options)


async def test_a_connection_outlives_its_sessions(managed, token_server):
    async def ask(link):
        answers = await asyncio.gather(*(link.send(MetadataRequest([])) for _ in range(3)))
        assert all(answer.brokers for answer in answers)

    token_server.life_seconds = SESSION_SECONDS
    idle, *busy = (
        await with_password(managed),
        await with_password(managed),
        await with_token(managed, token_server),
    )
    end = time.monotonic() + 2.2 * SESSION_SECONDS
    while time.monotonic() < end:
        await asyncio.gather(*map(ask, busy), asyncio.sleep(0.05))
    await ask(idle)
    await asyncio.gather(*(link.close() for link in (idle, *busy)))
    assert len(token_server.issued) > 1


async def test_running_out_of_sockets_is_logged(site, background):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))

    worker = background("run", "--once", "--web-port", 0, *site.flags, preexec_fn=limit)
    await worker.says("warning: Too many open files: the limit is 16.")


async def test_a_refused_token_fails_the_connection(managed, token_server):
    with pytest.raises(errors.SaslAuthenticationFailed):
        await with_token(managed, token_server, scope="other")


async def test_the_commands_carry_on_exactly_through_many_sessions(managed, tenant, background):
    await allow_all(tenant)
    flags = managed.flags("BRIEF", *sasl("SCRAM-SHA-256"), "--log-level", "debug")
    worker = await tenant.start_worker(*flags).ready()
    tail = background("tail", "review", "--from-start", *tenant.flags, *flags)
    publish = background("publish", "-", *tenant.flags, *flags, stdin=subprocess.PIPE)
    works, end = [], None
    while end is None or time.monotonic() < end:
        works += (more := [work(f"W{len(works) + number}", like=GENRE_DIFFERS) for number in range(20)])
        publish.popen.stdin.write(b"".join(encoded(each) + b"\n" for each in more))
        publish.popen.stdin.flush()
        await tail.says(f'{{"id":"{works[-1]["id"]}"')
        end = end or time.monotonic() + 2 * SESSION_SECONDS
    publish.popen.stdin.close()
    assert await publish.exit_status() == 0

    # An export whose reader is slow waits with its connections open.
    export = background("export", "review", *tenant.flags, *flags, stdout=subprocess.PIPE)
    first = await asyncio.to_thread(export.popen.stdout.readline)
    await worker.says("Authenticated as", worker.log.count("Authenticated as") + 30)
    exported = [first, *await asyncio.to_thread(export.popen.stdout.readlines)]
    assert await export.exit_status() == 0

    ids = sorted(each["id"] for each in works)
    assert sorted(json.loads(line)["id"] for line in exported) == ids
    assert sorted(json.loads(line)["id"] for line in tail.log.splitlines() if line.startswith("{")) == ids
    [totals] = (await tenant.command("stats", "--format", "jsonl", *flags)).lines()
    assert totals["works"] == len(await tenant.read_input()) == len(works)
    assert len((await tenant.assert_holds(works))["review"]) == len(works)
    for process in (worker, tail, publish, export):
        assert "KafkaConnectionError" not in process.log
        assert "Leaving the group" not in process.log
