"""What each reason, warning, head and label means, in one sentence for people who meet it in a record.

The heads, the domains, the first six study designs and `not_applicable` are described after MétaCan's rubric,
version 3.1. The rubric only names the other designs and the genres, so those descriptions are ours.
"""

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

HEADS: Final[Mapping[str, str]] = {
    "metaresearch": "Research itself is the subject. A work that only applies or invents a method is not.",
    "metaepi_narrow": "It compares many clinical studies, to learn which traits sway their results.",
    "metaepi_broad": "What it counts and compares are studies, where other research has patients.",
    "bibliometrics": "It puts numbers on a body of publications, such as their citations.",
    "sts": "It looks at science or technology, past or present, as something that a society does.",
    "scholarly_communication": "Its subject is how scholars' work gets around, in print or otherwise.",
    "open_science": "Its subject is letting everyone reach research, or take part in it.",
    "research_integrity": "Its subject is fraud, bad practice, retractions, credit or publishing ethics.",
    "insufficient_payload": "The record is too broken or empty to judge, as spam and stock text are.",
    "about_ca_system": "It examines research in Canada. Having been done there is not enough.",
    "about_ca_topic": "Canada is one of the things that it examines.",
}

_OURS: Final = " (Our reading: the rubric gives only the name.)"

LABELS: Final[Mapping[str, Mapping[str, str]]] = {
    "domain": {
        "not_metaresearch": "The work is not metaresearch, and so has no domain.",
        "methods": "How studies are planned and analysed, and what biases them.",
        "reporting": "Whether reports are complete, and the standards for them.",
        "reproducibility": "Whether results can be repeated, and whether data and code are shared.",
        "evaluation": "How research is judged, by peers or by metrics.",
        "incentives": "What researchers are paid, promoted and praised for.",
    },
    "study_design": {
        "randomized_trial": "Chance decides who gets which intervention.",
        "nonrandomized_trial": "The researchers assign an intervention, but not by chance.",
        "observational": "The researchers watch what happens, and assign nothing.",
        "systematic_review": "All the studies on a question are sought and appraised by a stated method.",
        "meta_analysis": "The results of several studies are combined into one estimate.",
        "case_report": "One case, or a few, is described.",
        "qualitative": "Interviews, texts or field notes are interpreted." + _OURS,
        "simulation_or_modeling": "The results come from a computed or mathematical model." + _OURS,
        "bench_or_experimental": "The results come from a laboratory or a technical experiment." + _OURS,
        "theoretical_or_conceptual": "It develops ideas or proofs, with no new data." + _OURS,
        "not_applicable": "The work reports no study. An editorial, a data set and a program are examples.",
        "design_other": "A study of a design that is not listed here." + _OURS,
    },
    "genre": {
        "empirical": "It reports new findings from data." + _OURS,
        "review": "It sums up earlier work." + _OURS,
        "methods": "It presents or tests a method." + _OURS,
        "commentary": "It gives an opinion, or answers another work." + _OURS,
        "editorial": "It speaks for a journal or its editors." + _OURS,
        "protocol": "It sets out a study that is yet to be done." + _OURS,
        "dataset": "It is a set of data, or describes one." + _OURS,
        "software": "It is a program, or describes one." + _OURS,
        "other": "It is of a kind that is not listed here." + _OURS,
    },
}
