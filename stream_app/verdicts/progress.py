"""How far the review has got, as the verdict agent's totals tell. No worker needs to be running."""

import contextlib
from collections.abc import AsyncIterator
from typing import Annotated, Final

from msgspec import Meta, Struct

from stream_app.errors import Denied
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.live_view import LiveView
from stream_app.records.vocabulary import ReviewStatus
from stream_app.stats.reader import ChangelogReader, changelog_reader
from stream_app.stats.totals import largest_first
from stream_app.topology import RESOLVING, Connect, Topology, look_up
from stream_app.verdicts.stages import OUTCOMES, SYNTHETIC

STATUSES: Final = tuple(status for status in ReviewStatus if status is not ReviewStatus.UNREVIEWED)

_STALE_SECONDS: Final = 30.0


class ReviewProgress(Struct, frozen=True):
    """What has become of a deployment's verdicts."""

    works: Annotated[
        dict[str, int], Meta(description="Works with an answer, by status, even if unknown or withdrawn.")
    ]
    synthetic: Annotated[int, Meta(description="Those of them that have a synthetic answer.")]
    messages: Annotated[dict[str, int], Meta(description="Verdicts that were new, known and refused.")]
    dead_letter_codes: dict[str, int]
    lag: Annotated[int, Meta(description="Offsets of verdicts and forwarding that are not resolved yet.")]

    @classmethod
    def of(cls, reader: ChangelogReader) -> "ReviewProgress":
        """Take the figures from a reader of the verdict agent's totals."""
        totals = reader.totals()
        return cls(
            works={status.value: totals.statuses[status] for status in STATUSES},
            synthetic=totals.warnings[SYNTHETIC],
            messages={outcome.value: totals.outcomes[outcome] for outcome in OUTCOMES},
            dead_letter_codes=largest_first(totals.dead_letter_codes),
            lag=reader.lag,
        )


@contextlib.asynccontextmanager
async def verdict_totals(cluster: Cluster, topology: Topology) -> AsyncIterator[ChangelogReader | None]:
    """Open a refreshed reader of the verdict agent's totals, or None if a topic or an ACL is missing."""
    async with contextlib.AsyncExitStack() as stack:
        found = None
        with contextlib.suppress(Denied):
            deployment = await look_up(cluster, topology, *RESOLVING)
            if deployment.has(*RESOLVING):
                reader = await stack.enter_async_context(changelog_reader(deployment, of=RESOLVING))
                await reader.refresh()
                found = reader
        yield found


async def review_progress(cluster: Cluster, topology: Topology) -> ReviewProgress | None:
    """Read the progress once. Returns None where `verdict_totals` does."""
    async with verdict_totals(cluster, topology) as reader:
        return ReviewProgress.of(reader) if reader else None


class LiveProgress(LiveView):
    """The progress as a server holds it. The verdicts' topics may be created after the server has started."""

    def __init__(self, connect: Connect) -> None:
        super().__init__()
        self._connect = connect
        self._reader: ChangelogReader | None = None
        self._latest: ReviewProgress | None = None

    @property
    def current(self) -> ReviewProgress | None:
        """The progress, or None if it could not be read lately."""
        return self._latest if self.age_seconds < _STALE_SECONDS else None

    async def _refresh(self) -> None:
        if self._reader and not self.problem:
            await self._reader.refresh()
        else:  # After a problem, the topics may be new ones.
            await self._resources.aclose()
            deployment = await self._connect()
            opening = verdict_totals(deployment.cluster, deployment.topology)
            self._reader = await self._resources.enter_async_context(opening)
        self._latest = ReviewProgress.of(self._reader) if self._reader else None
