"""A broker set up like a managed service's: TLS, SASL, short sessions, ACLs and a policy for new topics."""

import ssl
import subprocess
from pathlib import Path

import trustme
from confluent_kafka.admin import AclBinding, AclBindingFilter
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from stream_app.devkit.node import HOST
from tests.support.brokers import Broker, java_and_jars
from tests.support.ports import free_port
from tests.support.tokens import SCOPE, SECRET
from tests.support.waiting import until

PASSWORD = "correct-horse-battery"
EXTENSIONS = "logicalCluster=lkc-1, identityPoolId=pool-1"
SESSION_SECONDS = 2  # On the listener BRIEF.

_LISTENERS = {
    "PLAINTEXT": "PLAINTEXT",  # For the tests' own clients, which may do anything.
    "TLS": "SSL",
    "MUTUAL": "SSL",
    "SASL_TLS": "SASL_SSL",
    "SASL_CLEAR": "SASL_PLAINTEXT",
    "BRIEF": "SASL_PLAINTEXT",
    "CONTROLLER": "PLAINTEXT",
}
_MECHANISMS = {
    "sasl_tls": ("PLAIN", "SCRAM-SHA-512", "OAUTHBEARER"),
    "sasl_clear": ("SCRAM-SHA-256", "OAUTHBEARER"),
    "brief": ("SCRAM-SHA-256",),
}
_LOGINS = {
    "PLAIN": f'plain.PlainLoginModule required user_worker="{PASSWORD}"',
    "SCRAM-SHA-256": "scram.ScramLoginModule required",
    "SCRAM-SHA-512": "scram.ScramLoginModule required",
    "OAUTHBEARER": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker" '
    f'unsecuredValidatorRequiredScope="{SCOPE}"',
}
_PLUGINS = sorted((Path(__file__).parent / "plugins").glob("*.java"))


class Managed(Broker):
    """A broker with a listener for each way to connect. Its certificates and keys are in `files`."""

    def __init__(self, folder):
        self.files = folder
        self.ports = {name: free_port() for name in _LISTENERS}
        _write_certificates(folder)
        users = [f"--add-scram=SCRAM-SHA-{bits}=[name=worker,password={PASSWORD}]" for bits in (256, 512)]
        java, jars = java_and_jars()
        # Debian's JRE has the compiler's module, though no `javac`.
        compiler = [java, "-XX:TieredStopAtLevel=1", "com.sun.tools.javac.Main", "-proc:none"]
        subprocess.run([*compiler, "-cp", jars, "-d", folder, *_PLUGINS], check=True)
        super().__init__(
            folder, _config(self.ports), port=self.ports["PLAINTEXT"], format_options=users, plugins=folder
        )

    def flags(self, listener, *others):
        """The options that reach this listener, and `others`, in which a PEM file's name becomes its path."""
        files = [self.files / each if str(each).endswith(".pem") else each for each in others]
        return ["--broker", f"{HOST}:{self.ports[listener]}", *files]

    def server_tls(self):
        """A TLS context with which another server can use the broker's certificate."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.files / "server.pem")
        return context


def sasl(mechanism, password=PASSWORD):
    return ("--sasl-mechanism", mechanism, "--sasl-username", "worker", "--sasl-password", password)


def oauth(server, client="worker"):
    return (
        *("--sasl-mechanism", "oauthbearer", "--oauth-token-url", server.url, "--oauth-client-id", client),
        *("--oauth-client-secret", SECRET, "--oauth-scope", SCOPE, "--oauth-extensions", EXTENSIONS),
    )


async def add_acls(site, acls, user="worker", permission="allow"):
    """Add ACLs and wait for them. Each is a resource's kind, its name, a pattern type and an operation."""
    bindings = [
        AclBinding(*resource, f"User:{user}", "*", operation, permission) for *resource, operation in acls
    ]
    for answer in site.admin.client.create_acls(bindings).values():
        answer.result()
    theirs = AclBindingFilter("any", None, "any", f"User:{user}", None, "any", "any")
    await until(lambda: set(bindings) <= set(site.admin.client.describe_acls(theirs).result()), "the ACLs")


async def allow_all(site):
    kinds = ("topic", "group", "transactional_id")
    await add_acls(site, [(kind, site.prefix, "prefixed", "all") for kind in kinds])


def _config(ports):
    addresses = [f"{name}://{HOST}:{port}" for name, port in ports.items()]
    config = {
        "listeners": ",".join(addresses),
        "advertised.listeners": ",".join(addresses[:-1]),
        "controller.quorum.voters": f"1@{HOST}:{ports['CONTROLLER']}",
        "listener.security.protocol.map": ",".join(map(":".join, _LISTENERS.items())),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": "ca.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.mutual.ssl.principal.mapping.rules": "RULE:^.*CN=([a-z]+).*$/$1/",
        "listener.name.brief.scram-sha-256.connections.max.reauth.ms": SESSION_SECONDS * 1000,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "create.topic.policy.class.name": "FussyPolicy",
        "log.cleaner.backoff.ms": 15_000,  # Kafka's default. No test here waits for compaction.
        "log.retention.ms": 7 * 24 * 3600 * 1000,  # Kafka's default.
    }
    for listener, mechanisms in _MECHANISMS.items():
        config[f"listener.name.{listener}.sasl.enabled.mechanisms"] = ",".join(mechanisms)
        for mechanism in mechanisms:
            start = f"listener.name.{listener}.{mechanism.lower()}.sasl"
            config[f"{start}.jaas.config"] = f"org.apache.kafka.common.security.{_LOGINS[mechanism]};"
            if mechanism == "OAUTHBEARER":
                config[f"{start}.server.callback.handler.class"] = "PoolValidator"
    return config


def _plain_authority():
    """A CA with no key-usage extension, as `openssl req -x509` makes one."""
    model = trustme.CA()
    key = serialization.load_pem_private_key(model.private_key_pem.bytes(), None)
    full = x509.load_pem_x509_certificate(model.cert_pem.bytes())
    life = (full.not_valid_before_utc.replace(tzinfo=None), full.not_valid_after_utc.replace(tzinfo=None))
    kept = [each for each in full.extensions if not isinstance(each.value, x509.KeyUsage)]
    builder = x509.CertificateBuilder(full.issuer, full.subject, key.public_key(), 1, *life, kept)
    plain = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    return trustme.CA.from_pem(plain, model.private_key_pem.bytes())


def _write_certificates(folder):
    authority = _plain_authority()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    server = authority.issue_cert(HOST)
    client = authority.issue_cert("worker", common_name="worker")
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
