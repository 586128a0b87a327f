"""The works behind a sample's counts and confusion cells, as they were drawn."""

from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from stream_app.accuracy.answers import WorkAnswers
from stream_app.accuracy.descriptions import stratum_title
from stream_app.accuracy.progress import Stage, stage_of
from stream_app.accuracy.sample import AnsweredSample, SampledWork
from stream_app.records.text import plain_text
from stream_app.triage.result import Route


class ConfusionCell(NamedTuple):
    """The works that have one `label` from a teacher on an axis, and one `answer` from the people."""

    question: str
    teacher: str
    label: str
    answer: str

    def has(self, work: SampledWork, answers: WorkAnswers | None) -> bool:
        """Whether a work counts in this cell."""
        resolved = answers.resolved.get(self.question) if answers else None
        if resolved is None or resolved.answer != self.answer:
            return False
        axes = work.routed().fields.triage.disagreement.axes
        return axes is not None and getattr(getattr(axes, self.question), self.teacher) == self.label


class DrawnWork(Struct):
    """A work of a sample, with the title and the route that it had at the draw."""

    id: str
    title: str | None
    route: Route
    stratum: str
    stratum_title: Annotated[str, Meta(description="The stratum's name in words.")]
    progress: Annotated[Stage, Meta(description="How far people have got with the sample's questions.")]


def works_in(
    answered: AnsweredSample, stratum: str | None, stage: Stage | None, cell: ConfusionCell | None
) -> list[SampledWork]:
    """List a sample's works that are in a stratum, at a stage and in a cell. None stands for any."""
    sample = answered.sample
    answers = answered.answers.works
    return [
        work
        for work in sample.works
        if stratum in (None, work.stratum)
        and stage in (None, stage_of(answers.get(work.id), sample.design))
        and (cell is None or cell.has(work, answers.get(work.id)))
    ]


def drawn_work(answered: AnsweredSample, work: SampledWork) -> DrawnWork:
    """Describe one of a sample's works for a list."""
    design = answered.sample.design
    return DrawnWork(
        work.id,
        plain_text(work.routed().fields.title) or None,
        work.route,
        work.stratum,
        stratum_title(work.stratum, design.stratified_by),
        stage_of(answered.answers.works.get(work.id), design),
    )
