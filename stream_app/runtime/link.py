"""Calls from one of a command's processes to another, over a socket pair that only those two hold."""

import asyncio
import contextlib
import itertools
import pickle
import socket
from collections.abc import AsyncIterator
from typing import Any, Final, Self

_LENGTH_BYTES: Final = 4


class Link:
    """One end of the pair. One end calls and runs `read_replies`, and the other runs `answer_calls`."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}

    @classmethod
    @contextlib.asynccontextmanager
    async def over(cls, end: socket.socket) -> AsyncIterator[Self]:
        """Use this socket while the block runs, and then close it."""
        reader, writer = await asyncio.open_connection(sock=end)
        try:
            yield cls(reader, writer)
        finally:
            writer.transport.abort()

    def call(self, method: str, *arguments: object) -> asyncio.Future[Any]:
        """Call a method at the other end. A paused or dead process never replies, so set a timeout."""
        number = next(self._numbers)
        reply = self._waiting[number] = asyncio.get_running_loop().create_future()
        reply.add_done_callback(lambda _: self._waiting.pop(number))
        self._send((number, method, arguments))
        return reply

    async def read_replies(self) -> None:
        """Give each call its result, until the other end closes."""
        async for number, result in self._received():
            if (reply := self._waiting.get(number)) and not reply.done():
                reply.set_result(result)

    async def answer_calls(self, target: object) -> None:
        """Run each call on an async method of `target`, side by side, until the other end closes."""

        async def answer(number: int, method: str, arguments: tuple[object, ...]) -> None:
            self._send((number, await getattr(target, method)(*arguments)))

        async with asyncio.TaskGroup() as calls:
            async for call in self._received():
                calls.create_task(answer(*call))

    def _send(self, message: object) -> None:
        pickled = pickle.dumps(message)
        self._writer.write(len(pickled).to_bytes(_LENGTH_BYTES) + pickled)

    async def _received(self) -> AsyncIterator[Any]:
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
                yield pickle.loads(await self._reader.readexactly(length))
