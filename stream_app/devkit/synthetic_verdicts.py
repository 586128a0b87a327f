"""Synthetic verdicts about synthetic works, with known error rates. Each says `"synthetic": true`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, Final

import msgspec

from stream_app.records.vocabulary import AXES, HEADS, QUESTIONS, UNSURE, Answer, Choices
from stream_app.routing.routed import RoutedWork
from stream_app.triage.filters import one_of
from stream_app.triage.result import HeadVotes

ERROR_RATES: Final = {**dict.fromkeys((*HEADS, *AXES), 0.01), "study_design": 0.12, "genre": 0.06}
SLIP_RATE: Final = 0.02

_decode_votes: Final = msgspec.json.Decoder(dict[str, HeadVotes] | None).decode


def parse_error_rates(texts: Sequence[str]) -> dict[str, float]:
    """Change `ERROR_RATES` by each `RATE` or `QUESTION=RATE` in turn. Raises ValueError."""
    rates = dict(ERROR_RATES)
    for text in texts:
        question, _, number = text.rpartition("=")
        try:
            rate = float(number)
        except ValueError:
            rate = math.nan
        if not 0 <= rate <= 1:
            raise ValueError("should be a number from 0 to 1, as in 0.05 or genre=0.05")
        rates |= dict.fromkeys([one_of(question, rates, "question")] if question else rates, rate)
    return rates


@dataclass(frozen=True)
class SyntheticReview:
    """Simulated reviewers, who answer with a simulated truth and sometimes make a mistake, or slip.

    An adjudicator rules on every slip, so each work resolves to the truth.
    """

    questions: Sequence[str]
    reviewers: int
    error_rates: Mapping[str, float]
    """For each question, the chance that the truth is neither teacher's label."""
    slip_rate: float
    """The chance that a reviewer's answer is not the truth."""
    seed: int
    choices: Choices = field(default_factory=lambda: QUESTIONS)
    """The guide's. To a question of the team's own, each answer is as likely to be the truth."""

    def verdicts(self, work: RoutedWork) -> Iterator[dict[str, Any]]:
        """Yield the verdicts about one work. They depend on the seed and the work alone."""
        truth = {question: self._truth(work, question) for question in self.questions}
        slipped = set[str]()
        for reviewer in (f"synthetic-r{number + 1}" for number in range(self.reviewers)):
            random = Random(f"{self.seed} {work.id} {reviewer}")
            answers = dict(truth)
            for question, answer in truth.items():
                if random.random() < self.slip_rate:
                    others = [each for each in self._choices(question) if each != answer]
                    answers[question] = random.choice(others or [UNSURE])
                    slipped.add(question)
            yield {"id": work.id, "reviewer": reviewer, "answers": answers, "synthetic": True}
        if rulings := {question: answer for question, answer in truth.items() if question in slipped}:
            ruling = {"id": work.id, "reviewer": "synthetic-adjudicator", "answers": rulings}
            yield ruling | {"final": True, "synthetic": True}

    def _truth(self, work: RoutedWork, question: str) -> bool | str:
        random = Random(f"{self.seed} {work.id} {question}")
        if question not in QUESTIONS:
            return random.choice(self._choices(question))
        labels = _labels(work, question)
        predicted = [each for each in self._choices(question) if each in labels]
        others = [each for each in self._choices(question) if each not in labels]
        is_wrong = random.random() < self.error_rates[question]
        return random.choice((others if is_wrong else predicted) or others or predicted)

    def _choices(self, question: str) -> Sequence[Answer]:
        return [choice for choice in self.choices[question] if choice != UNSURE]


def _labels(work: RoutedWork, question: str) -> Sequence[bool | str | None]:
    triage = work.fields.triage
    if question in AXES:
        axis = getattr(triage.disagreement.axes, question, None)
        return (axis.codex, axis.gemma) if axis else ()
    votes = _decode_votes(triage.votes)
    return (votes[question].codex, votes[question].gemma) if votes else (False,)
