"""Sending the review page's answers to Kafka, through a producer that stays open."""

import asyncio
import contextlib
import logging
from collections.abc import Sequence
from typing import Final

import msgspec

from stream_app.errors import Failure, Unavailable
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.kafka.writing import Publisher, publisher
from stream_app.messages import Message
from stream_app.topology import Connect, find

log = logging.getLogger(__name__)

SAVE_SECONDS: Final = 8


class Sender:
    """A producer for one role's topic, which is opened at its first use and again after an error."""

    def __init__(self, connect: Connect, role: str) -> None:
        self._connect = connect
        self._role = role
        self._publisher: Publisher | None = None
        self._resources = contextlib.AsyncExitStack()
        self._opening = asyncio.Lock()
        self._is_failing = False

    async def send(self, work_id: str, values: Sequence[msgspec.Struct]) -> None:
        """Return once Kafka has these values about a work, as JSON. Raises `Unavailable`."""
        key = work_id.encode()
        messages = [(key, Message(key, msgspec.json.encode(each))) for each in values]
        sender = None
        try:
            async with asyncio.timeout(SAVE_SECONDS):
                sender = await without_stray_cancellation(self._open())
                await without_stray_cancellation(sender.publish(messages))
        except (Failure, TimeoutError) as error:
            if not self._is_failing:
                log.warning("Reviewers cannot work. %s", str(error) or "Kafka does not answer.")
            self._is_failing = True
            async with self._opening:
                if sender is self._publisher:  # After an error an idempotent producer may never recover.
                    await self.aclose()
            raise Unavailable("Kafka did not take the verdict. Send it again.") from None
        self._is_failing = False

    async def aclose(self) -> None:
        """Close the producer."""
        self._publisher = None
        await self._resources.aclose()

    async def _open(self) -> Publisher:
        async with self._opening:
            if self._publisher is None:
                deployment = await self._connect()
                topic = (await find(deployment.cluster, deployment.topology, self._role)).topic(self._role)
                opening = publisher(deployment.cluster.connection, topic)
                self._publisher = await self._resources.enter_async_context(opening)
            return self._publisher
