"""How likely a work is to have each head, and Gemma's label on each axis, by the teachers' votes and scores.

`--sort score:HEAD`, `sample draw --for` and `labels --certify` rank works by these scores.
"""

from operator import add, attrgetter
from typing import Final, Protocol

from stream_app.records.vocabulary import AXES, HEADS, ModelFamily, family_of
from stream_app.triage.result import Triage, yes_votes

SCORE_SORTS: Final = tuple(f"score:{head}" for head in HEADS)
"""The names of the orders by these scores."""
SCORES: Final = (*SCORE_SORTS, *(f"score:{axis}" for axis in AXES))
"""The names of all of a work's scores: `head_scores`, and then `axis_scores`."""

# A vote outweighs both scores together, and the weights of two votes and two scores add up to 1.
VOTE_WEIGHT: Final = 0.35
SCORE_WEIGHT: Final = 0.15

_VECTORS: Final = {axis: attrgetter(f"{axis}_scores_codex", f"{axis}_scores_gemma") for axis in AXES}


class Scored(Protocol):
    """The members of a prediction that the score reads. A `Prediction` has them, and so has a routed one."""

    model_version: str
    category_scores_codex: list[float] | None
    category_scores_gemma: list[float] | None
    about_ca_system_score_codex: float | None
    about_ca_system_score_gemma: float | None
    about_ca_topic_score_codex: float | None
    about_ca_topic_score_gemma: float | None


def head_scores(prediction: Scored, triage: Triage) -> list[float]:
    """Score a work from 0 to 1 for each of `HEADS`: 0.35 for each yes, plus 0.15 times each teacher's score.

    So a work has at most 0.3 with no yes, 0.35 to 0.65 with one, and at least 0.7 with two. An unknown
    model's scores cannot be read, so its votes stand in for them, which gives 0, 0.5 or 1. The score depends
    on no policy. It is not calibrated: only a sample can tell how many works with a score have the head.
    """
    codex = (
        *(prediction.category_scores_codex or ()),
        prediction.about_ca_system_score_codex or 0.0,
        prediction.about_ca_topic_score_codex or 0.0,
    )
    gemma = (
        *(prediction.category_scores_gemma or ()),
        prediction.about_ca_system_score_gemma or 0.0,
        prediction.about_ca_topic_score_gemma or 0.0,
    )
    is_known = family_of(prediction.model_version) is not ModelFamily.UNKNOWN
    if is_known and len(codex) == len(gemma) == len(HEADS):
        scores = [SCORE_WEIGHT * both for both in map(add, codex, gemma)]
        vote = VOTE_WEIGHT
    else:
        scores = [0.0] * len(HEADS)
        vote = VOTE_WEIGHT + SCORE_WEIGHT
    for head, votes in yes_votes(triage).items():
        scores[HEADS.index(head)] += vote * votes
    return scores


def axis_scores(prediction: Scored, triage: Triage) -> list[float]:
    """Score Gemma's label on each of `AXES`, as `head_scores` does a yes."""
    is_known = family_of(prediction.model_version) is not ModelFamily.UNKNOWN
    scores = []
    for name, labels in AXES.items():
        axis = getattr(triage.disagreement.axes, name)
        score = (VOTE_WEIGHT if is_known else VOTE_WEIGHT + SCORE_WEIGHT) * (1 + axis.agree)
        if is_known and axis.gemma in labels:
            at = labels.index(axis.gemma)
            for vector in _VECTORS[name](prediction):
                score += SCORE_WEIGHT * vector[at] if vector and len(vector) == len(labels) else 0
        scores.append(score)
    return scores
