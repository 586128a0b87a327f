"""What the commands and the HTTP routes say of a deployment, and how that is compared between releases."""

import asyncio
import csv
import io
import json
import tomllib

from tests.support.monitoring import scrape, series_of
from tests.support.recount import ROUTES

# The arguments of each command, by the name of the file that keeps its output.
COMMANDS = {
    **{
        f"export-{route}.{form}": ("export", route, "--format", form)
        for route in ROUTES
        for form in ("jsonl", "csv", "ris")
    },
    **{
        f"export-review-blind.{form}": ("export", "review", "--blind", "--format", form)
        for form in ("jsonl", "csv", "ris")
    },
    **{
        f"export-dead_letter.{form}": ("export", "dead_letter", "--format", form) for form in ("jsonl", "csv")
    },
    **{
        "-".join(["stats", *table]) + f".{form}": ("stats", *table, "--format", form)
        for table in ([], ["venues"], ["institutions"], ["agreement"])
        for form in ("jsonl", "csv")
    },
    "policy-show.toml": ("policy", "show"),
}
_AT_ONCE = 4
_MOMENTARY = ("age_seconds", "rate")


async def printed(site, names=COMMANDS):
    """The standard output of these `COMMANDS`, none of which needs a worker."""
    slots = asyncio.Semaphore(_AT_ONCE)

    async def output_of(name):
        async with slots:
            return (await site.command(*COMMANDS[name])).out

    return dict(zip(names, await asyncio.gather(*map(output_of, names)), strict=True))


async def served(worker, work_ids):
    """The status and the body of each route, without the figures that depend on the moment of asking."""
    paths = ["/api/summary", "/api/agreement", "/api/venues?limit=1000", "/api/institutions?limit=1000"]
    replies = {}
    for path in paths + [f"/api/works/{work_id}" for work_id in work_ids]:
        status, body = await worker.get(path)
        replies[path] = {"status": status, "body": {k: v for k, v in body.items() if k not in _MOMENTARY}}
    series = series_of(await asyncio.to_thread(scrape, worker))
    totals = {" ".join(name): value for name, value in series.items() if "_deployment_" in name[0]}
    return replies | {"/metrics": totals}


def parsed(name, text):
    """A command's output as data, so that a field or a column that was added later can be told apart."""
    if name.endswith(".jsonl"):
        return [json.loads(line) for line in text.split("\n") if line]
    if name.endswith(".csv"):
        rows = list(csv.DictReader(io.StringIO(text, newline="")))
        return {row["figure"]: row["value"] for row in rows} if name == "stats.csv" else rows
    return tomllib.loads(text) if name.endswith(".toml") else text


def without_additions(today, released):
    """`today` without the members of objects that `released` lacks. A release may add those."""
    if isinstance(today, dict) and isinstance(released, dict):
        return {key: without_additions(today[key], released[key]) for key in today if key in released}
    if isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        return [*map(without_additions, today, released)]
    return today
