"""The settings that turn disagreement into a route. A TOML file can change any of them."""

import hashlib
from functools import cached_property
from typing import Annotated, Final

from pydantic import BaseModel, ConfigDict, Field

# Raise this when a default changes, or when the same settings would decide a work differently.
RULES_VERSION: Final = 1

Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]


class Section(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)


class Rules(Section):
    """Which rules are on."""

    no_prediction: bool = True
    title_too_short: bool = True
    flagged_insufficient: bool = True
    head_contested: bool = True
    head_unconfirmed: bool = True
    domain_differs: bool = True
    study_design_differs: bool = True
    genre_differs: bool = True
    high_disagreement: bool = True
    near_threshold: bool = True
    screeners_split: bool = True
    direct_labels_split: bool = True
    retracted: bool = True
    audit_sample: bool = True


class Thresholds(Section):
    """Each is named for the rule that it belongs to."""

    title_too_short: Annotated[int, Field(ge=0)] = 10
    high_disagreement: Share = 0.5
    near_threshold: Share = 0.8


class Audit(Section):
    """The share of would-be accepted works that go to review all the same."""

    rate: Share = 0.0
    seed: Annotated[int, Field(ge=0, lt=2**64)] = 0


class Weights(Section):
    """The priority that each kind of dispute gives at its widest."""

    metaresearch: Share = 0.9  # In place of the next two, where this is the head in dispute.
    head_contested: Share = 0.3
    head_unconfirmed: Share = 0.25
    domain_differs: Share = 0.8
    study_design_differs: Share = 0.25
    genre_differs: Share = 0.15
    high_disagreement: Share = 0.1
    near_threshold: Share = 0.05
    screeners_split: Share = 0.5
    direct_labels_split: Share = 0.3
    retracted: Share = 0.35
    audit_sample: Share = 0.05


class Policy(Section):
    rules: Rules = Rules()
    thresholds: Thresholds = Thresholds()
    audit: Audit = Audit()
    weights: Weights = Weights()

    @cached_property
    def rules_off(self) -> frozenset[str]:
        return frozenset(rule for rule, is_on in self.rules if not is_on)

    @cached_property
    def id(self) -> str:
        """The same for equal settings, however the file spelled them, and after a release adds a setting."""
        changes = self.model_dump_json(exclude_defaults=True)
        return hashlib.sha256(f"{RULES_VERSION} {changes}".encode()).hexdigest()[:8]
