"""Warnings: what is odd about a prediction that can still be used."""

from typing import Final

from stream_app.records.prediction import Prediction
from stream_app.records.scores import codex_head_scores, disagreement_scores, uncertainty_score
from stream_app.records.vocabulary import AXES, CATEGORIES, ModelFamily, family_of
from stream_app.triage.heads import agreed_heads, disputed_heads
from stream_app.triage.result import Axes, Disagreement, Oddity

_TOLERANCE: Final = 1e-5  # Well above the error of scores that were printed to 7 digits.
_CATEGORIES: Final = frozenset(CATEGORIES)
_DOMAINS, _DESIGNS, _GENRES = (frozenset(labels) for labels in AXES.values())


def find_oddities(prediction: Prediction | None, disagreement: Disagreement) -> tuple[str, ...]:
    if prediction is None or disagreement.axes is None:
        return ()
    found: list[str] = []
    family = family_of(prediction.model_version)
    if family is ModelFamily.UNKNOWN:
        found.append(Oddity.UNKNOWN_MODEL_VERSION)
    if not _labels_are_known(prediction, disagreement.axes):
        found.append(Oddity.UNKNOWN_LABEL)
    if family is ModelFamily.HYBRID:
        found += _scores_not_reproduced(prediction, judged=disagreement.uncertainty is not None)
    return tuple(found)


def _labels_are_known(prediction: Prediction, axes: Axes) -> bool:
    return (
        _CATEGORIES.issuperset(prediction.candidate_categories)
        and axes.domain.codex in _DOMAINS
        and axes.domain.gemma in _DOMAINS
        and axes.study_design.codex in _DESIGNS
        and axes.study_design.gemma in _DESIGNS
        and axes.genre.codex in _GENRES
        and axes.genre.gemma in _GENRES
    )


def _scores_not_reproduced(prediction: Prediction, *, judged: bool) -> list[str]:
    found: list[str] = []
    head_scores = codex_head_scores(prediction)
    agreed, disputed = agreed_heads(prediction), disputed_heads(prediction)
    for score in disagreement_scores(head_scores, agreed, disputed, judged=judged):
        if abs(score - prediction.teacher_disagreement_score) <= _TOLERANCE:
            break
    else:
        found.append(Oddity.DISAGREEMENT_SCORE_NOT_REPRODUCED)
    if judged and abs(uncertainty_score(head_scores) - prediction.threshold_uncertainty_score) > _TOLERANCE:
        found.append(Oddity.UNCERTAINTY_SCORE_NOT_REPRODUCED)
    return found
