"""Recalculating the hybrid model's two published scores, and warning about predictions that look wrong."""

from collections.abc import Collection, Sequence
from operator import itemgetter
from typing import Final

from stream_app.records.models import Prediction
from stream_app.records.vocabulary import CODEX_THRESHOLDS, HEADS, ModelFamily, family_of
from stream_app.triage.disagreement import Votes
from stream_app.triage.result import WarningCode

# Scores have 7 digits and exact ties were broken by id, so this close to a threshold either vote is right.
_TIE: Final = 1e-6
_THRESHOLDS: Final = tuple(CODEX_THRESHOLDS.values())
_voted_scores: Final = itemgetter(*map(HEADS.index, CODEX_THRESHOLDS))

_TOLERANCE: Final = 1e-5  # Well above the error of scores that were printed to 7 digits.


def find_warnings(prediction: Prediction, votes: Votes) -> tuple[str, ...]:
    """Return the warnings about a prediction: an unknown model or label, or a score that does not add up."""
    found: tuple[str, ...] = () if votes.labels_are_known else (WarningCode.UNKNOWN_LABEL,)
    if votes.family is not ModelFamily.HYBRID:
        return (WarningCode.UNKNOWN_MODEL_VERSION, *found) if votes.family is ModelFamily.UNKNOWN else found

    head_scores = codex_head_scores(prediction)
    disputed = votes.contested + votes.unconfirmed
    # A loop, because `any` with a generator is slower.
    for score in disagreement_scores(head_scores, votes.agreed, disputed, judged=votes.judged):
        if abs(score - prediction.teacher_disagreement_score) <= _TOLERANCE:
            break
    else:
        found += (WarningCode.DISAGREEMENT_SCORE_NOT_REPRODUCED,)
    published = prediction.threshold_uncertainty_score
    if votes.judged and abs(uncertainty_score(head_scores) - published) > _TOLERANCE:
        found += (WarningCode.UNCERTAINTY_SCORE_NOT_REPRODUCED,)
    return found


def codex_head_scores(prediction: Prediction) -> list[float]:
    """Return Codex's score for each of `HEADS`. The prediction must come from a known model."""
    return [
        *(prediction.category_scores_codex or ()),
        prediction.about_ca_system_score_codex or 0.0,
        prediction.about_ca_topic_score_codex or 0.0,
    ]


def codex_vote(prediction: Prediction | None, head: str) -> tuple[float, float] | None:
    """Return Codex's score on a contested head and its threshold. Only the hybrid model's are known."""
    if prediction is None or family_of(prediction.model_version) is not ModelFamily.HYBRID:
        return None
    return codex_head_scores(prediction)[HEADS.index(head)], CODEX_THRESHOLDS[head]


def closeness(score: float, threshold: float) -> float:
    """Measure how close a score is to its threshold: 1 at the threshold, and 0 at either end of the scale."""
    return score / threshold if score < threshold else (1 - score) / (1 - threshold)


def uncertainty_score(head_scores: Sequence[float]) -> float:
    """Recalculate the uncertainty score, which is the closest that any vote of Codex's came to changing."""
    return max(map(closeness, _voted_scores(head_scores), _THRESHOLDS))


def disagreement_scores(
    head_scores: Sequence[float], agreed: Collection[str], disputed: Collection[str], *, judged: bool
) -> list[float]:
    """Recalculate the disagreement score. There is one possible value, or several if a vote was a tie.

    The score is the widest gap between Codex's score and Gemma's vote. The record does not hold
    that vote: it is yes on an agreed head, and on a disputed head unless Codex's vote was the yes.
    """
    if not agreed and not disputed:
        return [max(head_scores)]
    gaps = list(head_scores)
    ties: list[float] = []
    for head in agreed:
        if head in HEADS:
            gaps[HEADS.index(head)] = 1 - head_scores[HEADS.index(head)]
    for head in disputed:
        if head not in HEADS:
            continue
        index = HEADS.index(head)
        score = head_scores[index]
        threshold = CODEX_THRESHOLDS.get(head) if judged else None
        if threshold is not None and abs(score - threshold) <= _TIE:
            gaps[index] = min(score, 1 - score)
            ties.append(max(score, 1 - score))
        elif threshold is None or score < threshold:
            gaps[index] = 1 - score
    widest = max(gaps)
    return [widest, *(gap for gap in ties if gap > widest)]
