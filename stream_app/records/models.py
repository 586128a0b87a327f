"""The pydantic models of a record, which describes one work as MétaCan's API gives it.

`Work` is the whole record. It comes last, because each model must follow those that it holds. Most records
are read into structs that `records.decoder` derives from these models, so code may use only their fields.
"""

from operator import attrgetter
from typing import Annotated, Any, Final, Self

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, model_validator
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import core_schema

from stream_app.records.names import ID_PATTERN
from stream_app.records.refusal import MAX_LABEL_LENGTH, MAX_LIST_LENGTH, Code, Refusal, excerpt
from stream_app.records.vocabulary import AXES, CATEGORIES, FLAGS, ModelFamily, family_of

KEPT_MEMBERS: Final = ("retraction", "screen", "abstract")
"""A record that leaves one of these out says nothing of it, so the work keeps the one that it has."""

_LARGEST: Final = 2**31 - 1  # Small enough that sums of such integers fit in a stats row.
_LIST_LIMIT: Final = Field(max_length=MAX_LIST_LENGTH, fail_fast=True)
Score = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Scores = Annotated[list[Score], _LIST_LIMIT]
Label = Annotated[str, Field(max_length=MAX_LABEL_LENGTH)]
Labels = Annotated[list[Label], _LIST_LIMIT]

_VECTOR_LENGTHS: Final = {
    f"{name}_scores_{teacher}": len(classes)
    for name, classes in {"category": CATEGORIES, **AXES}.items()
    for teacher in ("codex", "gemma")
}
_FULL_LENGTHS: Final = list(_VECTOR_LENGTHS.values())
_vectors: Final = attrgetter(*_VECTOR_LENGTHS)
# For each consensus field: its value, its candidate's, and the teachers' labels, which are candidates too.
_WITH_CANDIDATES: Final = {
    f"{name}_consensus": attrgetter(*(f"{name}_{kind}" for kind in ("consensus", "candidate", *teachers)))
    for names, teachers in ((FLAGS, ()), (AXES, ("codex", "gemma")))
    for name in names
}


def _whole_numbers(least: int) -> GetPydanticSchema:
    """Build an integer type that also accepts 2015.0, which is how data frames write the year 2015."""
    integer = core_schema.int_schema(ge=least, le=_LARGEST, strict=True)
    rounded = core_schema.int_schema(ge=least, le=_LARGEST, strict=False)
    either = core_schema.union_schema(
        [integer, core_schema.chain_schema([core_schema.float_schema(strict=True), rounded])],
        mode="left_to_right",
        custom_error_type="whole_number",
        custom_error_message=f"Input should be a whole number from {least} to {_LARGEST}",
    )
    return GetPydanticSchema(lambda *_: either, lambda _, handler: handler(integer))


Integer = Annotated[int, _whole_numbers(-_LARGEST)]
Count = Annotated[int, _whole_numbers(0)]


class RecordModel(BaseModel):
    """The base of every model here. It checks types strictly, and ignores fields that it does not know."""

    # Unknown fields are not lost: the service passes on the record's bytes, and not the model.
    model_config = ConfigDict(
        strict=True, extra="ignore", cache_strings="keys", use_attribute_docstrings=True
    )


class Prediction(RecordModel):
    """The labels and scores that the two teachers, Codex and Gemma, gave to the work.

    A candidate is what either teacher said, and a consensus is what both said. A known model version must
    give every score vector at its full length, and Codex's two about-Canada scores. Any other version may
    change or omit them.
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
        if family_of(self.model_version) is not ModelFamily.UNKNOWN:
            _check_scores_are_complete(self)
        _check_consensus_is_a_candidate(self)
        return self


class EntryRoutes(RecordModel):
    """How the work entered MétaCan's corpus. This has nothing to do with triage routes."""

    ca_aff: bool | None = None
    ca_fund: bool | None = None
    ca_venue: bool | None = None
    about_ca: bool | None = None
    invisible_to_affiliation_only: bool | None = None


class Retraction(RecordModel):
    """A notice about the work, such as a retraction or a correction. It is independent of `is_retracted`."""

    nature: str | None = None
    """Retraction, Expression of concern, Correction or Reinstatement."""
    reason: str | None = None
    date: str | None = None
    """Free text."""
    openalex_flagged: bool | None = None


