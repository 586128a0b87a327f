"""The `export` command, which prints the works on a route, or the dead letters."""

import contextlib
import sys
from typing import Annotated

import typer

from stream_app.cli import report
from stream_app.cli.command import option
from stream_app.cli.filters import FilterOptions, topic_to_read
from stream_app.cli.options import Destination, TargetOptions
from stream_app.cli.terminal import Progress, counted, say
from stream_app.export.formats import ExportFormat, csv_header, renderer, write_letters
from stream_app.export.selection import Selection
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.snapshot import latest_records
from stream_app.policy.lanes import lacking
from stream_app.topology import DEAD_LETTER, INSTITUTIONS, VENUES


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
    wanted: FilterOptions,
    blind: Annotated[
        bool, option("blind", "Leave out the machine's labels and reasons, and shuffle the works.")
    ] = False,
    target: TargetOptions,
) -> int:
    """Print the works that are on a route or in a lane now, or the dead letters."""
    if route == DEAD_LETTER:
        if wanted or blind or form is ExportFormat.RIS:
            raise typer.BadParameter(
                "dead letters are not works: they take only --top and --format jsonl or csv"
            )
        async with target.existing(route) as deployment:
            count = await write_letters(sys.stdout.buffer, deployment, form, top)
        sys.stdout.flush()
        say(f"Exported {counted(count, 'dead letter')} from {deployment.topic(route).name}.")
        return 0
    async with topic_to_read(target, route, wanted) as (cluster, topic, wanted_there):
        # Asked first, since a lane that is filled during the export is no longer seen to lack anything.
        lane = wanted.lanes[0] if len(wanted.lanes) == 1 else ""
        missing = await lacking(cluster, target.topology, lane, topic) if lane else 0
        selection = Selection(wanted_there, top, shuffle=blind)
        await _print_works(cluster, topic, selection, form, blind)
    _report(topic.name, selection)
    if missing:
        say(report.incomplete_lane(lane, missing), "yellow")
    return 1 if missing else 0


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
    for kind, names in selection.unmatched.items():
        hint = f" `metacan-stream stats {kind}s` lists them." if f"{kind}s" in (VENUES, INSTITUTIONS) else ""
        for name in sorted(filter(None, names.values())):
            say(f"No work on this route has the {kind} “{name}”.{hint}", style="yellow")
    if selection.foreign:
        say(f"Skipped {counted(selection.foreign, 'message')} that no worker wrote.", style="yellow")
