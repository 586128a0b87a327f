"""The yes/no heads: which ones both teachers gave, and which only one did."""

from stream_app.records.prediction import Prediction
from stream_app.records.vocabulary import ABOUT_CA_SYSTEM, ABOUT_CA_TOPIC, CODEX_THRESHOLDS, ModelFamily


def agreed_heads(prediction: Prediction) -> list[str]:
    heads = list(dict.fromkeys(prediction.consensus_categories))
    if prediction.about_ca_system_consensus:
        heads.append(ABOUT_CA_SYSTEM)
    if prediction.about_ca_topic_consensus:
        heads.append(ABOUT_CA_TOPIC)
    return heads


def disputed_heads(prediction: Prediction) -> list[str]:
    """The candidates without consensus."""
    candidates = dict.fromkeys(prediction.candidate_categories)
    heads = [head for head in candidates if head not in prediction.consensus_categories]
    if prediction.about_ca_system_candidate and not prediction.about_ca_system_consensus:
        heads.append(ABOUT_CA_SYSTEM)
    if prediction.about_ca_topic_candidate and not prediction.about_ca_topic_consensus:
        heads.append(ABOUT_CA_TOPIC)
    return heads


def was_judged(prediction: Prediction, family: ModelFamily) -> bool:
    """The hybrid model marks a work that Codex never voted on with an uncertainty of exactly 0."""
    return family is not ModelFamily.HYBRID or prediction.threshold_uncertainty_score != 0


def codex_votes_on(head: str, prediction: Prediction, family: ModelFamily) -> bool:
    if family is not ModelFamily.HYBRID:
        return True
    return head in CODEX_THRESHOLDS and was_judged(prediction, family)
