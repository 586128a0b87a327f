"""The catalog as a server holds it: built if need be, and then caught up every second."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Final, NoReturn, TypeVar

from stream_app.catalog.following import Catalog, open_catalog
from stream_app.catalog.snapshot import Snapshot
from stream_app.catalog.store import Missing
from stream_app.errors import Failure, describe_os_error
from stream_app.kafka.live_view import LiveView, is_outage
from stream_app.policy.log import policy_with_id
from stream_app.policy.model import Policy
from stream_app.topology import Connect

log = logging.getLogger(__name__)

_LONG_SECONDS: Final = 5

_T = TypeVar("_T")


class NotReady(Exception):
    """The catalog cannot be queried now. While it is being built, `progress` goes from 0 to 1."""

    def __init__(self, message: str, progress: float | None = None) -> None:
        super().__init__(message)
        self.progress = progress


class LiveCatalog(LiveView):
    """A catalog that is kept current. Whatever goes wrong with it, the rest of the server carries on."""

    survives = Exception

    def __init__(self, connect: Connect, data_dir: Path, *, idle_ratio: float) -> None:
        """`idle_ratio` is as for `open_catalog`."""
        super().__init__()
        self._connect = connect
        self._data_dir = data_dir
        self._idle_ratio = idle_ratio
        self._catalog: Catalog | None = None
        self._policies: dict[str, Policy] = {}
        self._progress = 0.0
        self._is_needed = asyncio.Event()

    async def keep_current_once_asked(self) -> NoReturn:
        """Like `keep_current`, but do nothing before the first `snapshot`."""
        await self._is_needed.wait()
        await self.keep_current()

    async def catch_up(self, patience: float) -> bool:
        """Wait for all that was committed before now, unless the catalog is still being built."""
        return self.is_loaded and await super().catch_up(patience)

    @contextlib.asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Snapshot]:
        """Read the catalog as it is now. Raises `NotReady`."""
        self._is_needed.set()
        try:
            if self._catalog is None or not self.is_loaded:
                raise Missing
            async with self._catalog.snapshot() as snapshot:
                yield snapshot
        except Missing:
            if self.problem:
                raise NotReady(f"The catalog cannot be built. {_described(self.problem)}") from None
            share = math.floor(100 * self._progress) / 100
            raise NotReady(f"The catalog is being built: {share:.0%}.", share) from None

    async def ask(self, question: Callable[[Snapshot], _T], seconds: float) -> _T:
        """Run a query on a snapshot of the catalog, off the event loop and within a time limit."""

        def within_time() -> _T:
            with snapshot.time_limit(seconds):
                return question(snapshot)

        async with self.snapshot() as snapshot:
            return await self.run(within_time)

    async def run(self, work: Callable[[], _T]) -> _T:
        """Call a function that uses a snapshot, off the event loop."""
        assert self._catalog
        return await self._catalog.store.run(work)

    async def policy(self, policy_id: str) -> Policy | None:
        """Find the policy that a work was routed by, if we can read it."""
        if policy_id not in self._policies:
            deployment = await self._connect()
            if policy := await policy_with_id(deployment.cluster, deployment.topology, policy_id):
                self._policies[policy_id] = policy
        return self._policies.get(policy_id)

    async def _refresh(self) -> None:
        began = time.monotonic()
        if self._catalog is None:
            deployment = await self._connect()
            self._catalog = await self._resources.enter_async_context(
                open_catalog(
                    deployment.cluster, deployment.topology, self._data_dir, idle_ratio=self._idle_ratio
                )
            )
        await self._catalog.catch_up(self._on_progress)
        seconds = time.monotonic() - began
        if not self.is_loaded and seconds > _LONG_SECONDS:
            log.info("The catalog is ready, after %.0f s.", seconds)
        self._progress = 0.0

    def _on_progress(self, done: int, total: int) -> None:
        self._progress = done / total if total else 0

    def _problem_changes(self, problem: Exception | None) -> None:
        if problem and not is_outage(problem):  # The stats report an outage.
            bug = None if isinstance(problem, Failure | OSError) else problem
            log.warning("The catalog is not being updated. %s", _described(problem), exc_info=bug)


def _described(problem: Exception) -> str:
    return describe_os_error(problem) if isinstance(problem, OSError) else str(problem)
