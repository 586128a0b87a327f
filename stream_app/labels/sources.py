"""Where a label can come from, and which source gives a work's label on a question."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Final

from stream_app.records.vocabulary import Answer
from stream_app.triage.result import AxisComparison, HeadVotes
from stream_app.verdicts.resolution import Resolved

Opinion = HeadVotes | AxisComparison
"""What the two teachers said on one question."""


class Source(StrEnum):
    """What a label rests on. The first that applies gives it."""

    ADJUDICATED = "adjudicated"
    AGREED = "agreed"
    SINGLE = "single"
    CONFLICT = "conflict"
    UNRESOLVED = "unresolved"
    CERTIFIED = "certified"
    TEACHERS = "teachers"
    GEMMA = "gemma"
    OPEN = "open"


MEANINGS: Final[Mapping[Source, str]] = {
    Source.ADJUDICATED: "An adjudicator ruled on it.",
    Source.AGREED: "Two or more people gave this answer, and nobody gave another.",
    Source.SINGLE: "One person gave this answer, and nobody has checked it.",
    Source.CONFLICT: "There is no label, since people differ and nobody has ruled.",
    Source.UNRESOLVED: "There is no label, since people could not judge the work.",
    Source.CERTIFIED: "It is the machine's label. Nobody has checked this one, but a sample bounds the share "
    "of such labels that are wrong.",
    Source.TEACHERS: "Both models gave this label. Nobody has validated it.",
    Source.GEMMA: "Gemma gave this label, and Codex has no vote on it. Nobody has validated it.",
    Source.OPEN: "There is no label. This does not mean no.",
}
DECIDED: Final = (Source.ADJUDICATED, Source.AGREED, Source.SINGLE)
UNDECIDED: Final = (Source.CONFLICT, Source.UNRESOLVED)
UNVALIDATED: Final = (Source.TEACHERS, Source.GEMMA)
GIVEN: Final = (*DECIDED, Source.CERTIFIED, *UNVALIDATED)
"""The sources that give a label."""

Label = tuple[Answer | None, Source]
NO_LABEL: Final[Label] = (None, Source.OPEN)


def peoples_label(resolved: Resolved | None, min_reviewers: int) -> Label | None:
    """Return what people came to. None if nobody answered, or too few did and there is no ruling."""
    if resolved is None:
        return None
    source = Source(resolved.status)
    if source in (Source.AGREED, Source.SINGLE) and resolved.reviewers < min_reviewers:
        return None
    return resolved.answer, source


def teachers_label(opinion: Opinion | None) -> Label:
    """Return the label that both teachers gave, or Gemma's where Codex has no vote."""
    if opinion is None or opinion.gemma is None:
        return NO_LABEL
    if opinion.codex is None:
        return opinion.gemma, Source.GEMMA
    return (opinion.gemma, Source.TEACHERS) if opinion.codex == opinion.gemma else NO_LABEL


def machine_answer(opinion: Opinion) -> Answer:
    """Return the one answer that can be certified: Gemma's on an axis, and yes if either teacher said so."""
    if isinstance(opinion, AxisComparison):
        return opinion.gemma
    return bool(opinion.codex) or opinion.gemma is not False  # With no votes, it is known that one said yes.
