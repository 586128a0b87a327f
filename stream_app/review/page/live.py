"""The review page's live views: their base class, which checks for staleness, and the reviewers' tokens."""

import logging
from collections.abc import Callable
from typing import Final

from stream_app.errors import Denied, Unavailable
from stream_app.kafka.live_view import LiveView
from stream_app.review.page.reviewers import Reviewer, Reviewers
from stream_app.topology import Connect, Topology

log = logging.getLogger(__name__)

STALE_SECONDS: Final = 10  # A view that is older admits nobody, since it may have missed a revocation.
PATIENCE_SECONDS: Final = 2


class ReviewView(LiveView):
    """A `LiveView` that the review page needs. Requests are refused while it is stale."""

    def __init__(self, connect: Connect) -> None:
        super().__init__()
        self._connect = connect
        self._is_problem_logged = False

    def check_current(self) -> None:
        """Raise `Unavailable` if the view is stale. Only the log has the cause, since anyone can ask."""
        if self.age_seconds < STALE_SECONDS:
            return
        if self.problem and not self._is_problem_logged:  # So a server on which nobody reviews says nothing.
            self._is_problem_logged = True
            log.warning("Reviewers cannot work. %s", self.problem)
        if isinstance(self.problem, Denied):
            raise Unavailable("This server lacks a right in Kafka that the review page needs.")
        if self.is_loaded or self.problem:
            raise Unavailable("Kafka does not answer.")
        raise Unavailable("The reviewers and their answers are still loading.")

    def _problem_changes(self, problem: Exception | None) -> None:
        self._is_problem_logged = False


class LiveReviewers(ReviewView):
    """The reviewers and the viewers, with the hashes of their tokens."""

    def __init__(self, connect: Connect, topology: Topology) -> None:
        super().__init__(connect)
        self._reviewers = Reviewers(topology)

    @property
    def is_loading(self) -> bool:
        """Whether the tokens have yet to be read. False if an ACL forbids reading them."""
        return not self.is_loaded and not isinstance(self.problem, Denied)

    def has_any(self) -> bool:
        """Whether anyone was ever given a link."""
        return bool(self._reviewers.by_key)

    async def with_token(self, token: str, *, may_ask_kafka: Callable[[], bool]) -> Reviewer | None:
        """Find a token's holder. An unknown one may be new, so it causes a refresh. Raises `Unavailable`."""
        if self._reviewers.with_token(token) is None and may_ask_kafka():
            await self.catch_up(PATIENCE_SECONDS)
        self.check_current()
        return self._reviewers.with_token(token)

    async def _refresh(self) -> None:
        await self._reviewers.refresh((await self._connect()).cluster)
