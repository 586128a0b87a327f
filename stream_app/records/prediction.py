"""The two teachers' judgement of one work."""

from operator import itemgetter
from typing import Any, Self

from pydantic import model_validator

from stream_app.records.fields import Label, Labels, RecordModel, Score, Scores
from stream_app.records.refusal import Code, Refusal, excerpt
from stream_app.records.vocabulary import AXES, CATEGORIES, FLAGS, ModelFamily, family_of

_VECTOR_LENGTHS = [
    (f"{name}_scores_{teacher}", len(classes))
    for name, classes in {"category": CATEGORIES, **AXES}.items()
    for teacher in ("codex", "gemma")
]
_vectors = itemgetter(*(name for name, _ in _VECTOR_LENGTHS))
_FULL_LENGTHS = [length for _, length in _VECTOR_LENGTHS]
# Each consensus field, its candidate, and the teachers' own labels, which are candidates too.
_CANDIDATE_FIELDS = [
    *((f"{flag}_consensus", f"{flag}_candidate", ()) for flag in FLAGS),
    *((f"{axis}_consensus", f"{axis}_candidate", (f"{axis}_codex", f"{axis}_gemma")) for axis in AXES),
]


class Prediction(RecordModel):
    """A candidate is what either teacher said, and a consensus is what both said.

    A known model version must give every score vector at its full length, and Codex's two
    about-Canada scores. Any other version may change or omit them.
    """

    model_version: Label
    candidate_categories: Labels
    consensus_categories: Labels
    category_scores_codex: Scores | None = None
    category_scores_gemma: Scores | None = None

    about_ca_system_candidate: bool
    about_ca_system_consensus: bool
    about_ca_system_score_codex: Score | None = None
    about_ca_system_score_gemma: Score | None = None
    about_ca_topic_candidate: bool
    about_ca_topic_consensus: bool
    about_ca_topic_score_codex: Score | None = None
    about_ca_topic_score_gemma: Score | None = None

    domain_codex: Label | None = None
    """Null means not metaresearch."""
    domain_gemma: Label | None = None
    domain_candidate: Label | None = None
    domain_consensus: Label | None = None
    """Null both where the teachers agree on not metaresearch and where they differ."""
    domain_scores_codex: Scores | None = None
    domain_scores_gemma: Scores | None = None

    study_design_codex: Label
    study_design_gemma: Label
    study_design_candidate: Label | None = None
    study_design_consensus: Label | None = None
    study_design_scores_codex: Scores | None = None
    study_design_scores_gemma: Scores | None = None

    genre_codex: Label
    genre_gemma: Label
    genre_candidate: Label | None = None
    genre_consensus: Label | None = None
    genre_scores_codex: Scores | None = None
    genre_scores_gemma: Scores | None = None

    teacher_disagreement_score: Score
    """Covers the yes/no heads only: it can be near 0 while the teachers differ on an axis."""
    threshold_uncertainty_score: Score
    """Under the hybrid model, exactly 0 means that Codex did not judge the work."""
    prediction_status: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        fields = self.__dict__
        if family_of(fields["model_version"]) is not ModelFamily.UNKNOWN:
            _check_scores_are_complete(fields)
        _check_consensus_is_a_candidate(fields)
        return self


def _check_scores_are_complete(fields: dict[str, Any]) -> None:
    if list(map(len, filter(None, _vectors(fields)))) != _FULL_LENGTHS:
        name, length = next(each for each in _VECTOR_LENGTHS if len(fields[each[0]] or ()) != each[1])
        raise Refusal(
            Code.INVALID_FIELD,
            f"prediction.{name}: has {len(fields[name] or ())} scores, but this model has {length}",
        )
    for name in ("about_ca_system_score_codex", "about_ca_topic_score_codex"):
        if fields[name] is None:
            raise Refusal(Code.INVALID_FIELD, f"prediction.{name}: this model always gives a score")


def _check_consensus_is_a_candidate(fields: dict[str, Any]) -> None:
    for category in fields["consensus_categories"]:
        if category not in fields["candidate_categories"]:
            raise _not_a_candidate("consensus_categories", category)
    for consensus, candidate, teachers in _CANDIDATE_FIELDS:
        value = fields[consensus]
        if value and value != fields[candidate] and all(value != fields[teacher] for teacher in teachers):
            raise _not_a_candidate(consensus, value)


def _not_a_candidate(field: str, value: object) -> Refusal:
    return Refusal(
        Code.INCONSISTENT_PREDICTION,
        f"prediction.{field}: {excerpt(value)} is a consensus, but not a candidate",
    )
