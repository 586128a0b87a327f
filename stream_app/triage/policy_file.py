"""The policy as TOML."""

import difflib
import tomllib

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from stream_app.errors import Failure
from stream_app.records.refusal import excerpt
from stream_app.triage.policy import Policy


def parse_policy(text: str, source: str) -> Policy:
    """Settings that the text leaves out keep their defaults. `source` names the file in errors."""
    try:
        return Policy.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Failure(f"{source} is not valid TOML: {error}") from None
    except ValidationError as invalid:
        raise Failure(f"{source}: {'; '.join(map(_explain, invalid.errors()[:5]))}") from None


def _explain(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "model_type":
        return f"{key} should be a section, [{key}]"
    if error["type"] != "extra_forbidden":
        return f"{key} {error['msg'].removeprefix('Input ')}, not {excerpt(error['input'])}"
    closest = _closest_setting(key, error["input"])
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
            if isinstance(default, bool) == isinstance(value, bool):
                meant.setdefault(setting, f"{section}.{setting}")
    return next((meant[setting] for setting in difflib.get_close_matches(name, meant)), None)
