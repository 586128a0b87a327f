"""`sample draw` and `sample extend`, which choose works at random for people to judge."""

import dataclasses
from collections.abc import Iterator
from typing import Annotated, Final

from rich.text import Text

from stream_app.accuracy.descriptions import stratum_title
from stream_app.accuracy.drawing import Draw, check_can_draw, draw_sample, extend_sample
from stream_app.accuracy.flow import read_intake
from stream_app.accuracy.plan import MAX_SIZE, Allocation, DrawPlan, Split, parse_strata, wanted_by
from stream_app.accuracy.precision import likely_interval, plain_interval
from stream_app.accuracy.topic import read_sample, store
from stream_app.cli import report
from stream_app.cli.catalog import query_catalog
from stream_app.cli.command import Option, OptionGroup, usage_errors
from stream_app.cli.filters import FilterOptions, ListOptions, check_filters
from stream_app.cli.guide import asked, guide_or_default
from stream_app.cli.options import ALL_QUESTIONS, Ask, ReviewerCount, TargetOptions, TaskName
from stream_app.cli.report import Block
from stream_app.cli.terminal import say
from stream_app.cli.waiting import resolve_or_warn
from stream_app.errors import Failure
from stream_app.records.vocabulary import HEADS, QUESTIONS
from stream_app.topology import WORKS
from stream_app.triage.filters import Wanted, one_of
from stream_app.triage.result import Route
from stream_app.triage.wording import counted, title

_TYPICAL_SHARES: Final = (0.01, 0.05, 0.2, 0.5)

_DryRun = Annotated[bool, Option("Print the strata and the precision, and draw nothing.")]


def _plan(
    size: Annotated[int, Option("How many works.", min=1, max=MAX_SIZE)],
    heads: Annotated[
        list[str] | None,
        Option("Draw where it best counts these heads, and ask about them.", name="for", metavar="HEAD,…"),
    ] = None,
    strata: Annotated[
        list[str] | None,
        Option("Such as lang,category:sts. By default route, or none with --for.", metavar="FIELD,…"),
    ] = None,
    allocation: Annotated[
        Allocation | None,
        Option("How those strata share the works. By default proportional, or sqrt with --for."),
    ] = None,
    ask: Ask = ALL_QUESTIONS,
    reviewers: ReviewerCount = 2,
    seed: Annotated[
        int | None, Option("The same seed draws the same works. By default random.", min=0, max=2**53)
    ] = None,
) -> DrawPlan:
    with usage_errors("--for: "):
        named = [
            *dict.fromkeys(one_of(name, HEADS, "head") for text in heads or () for name in text.split(","))
        ]
    with usage_errors("--strata "):
        splits = parse_strata(strata) if strata else [] if named else [Split("route")]
    # Beside the scores, the only use of strata is to give the small ones more.
    allocation = allocation or (Allocation.SQRT if named and splits else Allocation.PROPORTIONAL)
    return DrawPlan(size, splits, allocation, ask, reviewers, seed, named)


async def draw(
    name: TaskName,
    *,
    plan: Annotated[DrawPlan, OptionGroup(_plan)],
    dry_run: _DryRun = False,
    wanted: FilterOptions,
    target: TargetOptions,
) -> None:
    """Draw a stratified random sample of works, for people to judge."""
    choices = [wanted, *(Wanted(split.filters) for split in plan.splits)]
    async with target.existing(WORKS, Route.REVIEW) as deployment:
        questions = [*asked(await guide_or_default(deployment), plan.questions), *plan.heads]
        plan = dataclasses.replace(plan, questions=[*dict.fromkeys(questions)])
        await check_can_draw(deployment, name)
        for choice in choices:
            await check_filters(deployment, choice)
        if Split("status") in plan.splits:
            await resolve_or_warn(deployment)
        intake = await read_intake(deployment)
        drawn = await query_catalog(
            deployment,
            target,
            lambda snapshot: draw_sample(
                snapshot, name, plan, wanted, deployment.clock.now(), intake, dry_run=dry_run
            ),
            *choices,
        )
        if drawn.sample:
            await store(deployment, drawn.sample)
    report.show(*_blocks(drawn))
    if dry_run:
        say("Nothing was drawn, because of --dry-run.")
    else:
        sheet = f"export all --sample {name} --blind --format xlsx{target.as_flags()} > {name}.xlsx"
        say(f"Stored the sample {name}, drawn with --seed {drawn.design.seed}.")
        if len(questions := drawn.design.questions) > len(QUESTIONS) / 2:
            say(f"It asks {len(questions)} questions about each work. For fewer, draw with --ask.")
        say(f"For its sheet: metacan-stream {sheet}")


