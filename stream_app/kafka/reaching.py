"""The first contact with a cluster. aiokafka's own bootstrap hides why it failed."""

import asyncio
import dataclasses
import os
import socket

from aiokafka.conn import create_conn
from aiokafka.errors import KafkaError
from aiokafka.protocol.metadata import MetadataRequest

from stream_app.errors import Unavailable
from stream_app.kafka.connection import ANSWER_SECONDS, Connection
from stream_app.kafka.problems import Denied, explain


async def reach(connection: Connection) -> Connection:
    """The connection through the first broker that answers. aiokafka would wait on a silent one."""
    attempts = [asyncio.ensure_future(_greet(broker, connection)) for broker in connection.brokers]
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
        if isinstance(problem := explain(failure, connection), Denied):
            raise problem
    raise Unavailable(f"Cannot reach Kafka at {connection}: {_cause(failures[0])}")


async def _greet(broker: str, connection: Connection) -> str:
    host, _, port = broker.rpartition(":")
    link = await create_conn(host.strip("[]"), int(port), **connection.security.client_options)
    try:
        await link.send(MetadataRequest([]))
    finally:
        link.close()
    return broker


def _cause(error: Exception) -> str:
    check = "Check --broker, and that Kafka is running."
    if isinstance(error, TimeoutError):
        return f"no answer in {ANSWER_SECONDS:.0f} s. {check}"
    if isinstance(error, socket.gaierror | UnicodeError):
        return "the host name is unknown. Check --broker."
    if type(error) in (ConnectionRefusedError, OSError):
        return f"{os.strerror(error.args[0]).lower() if len(error.args) > 1 else 'no connection'}. {check}"
    return "it closed the connection. Check that this is Kafka's port, and the --tls and --sasl options."
