"""How a command is given a policy."""

from pathlib import Path
from typing import Annotated, Final

from stream_app.cli.command import Options, option
from stream_app.files.text import read_text
from stream_app.triage.policy import Policy
from stream_app.triage.policy_file import parse_policy

DEFAULT: Final = Path("default")
POLICY_HELP: Final = f"A TOML file of policy settings, or the word {DEFAULT}."


def load_policy(path: Path) -> Policy:
    if path == DEFAULT and not path.is_file():
        return Policy()
    return parse_policy(read_text(path), str(path))


def _policy(
    policy: Annotated[Path | None, option("policy", POLICY_HELP, metavar="FILE")] = None,
) -> Policy | None:
    return load_policy(policy) if policy else None


PolicyOption = Annotated[Policy | None, Options(_policy)]
