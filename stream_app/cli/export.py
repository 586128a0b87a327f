"""`export`."""

import contextlib
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Final

import msgspec
import typer

from stream_app.cli.command import option
from stream_app.cli.destinations import Destination
from stream_app.cli.export_report import Written, report_earlier, report_export
from stream_app.cli.filters import FilterOptions
from stream_app.cli.options import TargetOptions
from stream_app.cli.terminal import Progress, counted, say
from stream_app.files.csv_rows import csv_line
from stream_app.files.exporting.as_csv import as_csv, csv_header
from stream_app.files.exporting.as_jsonl import as_jsonl
from stream_app.files.exporting.as_ris import as_ris
from stream_app.files.exporting.earlier import read_earlier_export
from stream_app.kafka.cluster import Cluster, Topic
from stream_app.pipeline.messages import DEAD_LETTER
from stream_app.views.dead_letters import as_json, dead_letters
from stream_app.views.ordering import highest_priorities, shuffled
from stream_app.views.routed import current_works
from stream_app.views.selection import Selection


class ExportFormat(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    RIS = "ris"


_RENDERERS: Final = {ExportFormat.JSONL: as_jsonl, ExportFormat.CSV: as_csv, ExportFormat.RIS: as_ris}
_LETTER_COLUMNS: Final = ("code", "message", "topic", "partition", "offset", "timestamp", "key", "value")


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
    filters: FilterOptions,
    exclude: Annotated[
        list[Path] | None,
        option("exclude", "Skip the works of this earlier export. Repeatable.", metavar="FILE"),
    ] = None,
    blind: Annotated[
        bool, option("blind", "Leave out the machine's labels and reasons, and shuffle the works.")
    ] = False,
    target: TargetOptions,
) -> None:
    """Print the works that are on a route now, or the dead letters."""
    if route == DEAD_LETTER and (filters or exclude or blind or form is ExportFormat.RIS):
        raise typer.BadParameter("dead letters are not works: they take only --top and --format jsonl or csv")
    excluded: set[str] = set()
    for path in map(str, exclude or ()):
        earlier = read_earlier_export(path)
        report_earlier(path, earlier)
        excluded |= earlier.ids

    async with target.existing(route) as deployment:
        cluster, topic = deployment.cluster, deployment.topic(route)
        if route == DEAD_LETTER:
            count = await _write_letters(cluster, topic, form, top)
            say(f"Exported {counted(count, 'dead letter')} from {topic.name}.")
        else:
            selection = Selection(filters, excluded)
            report_export(
                topic.name, selection, await _write_works(cluster, topic, selection, form, top, blind)
            )


async def _write_works(
    cluster: Cluster, topic: Topic, selection: Selection, form: ExportFormat, top: int | None, blind: bool
) -> Written:
    out, render, written = sys.stdout.buffer, _RENDERERS[form], Written()
    streams = top is None and not blind
    with Progress("Exporting", beside_output=streams) as progress:
        async with contextlib.aclosing(current_works(cluster, topic, progress.show)) as records:
            works = selection.of(records)
            works = highest_priorities(works, top) if top else works
            works = shuffled(works) if blind else works
            if form is ExportFormat.CSV:
                out.write(csv_header(blind=blind))
            async for work in works:
                if not streams:
                    progress.close()
                out.write(render(work, blind=blind))
                written.add(work)
    out.flush()
    return written


async def _write_letters(cluster: Cluster, topic: Topic, form: ExportFormat, top: int | None) -> int:
    out, count = sys.stdout.buffer, 0
    if form is ExportFormat.CSV:
        out.write(csv_line(_LETTER_COLUMNS).encode())
    async with contextlib.aclosing(dead_letters(cluster, topic)) as letters:
        async for letter in letters:
            row = as_json(letter)
            if form is ExportFormat.CSV:
                out.write(csv_line(row[column] for column in _LETTER_COLUMNS).encode())
            else:
                out.write(msgspec.json.encode(row) + b"\n")
            count += 1
            if count == top:
                break
    out.flush()
    return count
