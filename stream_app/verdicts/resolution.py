"""The resolution of a work: each question's answer and status, from its ballots. It names no reviewer."""

from typing import Annotated, Final

import msgspec
from msgspec import Meta, Struct

from stream_app.records.vocabulary import UNSURE, Answer, ReviewStatus, in_usual_order
from stream_app.verdicts.ballots import Ballots, TimedAnswer, latest


class Resolved(Struct, frozen=True, omit_defaults=True):
    """What the answers to one question come to."""

    answer: Annotated[Answer | None, Meta(description="Null in a conflict, and where it is unresolved.")]
    status: ReviewStatus
    reviewers: Annotated[int, Meta(ge=0, description="How many gave an answer. Rulings do not count.")]
    ruled: Annotated[bool, Meta(description="Only there if a ruling left it unresolved.")] = False

    @property
    def has_ruling(self) -> bool:
        """Whether an adjudicator has ruled, even if only that she is unsure."""
        return self.ruled or self.status == ReviewStatus.ADJUDICATED


class Resolution(Struct, frozen=True, omit_defaults=True):
    """What people have decided about one work."""

    id: str
    revision: Annotated[int, Meta(ge=1, description="Rises with each message about the work on this topic.")]
    status: Annotated[ReviewStatus, Meta(description="The first in this list that any question has.")]
    answers: Annotated[dict[str, Resolved], Meta(description="For each question that has an answer.")]
    synthetic: Annotated[bool, Meta(description="Only there if an answer is synthetic.")] = False


def resolve(work_id: str, ballots: Ballots) -> Resolution | None:
    """Resolve a work. Returns None if it has no answer that counts."""
    given = ballots.by_question()
    resolved = {question: _resolve_question(*given[question]) for question in in_usual_order(given)}
    statuses = {each.status for each in resolved.values()}
    first = next(filter(statuses.__contains__, ReviewStatus), None)
    synthetic = any(ballot.synthetic and ballot.standing for ballot in ballots.counted)
    return Resolution(work_id, ballots.revision, first, resolved, synthetic) if first else None


def _resolve_question(answers: list[TimedAnswer], rulings: list[TimedAnswer]) -> Resolved:
    if rulings:
        answer, status = latest(rulings).value, ReviewStatus.ADJUDICATED
    elif len({each.value for each in answers}) > 1:
        answer, status = None, ReviewStatus.CONFLICT
    else:
        answer, status = answers[0].value, ReviewStatus.AGREED if len(answers) > 1 else ReviewStatus.SINGLE
    if answer == UNSURE:
        return Resolved(None, ReviewStatus.UNRESOLVED, len(answers), ruled=bool(rulings))
    return Resolved(answer, status, len(answers))


_decode: Final = msgspec.json.Decoder(Resolution).decode


def read_resolution(value: bytes | None) -> Resolution | None:
    """Decode a message of the reviewed topic. Returns None for a tombstone, or a value that is not ours."""
    try:
        return _decode(value) if value else None
    except (ValueError, RecursionError):
        return None
