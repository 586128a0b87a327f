"""The filters and `--sort` as options, for every command that takes them, and the lanes that they name."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Final

import typer

from stream_app.accuracy.sample import Sample
from stream_app.accuracy.topic import SampleReader, named
from stream_app.cli.command import Option, OptionGroup, usage_errors
from stream_app.cli.guide import guide_or_default
from stream_app.cli.record_files import Encoding
from stream_app.cli.terminal import first_few, say
from stream_app.cli.waiting import resolve_or_warn
from stream_app.export.earlier import read_earlier_exports
from stream_app.kafka.cluster import Cluster, TopicInfo
from stream_app.policy.lanes import LaneDeleted, find_lane
from stream_app.policy.log import HALF_APPLIED, policy_log
from stream_app.records.references import Reference
from stream_app.records.refusal import excerpt
from stream_app.records.vocabulary import CODEX_THRESHOLDS, HEADS
from stream_app.topology import Deployment, Topology, find
from stream_app.triage.filters import FILTERS, FROM_VERDICTS, Filters, Wanted, one_of
from stream_app.triage.wording import counted

_LISTED: Final = "the works of this export or list of ids or DOIs."
_PARAMETER_NAMES: Final = {name: name for name in FILTERS} | {"route": "on_route"}  # Commands have a `route`.


def parse_filters(
    *,
    include: list[Path] | None,
    exclude: list[Path] | None,
    encoding: str | None,
    **options: list[str] | None,
) -> Wanted:
    """Parse the filters' options into a `Wanted`. This reads the files of `include` and `exclude`."""
    given = {name: texts for name, parameter in _PARAMETER_NAMES.items() if (texts := options[parameter])}
    filters = Filters(**given)
    _warn_of_lone_votes(filters)
    return replace(_parse_lists(include, exclude, encoding), filters=filters)


def _parse_lists(
    include: Annotated[list[Path] | None, Option(f"Only {_LISTED}", metavar="FILE")] = None,
    exclude: Annotated[list[Path] | None, Option(f"Skip {_LISTED}", metavar="FILE")] = None,
    encoding: Encoding = None,
) -> Wanted:
    return Wanted(
        Filters(),
        _ids_in(include, encoding, "keep", "A work there is left out.") if include else None,
        _ids_in(exclude or (), encoding, "skip", "A work there may come again."),
    )


def _warn_of_lone_votes(filters: Filters) -> None:
    """Warn of each head in the `label` filter on which the hybrid model has only Gemma's vote."""
    named = {term.partition("=")[0] for term in filters.wanted.get("label", ())}
    for head in HEADS:
        if head in named and head not in CODEX_THRESHOLDS:
            say(
                f"In the hybrid model Codex has no vote on {head}, so --label finds none of that model's "
                f"works by it. --category {head} keeps those to which Gemma said yes.",
                "yellow",
            )


def _signature() -> Signature:
    """Declare the options of `parse_filters`: one for each filter, and then the lists of ids."""
    annotations: dict[str, Any] = {}
    for name, each in FILTERS.items():
        text = f"Only works {each.keeps}."
        if not annotations:  # The first in the help.
            text += " Repeat any filter for several values."
        flag = Option(text, name=name, metavar=each.kind.placeholder)
        annotations[_PARAMETER_NAMES[name]] = Annotated[list[str] | None, flag]
    annotations |= {name: each.annotation for name, each in signature(_parse_lists).parameters.items()}
    parameter = partial(Parameter, kind=Parameter.KEYWORD_ONLY, default=None)
    return Signature([parameter(name, annotation=each) for name, each in annotations.items()])


parse_filters.__signature__ = _signature()  # type: ignore[attr-defined]
FilterOptions = Annotated[Wanted, OptionGroup(parse_filters)]
ListOptions = Annotated[Wanted, OptionGroup(_parse_lists)]


@usage_errors()
def _parse_sort(text: str | None) -> str | None:
    if text is None:
        return None
    kind, has_head, head = text.strip().lower().partition(":")
    if kind == "score" and has_head:
        return f"score:{one_of(head, HEADS, 'head')}"
    if kind != "priority" or has_head:
        raise ValueError(f"should be priority or score:HEAD, as in score:metaresearch, not {excerpt(text)}")
    return kind


