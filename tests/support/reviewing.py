"""Driving a review: the lead's commands, and the HTTP routes that reviewers call."""

import asyncio
import json
import urllib.error
import urllib.request

from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from stream_app.review.page.reviewers import Reviewers
from stream_app.topology import WORKS, Topology, find
from tests.support import commands


async def lead(site, command, *arguments, **options):
    """Runs a command, such as "queue open", on the site."""
    return await asyncio.to_thread(commands.run, *command.split(), *arguments, *site.flags, **options)


async def add_reviewer(site, name, *arguments):
    """Returns the token."""
    return (await lead(site, "reviewers add", name, *arguments)).out.strip().partition("#")[2]


async def new_token(site, name, *, adjudicator=False, viewer=False):
    """Like `add_reviewer`, through the code behind the command but without a process's start-up."""
    async with connect(Connection((site.address,))) as cluster:
        deployment = await find(cluster, Topology(site.prefix), WORKS)
        return await Reviewers(deployment.topology).add(
            deployment, name, adjudicator=adjudicator, viewer=viewer
        )


async def call(server, path, token=None, body=None, **headers):
    """The status and the JSON. A `body` that is not bytes is sent as JSON."""

    def send():
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        authorization = {"Authorization": f"Bearer {token}"} if token else {}
        request = urllib.request.Request(
            f"http://127.0.0.1:{server.port}{path}", data, authorization | headers
        )
        try:
            with commands.NO_PROXY.open(request, timeout=60) as response:
                return response.status, json.load(response)
        except urllib.error.HTTPError as error:
            return error.code, json.load(error)

    return await asyncio.to_thread(send)
