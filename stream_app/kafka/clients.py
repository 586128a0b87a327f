"""aiokafka clients that always close in bounded time."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any, Final, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from stream_app.errors import Unavailable
from stream_app.kafka import light_records, odd_batches
from stream_app.kafka.connection import ANSWER_SECONDS, Connection
from stream_app.kafka.problems import explain
from stream_app.kafka.reaching import reach

_STOP_SECONDS: Final = 1.0
_BOOTSTRAP_SECONDS: Final = 2.0

_Client = TypeVar("_Client", AIOKafkaConsumer, AIOKafkaProducer)

light_records.install()
odd_batches.install()


@contextlib.asynccontextmanager
async def consumer(connection: Connection, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
    """Reads committed records only, and never jumps over a gap by itself."""
    defaults = {"isolation_level": "read_committed", "auto_offset_reset": "none", "enable_auto_commit": False}
    async with _running(AIOKafkaConsumer, connection, defaults | options) as client:
        yield client


@contextlib.asynccontextmanager
async def producer(connection: Connection, **options: Any) -> AsyncIterator[AIOKafkaProducer]:
    async with _running(AIOKafkaProducer, connection, {"enable_idempotence": True, **options}) as client:
        yield client


@contextlib.asynccontextmanager
async def _running(
    kind: type[_Client], connection: Connection, options: dict[str, Any]
) -> AsyncIterator[_Client]:
    way_in = await reach(connection) if len(connection.brokers) > 1 else connection
    client = kind(**way_in.client_options, **options)
    try:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await client.start()
        except (KafkaError, TimeoutError) as error:
            raise explain(error, connection) from error
        except AssertionError:  # How aiokafka says that its first metadata listed no broker.
            raise explain(TimeoutError(), connection) from None
        yield client
    finally:
        await _stop(client)


async def bootstrap_again(connection: Connection, *stranded: AIOKafkaConsumer | AIOKafkaAdminClient) -> None:
    """aiokafka knows only the brokers of its last metadata, and those may be the ones that stay away."""
    with contextlib.suppress(Unavailable, KafkaError, TimeoutError):
        async with asyncio.timeout(_BOOTSTRAP_SECONDS):
            way_in = await reach(connection)
            for client in stranded:
                client._client._bootstrap_servers = list(way_in.brokers)
                await client._client.bootstrap()
                client._client.force_metadata_update()


async def _stop(client: AIOKafkaConsumer | AIOKafkaProducer) -> None:
    """With the broker down, `stop` retries for ever. Past a deadline, the client is torn down instead."""
    stopping = asyncio.ensure_future(client.stop())  # type: ignore[no-untyped-call]
    try:
        await asyncio.wait([stopping], timeout=_STOP_SECONDS)
    finally:
        if not stopping.done() or stopping.cancelled() or stopping.exception():
            stopping.cancel()
            await _tear_down(client)


async def _tear_down(client: AIOKafkaConsumer | AIOKafkaProducer) -> None:
    parts = [getattr(client, name, None) for name in ("_sender", "_coordinator", "_fetcher")]
    owners = {id(part) for part in parts if part is not None}
    # A cancelled sender waits for its requests, which aiokafka gives no handle on: find them by owner.
    for _ in range(3):
        if tasks := [task for task in asyncio.all_tasks() if _owner_id(task) in owners]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=0.05)
    network = client.client if isinstance(client, AIOKafkaProducer) else client._client
    # Not awaited directly: cutting `stop` short cancels futures that `close` then raises.
    closing = asyncio.gather(network.close(), return_exceptions=True)
    await asyncio.wait([closing], timeout=0.2)


def _owner_id(task: asyncio.Task[Any]) -> int | None:
    frame = getattr(task.get_coro(), "cr_frame", None)
    return id(frame.f_locals.get("self")) if frame else None
