"""A policy written out as a commented TOML file, which reads back as the same policy."""

import json
from typing import Final

from stream_app.triage.policy import Policy

_SECTIONS: Final = {
    "rules": "Which rules are on. The first three send a work to insufficient_payload, the rest to review.",
    "thresholds": "Each is named for its rule.",
    "audit": "A random sample of would-be accepted works, to find those on which both teachers are wrong.",
    "weights": "The priority, from 0 to 1, that each dispute gives at its widest. They rank and never route.",
}
_SETTINGS: Final = {
    "rules.no_prediction": "The record has none.",
    "rules.title_too_short": "Or it has no title.",
    "rules.flagged_insufficient": "Both teachers say so, or it is the only candidate category.",
    "rules.head_contested": "The teachers' votes differ on a category or an about-Canada flag.",
    "rules.head_unconfirmed": "Gemma said yes to one on which Codex has no vote.",
    "rules.domain_differs": "The teachers give different metaresearch domains.",
    "rules.study_design_differs": "They give different study designs.",
    "rules.genre_differs": "They give different genres.",
    "rules.high_disagreement": "The published disagreement score reaches its threshold.",
    "rules.near_threshold": "The published uncertainty score reaches its threshold.",
    "rules.screeners_split": "The screening models give different tiers.",
    "rules.direct_labels_split": "The direct labels differ in categories or study design.",
    "rules.retracted": "It is retracted, or has an expression of concern.",
    "rules.audit_sample": "No other rule applies, and the audit draws it.",
    "thresholds.title_too_short": "This many characters or fewer, once trimmed.",
    "thresholds.high_disagreement": "A disagreement score of this or more, from 0 to 1.",
    "thresholds.near_threshold": "An uncertainty score of this or more, from 0 to 1.",
    "audit.rate": "The share that goes to review: 0.01 is one in a hundred.",
    "audit.seed": "Another whole number draws another sample.",
    "weights.metaresearch": "In place of the next two, where this is the head in dispute.",
}
_COMMENT_COLUMN: Final = 28


def as_toml(policy: Policy) -> str:
    lines = [
        "# A triage policy for metacan-stream. A setting that is left out has its default.",
        "# Try it:  metacan-stream triage FILE --summary --policy default --policy THIS_FILE",
        "# Use it:  metacan-stream policy apply THIS_FILE",
    ]
    for section, settings in policy.model_dump().items():
        lines += ["", f"# {_SECTIONS[section]}", f"[{section}]"]
        for name, value in settings.items():
            line = f"{name} = {json.dumps(value)}"  # TOML spells booleans and numbers as JSON does.
            comment = _SETTINGS.get(f"{section}.{name}")
            lines.append(f"{line:{_COMMENT_COLUMN}}  # {comment}" if comment else line)
    return "\n".join(lines) + "\n"
