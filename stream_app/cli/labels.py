"""The `labels` command, which prints the finished data set, and can write its datasheet."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Final, Literal

import typer

from stream_app.accuracy.plan import stored_filters
from stream_app.accuracy.reading import AnswerReader
from stream_app.accuracy.sample import AnsweredSample
from stream_app.accuracy.topic import SampleReader, read_sample
from stream_app.catalog.snapshot import Snapshot
from stream_app.cli.catalog import ask_catalog, warn_of_names
from stream_app.cli.command import Option
from stream_app.cli.filters import FilterOptions, check_filters, warn_if_half_applied
from stream_app.cli.guide import asked, guide_or_default
from stream_app.cli.options import ALL_QUESTIONS, TargetOptions, at_least_one_question
from stream_app.cli.terminal import Progress, say
from stream_app.cli.waiting import resolve_waiting
from stream_app.errors import Denied, Failure
from stream_app.export.batches import for_each, write_table
from stream_app.files.rows import Format
from stream_app.guide.model import Guide
from stream_app.labels.certificate import Certificate, certify
from stream_app.labels.datasheet import Datasheet, synthetic_warning
from stream_app.labels.findings import cautions_of, evidence_of, outlook_of, promise_of
from stream_app.labels.rows import Contents, Labeller, column_types, for_csv
from stream_app.labels.sources import DECIDED, UNDECIDED, UNVALIDATED, Source
from stream_app.policy.log import policy_log
from stream_app.topology import Deployment
from stream_app.triage.filters import Wanted
from stream_app.triage.wording import counted

_MAX_ERROR: Final = 0.05


async def labels(
    *,
    form: Annotated[
        Literal["jsonl", "csv", "parquet"], Option("Parquet keeps the columns' types.", name="format")
    ] = "jsonl",
    ask: Annotated[
        list[str],
        Option("The questions to give labels for.", metavar="QUESTION,…", callback=at_least_one_question),
    ] = ALL_QUESTIONS,
    datasheet: Annotated[Path | None, Option("Also describe the data set in this Markdown file.")] = None,
    sample_name: Annotated[
        str | None,
        Option(
            "Give only the machine labels whose error this sample bounds.", name="certify", metavar="SAMPLE"
        ),
    ] = None,
    max_error: Annotated[
        float | None,
        Option(f"The share of certified labels that may be wrong. By default {_MAX_ERROR}.", metavar="0..1"),
    ] = None,
    min_reviewers: Annotated[
        int, Option("Pass over an answer that fewer people gave, unless it is a ruling.", min=1)
    ] = 1,
    wanted: FilterOptions,
    target: TargetOptions,
) -> None:
    """Print a row for each work, with the best label for each question and where it comes from."""
    if max_error is not None and sample_name is None:
        raise typer.BadParameter("--max-error bounds certified labels, so it needs --certify SAMPLE")
    if max_error is not None and not 0 < max_error < 1:
        raise typer.BadParameter(
            f"--max-error is a share between 0 and 1, as 0.05 is for 5%, not {max_error:g}"
        )
    if form == "parquet" and sys.stdout.isatty():
        raise typer.BadParameter("Parquet is not text. Send it to a file, as with > labels.parquet")
    if datasheet:
        _check_can_write(datasheet)
    async with target.existing() as deployment:
        guide = await guide_or_default(deployment)
        questions = asked(guide, ask)
        sample = None if sample_name is None else await read_sample(deployment, sample_name)
        cautions = [*filter(None, [await resolve_waiting(deployment)])]
        await check_filters(deployment, wanted)
        await warn_if_half_applied(deployment.cluster, target.topology)
        answered = (await AnswerReader(deployment).read(sample))[0] if sample else None
        samples = [answered] if answered else None
        if datasheet and not answered:
            samples = await _all_samples(deployment)
        policy = (await policy_log(deployment.cluster, target.topology)).policy if datasheet else None
        job = _Job(wanted, form, guide, questions, min_reviewers, answered, max_error or _MAX_ERROR)
        contents, certificate = await ask_catalog(deployment, target, job.print)
        time = deployment.clock.now()
    if contents.retitled:
        cautions.append(
            f"The title of {counted(contents.retitled, 'work')} has changed since people judged it."
        )
    _report(contents, certificate)
    for caution in filter(None, [*cautions, synthetic_warning(contents, certificate)]):
        say(caution, "yellow")
    if datasheet:
        filters = stored_filters(wanted)
        page = Datasheet(
            time, form, filters, min_reviewers, guide, policy, contents, samples, certificate, cautions
        )
        try:
            datasheet.write_text(page.markdown(), encoding="utf-8")
        except OSError as error:
            raise Failure(
                f"The rows are whole, but {datasheet} could not be written: {error.strerror}."
            ) from None
        say(f"Wrote the datasheet {datasheet}.")


@dataclass
class _Job:
    """The options of one data set, and the method that prints it."""

    wanted: Wanted
    form: Format
    guide: Guide
    questions: Sequence[str]
    min_reviewers: int
    answered: AnsweredSample | None
    max_error: float
    has_begun: bool = False

    async def print(self, snapshot: Snapshot) -> tuple[Contents, Certificate | None]:
        """Print the rows. If the sample is too old, this raises before the first."""
        if self.has_begun:  # `ask_catalog` asks again after damage. Checking first would cost a quarter more.
            raise Failure(
                "The output is not whole, since the catalog was damaged. It is mended: run this again."
            )
        columns = column_types(self.guide, self.questions)
        snapshot.check_right_to("status")
        works = snapshot.wanted(self.wanted)
        warn_of_names(snapshot, self.wanted)
        certificate = self.answered and certify(
            snapshot, self.answered, self.wanted, self.questions, self.max_error, self.min_reviewers
        )
        labeller = Labeller(self.questions, self.min_reviewers)

        def rows() -> Iterator[dict[str, Any]]:
            for slots in snapshot.in_id_order(works):
                certified = certificate.certified[slots].tolist() if certificate else [None] * len(slots)
                yield from map(labeller.row, snapshot.works(slots), certified)

        self.has_begun = True
        with Progress("Labelling", beside_output=True) as progress:
            tracked = progress.track(rows(), int(works.sum()))
            if self.form == "parquet":
                from stream_app.files.parquet import parquet_writer

                with parquet_writer(sys.stdout.buffer, columns) as write:
                    await for_each(tracked, write)
            else:
                tracked = for_csv(tracked, columns) if self.form == "csv" else tracked
                await write_table(sys.stdout.buffer, tracked, self.form, [*columns], self.guide)
        sys.stdout.flush()
        return labeller.contents, certificate


def _check_can_write(datasheet: Path) -> None:
    """Refuse at once a datasheet that could not be written at the end, or that would replace the data."""
    is_there = datasheet.exists()
    if datasheet == Path("-") or (
        is_there and os.path.samestat(datasheet.stat(), os.fstat(sys.stdout.fileno()))
    ):
        raise typer.BadParameter("the rows go to standard output, so --datasheet needs another file")
    if datasheet.is_dir():
        raise Failure(f"{datasheet} is a folder. Name the file to write, such as labels.md.")
    if not (datasheet.parent.is_dir() and os.access(datasheet if is_there else datasheet.parent, os.W_OK)):
        raise Failure(
            f"Cannot write {datasheet}. Check that its folder exists, and that you may write there."
        )


async def _all_samples(deployment: Deployment) -> list[AnsweredSample] | None:
    """Read the samples that have answers. Returns None without the right to."""
    with contextlib.suppress(Denied):
        samples = await SampleReader(deployment).read()
        return [each for each in await AnswerReader(deployment).read(*samples.values()) if each.answers.works]
    return None


def _report(contents: Contents, certificate: Certificate | None) -> None:
    def counts(question: str, machine: str) -> str:
        groups = {
            "from people": DECIDED,
            "undecided": UNDECIDED,
            machine: (Source.CERTIFIED, *UNVALIDATED),
            "open": (Source.OPEN,),
        }
        numbers = (f"{contents.count(question, *sources):,} {name}" for name, sources in groups.items())
        return f"{question}: {', '.join(numbers)}"

    say(f"Printed the labels of {counted(contents.works, 'work')}.")
    if not contents.works:
        return
    if not certificate:
        for question in contents.labels:
            say(counts(question, "unvalidated"))
        say(
            "Nobody has validated the machine's labels. --certify SAMPLE gives those that a sample bounds.",
            "dim",
        )
        return
    in_sample = certificate.answered.sample.design.questions
    for question in contents.labels:
        if question not in in_sample and not contents.count(question, *DECIDED):
            continue  # A caution names these.
        say(counts(question, "certified"), "bold")
        for finding in (each for each in certificate.findings if each.question == question):
            say(f"  {evidence_of(finding, certificate)}")
            if outlook := outlook_of(finding, certificate):
                say(f"  {outlook}", "dim")
    say(promise_of(certificate))
    for caution in cautions_of(certificate, [*contents.labels]):
        say(caution, "yellow")
