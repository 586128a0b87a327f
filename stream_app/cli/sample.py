"""The `sample` commands, which draw a random sample of works for people to judge, and show its progress."""

import math
import secrets
import sys
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Final

import msgspec
import typer
from rich.text import Text

from stream_app.accuracy.answers import (
    AnswerReader,
    SampleProgress,
    Stage,
    StratumProgress,
    progress_of,
    stage_of,
)
from stream_app.accuracy.plan import (
    MAX_SIZE,
    Allocation,
    Split,
    allocate,
    as_options,
    effective_size,
    parse_strata,
)
from stream_app.accuracy.sample import Design, Sample, Stratum
from stream_app.accuracy.topic import SampleReader, name_is_taken, read_sample, store
from stream_app.cli import report
from stream_app.cli.catalog import QUERY_SECONDS, ask_catalog, warn_of_unmatched
from stream_app.cli.command import Options, option
from stream_app.cli.filters import FilterOptions, check_filters
from stream_app.cli.options import TargetOptions
from stream_app.cli.report import Block
from stream_app.cli.stats import StatsFormat
from stream_app.cli.terminal import counted, printable, say
from stream_app.cli.waiting_verdicts import count_every_verdict
from stream_app.errors import Failure
from stream_app.export.csv_rows import write_csv
from stream_app.policy.topic import HALF_APPLIED, is_half_applied
from stream_app.topology import WORKS
from stream_app.triage.filters import Filters, Wanted, sample_name
from stream_app.triage.result import Route
from stream_app.verdicts.questions import parse_questions
from stream_app.verdicts.verdict import MAX_REVIEWERS

if TYPE_CHECKING:
    from stream_app.catalog.snapshot import Snapshot

_TYPICAL_SHARES: Final = (0.01, 0.05, 0.2, 0.5)
_SEEDS: Final = 10**9
_STAGES: Final = [stage.title() for stage in Stage]
_LEGEND: Final = (
    "A work is finished once each question has a ruling, or the same answer from enough reviewers."
)


def _name(text: str) -> str:
    try:
        return sample_name(text)
    except ValueError as problem:
        raise typer.BadParameter(str(problem)) from None


SampleName = Annotated[str, typer.Argument(help="The sample's name.", metavar="NAME", callback=_name)]


@dataclass(frozen=True)
class _Plan:
    """What `sample draw` was asked for, besides the filters."""

    size: int
    splits: list[Split]
    allocation: Allocation
    questions: list[str]
    reviewers: int
    seed: int

    def design(self, name: str, wanted: Wanted, populations: Mapping[str, int]) -> Design:
        """Lay the sample out over strata of these sizes."""
        filters = {key: [*map(str, texts)] for key, texts in wanted.filters.given.items()}
        for key, ids in (("include", wanted.included), ("exclude", wanted.excluded)):
            filters |= {key: [str(len(ids))]} if ids else {}
        return Design(
            draw=uuid.uuid4().hex,
            name=name,
            time=datetime.now(UTC).replace(microsecond=0),
            filters=filters,
            seed=self.seed,
            stratified_by=[*map(str, self.splits)],
            allocation=self.allocation,
            strata=allocate(populations, self.size, self.allocation),
            questions=self.questions,
            reviewers=self.reviewers,
        )


