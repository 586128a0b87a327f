"""Challenged rulings: those against which the reviewers have agreed since.

A challenged ruling still stands. It goes back to the adjudicators until one of them confirms or changes it.
"""

from collections.abc import Container, Sequence

from stream_app.verdicts.ballots import Ballots, TimedAnswer, latest
from stream_app.verdicts.verdict import UNSURE, Answer


def challenged_rulings(ballots: Ballots, late: Container[str] = ()) -> dict[str, Answer]:
    """Find a work's challenged rulings, by question.

    `late` has the questions with an answer that came after the ruling, though its time may be earlier.
    """

    def given(question: str, *, final: bool) -> list[TimedAnswer]:
        return [b.answers[question] for b in ballots.each if b.final == final and question in b.standing]

    found: dict[str, Answer] = {}
    for question in {question for ballot in ballots.each if ballot.final for question in ballot.standing}:
        ruling = latest(given(question, final=True))
        if is_challenged(ruling, given(question, final=False), is_late=question in late):
            assert ruling.value is not None
            found[question] = ruling.value
    return found


def is_challenged(ruling: TimedAnswer, answers: Sequence[TimedAnswer], *, is_late: bool = False) -> bool:
    """Whether the reviewers' standing answers agree against a ruling, and one of them came after it."""
    values = {each.value for each in answers}
    agree_against = len(answers) > 1 and len(values) == 1 and values.isdisjoint({ruling.value, UNSURE})
    return agree_against and (is_late or any(each.time > ruling.time for each in answers))
