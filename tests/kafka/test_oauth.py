"""Getting tokens, and what is said when that fails."""

import asyncio
import contextlib
import dataclasses
import socket
import time

import pytest
from aiokafka.errors import KafkaError
from pydantic import SecretStr

from stream_app.errors import Denied
from stream_app.kafka import oauth as oauth_module
from stream_app.kafka.clients import first_to_answer
from stream_app.kafka.connection import Connection
from stream_app.kafka.oauth import NoToken, OAuth, parse_extensions
from stream_app.kafka.security import SaslMechanism, Security
from tests.support.commands import run
from tests.support.managed import EXTENSIONS, allow_all, oauth
from tests.support.ports import free_port
from tests.support.records import SAMPLES, encoded, work
from tests.support.tokens import SCOPE, SECRET, TokenServer
from tests.support.waiting import until


def security(url, secret=SECRET, extensions=EXTENSIONS):
    settings = OAuth(url, "worker", SecretStr(secret), SCOPE, parse_extensions(extensions))
    return Security(sasl_mechanism=SaslMechanism.OAUTHBEARER, oauth=settings)


def tokens_from(server):
    return security(server.url).client_options["sasl_oauth_token_provider"]


async def greet(managed, *settings, **more):
    await first_to_answer(Connection((managed.flags("SASL_CLEAR")[1],), security(*settings, **more)))


async def test_a_token_is_shared_renewed_at_half_its_life_and_kept_while_the_server_fails(
    token_server, caplog
):
    token_server.life_seconds = 3
    tokens, began = tokens_from(token_server), time.monotonic()
    assert await asyncio.gather(*(tokens.token() for _ in range(20))) == token_server.issued * 20
    token_server.reply = (503, "")

    async def has_expired():
        with contextlib.suppress(KafkaError):
            assert await tokens.token() == token_server.issued[0]
            assert token_server.requests == 1 or time.monotonic() - began >= 1.5
            return False
        return True

    await until(has_expired, "the token's end")
    assert time.monotonic() - began >= 3
    assert 2 <= token_server.requests <= 1 + (time.monotonic() - began)
    assert caplog.text.count("HTTP 503 and no token. Check --oauth-token-url. The last token is used") == 1


@pytest.mark.parametrize("life", ['"3599"', "3599.5", "null"])
async def test_each_servers_way_to_give_a_tokens_life(token_server, life):
    token_server.reply = (200, f'{{"access_token":"abc","token_type":"Bearer","expires_in":{life}}}')
    assert await tokens_from(token_server).token() == "abc"


@pytest.mark.parametrize(
    ("status", "body", "kind", "message"),
    [
        (400, '{"error":"invalid_scope"}', Denied, "refused to give a token (invalid_scope)"),
        (403, '{"error":"sesame"}', Denied, "refused to give a token (HTTP 403)"),
        (200, "<html>sesame", NoToken, "HTTP 200 and no token"),
        (200, '{"access_token":"sesame\\u0001auth=x"}', NoToken, "HTTP 200 and no token"),
        (200, " " * 2**20 + '{"access_token":"sesame"}', NoToken, "HTTP 200 and no token"),
        (307, "", NoToken, "HTTP 307 and no token"),
    ],
    ids=["scope", "an echo", "a page", "a control character", "too long", "a redirect"],
)
async def test_a_reply_without_a_token_is_explained_and_not_quoted(
    managed, token_server, status, body, kind, message
):
    token_server.reply = (status, body)
    with pytest.raises(kind) as raised:
        await greet(managed, token_server.url)
    assert message in str(raised.value)
    assert "sesame" not in str(raised.value)
    assert token_server.requests == 1


