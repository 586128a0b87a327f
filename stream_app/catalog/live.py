"""The catalog as a server holds it: built if need be, and then caught up every second."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Final, TypeVar

from stream_app.catalog.following import Catalog, open_catalog
from stream_app.catalog.snapshot import Snapshot
from stream_app.catalog.store import Missing
from stream_app.errors import Denied, Failure, Unavailable, describe_os_error
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.policy.model import Policy
from stream_app.policy.topic import policy_with_id
from stream_app.stats.live import Connect
from stream_app.stats.pace import Pace
from stream_app.topology import Deployment

log = logging.getLogger(__name__)

_RETRY_SECONDS: Final = 10  # After a fault that is not likely to pass by itself.
_LONG_SECONDS: Final = 5

_T = TypeVar("_T")


class NotReady(Exception):
    """The catalog cannot be asked now. `progress` goes from 0 to 1, if that is because it is being built."""

    def __init__(self, message: str, progress: float | None = None) -> None:
        super().__init__(message)
        self.progress = progress


class LiveCatalog:
    """A catalog that is kept current. Whatever goes wrong with it, the rest of the server carries on."""

    def __init__(self, connect: Connect, data_dir: Path, *, rest: float) -> None:
        """`rest` is as for `open_catalog`."""
        self._connect, self._data_dir, self._rest = connect, data_dir, rest
        self._deployment: Deployment | None = None
        self._catalog: Catalog | None = None
        self._pace, self._policies = Pace(), dict[str, Policy]()
        self._caught_up_at, self._progress = -math.inf, 0.0
        self._problem: str | None = None
        self._is_denied = False

    @property
    def age_seconds(self) -> float | None:
        """All that was committed this long ago is in the catalog. None until it has caught up once."""
        return round(time.monotonic() - self._caught_up_at, 3) if self._caught_up_at > -math.inf else None

    async def catch_up(self, patience: float) -> bool:
        """Wait for the catalog to have all that was committed before now. Returns whether it has."""
        now = time.monotonic()
        if self.age_seconds is not None:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await self._pace.until(lambda: self._caught_up_at >= now)
        return self._caught_up_at >= now

    @contextlib.asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Snapshot]:
        """Read the catalog as it is now. Raises `NotReady`."""
        try:
            if self._catalog is None or self.age_seconds is None:
                raise Missing
            async with self._catalog.snapshot() as snapshot:
                yield snapshot
        except Missing:
            if self._problem:
                raise NotReady(f"The catalog cannot be built. {self._problem}") from None
            share = math.floor(100 * self._progress) / 100
            raise NotReady(f"The catalog is being built: {share:.0%}.", share) from None

    async def run(self, work: Callable[[], _T]) -> _T:
        """Call a function that uses a snapshot, off the event loop."""
        assert self._catalog
        return await self._catalog.store.run(work)

    async def policy(self, policy_id: str) -> Policy | None:
        """Find the policy that a work was routed by, if we can read it."""
        if policy_id not in self._policies and self._deployment:
            cluster, topology = self._deployment.cluster, self._deployment.topology
            if policy := await policy_with_id(cluster, topology, policy_id):
                self._policies[policy_id] = policy
        return self._policies.get(policy_id)

    async def keep_current(self) -> None:
        """Catch up every second, and sooner when asked, until cancelled."""
        async with contextlib.AsyncExitStack() as stack:
            async for _ in self._pace.rounds():
                try:
                    await without_stray_cancellation(self._refresh(stack))
                except Missing:
                    continue
                except Exception as error:
                    await self._note(error)

    async def _refresh(self, stack: contextlib.AsyncExitStack) -> None:
        began = time.monotonic()
        deployment = self._deployment = self._deployment or await stack.enter_async_context(self._connect())
        self._catalog = self._catalog or await stack.enter_async_context(
            open_catalog(deployment.cluster, deployment.topology, self._data_dir, rest=self._rest)
        )
        await self._catalog.catch_up(self._on_progress)
        if self.age_seconds is None and (seconds := time.monotonic() - began) > _LONG_SECONDS:
            log.info("The catalog is ready, after %.0f s.", seconds)
        self._caught_up_at, self._progress, self._problem, self._is_denied = began, 0.0, None, False

    def _on_progress(self, done: int, total: int) -> None:
        self._progress = done / total if total else 0

    async def _note(self, error: Exception) -> None:
        """Log a fault once. The stats report an outage, so the catalog does not."""
        is_outage = isinstance(error, Unavailable) and not isinstance(error, Denied)
        problem = describe_os_error(error) if isinstance(error, OSError) else str(error)
        is_known = problem == self._problem or (isinstance(error, Denied) and self._is_denied)
        self._is_denied = isinstance(error, Denied)  # Its text names any one of the topics.
        if not is_known and not is_outage:
            is_bug = not isinstance(error, Failure | OSError)
            log.warning("The catalog is not being updated. %s", problem, exc_info=error if is_bug else None)
        self._problem = problem
        await asyncio.sleep(0 if is_outage else _RETRY_SECONDS)
