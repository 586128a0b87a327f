"""Challenged rulings: those against which the reviewers have agreed since.

A challenged ruling still stands. It goes back to the adjudicators until one of them confirms or changes it.
"""

from collections.abc import Container, Sequence

from stream_app.records.vocabulary import UNSURE, Answer
from stream_app.verdicts.ballots import Ballots, TimedAnswer, latest


def challenged_rulings(ballots: Ballots, late: Container[str] = ()) -> dict[str, Answer]:
    """Find a work's challenged rulings, by question.

    `late` has the questions with an answer that came after the ruling, though its time may be earlier.
    """
    found: dict[str, Answer] = {}
    for question, (answers, rulings) in ballots.by_question().items():
        if rulings and is_challenged(ruling := latest(rulings), answers, is_late=question in late):
            assert ruling.value is not None
            found[question] = ruling.value
    return found


def is_challenged(ruling: TimedAnswer, answers: Sequence[TimedAnswer], *, is_late: bool = False) -> bool:
    """Whether the reviewers' standing answers agree against a ruling, and one of them came after it."""
    values = {each.value for each in answers}
    agree_against = len(answers) > 1 and len(values) == 1 and values.isdisjoint({ruling.value, UNSURE})
    return agree_against and (is_late or any(each.time > ruling.time for each in answers))
