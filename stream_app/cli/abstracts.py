"""The `abstracts fetch` command, which gets works' missing abstracts from OpenAlex."""

import math
from collections import Counter
from functools import partial
from typing import Annotated, Final

from pydantic import SecretStr

from stream_app.catalog.snapshot import Snapshot
from stream_app.cli.catalog import QUERY_SECONDS, ask_catalog, warn_of_unknown, warn_of_unmatched
from stream_app.cli.command import Option, OptionGroup, Setting
from stream_app.cli.filters import FilterOptions, Sort, check_filters
from stream_app.cli.options import TargetOptions
from stream_app.cli.terminal import Progress, first_few, say
from stream_app.export.batches import for_each
from stream_app.export.selection import select
from stream_app.kafka.writing import publisher
from stream_app.records.text import bare_doi
from stream_app.review.abstracts import fetching
from stream_app.review.abstracts.fetching import FetchCounts, SkipReason, why_skipped
from stream_app.review.abstracts.openalex import DEFAULT_URL, IDS_AT_ONCE, OpenAlexSettings, connect
from stream_app.routing.routed import RoutedWork
from stream_app.topology import ABSTRACTS, WORKS, with_topics
from stream_app.triage.filters import Filters, Wanted
from stream_app.triage.result import Route
from stream_app.triage.wording import counted

_ASKS_AGAIN: Final = "The next fetch asks again."


def _openalex_settings(
    openalex_url: Annotated[str, Setting("Where OpenAlex's API is.", metavar="URL")] = DEFAULT_URL,
    openalex_key: Annotated[str | None, Setting("Prefer METACAN_OPENALEX_KEY.")] = None,
) -> OpenAlexSettings:
    key = (openalex_key or "").strip()
    return OpenAlexSettings(openalex_url.strip(), SecretStr(key) if key else None)


async def fetch(
    *,
    top: Annotated[int | None, Option("Only the first N works, by priority or --sort.", min=1)] = None,
    sort: Sort = "priority",
    again: Annotated[bool, Option("Also ask for those of which OpenAlex had none.")] = False,
    dry_run: Annotated[bool, Option("Count the works and the calls, and ask nothing.")] = False,
    settings: Annotated[OpenAlexSettings, OptionGroup(_openalex_settings)],
    wanted: FilterOptions,
    target: TargetOptions,
) -> int:
    """Get the missing abstracts of the filtered works from OpenAlex, highest priority first."""
    async with target.existing(WORKS, Route.REVIEW) as deployment:
        await check_filters(deployment, wanted)
        dois = await ask_catalog(deployment, target, partial(_choose, wanted, top, sort, again))
        if dry_run or not dois:
            calls = counted(math.ceil(len(dois) / IDS_AT_ONCE), "list call")
            say(f"That would take {calls}. Nothing was fetched." if dois else "There is nothing to fetch.")
            return 0
        topic = (await with_topics(deployment, ABSTRACTS)).topic(ABSTRACTS)
        counts = FetchCounts()

        def on_progress() -> None:
            progress.show(counts.works, len(dois), counted(counts.abstracts, "abstract"))

        async with (
            connect(settings, deployment.clock) as openalex,
            publisher(deployment.cluster.connection, topic) as sender,
        ):
            try:
                with Progress("Fetching") as progress:
                    await fetching.fetch(dois, openalex, sender, counts, on_progress)
            finally:
                _report(counts, len(dois))
    return 1 if counts.unusable else 0


async def _choose(
    wanted: Wanted, top: int | None, sort: str | None, again: bool, snapshot: Snapshot
) -> dict[str, str]:
    """Map the id of each work to ask for to its DOI. `top` also counts skipped works, as in `export`."""
    with snapshot.time_limit(QUERY_SECONDS):
        selection = select(snapshot, Filters(), wanted, top, sort=sort)
    slots = selection.slots
    dois: dict[str, str] = {}
    skipped = Counter[SkipReason]()

    def consider(work: RoutedWork) -> None:
        if why := why_skipped(work, again=again):
            skipped[why] += 1
        else:
            dois[work.id] = bare_doi(work.fields.doi)

    with Progress("Choosing") as progress:
        await for_each(progress.track(snapshot.works(slots), len(slots)), consider)
    warn_of_unmatched(selection.unmatched)
    warn_of_unknown(snapshot, wanted)
    others = "".join(f", {skipped[why]:,} {why}" for why in SkipReason if skipped[why])
    say(f"{counted(len(slots), 'work')}: {len(dois):,} to ask for{others}.")
    return dois


def _report(counts: FetchCounts, asked: int) -> None:
    parts = [f"Stored {counted(counts.abstracts, 'abstract')}."]
    if counts.without:
        parts.append(f"OpenAlex has none for {counted(counts.without, 'work')}.")
    if counts.merged:
        parts.append(f"It has merged {counted(counts.merged, 'work')} into others.")
    if left := asked - counts.works:
        parts.append(f"That leaves {counted(left, 'work')} to ask for.")
    say(" ".join(parts))
    if counts.unknown:
        say(f"OpenAlex does not know {_listing(counts.unknown)}, by id or by DOI. {_ASKS_AGAIN}", "yellow")
    if counts.unusable:
        say(f"The answer was malformed or too large for {_listing(counts.unusable)}. {_ASKS_AGAIN}", "yellow")


def _listing(ids: list[str]) -> str:
    return f"{counted(len(ids), 'work')} ({first_few(ids)})"
