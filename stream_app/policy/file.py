"""The policy as TOML."""

import difflib
import json
import re
import tomllib
from typing import Final

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from stream_app.errors import Failure
from stream_app.policy.model import Policy
from stream_app.records.refusal import excerpt

_ODD_SPACES: Final = re.compile("[\u00a0\u202f\u2007\u2009\u200b]")  # Text from a web page brings them.
_LINE_NUMBER: Final = re.compile(r"at line (\d+)")
_FORM: Final = "Write a section as [audit], and a setting as `rate = 0.05` or `retracted = false`."


def parse_policy(text: str, source: str) -> Policy:
    """Settings that the text leaves out keep their defaults. `source` names the file in errors."""
    text = _ODD_SPACES.sub(" ", text)
    if not text.strip():  # As a failed `policy show > FILE` leaves it. Applying that would undo a policy.
        raise Failure(f"{source} is empty. For the default policy, give the word default.")
    try:
        return Policy.model_validate(tomllib.loads(text))
    except ValidationError as invalid:
        raise Failure(f"{source}: {'; '.join(map(_explain, invalid.errors()[:5]))}") from None
    except (ValueError, RecursionError) as error:
        raise Failure(f"{source} is not valid TOML: {_explain_syntax(str(error), text)}") from None


def _explain_syntax(cause: str, text: str) -> str:
    number = _LINE_NUMBER.search(cause)
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    if cause.startswith(("Cannot overwrite", "Cannot declare")):
        return f"{excerpt(line.strip())} repeats an earlier line{f' ({number[0]})' if number else ''}."
    where = f", in {excerpt(line.strip())}" if number or "end of document" in cause else ""
    return f"{cause}{where}. {_FORM}"


def _explain(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "model_type":
        return f"{key} should be a section, [{key}]"
    if error["type"] != "extra_forbidden":
        found = error["input"]
        shown = f"the quoted text {excerpt(found)}" if isinstance(found, str) else excerpt(found)
        return f"{key} {error['msg'].removeprefix('Input ')}, not {shown}"
    closest = _closest_setting(key.lower(), error["input"])
    return f"{excerpt(key)} is not a setting" + (f" (did you mean {closest}?)" if closest else "")


def _closest_setting(key: str, value: object) -> str | None:
    """Several sections share names, so the value's kind and the section that was given decide."""
    defaults = Policy().model_dump()
    if isinstance(value, dict):
        return next(iter(difflib.get_close_matches(key, defaults)), None)
    given, _, name = key.rpartition(".")
    meant: dict[str, str] = {}
    for section in sorted(defaults, key=lambda section: section != given):
        for setting, default in defaults[section].items():
            if isinstance(value, str) or isinstance(default, bool) == isinstance(value, bool):
                meant.setdefault(setting, f"{section}.{setting}")
    return next((meant[setting] for setting in difflib.get_close_matches(name, meant)), None)


# A policy written out as a commented TOML file, which reads back as the same policy.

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
