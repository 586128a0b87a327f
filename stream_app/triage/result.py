"""The `triage` member that is added to each record. Fields are written in the order in which they appear."""

from enum import StrEnum
from typing import Annotated, Final, Literal

from msgspec import UNSET, Meta, Raw, Struct, UnsetType, field

from stream_app.records.vocabulary import FLAGS, HEADS

SCHEMA_VERSION: Final = 1

Proportion = Annotated[float, Meta(ge=0, le=1)]
Opinions = Literal["agree", "split"] | None
NO_VOTES: Final = Raw(b"null")


class Route(StrEnum):
    """Where the service sends a work. Each route has a topic."""

    REVIEW = "review"
    AUTO_ACCEPT = "auto_accept"
    INSUFFICIENT_PAYLOAD = "insufficient_payload"


class ChangeKind(StrEnum):
    """Why a record was written to its route, as its header `metacan.change` says."""

    NEW = "new"
    RELABELLED = "relabelled"
    POLICY = "policy"
    METADATA = "metadata"


class WarningCode(StrEnum):
    """A warning about a record that is unusual but can still be routed."""

    UNKNOWN_MODEL_VERSION = "unknown_model_version"
    UNKNOWN_LABEL = "unknown_label"
    DISAGREEMENT_SCORE_NOT_REPRODUCED = "disagreement_score_not_reproduced"
    UNCERTAINTY_SCORE_NOT_REPRODUCED = "uncertainty_score_not_reproduced"
    SPREADSHEET_ERROR = "spreadsheet_error"
    PREDICTION_LOST = "prediction_lost"  # Only a worker gives it, since it takes the earlier version.


class Consensus(Struct, frozen=True, gc=False):
    """The labels on which both teachers agree. A flag or an axis is null only where they differ."""

    categories: Annotated[tuple[str, ...], Meta(description="Those for which both teachers voted yes.")]
    about_ca_system: bool | None
    about_ca_topic: bool | None
    domain: str | None
    study_design: str | None
    genre: str | None
    unanimous: Annotated[bool, Meta(description="No head and no axis differs.")]


class HeadVotes(Struct, gc=False):
    """The teachers' votes on one head. Both are null if they differ and the record does not say how."""

    codex: Annotated[bool | None, Meta(description="Null where Codex has no vote.")]
    gemma: bool | None


class AxisComparison(Struct, gc=False):
    """The teachers' labels on one axis. A domain that is null in the input is `not_metaresearch` here."""

    codex: str
    gemma: str
    agree: bool
    margin: Annotated[
        Annotated[float, Meta(ge=-1, le=1)] | None,
        Meta(description="Codex's score for its own label less its score for Gemma's. Null if unknown."),
    ]
    distance: Annotated[
        Annotated[float, Meta(ge=0)] | None,
        Meta(description="Total variation distance of the two vectors. It neither routes nor ranks."),
    ]


class Axes(Struct, gc=False):
    """The comparison of the teachers' labels on each of the three axes."""

    domain: AxisComparison
    study_design: AxisComparison
    genre: AxisComparison


class Disagreement(Struct, gc=False):
    """Where the models' opinions differ. With no prediction, every field before `spread` is null."""

    axes: Axes | None
    contested: Annotated[
        tuple[str, ...] | None, Meta(description="Heads on which the teachers' votes differ.")
    ]
    unconfirmed: Annotated[
        tuple[str, ...] | None, Meta(description="Heads with Gemma's yes and no Codex vote.")
    ]
    score: Annotated[Proportion | None, Meta(description="The published disagreement score.")]
    uncertainty: Annotated[Proportion | None, Meta(description="The published score; null if not judged.")]
    spread: Annotated[Proportion | None, Meta(description="A copy of `machine_scores.score_spread`.")]
    screeners: Annotated[Opinions, Meta(description="Compared by tier. Null with fewer than two opinions.")]
    direct_labels: Annotated[Opinions, Meta(description="Compared by categories and study design, likewise.")]


class Triage(Struct, gc=False):
    """The route of a work, and the reasons for it. Release 0.1.0 wrote neither `votes` nor `lanes`."""

    schema_version: Literal[1]
    route: Route
    reasons: Annotated[
        tuple[str, ...], Meta(min_length=1, description="Every rule that applies. The first decides.")
    ]
    priority: Annotated[Proportion | None, Meta(description="Ranks the review queue. Null on other routes.")]
    policy: Annotated[str, Meta(description="Identifies the policy's settings and the rules' version.")]
    revision: Annotated[int, Meta(ge=1, description="Rises with each message about this work.")]
    previous_route: Annotated[Route | None, Meta(description="The route of the version that this replaced.")]
    consensus: Consensus | None
    disagreement: Disagreement
    warnings: tuple[str, ...]
    votes: Raw = field(default_factory=lambda: NO_VOTES)  # A `HeadVotes` for each head.
    lanes: Annotated[tuple[str, ...], Meta(description="The lanes that the work is in, by name.")] = ()
    audit_rate: Annotated[
        Proportion | UnsetType,
        Meta(description="Only with `audit_sample`: the chance that it had of being drawn."),
    ] = UNSET


def yes_votes(triage: Triage) -> dict[str, int]:
    """Count the teachers who said yes, for each of `HEADS` to which either did."""
    consensus = triage.consensus
    if consensus is None:
        return {}
    found = triage.disagreement
    agreed = consensus.categories
    if consensus.about_ca_system or consensus.about_ca_topic:  # Most works skip the slower line.
        agreed += tuple(flag for flag in FLAGS if getattr(consensus, flag))
    given = (*agreed, *(found.contested or ()), *(found.unconfirmed or ()))
    return {head: 1 + (head in agreed) for head in HEADS if head in given} if given else {}


def rounded(figure: float) -> float:
    """Round to the 7 decimals of a score. `round(figure, 7)` goes through text, and is 5 times slower."""
    return (figure * 1e7 + 0.5) // 1 / 1e7
