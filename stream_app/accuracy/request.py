"""What `estimate` is asked for, as the command and the API both read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from stream_app.accuracy.plan import YEAR, Split, parse_domains

YEARS_IN_A_PERIOD: Final = 5
MAX_YEARS_IN_A_PERIOD: Final = 100


class BadRequest(ValueError):
    """An option that does not fit the others, or the sample. The message starts with its name."""

    def __init__(self, option: str, problem: str) -> None:
        super().__init__(f"{option}: {problem}")


@dataclass(frozen=True)
class Request:
    """The options of `estimate`."""

    ask: tuple[str, ...] = ()
    """The questions as they were typed. Empty for all of the sample's."""
    by: Split | None = None
    years: int = YEARS_IN_A_PERIOD
    against: str | None = None


def parse_by(text: str | None) -> Split | None:
    """Parse the field by which figures are given, if there is one. Raises `BadRequest`."""
    try:
        return parse_domains(text) if text else None
    except ValueError as problem:
        raise BadRequest("by", str(problem)) from None


def parse_request(ask: Sequence[str], by: str | None, years: int | None, against: str | None) -> Request:
    """Check what can be checked without the sample. Raises `BadRequest`."""
    split = parse_by(by)
    if years and split != YEAR:
        raise BadRequest("bin", "it groups years, so `by` must be year")
    if against is not None and not split:
        raise BadRequest("against", "it compares the values of a field, which `by` must name")
    questions = tuple(name.strip() for text in ask for name in text.split(",") if name.strip())
    return Request(questions, split, years or YEARS_IN_A_PERIOD, against)
