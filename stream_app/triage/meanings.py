"""What each reason and warning means, in one sentence for people who meet it in a record."""

from collections.abc import Mapping
from typing import Final

from stream_app.triage.result import WarningCode

REASONS: Final[Mapping[str, str]] = {
    "no_prediction": "The record has no prediction.",
    "title_too_short": "The title is missing, or too short to judge the work by.",
    "flagged_insufficient": (
        "Both teachers chose the category “insufficient payload”, or it is the only one that either chose."
    ),
    "head_contested": "On a head, which is a yes-or-no question, one teacher voted yes and the other no.",
    "head_unconfirmed": "On a head, which is a yes-or-no question, Gemma voted yes and Codex has no vote.",
    "domain_differs": "The teachers chose different domains.",
    "study_design_differs": "The teachers chose different study designs.",
    "genre_differs": "The teachers chose different genres.",
    "high_disagreement": (
        "The teachers are far apart on a head: the disagreement score reaches the policy's threshold."
    ),
    "near_threshold": (
        "Codex nearly voted the other way on a head: the uncertainty score reaches the policy's threshold."
    ),
    "screeners_split": "The screening models, which are not the teachers, put the work in different tiers.",
    "direct_labels_split": "Other models' direct labels differ in their categories or study design.",
    "retracted": "The work is retracted, or has an expression of concern.",
    "audit_sample": "No other rule applies, and the audit drew the work at random.",
    "no_objection": "No rule applies.",
}

WARNINGS: Final[Mapping[str, str]] = {
    WarningCode.UNKNOWN_MODEL_VERSION: (
        "The model is new to us, so only its labels and published scores are read."
    ),
    WarningCode.UNKNOWN_LABEL: "A label is new to us, and is compared as it is spelled.",
    WarningCode.DISAGREEMENT_SCORE_NOT_REPRODUCED: (
        "The vectors do not give the published disagreement score."
    ),
    WarningCode.UNCERTAINTY_SCORE_NOT_REPRODUCED: "The vectors do not give the published uncertainty score.",
    WarningCode.SPREADSHEET_ERROR: "A spreadsheet has put an error such as #NAME? in place of some text.",
    WarningCode.PREDICTION_LOST: "An earlier version of the work had a prediction, and this one has none.",
}
