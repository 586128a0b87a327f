"""A stand-in for OpenAlex on loopback, which behaves as its documentation says until it is told otherwise."""

import contextlib
import time
from collections import deque

from aiohttp import web


def inverted(text):
    """The words come by the alphabet, so that their order says nothing."""
    words = (text or "").split()
    return {word: [at for at, each in enumerate(words) if each == word] for word in sorted(words)} or None


class OpenAlexServer:
    def __init__(self):
        self.url = None
        self.works = {}  # The inverted index of each id.
        self.merged = {}  # The Location that each old id leads to.
        self.dois = {}  # The id that each DOI belongs to.
        self.per_second = None
        self.refused = 0  # For coming too fast.
        self._times = []
        self.budget = 1000  # In list calls.
        self.key = None
        self.mishaps = deque()  # Each answers one request: a response, a handler, or None for the usual.
        self.requests = []

    @property
    def listed(self):
        """The ids of each list call."""
        filters = [request.query["filter"] for request in self.requests if "filter" in request.query]
        return [each.removeprefix("openalex:").split("|") for each in filters]

    async def answer(self, request):
        self.requests.append(request)
        if self.mishaps and (mishap := self.mishaps.popleft()) is not None:
            return mishap if isinstance(mishap, web.Response) else await mishap(request)
        if self._is_too_fast():
            self.refused += 1
            return web.Response(status=429, headers={"X-RateLimit-Remaining": "0", "Retry-After": "1"})
        if len(str(request.url)) > 4094:
            return web.Response(status=414)
        if request.headers.get("Authorization") != (self.key and f"Bearer {self.key}"):
            return web.Response(status=401, text=str(dict(request.headers)))
        assert request.query["select"] == "id,abstract_inverted_index"
        work_id = request.path.partition("/works")[2].removeprefix("/")
        if not work_id:
            return self._list(request.query)
        if work_id.startswith("doi:"):
            work_id = self.dois.get(work_id.removeprefix("doi:"))
        if work_id in self.merged:
            return web.Response(status=301, headers={"Location": self.merged[work_id]})
        return web.json_response(self._work(work_id)) if work_id in self.works else web.Response(status=404)

    def _is_too_fast(self):
        now = time.monotonic()
        self._times = [each for each in self._times if each > now - 1] + [now]
        return self.per_second is not None and len(self._times) > self.per_second

    def _list(self, query):
        ids = self.listed[-1]
        if len(ids) > 100 or query["corpus"] != "all":
            return web.Response(status=400)
        if not self.budget:
            return web.Response(
                status=429, headers={"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "7200"}
            )
        self.budget -= 1
        found = [self._work(each) for each in sorted(ids) if each in self.works]
        return web.json_response({"meta": {"count": len(found)}, "results": found[: int(query["per_page"])]})

    def _work(self, work_id):
        return {"id": f"https://openalex.org/{work_id}", "abstract_inverted_index": self.works[work_id]}


@contextlib.asynccontextmanager
async def serving():
    server = OpenAlexServer()
    runner = web.ServerRunner(web.Server(server.answer), shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        server.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield server
    finally:
        await runner.cleanup()
