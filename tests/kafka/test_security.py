"""The commands against a real broker with TLS, mutual TLS and SASL."""

import asyncio
import ssl

import pytest

from stream_app.errors import Denied
from stream_app.kafka.clients import first_to_answer
from stream_app.kafka.connection import Connection
from stream_app.kafka.security import Security
from tests.support.commands import run
from tests.support.managed import PASSWORD, allow_all, oauth, sasl
from tests.support.records import SAMPLES, encoded, work
from tests.support.tokens import SECRET, TokenServer

CA = ("--tls-ca", "ca.pem")
CERTIFICATE = ("--tls-cert", "client.pem", "--tls-key", "client-key.pem", "--tls-key-password", PASSWORD)
WAYS = {
    "TLS": ("TLS", *CA),
    "mutual TLS": ("MUTUAL", *CA, *CERTIFICATE),
    "PLAIN over TLS": ("SASL_TLS", *CA, *sasl("PLAIN")),
    "SCRAM-SHA-512 over TLS": ("SASL_TLS", *CA, *sasl("scram-sha-512")),
}


async def output_of_the_commands(site, flags):
    await allow_all(site)
    flags = [*flags, "--log-level", "debug"]
    said = [(await site.command("publish", "-", *flags, "--partitions", 3, stdin=encoded(work("W1")))).err]
    await site.send(*SAMPLES.values(), {"value": b"?"})
    worker = await site.start_worker(*flags).ready()
    assert (await worker.caught_up())["works"] == 6
    results = await asyncio.gather(
        site.command("stats", "venues", *flags),
        site.command("export", "review", *flags),
        site.command("replay", *flags),
    )
    assert "ACM SIGPLAN Notices" in results[0].out
    assert len(results[1].lines()) == 3
    assert "1 still refused" in results[2].err
    assert await worker.stop() == 0
    return "".join([*said, worker.log, *(result.out + result.err for result in results)])


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
async def test_every_client_is_secured(managed, tenant, way):
    assert PASSWORD not in await output_of_the_commands(tenant, managed.flags(*way))


async def test_every_client_of_a_process_shares_one_token_which_is_never_shown(managed, tenant):
    with TokenServer(managed.server_tls()) as server:
        said = await output_of_the_commands(tenant, managed.flags("SASL_TLS", *CA, *oauth(server)))
    assert len(server.issued) == 6  # Five commands, and the HTTP server of `run`.
    assert [secret for secret in (SECRET, *server.issued) if secret in said] == []


async def test_child_workers_are_secured_too_and_no_secret_is_in_their_arguments(managed, tenant):
    await allow_all(tenant)
    await tenant.send(*SAMPLES.values())
    command = await tenant.start_worker(*managed.flags(*WAYS["PLAIN over TLS"]), "--workers", 2).ready()
    assert (await command.caught_up())["works"] == 5
    assert [PASSWORD in " ".join(child.cmdline()) for child in command.children.values()] == [False] * 3


WRONG = {
    "PLAIN password": (("SASL_TLS", *CA, *sasl("PLAIN", "guess")), "refused the user name or the password"),
    "SCRAM password": (
        ("SASL_CLEAR", *sasl("SCRAM-SHA-256", "guess")),
        "refused the user name or the password",
    ),
    "mechanism": (("SASL_CLEAR", *sasl("PLAIN", "guess")), "does not offer SASL PLAIN"),
    "SASL where there is none": (("PLAINTEXT", *sasl("PLAIN", "guess")), "does not offer SASL PLAIN"),
    "authority": (("TLS", "--tls-ca", "other-ca.pem"), "certificate that is not trusted"),
    "no TLS": (("TLS",), "the --tls and --sasl options"),
    "TLS where there is none": (("PLAINTEXT", "--tls"), "the --tls and --sasl options"),
    "no client certificate": (("MUTUAL", *CA), "the --tls and --sasl options"),
    "no SASL": (("SASL_CLEAR",), "the --tls and --sasl options"),
}


@pytest.mark.parametrize(("way", "message"), WRONG.values(), ids=WRONG)
def test_wrong_security_settings_are_one_clear_line(managed, tmp_path, way, message):
    [line] = run(
        "run", *managed.flags(*way), "--web-port", 0, "--data-dir", tmp_path, status=1
    ).err.splitlines()
    assert message in line
    assert "guess" not in line


async def test_a_ca_without_key_usage_is_trusted_by_any_python_and_host_names_are_checked(
    managed, monkeypatch
):
    default_context = ssl.create_default_context

    def as_from_python_3_13(**options):
        context = default_context(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_from_python_3_13)
    security, port = Security(tls_ca=managed.files / "ca.pem"), managed.ports["TLS"]
    await first_to_answer(Connection((f"127.0.0.1:{port}",), security))
    with pytest.raises(Denied, match="Hostname mismatch"):
        await first_to_answer(Connection((f"localhost:{port}",), security))
    assert Security(tls=True).client_options["ssl_context"].verify_flags & ssl.VERIFY_X509_STRICT