def _plan(
    size: Annotated[int, option("size", "How many works.", min=1, max=MAX_SIZE, metavar="N")],
    strata: Annotated[
        list[str],
        option("strata", "Such as route,lang,category:metaresearch.", metavar="FIELD,…"),
    ] = ["route"],  # noqa: B006 (typer only reads it)
    allocation: Annotated[
        Allocation, option("allocation", "How the strata share the works.", case_sensitive=False)
    ] = Allocation.PROPORTIONAL,
    ask: Annotated[list[str], option("ask", "The questions for people.", metavar="QUESTION,…")] = ["all"],  # noqa: B006
    reviewers: Annotated[
        int, option("reviewers", "How many answer about each work.", min=1, max=MAX_REVIEWERS, metavar="N")
    ] = 2,
    seed: Annotated[
        int | None,
        option(
            "seed", "The same seed draws the same works. By default random.", min=0, max=2**53, metavar="N"
        ),
    ] = None,
) -> _Plan:
    try:
        splits = parse_strata(strata)
    except ValueError as problem:
        raise ValueError(f"--strata {problem}") from None
    if not (questions := parse_questions(ask)):
        raise ValueError("--ask should name at least one question")
    return _Plan(
        size, splits, allocation, questions, reviewers, secrets.randbelow(_SEEDS) if seed is None else seed
    )


async def draw(
    name: SampleName,
    *,
    plan: Annotated[_Plan, Options(_plan)],
    dry_run: Annotated[
        bool, option("dry-run", "Print the strata and the precision, and draw nothing.")
    ] = False,
    wanted: FilterOptions,
    target: TargetOptions,
) -> None:
    """Draw a stratified random sample of works, for people to judge."""
    from stream_app.accuracy.drawing import Frame

    async def lay_out(snapshot: "Snapshot") -> tuple[Sample, dict[str, int]]:
        with snapshot.time_limit(QUERY_SECONDS):
            for filters in (wanted.filters, *(split.filters for split in plan.splits)):
                warn_of_unmatched(snapshot.unmatched(filters, snapshot.passing(Filters())) if filters else ())
            frame = Frame(snapshot, snapshot.wanted(wanted), plan.splits)
            design = plan.design(name, wanted, frame.sizes())
            return Sample(design, []) if dry_run else frame.draw(design), frame.sizes(Route.AUTO_ACCEPT)

    async with target.existing(WORKS, Route.REVIEW) as deployment:
        if name in await SampleReader(deployment).read():
            raise name_is_taken(name)
        if await is_half_applied(deployment.cluster, target.topology):
            raise Failure(f"{HALF_APPLIED} Nothing was drawn.")
        for each in (wanted, *(Wanted(split.filters) for split in plan.splits)):
            await check_filters(deployment, each)
        if Split("status") in plan.splits:
            await count_every_verdict(deployment)
        sample, accepted = await ask_catalog(deployment, target.embedded.data_dir, lay_out)
        sample.check_one_policy()
        if not dry_run:
            await store(deployment, sample)
    design = sample.design
    report.show(
        report.heading(f"{counted(design.size, 'work')} of {design.population:,}"),
        _strata(design.strata),
        *_precision(design.strata, accepted),
    )
    if dry_run:
        say("Nothing was drawn, because of --dry-run.")
    else:
        sheet = f"export all --sample {name} --blind --format xlsx{target.as_flags()} > {name}.xlsx"
        say(f"Stored the sample {name}, drawn with --seed {design.seed}.")
        say(f"For its sheet: metacan-stream {sheet}")


async def list_samples(
    *,
    form: Annotated[StatsFormat, option("format", "jsonl also has the strata.")] = "table",
    target: TargetOptions,
) -> None:
    """List the samples, with the progress of each."""
    async with target.existing(Route.REVIEW) as deployment:
        samples = [*(await SampleReader(deployment).read()).values()]
        await count_every_verdict(deployment)
        resolutions = await AnswerReader(deployment).resolutions(samples) if samples else {}
    rows = [progress_of(sample, resolutions) for sample in samples]
    if form == "jsonl":
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(rows))
    elif form == "csv":
        columns = (*StratumProgress.__struct_fields__, "time", "seed", "reviewers", "synthetic", "questions")
        cells = (msgspec.to_builtins(row) | {"questions": ",".join(row.questions)} for row in rows)
        write_csv(sys.stdout, columns, ([row[column] for column in columns] for row in cells))
    elif rows:
        names = [f"{row.name}{' (synthetic answers)' * row.synthetic}" for row in rows]
        report.show(_progress("Sample", zip(names, rows, strict=True)), Text(_LEGEND, "dim"))
    else:
        report.show(Text("There is no sample yet. `metacan-stream sample draw` draws one."))


