"""The order of the review queue. docs/policy.md gives the formula."""

from collections.abc import Iterator, Sequence
from typing import Final

from stream_app.records.prediction import Prediction
from stream_app.records.scores import closeness, codex_head_scores
from stream_app.records.vocabulary import AXES, CODEX_THRESHOLDS, HEADS, METARESEARCH, ModelFamily, family_of
from stream_app.triage.policy import Weights
from stream_app.triage.result import Disagreement, rounded

_UNKNOWN_WIDTH: Final = 0.5
_AXIS_OF_REASON: Final = {f"{axis}_differs": axis for axis in AXES}
_HEAD_REASONS: Final = frozenset({"head_contested", "head_unconfirmed"})


def find_priority(
    reasons: Sequence[str], prediction: Prediction | None, found: Disagreement, weights: Weights
) -> float:
    """Each dispute closes a share of the gap to 1, so a further one never lowers the priority."""
    gap = 1.0
    for weight, width in _disputes(reasons, prediction, found, weights):
        gap *= 1 - weight * (1 + width) / 2
    return rounded(1 - gap)


def _disputes(
    reasons: Sequence[str], prediction: Prediction | None, found: Disagreement, weights: Weights
) -> Iterator[tuple[float, float]]:
    """The weight of each dispute, and its width: 0 for a near tie, 1 for a flat contradiction."""
    for reason in reasons:
        weight: float = getattr(weights, reason)
        if reason in _AXIS_OF_REASON:
            margin = getattr(found.axes, _AXIS_OF_REASON[reason]).margin
            yield weight, _UNKNOWN_WIDTH if margin is None else max(margin, 0)
        elif reason == "head_contested":
            for head in found.contested or ():
                yield weights.metaresearch if head == METARESEARCH else weight, _width(head, prediction)
        elif reason == "head_unconfirmed":
            for head in found.unconfirmed or ():
                yield weights.metaresearch if head == METARESEARCH else weight, _UNKNOWN_WIDTH
        elif reason not in ("high_disagreement", "near_threshold") or _HEAD_REASONS.isdisjoint(reasons):
            # Beside a disputed head those two only restate it, and would lift a near tie over a wide one.
            yield weight, 1.0


def _width(head: str, prediction: Prediction | None) -> float:
    """How far Codex's score is from its threshold, where we know the threshold."""
    if prediction is None or family_of(prediction.model_version) is not ModelFamily.HYBRID:
        return _UNKNOWN_WIDTH
    return 1 - closeness(codex_head_scores(prediction)[HEADS.index(head)], CODEX_THRESHOLDS[head])
