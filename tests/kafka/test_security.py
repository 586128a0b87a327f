"""Every command against a real broker with TLS, mutual TLS, SASL and ACLs."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

import pytest
import trustme
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)
from cryptography.hazmat.primitives import serialization

from stream_app.devkit.node import HOST
from tests.support.brokers import Broker
from tests.support.commands import run
from tests.support.ports import free_port
from tests.support.records import SAMPLES, SAMPLES_FILE, encoded, work
from tests.support.site import Site

PASSWORD = "correct-horse-battery"
LISTENERS = {"TLS": "SSL", "MUTUAL": "SSL", "SASL_TLS": "SASL_SSL", "SASL_CLEAR": "SASL_PLAINTEXT"}
PLAIN_LOGIN = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_worker="{PASSWORD}";'
SCRAM_LOGIN = "org.apache.kafka.common.security.scram.ScramLoginModule required;"


@dataclass
class Secured:
    broker: Broker
    ports: dict
    files: Path

    def flags(self, listener, *others):
        files = [self.files / each if str(each).endswith(".pem") else each for each in others]
        return ["--broker", f"{HOST}:{self.ports[listener]}", *files]


def write_certificates(folder):
    authority, stranger = trustme.CA(), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    stranger.cert_pem.write_to_path(folder / "other-ca.pem")
    server, client = authority.issue_cert(HOST), authority.issue_cert("worker", common_name="worker")
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")

    def key_of(certificate, encryption):
        key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
        return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)

    (folder / "server.pem").write_bytes(
        key_of(server, serialization.NoEncryption()) + server.cert_chain_pems[0].bytes()
    )
    (folder / "client-key.pem").write_bytes(
        key_of(client, serialization.BestAvailableEncryption(PASSWORD.encode()))
    )


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    write_certificates(folder)
    ports = {name: free_port() for name in ("PLAINTEXT", *LISTENERS, "CONTROLLER")}
    protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **LISTENERS}
    addresses = [f"{name}://{HOST}:{port}" for name, port in ports.items()]
    config = {
        "listeners": ",".join(addresses),
        "advertised.listeners": ",".join(addresses[:-1]),
        "controller.quorum.voters": f"1@{HOST}:{ports['CONTROLLER']}",
        "listener.security.protocol.map": ",".join(
            f"{name}:{protocol}" for name, protocol in protocols.items()
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": "ca.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.mutual.ssl.principal.mapping.rules": "RULE:^.*CN=([a-z]+).*$/$1/",
        "listener.name.sasl_tls.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_tls.plain.sasl.jaas.config": PLAIN_LOGIN,
        "listener.name.sasl_tls.scram-sha-512.sasl.jaas.config": SCRAM_LOGIN,
        "listener.name.sasl_clear.sasl.enabled.mechanisms": "SCRAM-SHA-256",
        "listener.name.sasl_clear.scram-sha-256.sasl.jaas.config": SCRAM_LOGIN,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    users = [f"--add-scram=SCRAM-SHA-{bits}=[name=worker,password={PASSWORD}]" for bits in (256, 512)]
    broker = Broker(folder, config, port=ports["PLAINTEXT"], format_options=users)
    asyncio.run(broker.start())
    yield Secured(broker, ports, folder)
    broker.kill()


def grants(site):
    """The ACLs that docs/clusters.md lists for a worker."""
    topics = ("READ", "WRITE", "CREATE", "DESCRIBE_CONFIGS")
    return {
        **{
            f"topic {operation}": (ResourceType.TOPIC, f"{site.prefix}.", "PREFIXED", operation)
            for operation in topics
        },
        "trim": (ResourceType.TOPIC, site.topic("forwarding"), "LITERAL", "DELETE"),
        "group": (ResourceType.GROUP, site.prefix, "LITERAL", "READ"),
        "transactions": (ResourceType.TRANSACTIONAL_ID, f"{site.prefix}.", "PREFIXED", "WRITE"),
    }


@pytest.fixture
def site(secured, tmp_path):
    """It is read and administered through the open listener."""
    deployment = Site(secured.broker.address, tmp_path / "data")
    yield deployment
    deployment.close()


def acl(kind, name, pattern, operation, permission="ALLOW", make=AclBinding):
    how = (AclOperation[operation], AclPermissionType[permission])
    return make(kind, name, ResourcePatternType[pattern], "User:worker", "*", *how)


def allow(site, without=None):
    bindings = [acl(*grant) for what, grant in grants(site).items() if what != without]
    for answer in site.admin.client.create_acls(bindings).values():
        answer.result()


def sasl(mechanism):
    return ("--sasl-mechanism", mechanism, "--sasl-username", "worker")


WAYS = {
    "TLS": ("TLS", "--tls-ca", "ca.pem"),
    "mutual TLS": (
        "MUTUAL",
        "--tls-ca",
        "ca.pem",
        "--tls-cert",
        "client.pem",
        "--tls-key",
        "client-key.pem",
        "--tls-key-password",
        PASSWORD,
    ),
    "PLAIN over TLS": ("SASL_TLS", "--tls-ca", "ca.pem", *sasl("PLAIN"), "--sasl-password", PASSWORD),
    "SCRAM-SHA-512 over TLS": (
        "SASL_TLS",
        "--tls-ca",
        "ca.pem",
        *sasl("scram-sha-512"),
        "--sasl-password",
        PASSWORD,
    ),
    "SCRAM-SHA-256": ("SASL_CLEAR", *sasl("SCRAM-SHA-256"), "--sasl-password", PASSWORD),
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
async def test_every_client_is_secured_and_the_documented_acls_suffice(secured, site, way):
    allow(site)
    flags = [*secured.flags(*way), "--log-level", "debug"]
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
    assert PASSWORD not in "".join([*said, worker.log, *(result.out + result.err for result in results)])


WRONG = {
    "PLAIN password": (
        ("SASL_TLS", "--tls-ca", "ca.pem", *sasl("PLAIN"), "--sasl-password", "guess"),
        "refused the user name or the password",
    ),
    "SCRAM password": (
        ("SASL_CLEAR", *sasl("SCRAM-SHA-256"), "--sasl-password", "guess"),
        "refused the user name or the password",
    ),
    "mechanism": (("SASL_CLEAR", *sasl("PLAIN"), "--sasl-password", "guess"), "does not offer SASL PLAIN"),
    "SASL where there is none": (
        ("PLAINTEXT", *sasl("PLAIN"), "--sasl-password", "guess"),
        "does not offer SASL PLAIN",
    ),
    "authority": (("TLS", "--tls-ca", "other-ca.pem"), "certificate that is not trusted"),
    "no TLS": (("TLS",), "the --tls and --sasl options"),
    "TLS where there is none": (("PLAINTEXT", "--tls"), "the --tls and --sasl options"),
    "no client certificate": (("MUTUAL", "--tls-ca", "ca.pem"), "the --tls and --sasl options"),
    "no SASL": (("SASL_CLEAR",), "the --tls and --sasl options"),
}


@pytest.mark.parametrize(("way", "message"), WRONG.values(), ids=WRONG)
def test_wrong_security_settings_are_one_clear_line(secured, tmp_path, way, message):
    [line] = run(
        "run", *secured.flags(*way), "--web-port", 0, "--data-dir", tmp_path, status=1
    ).err.splitlines()
    assert message in line
    assert "guess" not in line


@pytest.mark.parametrize(
    ("without", "message"),
    [
        ("topic CREATE", "Kafka did not create"),
        ("topic READ", "denied access to a topic"),
        ("topic WRITE", "denied access to a topic"),
        ("topic DESCRIBE_CONFIGS", "denied access to a topic"),
        ("group", "denied access to the consumer group"),
        ("transactions", "denied access to a transactional id"),
    ],
)
async def test_a_missing_acl_is_named(secured, site, without, message):
    allow(site, without)
    result = await site.run_once(SAMPLES_FILE, *secured.flags(*WAYS["SCRAM-SHA-256"]), status=1)
    assert message in result.err.splitlines()[-1]


async def test_a_send_that_the_broker_refuses_is_retried_and_nothing_else_of_its_batch_shows(secured, site):
    allow(site)
    denial = (ResourceType.TOPIC, site.topic("review"), "LITERAL", "WRITE", "DENY")
    [created] = site.admin.client.create_acls([acl(*denial)]).values()
    created.result()
    site.partitions = 1
    worker = await site.start_worker(*secured.flags(*WAYS["SCRAM-SHA-256"])).ready()
    await site.send(*SAMPLES.values(), **{"linger.ms": 1000})
    await worker.says(f"denied access to a topic ({site.topic('review')})")
    await site.assert_holds([])

    [deleted] = site.admin.client.delete_acls([acl(*denial, make=AclBindingFilter)]).values()
    deleted.result()
    await worker.caught_up()
    feeds = await site.assert_holds(list(SAMPLES.values()))
    assert sum(map(len, feeds.values())) == 5
    assert worker.log.count("warning") == 1, worker.log