async def show(
    name: SampleName,
    *,
    form: Annotated[StatsFormat, option("format", "jsonl and csv have a row for each work.")] = "table",
    target: TargetOptions,
) -> None:
    """Print a sample's design and progress, or its works with their strata and probabilities."""
    async with target.existing() as deployment:
        sample = await read_sample(deployment, name)
        await count_every_verdict(deployment)
        resolutions = await AnswerReader(deployment).resolutions([sample])
    progress = progress_of(sample, resolutions)
    if form == "table":
        strata = _progress("Stratum", ((each.name, each) for each in progress.strata))
        report.show(_heading(progress), _design(progress), strata, Text(_LEGEND, "dim"))
        return
    columns = ("id", "stratum", "probability", "population", "route", "progress")
    sizes = {stratum.name: stratum.population for stratum in sample.design.strata}
    rows = [
        (
            w.id,
            w.stratum,
            w.probability,
            sizes[w.stratum],
            w.route,
            stage_of(resolutions.get(w.id), sample.design),
        )
        for w in sample.works
    ]
    if form == "csv":
        write_csv(sys.stdout, columns, rows)
    else:
        lines = [dict(zip(columns, row, strict=True)) for row in rows]
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(lines))


def _strata(strata: Sequence[Stratum]) -> Block:
    grid = report.table(["Stratum"], ["Works", "Drawn", "Probability"])
    for each in strata:
        cells = f"{each.population:,}", f"{each.size:,}", f"{each.size / each.population:.3g}"
        grid.add_row(Text(printable(each.name)), *cells)
    return grid


def _precision(strata: Sequence[Stratum], accepted: Mapping[str, int]) -> Iterable[Block]:
    from stream_app.accuracy.survey import interval

    domains = {
        "Of accepted works": [accepted[each.name] for each in strata],
        "Of all works": [each.population for each in strata],
    }
    sizes = {heading: effective_size(strata, works) for heading, works in domains.items() if any(works)}
    grid = report.table(["If the share is"], [*sizes])
    for share in _TYPICAL_SHARES:
        spans = (
            "exact" if math.isinf(n) else "{:.1%} to {:.1%}".format(*interval(share, n))
            for n in sizes.values()
        )
        grid.add_row(f"{share:.0%}", *spans)
    yield Text("Once every work has an answer, the 95% intervals will be about this wide:")
    yield grid
    yield Text("A teacher's precision and recall on a rare head rest on far fewer works.", "dim")


def _heading(progress: SampleProgress) -> Block:
    synthetic = ", with synthetic answers" * progress.synthetic
    return report.heading(
        f"{progress.name}: {progress.finished:,} of {progress.size:,} works finished{synthetic}"
    )


def _design(progress: SampleProgress) -> Block:
    grid = report.table(["", ""])
    grid.show_header = False
    for fact, value in {
        "Drawn": f"{progress.time:%Y-%m-%d %H:%M} UTC, from {counted(progress.population, 'work')}",
        "Filters": as_options(progress.filters) or "none",
        "Strata": f"{', '.join(progress.stratified_by)}, with {progress.allocation} allocation",
        "Seed": str(progress.seed),
        "Questions": ", ".join(progress.questions),
        "Reviewers": f"{progress.reviewers} for each work",
    }.items():
        grid.add_row(Text(fact, "dim"), Text(printable(value)))
    return grid


def _progress(what: str, rows: Iterable[tuple[str, StratumProgress]]) -> Block:
    grid = report.table([what], ["Works", "Drawn", *_STAGES])
    for name, each in rows:
        counts = each.population, each.size, *(getattr(each, stage) for stage in Stage)
        grid.add_row(Text(printable(name)), *(f"{count:,}" for count in counts))
    return grid
