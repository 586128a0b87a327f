"""The record of one work, as MétaCan's API gives it."""

from typing import Annotated, Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from stream_app.records.fields import Count, Integer, Labels, RecordModel, Score
from stream_app.records.ids import ID_PATTERN
from stream_app.records.limits import MAX_LIST_LENGTH
from stream_app.records.prediction import Prediction


class EntryRoutes(RecordModel):
    """How the work entered MétaCan's corpus. This has nothing to do with triage routes."""

    ca_aff: bool | None = None
    ca_fund: bool | None = None
    ca_venue: bool | None = None
    about_ca: bool | None = None
    invisible_to_affiliation_only: bool | None = None


class Retraction(RecordModel):
    """A notice about the work. It is independent of `is_retracted`."""

    nature: str | None = None
    """Retraction, Expression of concern, Correction or Reinstatement."""
    reason: str | None = None
    date: str | None = None
    """Free text."""
    openalex_flagged: bool | None = None


class ScreenerOpinion(RecordModel):
    tier: str | None = None
    genre: str | None = None
    """Free text, not the genre axis."""
    about_ca: bool | None = None
    confidence: str | float | None = None
    reason: str | None = None


class Screen(RecordModel):
    """Three models' screening of the work. Few works have one."""

    n_in: Count | None = None
    stratum: str | None = None
    weight: Annotated[float, Field(allow_inf_nan=False)] | None = None
    opus: ScreenerOpinion | None = None
    gpt: ScreenerOpinion | None = None
    grok: ScreenerOpinion | None = None


class DirectLabel(RecordModel):
    """One model's labels, from asking it about this work."""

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
    """Scores that rank works. They never assert a category."""

    score_opus: Score | None = None
    score_gpt: Score | None = None
    score_spread: Score | None = None
    validation_status: str | None = None
    provisional: bool | None = None
    baseline: bool | None = None
    maturity_gate_passed: bool | None = None
    note: str | None = None


class Work(RecordModel):
    """One research work. Only `id` is required, and fields that are not listed here are passed on."""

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
    direct_labels: Annotated[list[DirectLabel], Field(max_length=MAX_LIST_LENGTH, fail_fast=True)] | None = (
        None
    )
    """Empty means unlabelled, never negative."""
    prediction: Prediction | None = None
    machine_scores: MachineScores | None = None
    abstract: str | None = None
    abstract_source: str | None = None
    triage: SkipJsonSchema[Any] = None  # Declared so that we notice one, and replace it.