Sort = Annotated[
    str | None,
    Option(
        "priority, or score:HEAD for the works likeliest to have that head first.",
        metavar="ORDER",
        callback=_parse_sort,
    ),
]


def check_letter_filters(wanted: Wanted, *, verdicts: bool) -> None:
    """Refuse the filters that dead letters do not take: all but `harvest`, and that too for verdicts."""
    if replace(wanted, filters=Filters(**wanted.filters.given | {"harvest": ()})):
        raise typer.BadParameter("dead letters are not works, so their only filter is --harvest")
    if wanted and verdicts:
        raise typer.BadParameter("verdicts are in no harvest, so --harvest cannot go with --verdicts")


async def check_filters(deployment: Deployment, wanted: Wanted, *, reads_answers: bool = False) -> None:
    """Check the answers and the lanes. If the command or a filter reads answers, wait for pending ones."""
    await check_answers(deployment, wanted)
    if reads_answers or FROM_VERDICTS.intersection(wanted.filters.wanted):
        await resolve_or_warn(deployment)
        warn_if_closed(await samples_in(deployment, wanted))
    await check_lanes(deployment, wanted)


def warn_if_closed(samples: Sequence[Sample]) -> None:
    """Say that a command goes by today's answers, though these samples may have others."""
    for name in (sample.design.name for sample in samples if sample.closed):
        say(
            f"The sample {name} is closed, but this goes by today's answers about its works. "
            f"`sample show {name} --format csv` has the frozen ones.",
            "yellow",
        )


async def check_answers(deployment: Deployment, wanted: Wanted) -> None:
    """Raise a usage error for a question or an answer that the deployment's guide does not have."""
    if "answer" in wanted.filters.wanted:
        guide = await guide_or_default(deployment)
        with usage_errors():
            wanted.filters.check_answers(guide.choices)


async def check_lanes(deployment: Deployment, wanted: Wanted) -> None:
    """Raise `Failure` for a lane that the deployment does not have."""
    for lane in wanted.lanes:
        try:
            await find_lane(deployment.cluster, deployment.topology, lane)
        except LaneDeleted as deleted:  # The review topic has its works too.
            say(str(deleted), "yellow")


async def warn_if_half_applied(cluster: Cluster, topology: Topology) -> bool:
    """Warn if some works are still routed by an earlier policy, and return whether they are."""
    is_unfinished = (await policy_log(cluster, topology)).is_half_applied
    if is_unfinished:
        say(HALF_APPLIED, "yellow")
    return is_unfinished


async def samples_in(deployment: Deployment, wanted: Wanted) -> list[Sample]:
    """Read the samples that the `sample` filter names. Raises `NoSuchSample`."""
    names = wanted.filters.wanted.get("sample", ())
    samples = await SampleReader(deployment).read() if names else {}
    return [named(samples, name) for name in names]


async def smallest_topic(deployment: Deployment, route: str, wanted: Wanted) -> tuple[TopicInfo, Wanted]:
    """Find the smallest topic that has the wanted works, with what is left to filter there.

    For one lane that is the lane's own topic, so its team needs no right to any other.
    """
    lanes = [await find_lane(deployment.cluster, deployment.topology, lane) for lane in wanted.lanes]
    if len(lanes) == 1:
        return lanes[0], wanted.in_any_lane()
    return (await find(deployment.cluster, deployment.topology, route)).topic(route), wanted


def _ids_in(paths: Sequence[Path], encoding: str | None, verb: str, risk: str) -> set[Reference]:
    exports = [export for path in paths for export in read_earlier_exports(str(path), encoding)]
    for name, ids, lines, _ in exports:
        say(f"{name} names {counted(len(ids), 'work')} to {verb}.", style="dim" if ids else "yellow")
        if lines:
            say(
                f"{name}: no id or DOI in {counted(len(lines), 'record')} (line {first_few(lines)}). {risk}",
                "yellow",
            )
    return {work_id for export in exports for work_id in export.ids}
