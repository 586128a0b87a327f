"""The numbers for a flow diagram: from the records that were received to the works that people judged."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Final

from msgspec import Meta, Struct

from stream_app.accuracy.sample import AnsweredSample, Intake
from stream_app.records.vocabulary import ReviewStatus
from stream_app.routing.changes import Outcome
from stream_app.stats.reader import read_totals
from stream_app.topology import Deployment

STEPS: Final = {
    "received": "Records received{today}, without repeats",
    "refused": "  refused",
    "withdrawn": "  withdrawn",
    "filtered_out": "  left out by the filters",
    "frame": "Works in the frame",
    "drawn": "Drawn",
    "answered": "Answered",
    "conflict": "  in conflict",
    "undecided": "  undecided",
}
"""The title of each number of a `Flow`. One that is indented is a part of the step above it."""

_Count = int | None


class Flow(Struct, frozen=True):
    """What became of the records, and of the sample's works. The first four are null if they are unknown."""

    received: Annotated[_Count, Meta(description="Records, not counting repeats and revisions of a work.")]
    refused: _Count
    withdrawn: _Count
    filtered_out: Annotated[_Count, Meta(description="Works that the sample's filters left out.")]
    frame: Annotated[int, Meta(description="The works that the sample was drawn from.")]
    drawn: int
    answered: Annotated[int, Meta(description="Works with an answer to each question. Next are two parts.")]
    conflict: Annotated[int, Meta(description="Those that wait for a ruling.")]
    undecided: Annotated[int, Meta(description="The others with a question that people could not judge.")]
    is_of_today: Annotated[
        bool, Meta(description="Whether the first three are today's, since the draw did not store them.")
    ]

    def steps(self) -> Iterator[tuple[str, int]]:
        """Yield the title and the number of each known step. The filters' is left out if it is 0."""
        for name, title in STEPS.items():
            number = getattr(self, name)
            if number is not None and (number or name != "filtered_out"):
                yield title.format(today=" by today" if self.is_of_today else ""), number


async def read_intake(deployment: Deployment) -> Intake | None:
    """Read what has become of the records so far. Returns None where `read_totals` does."""
    totals = await read_totals(deployment.cluster, deployment.topology)
    if totals is None:
        return None
    return Intake(
        totals.all_works.works, totals.dead_letter_codes.total(), totals.outcomes[Outcome.WITHDRAWN]
    )


def flow_of(answered: AnsweredSample, questions: Sequence[str], today: Intake | None) -> Flow:
    """Count the flow for some of a sample's questions. `today` stands in if the draw stored no intake."""
    design = answered.sample.design
    intake = design.intake or today
    statuses = [
        {each.resolved[question].status for question in questions}
        for each in answered.answers.works.values()
        if each.resolved.keys() >= {*questions}
    ]
    return Flow(
        received=intake.works + intake.refused + intake.withdrawn if intake else None,
        refused=intake.refused if intake else None,
        withdrawn=intake.withdrawn if intake else None,
        filtered_out=design.intake.works - design.population if design.intake else None,
        frame=design.population,
        drawn=design.size,
        answered=len(statuses),
        conflict=sum(ReviewStatus.CONFLICT in each for each in statuses),
        undecided=sum(
            ReviewStatus.UNRESOLVED in each and ReviewStatus.CONFLICT not in each for each in statuses
        ),
        is_of_today=bool(today) and not design.intake,
    )
