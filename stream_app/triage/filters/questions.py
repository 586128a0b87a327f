"""The values of the filters `answer` and `label`, which are a question and one of its answers.

Both are spelled like `metaresearch=yes`. A work keeps all its agreed labels in one number, with a bit for
each, so the catalog needs only one cell for them.
"""

import re
from collections.abc import Collection
from typing import Final

from stream_app.records.refusal import excerpt
from stream_app.records.vocabulary import (
    AXES,
    CODEX_THRESHOLDS,
    HEADS,
    QUESTIONS,
    Answer,
    Choices,
    ModelFamily,
    family_of,
)
from stream_app.triage.filters.kinds import ValueKind, one_of
from stream_app.triage.result import Triage, yes_votes

_YES_OR_NO: Final[dict[Answer, str]] = {True: "yes", False: "no", "true": "yes", "false": "no"}


def term_of(question: str, answer: Answer) -> str:
    """Spell a question and its answer as a filter's value. True is yes, also as a team's own label."""
    return f"{question}={_YES_OR_NO.get(answer, answer)}"


_LABELS: Final = {question: answers[:-1] for question, answers in QUESTIONS.items()}  # All but unsure.
_PAIRS: Final = [(question, label) for question, labels in _LABELS.items() for label in labels]
_BITS: Final = {pair: 1 << place for place, pair in enumerate(_PAIRS)}
_BIT_OF_TERM: Final = {term_of(*pair): bit for pair, bit in _BITS.items()}
_ALL_NO: Final = sum(_BITS[head, False] for head in HEADS)
_HYBRID_NO: Final = sum(_BITS[head, False] for head in CODEX_THRESHOLDS)


def agreed_labels(model_version: str, triage: Triage) -> int:
    """Return the bits of the labels that both teachers gave to a work that has a prediction."""
    bits = _ALL_NO
    if family_of(model_version) is ModelFamily.HYBRID:
        bits = 0 if triage.disagreement.uncertainty is None else _HYBRID_NO  # Where Codex has a vote.
    for head, votes in yes_votes(triage).items():
        bits &= ~_BITS[head, False]
        if votes == 2:
            bits |= _BITS[head, True]
    for axis in AXES:
        bits |= _BITS.get((axis, getattr(triage.consensus, axis)), 0)
    return bits


def check_term(term: str, choices: Choices) -> None:
    """Raise ValueError, with a suggestion, unless a parsed value is one of the `choices`."""
    name, _, answer = term.partition("=")
    question = one_of(name, choices, "question")
    known = [term_of(question, each).partition("=")[2] for each in choices[question]]
    one_of(answer, known, f"choice for {question}")


def _parse_answer(text: str) -> list[str]:
    """Parse a value. Only a deployment's guide can tell whether it names a question."""
    question, _, answer = (re.sub(r"[-\s]+", "_", part.strip().lower()) for part in text.partition("="))
    if not question or not answer:
        raise ValueError(f"should be like metaresearch=yes or genre=review, not {excerpt(text)}")
    return [term_of(question, answer)]


def _parse_label(text: str) -> list[str]:
    [term] = _parse_answer(text)
    try:
        check_term(term, _LABELS)
    except ValueError as problem:
        if term.partition("=")[0] in _LABELS:
            raise
        own = "A team's own question has no machine label, so only the answer filter takes it."
        raise ValueError(f"{problem} {own}") from None
    return [term]


def _has_label(wanted: frozenset[str], values: Collection[int]) -> bool:
    return any(bits & _BIT_OF_TERM[term] for bits in values for term in wanted)


ANSWER: Final = ValueKind("QUESTION=ANSWER", _parse_answer)
LABEL: Final = ValueKind("QUESTION=LABEL", _parse_label, _has_label)
