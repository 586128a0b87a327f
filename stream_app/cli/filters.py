"""The filters as options, for every command that takes them, and the topic that they make it read."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Final

import typer

from stream_app.cli.command import Options, option, whole_variable
from stream_app.cli.options import Target
from stream_app.cli.publish import Encoding
from stream_app.cli.terminal import counted, say
from stream_app.export.earlier import read_earlier_exports
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.policy.lanes import find_lane
from stream_app.topology import find
from stream_app.triage.filters import Filters, Wanted
from stream_app.triage.result import Route

_MAX_LINES_NAMED: Final = 5

Texts = list[str] | None


def _named(name: str, description: str) -> Any:
    return option(name, description, metavar="NAME", callback=whole_variable)


def _wanted(
    reason: Annotated[
        Texts,
        option(
            "reason", "Only works with this reason. Repeat any filter for several values.", metavar="NAME"
        ),
    ] = None,
    venue: Annotated[Texts, _named("venue", "Only this venue, as `stats` names it.")] = None,
    institution: Annotated[Texts, _named("institution", "Only this institution, likewise.")] = None,
    year: Annotated[Texts, option("year", "Only 2020, 2015-2020, 2015- or -2020.", metavar="YEARS")] = None,
    funder: Annotated[Texts, _named("funder", "Only this funder.")] = None,
    lang: Annotated[Texts, option("lang", "Only this language, such as fr.", metavar="CODE")] = None,
    kind: Annotated[Texts, _named("type", "Only this type, such as article.")] = None,
    field: Annotated[Texts, _named("field", "Only this field, such as Medicine.")] = None,
    category: Annotated[
        Texts, option("category", "Only if either teacher gave this head.", metavar="HEAD")
    ] = None,
    pair: Annotated[
        Texts, option("pair", "Only these labels on an axis.", metavar="AXIS:CODEX:GEMMA")
    ] = None,
    min_priority: Annotated[
        Texts, option("min-priority", "Only this priority or more.", metavar="0..1")
    ] = None,
    on_route: Annotated[Texts, option("route", "Only works on this route.", metavar="ROUTE")] = None,
    lane: Annotated[Texts, option("lane", "Only works in this lane.", metavar="NAME")] = None,
    include: Annotated[
        list[Path] | None, option("include", "Only the works of this export or list of ids.", metavar="FILE")
    ] = None,
    exclude: Annotated[
        list[Path] | None, option("exclude", "Skip the works of this export or list of ids.", metavar="FILE")
    ] = None,
    encoding: Encoding = None,
) -> Wanted:
    given = {
        "reason": reason,
        "venue": venue,
        "institution": institution,
        "year": year,
        "funder": funder,
        "lang": lang,
        "type": kind,
        "field": field,
        "category": category,
        "pair": pair,
        "min_priority": min_priority,
        "route": on_route,
        "lane": lane,
    }
    return Wanted(
        Filters(**{name: texts for name, texts in given.items() if texts}),
        _ids_in(include, encoding, "keep", "A work there is left out.") if include else None,
        _ids_in(exclude or (), encoding, "skip", "A work there may come again."),
    )


FilterOptions = Annotated[Wanted, Options(_wanted)]


@contextlib.asynccontextmanager
async def topic_to_read(
    target: Target, route: str, wanted: Wanted
) -> AsyncIterator[tuple[Cluster, TopicInfo, Wanted]]:
    """Connect, and find the smallest topic that has the wanted works, with what is left to filter there.

    For one lane that is the lane's own topic, so its team needs no right to any other.
    """
    if wanted.lanes and route != Route.REVIEW:
        raise typer.BadParameter("only works in review are in a lane")
    async with target.existing() as deployment:
        cluster, topology = deployment.cluster, deployment.topology
        lanes = [await find_lane(cluster, topology, lane) for lane in wanted.lanes]
        if len(lanes) == 1:
            yield cluster, lanes[0], wanted.in_any_lane()
        else:
            yield cluster, (await find(cluster, topology, route)).topic(route), wanted


def lines_named(lines: Sequence[int]) -> str:
    """Name the first few of some lines of a file."""
    return f"line {', '.join(map(str, lines[:_MAX_LINES_NAMED]))}{', …' * (len(lines) > _MAX_LINES_NAMED)}"


def _ids_in(paths: Sequence[Path], encoding: str | None, verb: str, risk: str) -> set[str]:
    exports = [export for path in paths for export in read_earlier_exports(str(path), encoding)]
    for name, ids, lines in exports:
        say(f"{name} names {counted(len(ids), 'work')} to {verb}.", style="dim" if ids else "yellow")
        if lines:
            say(f"{name}: no id in {counted(len(lines), 'record')} ({lines_named(lines)}). {risk}", "yellow")
    return {work_id for export in exports for work_id in export.ids}