async def extend(
    name: TaskName,
    *,
    size: Annotated[int, Option("How many works it is to have in all.", min=1, max=MAX_SIZE)],
    dry_run: _DryRun = False,
    lists: ListOptions,
    target: TargetOptions,
) -> None:
    """Grow a sample with the next works of each stratum. Its works and their answers stay.

    If it was drawn with --include or --exclude, give the same files again.
    """
    async with target.existing(WORKS, Route.REVIEW) as deployment:
        sample = await read_sample(deployment, name)
        had = sample.design.size
        if sample.closed:
            raise Failure(
                f"The sample {name} was closed on {sample.closed.time:%Y-%m-%d}, so it cannot grow."
            )
        if size == had:
            say(f"The sample {name} has {counted(had, 'work')} already. Nothing changed.")
            return
        if size < had:
            raise Failure(
                f"{name} has {had:,} works. --size is the total, so to add {size:,}, give {had + size}."
            )
        wanted = wanted_by(sample.design, lists)
        await check_can_draw(deployment)
        await check_filters(deployment, wanted)
        drawn = await query_catalog(
            deployment,
            target,
            lambda snapshot: extend_sample(snapshot, sample, size, wanted, deployment.clock.now()),
        )
        if drawn.sample and not dry_run:
            await store(deployment, drawn.sample)
    report.show(*_blocks(drawn))
    if drawn.sample and (drift := drawn.sample.extensions[-1].drift):
        say(
            f"About {drift:.1%} of the works have changed since the draw, which is within the limit.",
            "yellow",
        )
    if dry_run:
        say("Nothing was added, because of --dry-run.")
    else:
        sheet = f"export all --sample {name} --status unreviewed --blind --format xlsx{target.as_flags()}"
        say(f"Added {counted(size - had, 'work')} to the sample {name}.")
        say(f"For a sheet of the works with no answer: metacan-stream {sheet} > {name}-{size}.xlsx")


def _blocks(drawn: Draw) -> Iterator[Block]:
    design = drawn.design
    strata = (
        (stratum_title(s.name, design.stratified_by), s.population, s.size, f"{s.size / s.population:.3g}")
        for s in design.strata
    )
    yield report.heading(f"{counted(design.size, 'work')} of {design.population:,}")
    yield report.table(["Stratum"], ["Works", "Drawn", "Probability"], strata)
    yield Text("Once every work has an answer, the 95% intervals will be about this wide:")
    yield from _precision_for_heads(drawn) if design.heads else _precision(drawn)


def _precision(drawn: Draw) -> Iterator[Block]:
    strata = drawn.design.strata
    accepted = [drawn.accepted.get(each.name, 0) for each in strata]
    domains = {"Of accepted works": accepted, "Of all works": [each.population for each in strata]}
    domains = {heading: works for heading, works in domains.items() if any(works)}
    grid = report.empty_table(["If the share is"], [*domains, "Of all, in a plain sample"])
    for share in _TYPICAL_SHARES:
        spans = [likely_interval(strata, works, [share] * len(strata)) for works in domains.values()]
        grid.add_row(f"{share:.0%}", *map(_span, [*spans, plain_interval(strata, share)]))
    yield grid
    yield Text("To count a rare head, or to measure a teacher's precision on it, use --for HEAD.", "dim")


def _precision_for_heads(drawn: Draw) -> Iterator[Block]:
    strata = drawn.design.strata
    works = [each.population for each in strata]
    grid = report.empty_table(["Head", "If the scores are"], ["Share", "This sample", "A plain one", "Width"])
    for head, by_stratum in drawn.chances.items():
        chances = [by_stratum.get(each.name, 0.0) for each in strata]
        share = sum(size * chance for size, chance in zip(works, chances, strict=True)) / sum(works)
        plain = plain_interval(strata, share)
        for case, supposed in {"right": chances, "useless": [share] * len(strata)}.items():
            low, high = likely_interval(strata, works, supposed)
            width = f"{(high - low) / (plain[1] - plain[0]):.2f}×" if plain[0] < plain[1] else ""
            grid.add_row(
                title(head) * (case == "right"), case, f"{share:.1%}", _span((low, high)), _span(plain), width
            )
    yield grid
    yield Text(
        "The share is a guess from unvalidated machine labels. Only people's answers can tell it.", "dim"
    )


def _span(interval: tuple[float, float]) -> str:
    low, high = interval
    return f"{low:.1%} to {high:.1%}" if low < high else "exact"
