"""The `export` command, which prints the works on a route, or the dead letters."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated, Final

import typer

from stream_app.cli.command import Options, option, whole_variable
from stream_app.cli.options import Destination, TargetOptions
from stream_app.cli.publish import Encoding
from stream_app.cli.terminal import Progress, counted, say
from stream_app.export.earlier import read_earlier_exports
from stream_app.export.formats import ExportFormat, csv_header, renderer, write_letters
from stream_app.export.selection import Filters, Selection
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.snapshot import latest_records
from stream_app.topology import DEAD_LETTER

_MAX_LINES_NAMED: Final = 5
_VENUE_HELP: Final = "Only this venue, as `stats` names it. Repeatable."


def _filters(
    reason: Annotated[
        list[str] | None, option("reason", "Only works with this reason. Repeat for several.", metavar="NAME")
    ] = None,
    venue: Annotated[
        list[str] | None, option("venue", _VENUE_HELP, metavar="NAME", callback=whole_variable)
    ] = None,
    institution: Annotated[
        list[str] | None,
        option("institution", "Only this institution, likewise.", metavar="NAME", callback=whole_variable),
    ] = None,
    year: Annotated[
        list[str] | None, option("year", "Only 2020, 2015-2020, 2015- or -2020. Repeatable.", metavar="YEARS")
    ] = None,
) -> Filters:
    return Filters(reason or (), venue or (), institution or (), year or ())


async def export(
    route: Destination,
    *,
    form: Annotated[
        ExportFormat, option("format", "Screening tools take csv and ris.", case_sensitive=False)
    ] = ExportFormat.JSONL,
    top: Annotated[
        int | None,
        option("top", "Only N works, highest priority first; or N dead letters.", min=1, metavar="N"),
    ] = None,
    filters: Annotated[Filters, Options(_filters)],
    exclude: Annotated[
        list[Path] | None,
        option("exclude", "Skip the works of this earlier export. Repeatable.", metavar="FILE"),
    ] = None,
    encoding: Encoding = None,
    blind: Annotated[
        bool, option("blind", "Leave out the machine's labels and reasons, and shuffle the works.")
    ] = False,
    target: TargetOptions,
) -> None:
    """Print the works that are on a route now, or the dead letters."""
    if route == DEAD_LETTER and (filters or exclude or encoding or blind or form is ExportFormat.RIS):
        raise typer.BadParameter("dead letters are not works: they take only --top and --format jsonl or csv")
    excluded = {work_id for path in exclude or () for work_id in _ids_to_skip(str(path), encoding)}

    async with target.existing(route) as deployment:
        topic = deployment.topic(route)
        if route == DEAD_LETTER:
            count = await write_letters(sys.stdout.buffer, deployment, form, top)
            sys.stdout.flush()
            say(f"Exported {counted(count, 'dead letter')} from {topic.name}.")
        else:
            selection = Selection(filters, excluded, top, shuffle=blind)
            await _print_works(deployment.cluster, topic, selection, form, blind)
            _report(topic.name, selection)


def _ids_to_skip(path: str, encoding: str | None) -> set[str]:
    exports = read_earlier_exports(path, encoding)
    for name, ids, lines in exports:
        say(f"{name} names {counted(len(ids), 'work')} to skip.", style="dim" if ids else "yellow")
        if lines:
            named = ", ".join(map(str, lines[:_MAX_LINES_NAMED])) + ", …" * (len(lines) > _MAX_LINES_NAMED)
            problem = f"no id in {counted(len(lines), 'record')} (line {named})"
            say(f"{name}: {problem}. A work there may come again.", style="yellow")
    return {work_id for export in exports for work_id in export.ids}


async def _print_works(
    cluster: Cluster, topic: TopicInfo, selection: Selection, form: ExportFormat, blind: bool
) -> None:
    out, render = sys.stdout.buffer, renderer(form)
    prints_while_reading = not (selection.top or selection.shuffle)
    with Progress("Exporting", beside_output=prints_while_reading) as progress:
        async with contextlib.aclosing(latest_records(cluster, topic, progress.show)) as records:
            if form is ExportFormat.CSV:
                out.write(csv_header(blind=blind))
            async for work in selection.of(records):
                if not prints_while_reading:
                    progress.close()
                out.write(render(work, blind=blind))
    out.flush()


def _report(topic: str, selection: Selection) -> None:
    say(f"Exported {counted(selection.exported, 'work')} from {topic}.")
    left = {
        "outside the filters": selection.filtered_out,
        "exported earlier": selection.excluded,
        "below --top": selection.picked - selection.exported,
    }
    if reasons := [f"{count:,} {reason}" for reason, count in left.items() if count]:
        say(f"Left out: {', '.join(reasons)}.")
    if selection.exported:
        line = f"Works with no abstract: {selection.without_abstract:,} of {selection.exported:,}."
        if missed := selection.abstract_not_harvested:
            line += f" For {missed:,}, `has_abstract` is true, but the record came without the text."
        say(line)
    for kind, names in (("venue", selection.filters.venues), ("institution", selection.filters.institutions)):
        for name in names.unmatched():
            hint = f"`metacan-stream stats {kind}s` lists them."
            say(f"No work on this route has the {kind} “{name}”. {hint}", style="yellow")
    if selection.foreign:
        say(f"Skipped {counted(selection.foreign, 'message')} that no worker wrote.", style="yellow")
