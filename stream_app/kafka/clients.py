"""aiokafka clients that say why they cannot connect, and that always close in bounded time."""

import asyncio
import contextlib
import dataclasses
import os
import socket
from collections.abc import AsyncIterator
from typing import Any, Final, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from stream_app.errors import Denied, Unavailable
from stream_app.kafka import patches
from stream_app.kafka.connection import ANSWER_SECONDS, Compression, Connection, explain_error
from stream_app.kafka.oauth import NoToken
from stream_app.kafka.patches.clients import bootstrap_from, count_brokers, tear_down

_STOP_SECONDS: Final = 1.0
_BOOTSTRAP_SECONDS: Final = 2.0

_Client = TypeVar("_Client", AIOKafkaConsumer, AIOKafkaProducer)

patches.install()


def consumer(
    connection: Connection, **options: Any
) -> contextlib.AbstractAsyncContextManager[AIOKafkaConsumer]:
    """Run a consumer that reads only committed records, and never skips past deleted ones by itself."""
    defaults = {"isolation_level": "read_committed", "auto_offset_reset": "none", "enable_auto_commit": False}
    return _running(AIOKafkaConsumer, connection, defaults | options)


def producer(
    connection: Connection, **options: Any
) -> contextlib.AbstractAsyncContextManager[AIOKafkaProducer]:
    """Run an idempotent producer."""
    codec = None if connection.compression is Compression.NONE else connection.compression.value
    defaults = {"enable_idempotence": True, "compression_type": codec}
    return _running(AIOKafkaProducer, connection, defaults | options)


@contextlib.asynccontextmanager
async def _running(
    kind: type[_Client], connection: Connection, options: dict[str, Any]
) -> AsyncIterator[_Client]:
    reachable = await first_to_answer(connection) if len(connection.brokers) > 1 else connection
    client = kind(**reachable.client_options, **options)
    try:
        await start(client, connection)
        yield client
    finally:
        await _stop(client)


async def start(
    client: AIOKafkaConsumer | AIOKafkaProducer | AIOKafkaAdminClient, connection: Connection
) -> None:
    """Start a client within `ANSWER_SECONDS`, or raise `Unavailable`."""
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            await client.start()  # type: ignore[no-untyped-call]
    except (KafkaError, TimeoutError) as error:
        raise explain_error(error, connection) from error
    except AssertionError:  # This is how aiokafka says that its first metadata listed no broker.
        raise explain_error(TimeoutError(), connection) from None


async def _stop(client: AIOKafkaConsumer | AIOKafkaProducer) -> None:
    """Stop a client cleanly if that is quick, and otherwise by force."""
    stopping = asyncio.ensure_future(client.stop())  # type: ignore[no-untyped-call]
    try:
        await asyncio.wait([stopping], timeout=_STOP_SECONDS)
    finally:
        if not stopping.done() or stopping.cancelled() or stopping.exception():
            stopping.cancel()
            await tear_down(client)


async def bootstrap_again(connection: Connection, *stalled: AIOKafkaConsumer | AIOKafkaAdminClient) -> None:
    """Try briefly to reconnect clients that get no answer, through the bootstrap addresses.

    Raises `Denied` or `NoToken` if that is the cause, which aiokafka would hide.
    """
    try:
        async with asyncio.timeout(_BOOTSTRAP_SECONDS):
            reachable = await first_to_answer(connection)
            for client in stalled:
                await bootstrap_from(client, list(reachable.brokers))
    except (Denied, NoToken):
        raise
    except (Unavailable, KafkaError, TimeoutError):
        pass


async def first_to_answer(connection: Connection) -> Connection:
    """Return the connection, narrowed to the broker that answers first. Raises `Unavailable` if none does.

    aiokafka tries the addresses in turn, and would wait on a silent one.
    """
    attempts = [asyncio.ensure_future(_probe(broker, connection)) for broker in connection.brokers]
    failures: list[Exception] = []
    try:
        for attempt in asyncio.as_completed(attempts, timeout=ANSWER_SECONDS):
            try:
                first = await attempt
            except (KafkaError, OSError, UnicodeError) as error:
                failures.append(error)
            else:
                return dataclasses.replace(connection, brokers=(first,))
    finally:
        for attempt in attempts:
            attempt.cancel()
        await asyncio.gather(*attempts, return_exceptions=True)
    for failure in failures:
        problem = explain_error(failure, connection)
        if isinstance(problem, Denied | NoToken):
            raise problem
    raise Unavailable(f"Cannot reach Kafka at {connection}: {_why_unreachable(failures[0])}")


async def _probe(broker: str, connection: Connection) -> str:
    host, _, port = broker.rpartition(":")
    await count_brokers(host.strip("[]"), int(port), **connection.security.client_options)
    return broker


def _why_unreachable(error: Exception) -> str:
    check = "Check --broker, and that Kafka is running."
    if isinstance(error, TimeoutError):
        return f"no answer in {ANSWER_SECONDS:.0f} s. {check}"
    if isinstance(error, socket.gaierror | UnicodeError):
        return "the host name is unknown. Check --broker."
    if isinstance(error, OSError) and type(error) in (ConnectionRefusedError, OSError):
        return f"{os.strerror(error.errno).lower() if error.errno else 'no connection'}. {check}"
    return "it closed the connection. Check that this is Kafka's port, and the --tls and --sasl options."
