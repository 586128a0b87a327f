"""aiokafka's errors, in words that say what to do."""

import ssl
from collections.abc import Iterator

from aiokafka import errors

from stream_app.errors import Unavailable
from stream_app.kafka.connection import Connection

_DENIALS = {
    errors.TopicAuthorizationFailedError: "a topic",
    errors.GroupAuthorizationFailedError: "the consumer group",
    errors.TransactionalIdAuthorizationFailed: "a transactional id",
    errors.ClusterAuthorizationFailedError: "the cluster",
}


class Denied(Unavailable):
    """The cluster refused our credentials, or they lack a permission."""


def explain(error: BaseException, connection: Connection) -> Unavailable:
    for cause in _causes(error):
        if isinstance(cause, Unavailable):
            return cause
        if denial := _denial(cause, connection):
            return Denied(denial)
    return Unavailable(_trouble(error, connection))


def _denial(error: BaseException, connection: Connection) -> str | None:
    kafka = f"Kafka at {connection}"
    if isinstance(error, errors.SaslAuthenticationFailed):
        return f"{kafka} refused the user name or the password. Check --sasl-username and --sasl-password."
    if isinstance(error, errors.UnsupportedSaslMechanismError | errors.IllegalSaslStateError):
        return f"{kafka} does not offer SASL {connection.security.sasl_mechanism}. Check --sasl-mechanism."
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{kafka} has a certificate that is not trusted ({error.verify_message}). Check --tls-ca."
    for kind, resource in _DENIALS.items():
        if isinstance(error, kind):
            named = error.args[0] if error.args else ""
            name = f" ({', '.join(sorted(named)) if isinstance(named, set) else named})" if named else ""
            return f"{kafka} denied access to {resource}{name}. docs/operations.md lists the ACLs to grant."
    return None


def _trouble(error: BaseException, connection: Connection) -> str:
    kafka = f"Kafka at {connection}"
    for cause in _causes(error):
        if isinstance(cause, errors.ProducerFenced | errors.InvalidProducerEpoch):
            return "Another worker took over a partition, or a transaction timed out."
        if isinstance(cause, errors.InvalidProducerIdMapping):
            return "Kafka forgot a producer that was idle for long."
        if isinstance(cause, errors.BrokerResponseError) and not cause.retriable:
            return f"{kafka} refused a request: {cause}"
    if isinstance(error, TimeoutError | errors.KafkaTimeoutError):
        return f"{kafka} did not answer in time."
    if isinstance(error, errors.NodeNotReadyError):
        return f"{kafka} is not available: no broker accepts a connection."
    return f"{kafka} is not available: {str(error) or type(error).__name__}"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
