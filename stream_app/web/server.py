"""Running the server."""

import logging
import socket
from typing import NoReturn

from aiohttp import web

from stream_app.engine.app import BatchApp
from stream_app.kafka.deployment import Deployment
from stream_app.stats.shares import INSTITUTIONS, VENUES
from stream_app.views.follower import follow
from stream_app.views.live import LiveView
from stream_app.web.listening import url_of
from stream_app.web.routes import Routes

log = logging.getLogger(__name__)


async def serve_http(deployment: Deployment, app: BatchApp, listener: socket.socket) -> NoReturn:
    async with follow(deployment, VENUES, INSTITUTIONS) as follower:
        view = LiveView(follower)
        runner = web.AppRunner(Routes(view, app.status).application(), access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            log.info("Live stats at %s/api/summary", url_of(listener))
            await view.keep_current()
        finally:
            await runner.cleanup()
