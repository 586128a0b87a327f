"""Where the teachers, the screeners and the direct labels differ."""

from collections.abc import Hashable, Mapping, Sequence
from operator import sub
from typing import Final

from stream_app.records.prediction import Prediction
from stream_app.records.vocabulary import AXES, NOT_METARESEARCH, ModelFamily, family_of
from stream_app.records.work import Work
from stream_app.triage.heads import codex_votes_on, disputed_heads, was_judged
from stream_app.triage.result import Axes, AxisComparison, Disagreement, Opinions

_POSITIONS: Final = {axis: {label: i for i, label in enumerate(labels)} for axis, labels in AXES.items()}
_NO_POSITIONS: Final[dict[str, dict[str, int]]] = {axis: {} for axis in AXES}


def find_disagreement(work: Work) -> Disagreement:
    spread = work.machine_scores.score_spread if work.machine_scores else None
    screeners, direct_labels = _compare_screeners(work), _compare_direct_labels(work)
    prediction = work.prediction
    if prediction is None:
        return Disagreement(None, None, None, None, None, spread, screeners, direct_labels)

    family = family_of(prediction.model_version)
    contested: list[str] = []
    unconfirmed: list[str] = []
    for head in disputed_heads(prediction):
        (contested if codex_votes_on(head, prediction, family) else unconfirmed).append(head)
    return Disagreement(
        axes=_compare_axes(prediction, family),
        contested=contested,
        unconfirmed=unconfirmed,
        score=prediction.teacher_disagreement_score,
        uncertainty=prediction.threshold_uncertainty_score if was_judged(prediction, family) else None,
        spread=spread,
        screeners=screeners,
        direct_labels=direct_labels,
    )


def _compare_axes(prediction: Prediction, family: ModelFamily) -> Axes:
    # Vectors carry no names, so under an unknown model we cannot say which score is a label's.
    positions = _NO_POSITIONS if family is ModelFamily.UNKNOWN else _POSITIONS
    return Axes(
        _compare(
            prediction.domain_codex or NOT_METARESEARCH,
            prediction.domain_gemma or NOT_METARESEARCH,
            prediction.domain_scores_codex,
            prediction.domain_scores_gemma,
            positions["domain"],
        ),
        _compare(
            prediction.study_design_codex,
            prediction.study_design_gemma,
            prediction.study_design_scores_codex,
            prediction.study_design_scores_gemma,
            positions["study_design"],
        ),
        _compare(
            prediction.genre_codex,
            prediction.genre_gemma,
            prediction.genre_scores_codex,
            prediction.genre_scores_gemma,
            positions["genre"],
        ),
    )


def _compare(
    codex: str,
    gemma: str,
    codex_scores: Sequence[float],
    gemma_scores: Sequence[float],
    positions: Mapping[str, int],
) -> AxisComparison:
    """Labels are taken as given: Gemma's label and Gemma's vector come from different models."""
    margin = distance = None
    if codex == gemma:
        margin = 0.0
    elif codex in positions and gemma in positions:
        margin = round(codex_scores[positions[codex]] - codex_scores[positions[gemma]], 7)
    if codex_scores and len(codex_scores) == len(gemma_scores):
        distance = round(sum(map(abs, map(sub, codex_scores, gemma_scores))) / 2, 7)
    return AxisComparison(codex, gemma, codex == gemma, margin, distance)


def _compare_screeners(work: Work) -> Opinions:
    if work.screen is None:
        return None
    screeners = (work.screen.opus, work.screen.gpt, work.screen.grok)
    return _verdict([screener.tier for screener in screeners if screener and screener.tier])


def _compare_direct_labels(work: Work) -> Opinions:
    if not work.direct_labels:
        return None
    return _verdict([(frozenset(label.categories or ()), label.study_design) for label in work.direct_labels])


def _verdict(opinions: Sequence[Hashable]) -> Opinions:
    if len(opinions) < 2:
        return None
    return "agree" if len(set(opinions)) == 1 else "split"
