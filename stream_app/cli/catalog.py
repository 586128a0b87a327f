"""How commands query the catalog: they catch it up first, with a progress bar if that takes a while."""

import contextlib
import tempfile
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Final, TypeVar

from stream_app.cli.options import Target
from stream_app.cli.terminal import Progress, first_few, say
from stream_app.errors import Failure
from stream_app.records.refusal import excerpt
from stream_app.stats.deleted_topics import deleted_topic
from stream_app.topology import INSTITUTIONS, ROUTING, VENUES, Deployment
from stream_app.triage.filters import Filters, Wanted
from stream_app.triage.result import Route
from stream_app.triage.wording import counted

if TYPE_CHECKING:
    from stream_app.catalog.snapshot import Snapshot

QUERY_SECONDS: Final = 120

_T = TypeVar("_T")


async def ask_catalog(
    deployment: Deployment,
    target: Target,
    question: Callable[["Snapshot"], Awaitable[_T]],
    only: str | None = None,
    routes: Iterable[str] = Route,
) -> _T:
    """Catch up the catalog of the routes, or of `only` one topic, and call `question` with a snapshot.

    `question` is called again if it finds the catalog damaged, so it must verify records before it prints.
    Raises `Failure` if one of the `routes` that the answer depends on was deleted.
    """
    from stream_app.catalog.following import open_catalog

    if lost := await deleted_topic(deployment.cluster, deployment.topology, ROUTING, *routes):
        raise Failure(
            f"{lost} was deleted, so its works are missing. See “Starting anew” in docs/operations.md."
        )

    async def ask(snapshot: "Snapshot") -> _T:
        progress.close()
        return await question(snapshot)

    opened = partial(open_catalog, deployment.cluster, deployment.topology, only=only)
    async with contextlib.AsyncExitStack() as stack:
        catalog = await stack.enter_async_context(opened(target.embedded.data_dir))
        if not catalog.store.is_writable():  # A reader may have no data folder, as in a container.
            say(
                f"Cannot write to {catalog.store.folder}, so the catalog is not kept. Try --data-dir.",
                "yellow",
            )
            temporary = stack.enter_context(tempfile.TemporaryDirectory(prefix="metacan-catalog-"))
            catalog = await stack.enter_async_context(opened(Path(temporary)))
        with Progress("Updating the catalog") as progress:
            return await catalog.ask(ask, progress.show)


async def query_catalog(
    deployment: Deployment, target: Target, query: Callable[["Snapshot"], _T], *choices: Wanted
) -> _T:
    """Run a query over all routes within the time limit, and call `warn_of_names` for each choice."""

    async def ask(snapshot: "Snapshot") -> _T:
        with snapshot.time_limit(QUERY_SECONDS):
            for each in filter(None, choices):
                warn_of_names(snapshot, each)
            return query(snapshot)

    return await ask_catalog(deployment, target, ask)


def warn_of_names(snapshot: "Snapshot", wanted: Wanted) -> None:
    """Warn of the filters' names, and of the listed ids, that no work on any route has."""
    warn_of_unmatched(snapshot.unmatched(wanted.filters, snapshot.passing(Filters())))
    warn_of_unknown(snapshot, wanted)


def warn_of_unmatched(names: Iterable[tuple[str, str]], where: str = "") -> None:
    """Warn of each name that a filter was given, and that no work has."""
    for kind, name in names:
        table = f"{kind}s" if f"{kind}s" in (VENUES, INSTITUTIONS) else f"--by {kind.replace('_', '-')}"
        hint = f"`metacan-stream stats {table}` lists them."
        say(f"No work{where} has the {kind.replace('_', ' ')} “{name}”. {hint}", style="yellow")


def warn_of_unknown(snapshot: "Snapshot", wanted: Wanted) -> None:
    """Warn of the ids and DOIs in `--include` and `--exclude` that no work has."""
    for option, references in (("--include", wanted.included), ("--exclude", wanted.excluded)):
        if references and (unknown := snapshot.unknown(references)):
            which = f"{counted(len(unknown), 'unknown work')} ({first_few([*map(excerpt, unknown)])})"
            say(f"{option} names {which}.", "yellow")
