"""The policy as TOML."""

import difflib
import re
import tomllib
from typing import Final

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from stream_app.errors import Failure
from stream_app.records.refusal import excerpt
from stream_app.triage.policy import Policy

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
