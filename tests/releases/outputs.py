"""What the commands and the HTTP routes say of a deployment, and how that is compared between releases."""

import asyncio
import csv
import io
import json
import math
import tomllib

from tests.support.monitoring import scrape, series_of
from tests.support.reviewing import call
from tests.support.waiting import until

STATS_PATHS = ("/api/summary", "/api/agreement", "/api/venues?limit=1000", "/api/institutions?limit=1000")

_COMMANDS_AT_ONCE = 4
_MOMENTARY = ("age_seconds", "rate", "now")
_SENTENCES = ("why", "scope", "headline", "method", "cautions")  # A release may reword them.
_OF_THE_METHOD = ("low", "high", "note")


async def printed(site, commands):
    """The standard output of each command. `commands` maps a file's name to the command's arguments."""
    slots = asyncio.Semaphore(_COMMANDS_AT_ONCE)

    async def output_of(arguments):
        async with slots:
            return (await site.command(*arguments)).out

    return dict(zip(commands, await asyncio.gather(*map(output_of, commands.values())), strict=True))


async def served(worker, paths=()):
    """The replies to `STATS_PATHS` and `paths`, and the deployment's metrics."""
    replies = {path: reply(*await worker.get(path)) for path in (*STATS_PATHS, *paths)}
    series = series_of(await asyncio.to_thread(scrape, worker))
    totals = {" ".join(name): value for name, value in series.items() if "_deployment_" in name[0]}
    return replies | {"/metrics": totals}


def reply(status, body):
    """An HTTP reply, without the members that depend on the moment of asking."""
    return {"status": status, "body": {name: value for name, value in body.items() if name not in _MOMENTARY}}


def parsed(name, text):
    """A command's output as data, so that a field or a column that was added later can be told apart.

    A sheet has had a byte order mark since after b068194, which is dropped here.
    """
    if name.endswith(".jsonl"):
        return [json.loads(line) for line in text.split("\n") if line]
    if name.endswith(".csv"):
        rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))
        return {row["figure"]: row["value"] for row in rows} if name == "stats.csv" else rows
    if name.endswith(".ris"):
        return text.split("\r\n\r\n")
    return tomllib.loads(text)


def without_additions(today, released):
    """`today` without the members of objects that `released` lacks, which a release may add.

    An object that was empty must stay so. A figure that differs only in its last digits, as it can under
    another numpy, counts as the same.
    """
    if isinstance(today, float) and isinstance(released, float) and math.isclose(today, released):
        return released
    if isinstance(today, dict) and isinstance(released, dict) and released:
        today = today | {key: released[key] for key in _SENTENCES if today.get(key) and released.get(key)}
        if released.keys() >= {*_OF_THE_METHOD}:
            today = _with_released_interval(today, released)
        return {key: without_additions(today[key], released[key]) for key in today if key in released}
    if isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        return [*map(without_additions, today, released)]
    return today


def _with_released_interval(figure, released):
    """A figure with the interval of the release, whose method differed. That also withheld some estimates."""
    if figure["estimate"] is not None:
        assert figure["low"] <= figure["estimate"] <= figure["high"]
    withheld = ("estimate", "se") if released["estimate"] is None else ()
    return figure | {key: released[key] for key in (*_OF_THE_METHOD, *withheld)}


def without_triage(record):
    """A routed record as its harvester sent it."""
    return {name: value for name, value in record.items() if name != "triage"}


async def until_tasks_are_ready(server, token):
    """Wait until the review page can list the works of every task, for which it needs the catalog."""

    async def are_ready():
        status, overview = await call(server, "/api/review", token)
        assert status in (200, 503), overview
        return status == 200 and all(task["state"] == "ready" for task in overview["tasks"])

    await until(are_ready, lambda: f"the tasks:\n{server.log}")
