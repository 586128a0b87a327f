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
    sections = Policy().model_dump()
    known = [*sections, *(f"{section}.{name}" for section, names in sections.items() for name in names)]
    closest = difflib.get_close_matches(key, known, n=1)
    return f"{excerpt(key)} is not a setting" + (f" (did you mean {closest[0]}?)" if closest else "")
