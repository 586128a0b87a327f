"""People's answers about the works of samples, read from Kafka, and how far each sample has got."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from enum import StrEnum
from typing import Annotated, TypeVar

from msgspec import Meta, Struct

from stream_app.accuracy.descriptions import stratum_title
from stream_app.accuracy.sample import Design, Sample
from stream_app.errors import Denied
from stream_app.kafka.following import LatestValues
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.records.vocabulary import ReviewStatus
from stream_app.topology import BALLOTS, REVIEWED, Deployment
from stream_app.verdicts.backlog import Backlog
from stream_app.verdicts.ballots import Ballots, decode_ballots
from stream_app.verdicts.resolution import Resolution, read_resolution, resolve

_Value = TypeVar("_Value")


class AnswerReader:
    """An incremental reader of resolutions and ballots. Only one asyncio task may use it at a time."""

    def __init__(self, deployment: Deployment) -> None:
        self._cluster = deployment.cluster
        self._resolutions = LatestValues(deployment.topology.name(REVIEWED), read_resolution, keys=())
        self._ballots = LatestValues(deployment.topology.name(BALLOTS), decode_ballots, keys=())
        self._backlog = Backlog(deployment.cluster, deployment.topology)

    async def why_left_out(self) -> str | None:
        """Say why the answers that are read after this call may lack some verdicts, or return None."""
        return await without_stray_cancellation(self._backlog.why_left_out())

    async def resolutions(self, samples: Collection[Sample]) -> dict[str, Resolution]:
        """Read the resolution of each work of these samples that has one."""
        stored = await self._read(self._resolutions, samples)
        # An older resolution has no `ruled`, so only the ballots tell whether its `unsure` was a ruling.
        unsure = [each.id for each in stored.values() if _may_hide_a_ruling(each)]
        ballots = await self.ballots(*samples) if unsure else None
        for work_id in unsure:
            if ballots and work_id in ballots:
                stored[work_id] = resolve(work_id, ballots[work_id]) or stored[work_id]
        return stored

    async def ballots(self, *samples: Sample) -> dict[str, Ballots] | None:
        """Read the ballots of each work that has any. Returns None without the right to read them."""
        try:
            return await self._read(self._ballots, samples)
        except Denied:
            return None

    async def _read(self, latest: LatestValues[_Value], samples: Iterable[Sample]) -> dict[str, _Value]:
        ids = {work.id for sample in samples for work in sample.works}
        latest.add_keys(ids)
        values = await without_stray_cancellation(latest.refresh(self._cluster))
        return {work_id: value for work_id, value in values.items() if work_id in ids}


def _may_hide_a_ruling(resolution: Resolution) -> bool:
    answers = resolution.answers.values()
    return any(each.status is ReviewStatus.UNRESOLVED and not each.ruled for each in answers)


class Stage(StrEnum):
    """How far people have got with all that a sample asks about one work."""

    FINISHED = "finished"
    CONFLICT = "conflict"
    STARTED = "started"
    UNREVIEWED = "unreviewed"


def stage_of(resolution: Resolution | None, design: Design) -> Stage:
    """Return a work's stage. It is finished once each question has a ruling or enough equal answers."""
    given = [resolution.answers[q] for q in design.questions if q in resolution.answers] if resolution else []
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

    @property
    def is_finished(self) -> bool:
        """Whether every work is finished."""
        return self.finished == self.size


def progress_of(sample: Sample, resolutions: Mapping[str, Resolution]) -> SampleProgress:
    """Count a sample's works by stage, in each stratum and in all."""
    design = sample.design
    found = [resolutions.get(work.id) for work in sample.works]
    stages = [stage_of(resolution, design) for resolution in found]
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
        synthetic=any(resolution.synthetic for resolution in found if resolution),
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
    )
