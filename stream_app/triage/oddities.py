"""Warnings: what is odd about a prediction that can still be used."""

from typing import Final

from stream_app.records.prediction import Prediction
from stream_app.records.scores import codex_head_scores, disagreement_scores, uncertainty_score
from stream_app.records.vocabulary import ModelFamily
from stream_app.triage.consensus import Votes
from stream_app.triage.result import Oddity

_TOLERANCE: Final = 1e-5  # Well above the error of scores that were printed to 7 digits.


def find_oddities(prediction: Prediction, votes: Votes) -> tuple[str, ...]:
    found: tuple[str, ...] = () if votes.labels_are_known else (Oddity.UNKNOWN_LABEL,)
    if votes.family is not ModelFamily.HYBRID:
        return (Oddity.UNKNOWN_MODEL_VERSION, *found) if votes.family is ModelFamily.UNKNOWN else found

    head_scores, disputed = codex_head_scores(prediction), votes.contested + votes.unconfirmed
    for score in disagreement_scores(head_scores, votes.agreed, disputed, judged=votes.judged):
        if abs(score - prediction.teacher_disagreement_score) <= _TOLERANCE:
            break
    else:
        found += (Oddity.DISAGREEMENT_SCORE_NOT_REPRODUCED,)
    if (
        votes.judged
        and abs(uncertainty_score(head_scores) - prediction.threshold_uncertainty_score) > _TOLERANCE
    ):
        found += (Oddity.UNCERTAINTY_SCORE_NOT_REPRODUCED,)
    return found
