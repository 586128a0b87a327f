"""The labels that MétaCan's models use, in the order of their score vectors, and the words of a review."""

import functools
from collections.abc import Iterable, Mapping
from enum import Enum, StrEnum
from typing import Final

METARESEARCH: Final = "metaresearch"
INSUFFICIENT_PAYLOAD: Final = "insufficient_payload"
ABOUT_CA_SYSTEM: Final = "about_ca_system"
ABOUT_CA_TOPIC: Final = "about_ca_topic"
NOT_METARESEARCH: Final = "not_metaresearch"  # Records spell this domain as null.

CATEGORIES: Final = (
    METARESEARCH,
    "metaepi_narrow",
    "metaepi_broad",
    "bibliometrics",
    "sts",
    "scholarly_communication",
    "open_science",
    "research_integrity",
    INSUFFICIENT_PAYLOAD,
)

FLAGS: Final = (ABOUT_CA_SYSTEM, ABOUT_CA_TOPIC)
HEADS: Final = (*CATEGORIES, *FLAGS)

AXES: Final[Mapping[str, tuple[str, ...]]] = {
    "domain": (NOT_METARESEARCH, "methods", "reporting", "reproducibility", "evaluation", "incentives"),
    "study_design": (
        "randomized_trial",
        "nonrandomized_trial",
        "observational",
        "systematic_review",
        "meta_analysis",
        "case_report",
        "qualitative",
        "simulation_or_modeling",
        "bench_or_experimental",
        "theoretical_or_conceptual",
        "not_applicable",
        "design_other",
    ),
    "genre": (
        "empirical",
        "review",
        "methods",
        "commentary",
        "editorial",
        "protocol",
        "dataset",
        "software",
        "other",
    ),
}

Answer = bool | str
"""A person's yes or no, a label, or `UNSURE`."""

UNSURE: Final = "unsure"
YES_OR_NO: Final = (True, False, UNSURE)

Choices = Mapping[str, tuple[Answer, ...]]
"""Some questions, each with the answers that it takes."""

QUESTIONS: Final[Choices] = {
    **dict.fromkeys(HEADS, YES_OR_NO),
    **{axis: (*labels, UNSURE) for axis, labels in AXES.items()},
}
"""The questions that the teachers answer too. A deployment's guide may add the team's own."""

# In the hybrid model Codex votes on these heads only: yes at or above the threshold.
CODEX_THRESHOLDS: Final[Mapping[str, float]] = {
    METARESEARCH: 0.18908706307411194,
    INSUFFICIENT_PAYLOAD: 0.29892387986183167,
    ABOUT_CA_SYSTEM: 0.13782568275928497,
    ABOUT_CA_TOPIC: 0.5029273629188538,
}


def in_usual_order(questions: Iterable[str]) -> list[str]:
    """List questions once each: first the teachers', and then the team's own by the alphabet."""
    names = {*questions}
    return [*filter(names.__contains__, QUESTIONS), *sorted(names - QUESTIONS.keys())]


class ReviewStatus(StrEnum):
    """How far people have got with a question. A work has the first of these that any question of it has."""

    CONFLICT = "conflict"
    UNRESOLVED = "unresolved"
    SINGLE = "single"
    ADJUDICATED = "adjudicated"
    AGREED = "agreed"
    UNREVIEWED = "unreviewed"


class ModelFamily(Enum):
    """A group of model versions. It determines how much of a prediction the service can interpret."""

    HYBRID = "hybrid"  # The order of the vectors, the thresholds and the score formulas are known.
    EARLIER = "earlier"  # Only the order of the vectors is known. Both teachers vote on every head.
    UNKNOWN = "unknown"  # Only the labels can be read.


@functools.lru_cache(maxsize=64)
def family_of(model_version: str) -> ModelFamily:
    """Return the family that a model version belongs to."""
    if model_version.startswith("metacan-v3-hybrid-"):
        return ModelFamily.HYBRID
    if model_version.startswith(("metacan-v1-", "metacan-v2-")):
        return ModelFamily.EARLIER
    return ModelFamily.UNKNOWN
