"""Refusing API requests during a restore, when the figures would cover only part of the deployment."""

import asyncio
import contextlib
from typing import Final

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from stream_app.backup.marks import HALF_RESTORED, RestoreMarks
from stream_app.kafka.cluster import Cluster
from stream_app.policy.lanes import LaneReader
from stream_app.stats.live import LiveStats, PolicyState, ReadPolicy
from stream_app.topology import Topology
from stream_app.web.replies import Problem

_WAIT_SECONDS: Final = 1.0


def policy_reader(topology: Topology) -> ReadPolicy:
    """Build the function with which a server reads the policy's lanes, and whether a restore is under way."""
    lanes = LaneReader()
    marks = RestoreMarks(topology)

    async def read(cluster: Cluster, topology: Topology) -> PolicyState:
        state = await lanes.state(cluster, topology)
        return state._replace(is_half_restored=await marks.is_unfinished(cluster))

    return read


def only_when_whole(live: LiveStats) -> Middleware:
    """Build the middleware that answers the API's routes with 503 until a restore has finished."""

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        if live.policy.is_half_restored and request.path.startswith("/api/"):
            with contextlib.suppress(TimeoutError):  # It may have finished a moment ago.
                async with asyncio.timeout(_WAIT_SECONDS):
                    await live.no_older_than(0)
            if live.policy.is_half_restored:
                raise Problem(503, HALF_RESTORED)
        return await handler(request)

    return admit
