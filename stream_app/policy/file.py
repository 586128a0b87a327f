"""Reading a policy from TOML, with errors that say what to correct, and writing one as commented TOML."""

import difflib
import json
from typing import Final

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from stream_app.errors import Failure
from stream_app.files.toml import ODD_SPACES, TomlFile, toml_value
from stream_app.policy.model import Lane, Policy
from stream_app.records.refusal import excerpt
from stream_app.triage.filters import FILTERS, BadFilter

_FORM: Final = "Write a section as [audit], and a setting as `rate = 0.05` or `retracted = false`."

_COMMENT_COLUMN: Final = 28
_FILTER_NAMES: Final = {*FILTERS, *(each.parameter for each in FILTERS.values()), "include", "exclude"}
_EXAMPLE_LANE: Final = ("# [lanes.french]", '# lang = ["fr"]')
_MAX_STORED_BYTES: Final = 500_000  # The policy is one message, which any broker must take.


def parse_policy(text: str, source: str) -> Policy:
    """Parse a policy file's text. Settings that it leaves out keep their defaults.

    Raises `Failure`, with `source` as the name of the file.
    """
    text = ODD_SPACES.sub(" ", text)
    if not text.strip():  # A failed `policy show > FILE` leaves this. Applying it would undo a policy.
        raise Failure(f"{source} is empty. For the default policy, give the word default.")
    settings = TomlFile(text, source, kind="policy file", form=_FORM).settings
    try:
        policy = Policy.model_validate(settings)
    except ValidationError as invalid:
        raise Failure(f"{source}: {'; '.join(map(_explain, invalid.errors()[:5]))}") from None
    size = len(policy.model_dump_json().encode())
    if size > _MAX_STORED_BYTES:
        raise Failure(f"{source}: its lanes take {size:,} bytes, over the limit of {_MAX_STORED_BYTES:,}.")
    return policy


def as_toml(policy: Policy) -> str:
    """Write a policy as a commented file, which reads back as the same policy."""
    lines = [
        "# A triage policy for metacan-stream. A setting that is left out has its default.",
        "# Try it:  metacan-stream triage FILE --summary --policy default --policy THIS_FILE",
        "# Use it:  metacan-stream policy apply THIS_FILE",
    ]
    for title in (name for name in Policy.model_fields if name != "lanes"):
        section = getattr(policy, title)
        lines += ["", f"# {section.comment}", f"[{title}]"]
        for name, value in section:
            line = f"{name} = {json.dumps(value)}"  # TOML spells booleans and numbers as JSON does.
            comment = type(section).model_fields[name].description
            lines.append(f"{line:{_COMMENT_COLUMN}}  # {comment}" if comment else line)
    lines += ["", f"# {Lane.comment}", *(() if policy.lanes else _EXAMPLE_LANE)]
    for name, lane in policy.lanes.items():
        lines += [
            f"[lanes.{name}]",
            *(f"{key} = {toml_value(value)}" for key, value in lane.filters.items()),
            "",
        ]
    return "\n".join(lines).rstrip() + "\n"


def _explain(error: ErrorDetails) -> str:
    path = ".".join(step for step in error["loc"] if isinstance(step, str))
    key = path if path.isprintable() else repr(path)
    if error["type"] in ("model_type", "dict_type"):
        return f"{key} should be a section, [{'lanes.NAME' if _is_outside_a_lane(error) else key}]"
    if error["type"] == "value_error":
        cause = error["ctx"]["error"]
        return f"{key}.{cause.name}: {cause.problem}" if isinstance(cause, BadFilter) else f"{key} {cause}"
    if error["type"] == "too_short":
        return f"{key} has no value. Give it one, or leave the line out"
    if error["type"] == "too_long":
        return f"{key} has more than {error['ctx']['max_length']:,} values"
    if error["type"] == "extra_forbidden" and len(error["loc"]) == 3:
        return _not_a_filter(key, str(error["loc"][-1]))
    if error["type"] != "extra_forbidden":
        found = error["input"]
        shown = f"the quoted text {excerpt(found)}" if isinstance(found, str) else excerpt(found)
        return f"{key} {error['msg'].removeprefix('Input ')}, not {shown}"
    closest = _closest_setting(key.lower(), error["input"])
    return f"{excerpt(key)} is not a setting" + (f" (did you mean {closest}?)" if closest else "")


def _is_outside_a_lane(error: ErrorDetails) -> bool:
    return error["loc"] == ("lanes",) or (error["loc"][0] == "lanes" and error["loc"][1] in Lane.model_fields)


def _not_a_filter(key: str, name: str) -> str:
    filters = ", ".join(Lane.model_fields)
    if name in _FILTER_NAMES:
        return f"{key}: the filter {name} is not for lanes, which take {filters}"
    closest = difflib.get_close_matches(name.lower().replace("language", "lang"), Lane.model_fields, n=1)
    hint = f"did you mean {closest[0]}?" if closest else f"a lane takes {filters}"
    return f"{excerpt(key)} is not a filter ({hint})"


def _closest_setting(key: str, value: object) -> str | None:
    """Guess the setting that was meant. Where sections share a name, go by the section and the type."""
    defaults = Policy().model_dump()
    if isinstance(value, dict):
        return next(iter(difflib.get_close_matches(key, Policy.model_fields)), None)
    given, _, name = key.rpartition(".")
    meant: dict[str, str] = {}
    for section in sorted(defaults, key=lambda section: section != given):
        for setting, default in defaults[section].items():
            if isinstance(value, str) or isinstance(default, bool) == isinstance(value, bool):
                meant.setdefault(setting, f"{section}.{setting}")
    return next((meant[setting] for setting in difflib.get_close_matches(name, meant)), None)