async def test_a_token_server_that_is_absent_silent_or_not_trusted(managed, monkeypatch):
    with pytest.raises(NoToken, match=r"token server at 127\.0\.0\.1:\d+ cannot be reached"):
        await greet(managed, f"http://127.0.0.1:{free_port()}/token")
    with (
        TokenServer(managed.server_tls()) as server,
        pytest.raises(Denied, match=r"token server.*not trusted"),
    ):
        await greet(managed, server.url)
    monkeypatch.setattr(oauth_module, "_ANSWER_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(NoToken, match="did not answer"):
        await greet(managed, f"http://127.0.0.1:{silent.getsockname()[1]}/token")


async def test_netrc_is_ignored_and_only_a_server_off_loopback_is_asked_through_a_proxy(
    managed, token_server, tmp_path, monkeypatch
):
    (tmp_path / "netrc").write_text("default login anonymous password private\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    proxy = f"http://127.0.0.1:{free_port()}"
    for name, value in {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": ""}.items():
        monkeypatch.setenv(name, value)
    with TokenServer(managed.server_tls()) as secure:
        for server in (secure, token_server):
            trusting = dataclasses.replace(security(server.url), tls_ca=managed.files / "ca.pem")
            assert [await trusting.client_options["sasl_oauth_token_provider"].token()] == server.issued
    assert security("https://login.invalid/token").oauth.proxy == proxy


def test_only_loopback_may_get_the_secret_unencrypted():
    for host in ("localhost", "127.0.0.2:80", "[::1]"):
        assert security(f"http://{host}/token").oauth.proxy is None
    for host in ("login.invalid", "127.0.0.1.invalid", "localhost.invalid", "192.0.2.1"):
        with pytest.raises(ValueError, match="would send the secret unencrypted"):
            security(f"HTTP://{host}/token")


async def test_missing_extensions_are_pointed_at(managed, token_server):
    with pytest.raises(Denied, match=r"refused the token.*--oauth-extensions"):
        await greet(managed, token_server.url, extensions="logicalCluster=lkc-1")


def test_a_wrong_secret_is_one_clear_line(managed, token_server):
    flags = managed.flags("SASL_CLEAR", *oauth(token_server), "--oauth-client-secret", "guess")
    [line] = run("stats", *flags, status=1).err.splitlines()
    assert "refused to give a token (invalid_client). Check --oauth-client-id" in line
    assert "guess" not in line


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--oauth-token-url", "https://me:guess@127.0.0.1/token"), "with no user or password"),
        (("--oauth-token-url", "127.0.0.1/token"), "should be an https://"),
        (("--oauth-token-url", "http://127.0.0.1:guess/"), "should be an https://"),
        (("--oauth-client-id", ""), "needs all of --oauth-token-url"),
        (("--oauth-extensions", "auth=guess"), "NAME=VALUE pairs"),
        (("--oauth-extensions", "pool=a\x01guess"), "NAME=VALUE pairs"),
        (("--sasl-password", "guess"), "in place of --sasl-username"),
        (("--sasl-mechanism", "PLAIN"), "need --sasl-mechanism OAUTHBEARER"),
    ],
)
def test_options_that_cannot_work_are_usage_errors(token_server, flags, message):
    said = run("stats", "--broker", f"127.0.0.1:{free_port()}", *oauth(token_server), *flags, status=2).err
    assert token_server.requests == 0
    assert message in said
    assert "guess" not in said


async def test_a_worker_says_that_it_gets_no_token_and_carries_on_once_it_does(managed, tenant, token_server):
    await allow_all(tenant)
    token_server.life_seconds, tenant.partitions = 3, 1
    worker = await tenant.start_worker(*managed.flags("SASL_CLEAR", *oauth(token_server))).ready()
    await tenant.send(*SAMPLES.values())
    await worker.caught_up()

    token_server.reply = (503, "")

    async def blames_the_token_server():
        return "The token server at" in str(await worker.get("/readyz"))

    await until(blames_the_token_server, lambda: worker.log)
    await tenant.send({"key": "W1", "value": encoded(work("W1"))})
    token_server.reply = None
    await worker.ready()
    await worker.caught_up()
    await tenant.assert_holds([*SAMPLES.values(), work("W1")])
    assert [secret for secret in (SECRET, *token_server.issued) if secret in worker.log] == []
