"""Lines that `verdicts export --each` marked as excluded, which must not start to count unnoticed."""

import shlex
from collections.abc import Callable, Sequence
from typing import Final

from stream_app.errors import Failure
from stream_app.review.imports.entries import Findings
from stream_app.review.imports.history import AnswerHistory
from stream_app.verdicts.exclusions import Exclusion
from stream_app.verdicts.verdict import date_of, reviewer_key

_WHY: Final = "Her answers were marked as excluded in an imported file."


def exclusions_to_send(
    files: Sequence[Findings], history: AnswerHistory, warn: Callable[[str], None]
) -> list[Exclusion]:
    """Exclude each marked reviewer who is new here, as when a deployment is rebuilt, and tell the history.

    A lead's own decision stays. Raises `Failure` if there is none, and she has answers here that count.
    """
    marked = (entry.verdict.reviewer for file in files for entry in file.entries if entry.is_marked_excluded)
    new = []
    for key, name in {reviewer_key(name): name for name in marked}.items():
        if decision := history.exclusions.of(name):
            if not decision.excluded:
                warn(f"The answers of {name} are marked as excluded, but count: {name} was included here.")
        elif key in history.everyone:
            raise Failure(
                f"The answers of {name} are marked as excluded, but {name} has answers here that count. Run "
                f"`metacan-stream reviewers exclude {shlex.quote(name)}` first, or take `excluded` out of "
                "those lines. Nothing was sent."
            )
        else:
            warn(f"The answers of {name} are marked as excluded, so this import excludes {name} here too.")
            new.append(Exclusion(name, True, date_of(1000 * history.now), _WHY))
            history.exclusions.add(new[-1])
    return new
