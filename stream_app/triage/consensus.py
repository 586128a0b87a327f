"""What both teachers said."""

from stream_app.records.prediction import Prediction
from stream_app.triage.result import Consensus, Disagreement


def find_consensus(prediction: Prediction | None, disagreement: Disagreement) -> Consensus | None:
    """Axes come from the teachers' labels, since the record's null `domain_consensus` is ambiguous."""
    if prediction is None or disagreement.axes is None:
        return None
    domain, design, genre = disagreement.axes.domain, disagreement.axes.study_design, disagreement.axes.genre
    heads_agree = not disagreement.contested and not disagreement.unconfirmed
    return Consensus(
        categories=list(dict.fromkeys(prediction.consensus_categories)),
        about_ca_system=_flag(prediction.about_ca_system_candidate, prediction.about_ca_system_consensus),
        about_ca_topic=_flag(prediction.about_ca_topic_candidate, prediction.about_ca_topic_consensus),
        domain=domain.codex if domain.agree else None,
        study_design=design.codex if design.agree else None,
        genre=genre.codex if genre.agree else None,
        unanimous=heads_agree and domain.agree and design.agree and genre.agree,
    )


def _flag(candidate: bool, consensus: bool) -> bool | None:
    return consensus if candidate == consensus else None
