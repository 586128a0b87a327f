"""The policy's settings, with their defaults and the comments that `policy show` prints beside them."""

import hashlib
from functools import cached_property
from typing import Annotated, Any, ClassVar, Final, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    create_model,
    field_validator,
    model_validator,
)

from stream_app.triage.filters import FILTERS, Filters
from stream_app.triage.filters.kinds import LANE_NAME, LANE_NAME_RULE, MINIMUM

# Raise this when a default changes, or when the same settings would decide a work differently.
RULES_VERSION: Final = 1
# These rules send a work to insufficient_payload, and come first in `Rules`. All others send it to review.
INSUFFICIENT_PAYLOAD_RULES: Final = ("no_prediction", "title_too_short", "flagged_insufficient")

MAX_LANES: Final = 50
MAX_LANE_VALUES: Final = 1000  # Of one filter.

Proportion = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]


class Section(BaseModel):
    """The base of the policy and of each section of its file. An unknown setting is an error."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)
    comment: ClassVar[str]  # Printed above the section. A setting's `description` is printed beside it.


def _rule(description: str) -> bool:
    return Field(default=True, description=description)


class Rules(Section):
    """A switch for each rule, in the order in which `triage.rules.find_reasons` tests them."""

    comment = "Which rules are on. The first three send a work to insufficient_payload, the rest to review."
    no_prediction: bool = _rule("The record has none.")
    title_too_short: bool = _rule("Or it has no title.")
    flagged_insufficient: bool = _rule("Both teachers say so, or it is the only candidate category.")
    head_contested: bool = _rule("The teachers' votes differ on a category or an about-Canada flag.")
    head_unconfirmed: bool = _rule("Gemma said yes to one on which Codex has no vote.")
    domain_differs: bool = _rule("The teachers give different metaresearch domains.")
    study_design_differs: bool = _rule("They give different study designs.")
    genre_differs: bool = _rule("They give different genres.")
    high_disagreement: bool = _rule("The published disagreement score reaches its threshold.")
    near_threshold: bool = _rule("The published uncertainty score reaches its threshold.")
    screeners_split: bool = _rule("The screening models give different tiers.")
    direct_labels_split: bool = _rule("The direct labels differ in categories or study design.")
    retracted: bool = _rule("It is retracted, or has an expression of concern.")
    audit_sample: bool = _rule("No other rule applies, and the audit draws it.")


class Thresholds(Section):
    """The values at which rules start to apply."""

    comment = "Each is named for its rule."
    title_too_short: int = Field(default=10, ge=0, description="This many characters or fewer, once trimmed.")
    high_disagreement: Proportion = Field(
        default=0.5, description="A disagreement score of this or more, from 0 to 1."
    )
    near_threshold: Proportion = Field(
        default=0.8, description="An uncertainty score of this or more, from 0 to 1."
    )


class Audit(Section):
    """The settings of the audit, which sends some works to review although no rule objects to them."""

    comment = "A random sample of would-be accepted works, to find those on which both teachers are wrong."
    rate: Proportion = Field(
        default=0.0, description="The share that goes to review: 0.01 is one in a hundred."
    )
    seed: int = Field(default=0, ge=0, lt=2**64, description="Another whole number draws another sample.")


class Weights(Section):
    """How much each rule that sends a work to review adds to the work's priority."""

    comment = "The priority, from 0 to 1, that each dispute gives at its widest. They rank and never route."
    metaresearch: Proportion = Field(
        default=0.9, description="In place of the next two, where this is the head in dispute."
    )
    head_contested: Proportion = 0.3
    head_unconfirmed: Proportion = 0.25
    domain_differs: Proportion = 0.8
    study_design_differs: Proportion = 0.25
    genre_differs: Proportion = 0.15
    high_disagreement: Proportion = 0.1
    near_threshold: Proportion = 0.05
    screeners_split: Proportion = 0.5
    direct_labels_split: Proportion = 0.3
    retracted: Proportion = 0.35
    audit_sample: Proportion = 0.05


def _as_list(given: object) -> list[object]:
    """Wrap a single value in a list, and turn each whole number, such as a year, into text."""
    values = given if isinstance(given, list) else [given]
    return [str(value) if type(value) is int else value for value in values]


# Sorted, so that the order in the file does not change the policy's id.
_Texts = Annotated[
    list[str],
    Field(min_length=1, max_length=MAX_LANE_VALUES),
    BeforeValidator(_as_list),
    AfterValidator(lambda values: sorted(set(values))),
]

_LANE_SETTINGS: Final[dict[str, Any]] = {
    name: (Proportion | None if each.kind is MINIMUM else _Texts | None, None)
    for name, each in FILTERS.items()
    if each.for_lanes
}


class Lane(create_model("LaneSettings", __base__=Section, **_LANE_SETTINGS)):  # type: ignore[misc]
    """One lane, with a setting for each filter that lanes may use."""

    comment = "A lane copies the works in review that pass its filters to a topic of its own."

    @property
    def filters(self) -> dict[str, list[str] | float]:
        """The filters that are given."""
        return {name: value for name, value in self if value is not None}

    def parsed(self) -> Filters:
        """Parse the filters. Raises `BadFilter`."""
        return Filters(**{name: _as_list(value) for name, value in self.filters.items()})

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.filters:
            raise ValueError('has no filter. Give it one, such as lang = ["fr"]')
        self.parsed()
        return self


class Policy(Section):
    """All the settings that decide a work's route, priority and lanes. `Policy()` is the default policy."""

    rules: Rules = Rules()
    thresholds: Thresholds = Thresholds()
    audit: Audit = Audit()
    weights: Weights = Weights()
    lanes: dict[str, Lane] = {}

    @field_validator("lanes")
    @classmethod
    def _check_lanes(cls, lanes: dict[str, Lane]) -> dict[str, Lane]:
        if len(lanes) > MAX_LANES:
            raise ValueError(f"has {len(lanes):,} lanes, which is over the limit of {MAX_LANES}")
        for name in lanes:
            if not LANE_NAME.fullmatch(name):
                raise ValueError(f"has the name {name[:50]!r}. A lane's name is {LANE_NAME_RULE}")
        return dict(sorted(lanes.items()))

    @cached_property
    def lane_filters(self) -> dict[str, Filters]:
        """The parsed filters of each lane."""
        return {name: lane.parsed() for name, lane in self.lanes.items()}

    @cached_property
    def filters_in_use(self) -> set[str]:
        """The names of the filters that any lane has."""
        return {name for lane in self.lanes.values() for name in lane.filters}

    @cached_property
    def rules_off(self) -> frozenset[str]:
        """The names of the rules that are switched off."""
        return frozenset(rule for rule, is_on in self.rules if not is_on)

    @cached_property
    def id(self) -> str:
        """A short hash of the settings that differ from the defaults, so a new setting changes no id."""
        changes = self.model_dump_json(exclude_defaults=True)
        return hashlib.sha256(f"{RULES_VERSION} {changes}".encode()).hexdigest()[:8]
