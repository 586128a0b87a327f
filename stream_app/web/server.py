"""Running the server."""

import logging
import socket
from typing import NoReturn

import aiohttp
from aiohttp import web

from stream_app.engine.app import BatchApp
from stream_app.kafka.deployment import Deployment
from stream_app.views.live import LiveView
from stream_app.web import dashboard
from stream_app.web.hosts import is_loopback, own_hosts_only
from stream_app.web.listening import url_of
from stream_app.web.lookup import Lookup
from stream_app.web.replies import errors_as_json
from stream_app.web.routes import Routes

log = logging.getLogger(__name__)


async def serve_http(deployment: Deployment, app: BatchApp, listener: socket.socket) -> NoReturn:
    view = LiveView(deployment, app.status.note_waiting)
    application = web.Application(middlewares=[errors_as_json])
    if is_loopback(listener.getsockname()[0]):
        application.middlewares.append(own_hosts_only)
    async with aiohttp.ClientSession() as peers:
        lookup = Lookup(deployment, app, view, peers)
        application.add_routes(Routes(deployment.names.prefix, view, app.status, lookup).all())
        application.add_routes(dashboard.routes())
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            log.info("Live stats at %s/", url_of(listener))
            await view.keep_current()
        finally:
            await runner.cleanup()
