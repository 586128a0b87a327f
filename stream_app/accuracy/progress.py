"""How far the review of a sample has got."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from stream_app.accuracy.answers import WorkAnswers
from stream_app.accuracy.descriptions import stratum_title
from stream_app.accuracy.sample import AnsweredSample, Design
from stream_app.records.vocabulary import ReviewStatus
from stream_app.verdicts.resolution import Resolved


class Stage(StrEnum):
    """How far people have got with all that a sample asks about one work."""

    FINISHED = "finished"
    CONFLICT = "conflict"
    STARTED = "started"
    UNREVIEWED = "unreviewed"


def stage_of(answers: WorkAnswers | None, design: Design) -> Stage:
    """Return a work's stage. It is finished once each question has a ruling or enough equal answers."""
    given = _given(answers, design)
    if not given:
        return Stage.UNREVIEWED
    if any(each.status == ReviewStatus.CONFLICT for each in given):
        return Stage.CONFLICT
    settled = sum(each.has_ruling or not 0 < each.reviewers < design.reviewers for each in given)
    return Stage.FINISHED if settled == len(design.questions) else Stage.STARTED


class StageCounts(Struct, frozen=True):
    """A sample or a stratum, with its works by how far people have got."""

    name: str
    population: Annotated[int, Meta(description="The works that the sample was drawn from.")]
    size: Annotated[int, Meta(description="The works that were drawn. Each is in one of the next four.")]
    finished: Annotated[int, Meta(description="Each question has a ruling, or enough answers that agree.")]
    conflict: Annotated[int, Meta(description="A question waits for a ruling.")]
    started: Annotated[int, Meta(description="Some answers are still missing.")]
    unreviewed: Annotated[int, Meta(description="None of the sample's questions has an answer.")]


class StratumProgress(StageCounts, frozen=True):
    """A stratum, with its works by how far people have got."""

    title: Annotated[str, Meta(description="Its name in words.")]


class SampleProgress(StageCounts, frozen=True):
    """A sample's design, with its works by how far people have got."""

    time: Annotated[datetime, Meta(description="When it was drawn.")]
    filters: Annotated[dict[str, list[str]], Meta(description="`include` and `exclude` give a count of ids.")]
    seed: int
    stratified_by: list[str]
    allocation: str
    questions: list[str]
    reviewers: Annotated[int, Meta(description="How many should answer about each work.")]
    synthetic: Annotated[bool, Meta(description="Whether any of the answers were generated.")]
    strata: list[StratumProgress]
    closed: Annotated[
        datetime | None, Meta(description="When its answers were frozen. Null while it is open.")
    ]
    undecided: Annotated[int, Meta(description="The works with a question that people could not judge.")]
    heads: Annotated[list[str], Meta(description="Those that it was drawn `--for`.")]
    extended: Annotated[list[datetime], Meta(description="When it was extended.")]

    @property
    def is_finished(self) -> bool:
        """Whether every work is finished."""
        return self.finished == self.size


def progress_of(answered: AnsweredSample, questions: Sequence[str] = ()) -> SampleProgress:
    """Count a sample's works by stage, in each stratum and in all. With `questions`, only those count."""
    sample = answered.sample
    design = replace(sample.design, questions=list(questions or sample.design.questions))
    found = [answered.answers.works.get(work.id) for work in sample.works]
    stages = [stage_of(each, design) for each in found]
    counts = Counter(zip((work.stratum for work in sample.works), stages, strict=True))
    return SampleProgress(
        design.name,
        design.population,
        design.size,
        **{stage.value: stages.count(stage) for stage in Stage},
        time=design.time,
        filters=design.filters,
        seed=design.seed,
        stratified_by=design.stratified_by,
        allocation=design.allocation,
        questions=design.questions,
        reviewers=design.reviewers,
        synthetic=any(each.synthetic for each in found if each),
        strata=[
            StratumProgress(
                each.name,
                each.population,
                each.size,
                **{stage.value: counts[each.name, stage] for stage in Stage},
                title=stratum_title(each.name, design.stratified_by),
            )
            for each in design.strata
        ],
        closed=sample.closed.time if sample.closed else None,
        undecided=sum(
            any(q.status == ReviewStatus.UNRESOLVED for q in _given(each, design)) for each in found
        ),
        heads=design.heads,
        extended=[extension.time for extension in sample.extensions],
    )


def _given(answers: WorkAnswers | None, design: Design) -> list[Resolved]:
    resolved = answers.resolved if answers else {}
    return [resolved[each] for each in design.questions if each in resolved]
