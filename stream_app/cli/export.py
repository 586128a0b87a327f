"""The options that narrow an export."""

import contextlib
import difflib
import re
import sys
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Final

import msgspec
import typer

from stream_app.cli.command import Options, option, whole_variable
from stream_app.cli.options import Destination, TargetOptions
from stream_app.cli.terminal import Progress, counted, say
from stream_app.export.earlier import EarlierExport, read_earlier_export
from stream_app.export.formats import as_csv, as_jsonl, as_ris, csv_header
from stream_app.export.selection import Filters, NameFilter, Selection, highest_priorities, shuffled
from stream_app.export.text import csv_line, plain_text
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.kafka.snapshot import latest_records
from stream_app.pipeline.reading import dead_letters
from stream_app.pipeline.route import RoutedWork
from stream_app.records.names import institution_names, venue_name
from stream_app.records.refusal import excerpt
from stream_app.topology import DEAD_LETTER, Deployment
from stream_app.triage.rules import ROUTE_OF_REASON

_YEARS: Final = re.compile(r"(?=.*[0-9])(?P<first>[0-9]{4})?(?P<dash> *[-–] *(?P<last>[0-9]{4})?)?")
_LARGEST_YEAR: Final = 2**31


def _filters(
    reason: Annotated[
        list[str] | None, option("reason", "Only works with this reason. Repeat for several.", metavar="NAME")
    ] = None,
    venue: Annotated[
        list[str] | None,
        option(
            "venue",
            "Only this venue, as `stats` names it. Repeatable.",
            metavar="NAME",
            callback=whole_variable,
        ),
    ] = None,
    institution: Annotated[
        list[str] | None,
        option("institution", "Only this institution, likewise.", metavar="NAME", callback=whole_variable),
    ] = None,
    year: Annotated[
        list[str] | None, option("year", "Only 2020, 2015-2020, 2015- or -2020. Repeatable.", metavar="YEARS")
    ] = None,
) -> Filters:
    return Filters(
        reasons=frozenset(map(_reason, reason or ())),
        years=list(map(_years, year or ())),
        venues=NameFilter(map(venue_name, venue or ())),
        institutions=NameFilter(
            name for joined in institution or () for name in institution_names(joined) or [None]
        ),
    )


FilterOptions = Annotated[Filters, Options(_filters)]


def _reason(text: str) -> str:
    if (name := text.strip().lower().replace("-", "_")) in ROUTE_OF_REASON:
        return name
    closest = difflib.get_close_matches(name, ROUTE_OF_REASON, n=1)
    hint = f"Did you mean {closest[0]}?" if closest else f"The reasons are {', '.join(ROUTE_OF_REASON)}."
    raise ValueError(f"--reason {excerpt(text)} is not a reason. {hint}")


def _years(text: str) -> range:
    if not (found := _YEARS.fullmatch(text.strip())):
        raise ValueError(f"--year should be like 2020, 2015-2020, 2015- or -2020, not {excerpt(text)}")
    first = int(found["first"] or -_LARGEST_YEAR)
    last = int(found["last"] or _LARGEST_YEAR) if found["dash"] else first
    if first > last:
        raise ValueError(f"--year {text} ends before it starts. Did you mean {last}-{first}?")
    return range(first, last + 1)


# `export`.


class ExportFormat(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    RIS = "ris"


_RENDERERS: Final = {ExportFormat.JSONL: as_jsonl, ExportFormat.CSV: as_csv, ExportFormat.RIS: as_ris}
_LETTER_COLUMNS: Final = ("code", "message", "topic", "partition", "offset", "timestamp", "key", "value")


@dataclass
class Written:
    works: int = 0
    without_abstract: int = 0
    abstract_not_harvested: int = 0

    def add(self, work: RoutedWork) -> None:
        self.works += 1
        if not plain_text(work.fields.abstract):
            self.without_abstract += 1
            self.abstract_not_harvested += bool(work.fields.has_abstract)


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
            count = await _write_letters(deployment, form, top)
            say(f"Exported {counted(count, 'dead letter')} from {topic.name}.")
        else:
            selection = Selection(filters, excluded)
            report_export(
                topic.name, selection, await _write_works(cluster, topic, selection, form, top, blind)
            )


async def _write_works(
    cluster: Cluster, topic: TopicInfo, selection: Selection, form: ExportFormat, top: int | None, blind: bool
) -> Written:
    out, render, written = sys.stdout.buffer, _RENDERERS[form], Written()
    streams = top is None and not blind
    with Progress("Exporting", beside_output=streams) as progress:
        async with contextlib.aclosing(latest_records(cluster, topic, progress.show)) as records:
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


async def _write_letters(deployment: Deployment, form: ExportFormat, top: int | None) -> int:
    out, count = sys.stdout.buffer, 0
    if form is ExportFormat.CSV:
        out.write(csv_line(_LETTER_COLUMNS).encode())
    async with contextlib.aclosing(dead_letters(deployment)) as letters:
        async for letter in letters:
            row = letter.as_json()
            if form is ExportFormat.CSV:
                out.write(csv_line(row[column] for column in _LETTER_COLUMNS).encode())
            else:
                out.write(msgspec.json.encode(row) + b"\n")
            count += 1
            if count == top:
                break
    out.flush()
    return count


# What `export` tells the person at the terminal.

_MAX_LINES_NAMED: Final = 5


def report_earlier(path: str, earlier: EarlierExport) -> None:
    say(
        f"{path} names {counted(len(earlier.ids), 'work')} to skip.", style="dim" if earlier.ids else "yellow"
    )
    if lines := earlier.lines_without_id:
        named = ", ".join(map(str, lines[:_MAX_LINES_NAMED])) + ", …" * (len(lines) > _MAX_LINES_NAMED)
        say(
            f"{path}: no id in {counted(len(lines), 'record')} (line {named}). A work there may come again.",
            style="yellow",
        )


def report_export(topic: str, selection: Selection, written: Written) -> None:
    say(f"Exported {counted(written.works, 'work')} from {topic}.")
    left = {
        "outside the filters": selection.filtered_out,
        "exported earlier": selection.excluded,
        "below --top": selection.picked - written.works,
    }
    if reasons := [f"{count:,} {reason}" for reason, count in left.items() if count]:
        say(f"Left out: {', '.join(reasons)}.")
    if written.works:
        line = f"Works with no abstract: {written.without_abstract:,} of {written.works:,}."
        if missed := written.abstract_not_harvested:
            line += f" For {missed:,}, `has_abstract` is true, but the record came without the text."
        say(line)
    for kind, names in (("venue", selection.filters.venues), ("institution", selection.filters.institutions)):
        for name, spelling in names.unmatched().items():
            hint = (
                f"Did you mean “{spelling}”?" if spelling else f"`metacan-stream stats {kind}s` lists them."
            )
            say(f"No work on this route has the {kind} “{name}”. {hint}", style="yellow")
    if selection.foreign:
        say(f"Skipped {counted(selection.foreign, 'message')} that no worker wrote.", style="yellow")
