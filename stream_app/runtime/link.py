"""The connection between a command's process and one of its children: a socket pair that only they hold."""

import asyncio
import contextlib
import pickle
import socket
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, Final, Self

_LENGTH_BYTES: Final = 4


@dataclass(frozen=True)
class Link:
    """One end of the pair, which sends and receives Python objects."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @classmethod
    @contextlib.asynccontextmanager
    async def over(cls, end: socket.socket) -> AsyncIterator[Self]:
        """Use this socket while the block runs, and then close it."""
        reader, writer = await asyncio.open_connection(sock=end)
        try:
            yield cls(reader, writer)
        finally:
            writer.transport.abort()

    def send(self, message: object) -> None:
        """Send an object without waiting. It is lost if the other end has closed."""
        pickled = pickle.dumps(message)
        self.writer.write(len(pickled).to_bytes(_LENGTH_BYTES) + pickled)

    async def received(self) -> AsyncIterator[Any]:
        """Yield each object that arrives, until the other end closes."""
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                length = int.from_bytes(await self.reader.readexactly(_LENGTH_BYTES))
                yield pickle.loads(await self.reader.readexactly(length))
