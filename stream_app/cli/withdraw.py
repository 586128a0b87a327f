"""The `withdraw` command, which takes works off their routes and out of the counts."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from stream_app.cli.catalog import query_catalog
from stream_app.cli.command import Option
from stream_app.cli.confirming import Yes, confirm
from stream_app.cli.harvesting import HarvestName
from stream_app.cli.options import Target, TargetOptions
from stream_app.cli.record_files import Encoding
from stream_app.cli.terminal import first_few, say
from stream_app.errors import Failure
from stream_app.export.earlier import read_earlier_exports
from stream_app.harvests.withdraw import MANY_WORKS, reason_to_confirm, send_withdrawals
from stream_app.records.names import canonical_id
from stream_app.records.references import Doi, Reference, reference_in, words_in
from stream_app.records.refusal import excerpt
from stream_app.stats.reader import count_works
from stream_app.topology import WORKS
from stream_app.triage.result import Route
from stream_app.triage.wording import counted


async def withdraw(
    works: Annotated[
        list[str] | None,
        typer.Argument(help="Ids, DOIs, exports or lists of them, or - for stdin.", metavar="ID|FILE"),
    ] = None,
    *,
    dry_run: Annotated[bool, Option("List the ids, and send nothing.")] = False,
    yes: Yes = False,
    harvest: HarvestName = None,
    encoding: Encoding = None,
    target: TargetOptions,
) -> None:
    """Take works off their routes and lanes, and out of the counts. `harvests undo` brings them back."""
    assert harvest
    if not works and sys.stdin.isatty():
        raise typer.BadParameter("give the ids to withdraw, or a file of them")
    ids = await _ids_of(_references_in(works or ["-"], encoding), target, ask=not (yes or dry_run))
    if dry_run or not ids:
        sys.stdout.writelines(f"{work_id}\n" for work_id in ids)
        say(f"{counted(len(ids), 'work')} to withdraw. Nothing was sent.")
        return
    async with target.existing(WORKS) as deployment:
        if not yes and len(ids) > MANY_WORKS:
            total = await count_works(deployment.cluster, deployment.topology)
            if reason := reason_to_confirm(len(ids), total):
                await confirm(reason)
        await send_withdrawals(deployment, ids, harvest)
    sent = f"Sent {counted(len(ids), 'withdrawal')} to {deployment.topic(WORKS).name}, as harvest {harvest}."
    say(f"{sent} A running worker handles that now, or else the next `run` does.")


def _references_in(arguments: Sequence[str], encoding: str | None) -> set[Reference]:
    """Read every id and DOI before any is sent, so that a mistake withdraws nothing. Raises `Failure`."""
    references: set[Reference] = set()
    for argument in arguments:
        if canonical_id(argument) or not (argument == "-" or Path(argument).exists()):
            typed = [*map(reference_in, words_in(argument))]
            if not (typed and all(typed)):
                problem = "is neither an id such as W123, a DOI nor a file"
                raise Failure(f"{excerpt(argument)} {problem}. Nothing was sent.")
            references.update(filter(None, typed))
            continue
        for name, found, lines, _ in read_earlier_exports(argument, encoding):
            if lines:
                problem = f"no id or DOI in {counted(len(lines), 'record')} (line {first_few(lines)})"
                raise Failure(f"{name}: {problem}. Nothing was sent.")
            references |= found
    return references


async def _ids_of(references: set[Reference], target: Target, *, ask: bool) -> list[str]:
    """Look up the DOIs, which alone need the catalog. Raises `Failure` if they leave nothing to withdraw."""
    ids = {each for each in references if isinstance(each, str)}
    dois = sorted(each for each in references if isinstance(each, Doi))
    if not dois:
        return sorted(ids)
    async with target.existing(Route.REVIEW) as deployment:
        by_doi = await query_catalog(deployment, target, lambda snapshot: snapshot.ids_by_doi(dois))
    ids.update(*by_doi.values())
    if unknown := [excerpt(doi[0]) for doi in dois if not by_doi[doi]]:
        problem = f"No work has the DOI {first_few(unknown)}."
        if not ids:
            raise Failure(f"{problem} Nothing was sent.")
        say(problem, "yellow")
    shared = [excerpt(doi[0]) for doi in dois if len(by_doi[doi]) > 1]
    if shared and ask:  # Someone who removes a duplicate means to keep the other.
        await confirm(f"This would withdraw each of several works with the DOI {first_few(shared)}.")
    return sorted(ids)