class ScreenerOpinion(RecordModel):
    """One screening model's opinion of the work."""

    tier: str | None = None
    genre: str | None = None
    """Free text, not the genre axis."""
    about_ca: bool | None = None
    confidence: str | float | None = None
    reason: str | None = None


class Screen(RecordModel):
    """The opinions of up to three screening models. Few works have them."""

    n_in: Count | None = None
    stratum: str | None = None
    weight: Annotated[float, Field(allow_inf_nan=False)] | None = None
    opus: ScreenerOpinion | None = None
    gpt: ScreenerOpinion | None = None
    grok: ScreenerOpinion | None = None


class DirectLabel(RecordModel):
    """The labels that one model gave when it was asked about this work."""

    model: str | None = None
    categories: Labels | None = None
    domain: str | None = None
    study_design: str | None = None
    genre: str | None = None
    about_ca_system: bool | None = None
    about_ca_topic: bool | None = None
    confidence: str | float | None = None
    status: str | None = None


class MachineScores(RecordModel):
    """Scores that MétaCan uses to rank works. They never assert a category."""

    score_opus: Score | None = None
    score_gpt: Score | None = None
    score_spread: Score | None = None
    validation_status: str | None = None
    provisional: bool | None = None
    baseline: bool | None = None
    maturity_gate_passed: bool | None = None
    note: str | None = None


class Work(RecordModel):
    """One research work. Only `id` is required, and fields that are not listed here are passed on.

    If `retraction`, `screen` or `abstract` is absent, a known work keeps its own. Null clears it.
    """

    id: Annotated[str, Field(json_schema_extra={"pattern": ID_PATTERN})]
    """`W123`, `w123` and `https://openalex.org/W123` are the same work."""
    doi: str | None = None
    title: str | None = None
    year: Integer | None = None
    lang: str | None = None
    type: str | None = None
    venue: str | None = None
    topic: str | None = None
    field: str | None = None
    cited_by: Count | None = None
    is_retracted: bool | None = None
    has_abstract: bool | None = None
    ca_institutions: str | None = None
    """Names joined with "; "."""
    funders: str | None = None
    keywords: str | None = None
    routes: EntryRoutes | None = None
    retraction: Retraction | None = None
    screen: Screen | None = None
    direct_labels: Annotated[list[DirectLabel], _LIST_LIMIT] | None = None
    """Empty means unlabelled, never negative."""
    prediction: Prediction | None = None
    machine_scores: MachineScores | None = None
    abstract: str | None = None
    abstract_source: str | None = None
    triage: SkipJsonSchema[Any] = None  # Declared so that we notice one, and replace it.
    deleted: SkipJsonSchema[Any] = Field(None, alias="__deleted")  # Likewise: it marks a deleted row.


def _check_scores_are_complete(prediction: Prediction) -> None:
    # One comparison of all the lengths is faster than a loop.
    if list(map(len, filter(None, _vectors(prediction)))) != _FULL_LENGTHS:
        for name, full in _VECTOR_LENGTHS.items():
            if (given := len(getattr(prediction, name) or ())) != full:
                problem = f"has {given} scores, but this model has {full}"
                raise Refusal(Code.INVALID_FIELD, f"prediction.{name}: {problem}")
    for name in ("about_ca_system_score_codex", "about_ca_topic_score_codex"):
        if getattr(prediction, name) is None:
            raise Refusal(Code.INVALID_FIELD, f"prediction.{name}: this model always gives a score")


def _check_consensus_is_a_candidate(prediction: Prediction) -> None:
    for category in prediction.consensus_categories:
        if category not in prediction.candidate_categories:
            raise _not_a_candidate("consensus_categories", category)
    for name, read in _WITH_CANDIDATES.items():
        values = read(prediction)
        if values[0] and values.count(values[0]) == 1:
            raise _not_a_candidate(name, values[0])


def _not_a_candidate(field: str, value: object) -> Refusal:
    return Refusal(
        Code.INCONSISTENT_PREDICTION,
        f"prediction.{field}: {excerpt(value)} is a consensus, but not a candidate",
    )
