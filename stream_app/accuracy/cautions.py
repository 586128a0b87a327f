"""What a reader of a sample's figures must know about its answers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Final

import numpy as np

from stream_app.accuracy.descriptions import titles_of
from stream_app.accuracy.figures import Figure
from stream_app.accuracy.progress import SampleProgress
from stream_app.accuracy.questions import Question
from stream_app.accuracy.sample import AnsweredSample
from stream_app.triage.wording import counted, listed, quoted_question

_SYNTHETIC: Final = (
    "Synthetic: answers in this sample were generated, so its figures say nothing of real works."
)
_NO_GUIDE: Final = (
    "This reader has no right to the guide, so the team's own questions have only the labels that people "
    "chose. AC1 depends on the number of labels."
)


def cautions_of(
    answered: AnsweredSample,
    progress: SampleProgress,
    questions: Sequence[Question],
    leading: Sequence[Figure],
) -> Iterator[str]:
    """Say what the answers to these questions lack. The `leading` figures show what conflicts cost."""
    if answered.left_out:
        yield f"Provisional: {answered.left_out}"
    if progress.synthetic:
        yield _SYNTHETIC
    if not progress.is_finished:
        state, verb = ("Closed unfinished", "were") if progress.closed else ("Provisional", "are")
        yield f"{state}: {progress.finished:,} of {progress.size:,} works {verb} finished."
    yield from _of_conflicts(questions, leading, is_closed=bool(progress.closed))
    by_sentence = defaultdict[tuple[str, str], list[str]](list)
    for question in questions:
        for sentence in _of_answers(question, progress):
            by_sentence[sentence].append(quoted_question(question.name))
    for (start, end), names in by_sentence.items():
        yield start + f" on {listed(names)}" * (len(names) < len(questions)) + end
    if answered.lacks_guide:
        yield _NO_GUIDE


def _of_conflicts(
    questions: Sequence[Question], leading: Sequence[Figure], *, is_closed: bool
) -> Iterator[str]:
    count = int(np.any([each.respondents.conflicts for each in questions], axis=0).sum())
    if not count:
        return
    caution = f"The intervals allow for any ruling on the {counted(count, 'work')} in conflict."
    widths = [(each.width, each.width_if_ruled, each) for each in leading if each.width_if_ruled is not None]
    if widths and not is_closed:
        now, ruled, figure = max(widths, key=lambda each: each[0] - each[1])
        caution += (
            f" Ruling would narrow the interval for {quoted_question(str(figure.question))} "
            f"from {100 * now:.1f} points to about {100 * ruled:.1f}."
        )
    yield caution


def _of_answers(question: Question, progress: SampleProgress) -> Iterator[tuple[str, str]]:
    """Yield sentences, each cut where the question's name can go."""
    respondents = question.respondents
    answers = int(respondents.answered.sum())
    used = int(respondents.counted.sum())
    if not answers:
        yield "Nobody has answered", "."
        return
    if undecided := int(respondents.undecided.sum()):
        yield (
            f"People could not judge {undecided:,} of the {counted(used, 'answered work')}",
            ". Those are counted as unsure, and under no other answer.",
        )
    if lone := int((question.lone & respondents.counted).sum()):
        yield (
            f"Too few reviewers have answered about {counted(lone, 'work')}",
            ". Their answers count as they are, and the intervals do not allow for others to differ.",
        )
    if answers > used:
        yield (
            f"Of the answered works, {answers - used:,} do not count",
            ", since the review has not got that far in the sample's random order.",
        )
    if gaps := int(respondents.gaps.sum()):
        yield (
            f"The intervals allow for any answer about {counted(gaps, 'unanswered work')}",
            ", since the answered ones may not be like them.",
        )
    empty = [each.title for each, size in zip(progress.strata, respondents.sizes, strict=True) if not size]
    if empty:
        strata = f"the {'stratum' if len(empty) == 1 else 'strata'} {titles_of(empty)}"
        yield "There is no answer", f" in {strata}. Only the intervals speak for those works."
