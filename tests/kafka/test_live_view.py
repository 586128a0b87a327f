"""The loop that refreshes a server's views."""

import asyncio

import pytest

from stream_app.errors import Unavailable
from stream_app.kafka.live_view import LiveView


class Counting(LiveView):
    def __init__(self):
        super().__init__()
        self.refreshes, self.errors, self.heard = 0, [], []

    async def _refresh(self):
        if self.errors:
            raise self.errors.pop(0)
        self.refreshes += 1

    def _problem_changes(self, problem):
        self.heard.append(problem and str(problem))


@pytest.fixture
async def view():
    view = Counting()
    view.task = asyncio.create_task(view.keep_current())
    await view.until(lambda: view.is_loaded)
    yield view
    view.task.cancel()


async def test_requests_that_wait_together_share_one_new_refresh(view):
    before = view.refreshes
    assert await asyncio.gather(*(view.catch_up(30) for _ in range(20))) == [True] * 20
    assert view.refreshes == before + 1


async def test_a_request_learns_that_the_view_has_not_caught_up(view):
    view.errors = [Unavailable("down")] * 100
    assert not await view.catch_up(0.15)


async def test_an_outage_is_heard_of_once_and_so_is_its_end(view):
    view.errors = [Unavailable("down"), Unavailable("still down")]
    assert await view.catch_up(30)
    assert (view.heard, view.problem) == (["down", None], None)


async def test_a_bug_ends_the_loop(view):
    view.errors = [KeyError("bug")]
    with pytest.raises(KeyError):
        await view.task
