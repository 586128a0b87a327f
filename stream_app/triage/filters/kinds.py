"""The kinds of value that filters take: how each is parsed from text, and compared with a work's."""

import contextlib
import difflib
import json
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Final

from stream_app.records.names import clean_text, institution_names
from stream_app.records.refusal import MAX_NAME_LENGTH, excerpt
from stream_app.records.spelling import folded
from stream_app.records.vocabulary import AXES
from stream_app.records.words import readings_of

LANE_NAME: Final = re.compile("[a-z0-9-]{1,40}")
LANE_NAME_RULE: Final = "1 to 40 lower-case letters, digits and dashes"
SAMPLE_NAME: Final = re.compile("[A-Za-z0-9][A-Za-z0-9._-]{0,59}")

_YEARS: Final = re.compile(r"(?=.*[0-9])(?P<first>[0-9]{4})?(?P<dash> *[-–] *(?P<last>[0-9]{4})?)?")
_QUOTED_YEAR: Final = re.compile('"(-?[0-9]{1,10})"')  # A record's year can be 0, or 20200.
_LARGEST_YEAR: Final = 2**31
NO_YEAR: Final = _LARGEST_YEAR + 1  # No range of years reaches it.

_LABEL: Final = r'("(?:[^"\\]|\\.)*+"|[^:"]*+)'
_PAIR: Final = re.compile(f"([^:]*+):{_LABEL}:{_LABEL}")
_EXAMPLE_PAIR: Final = "study_design:observational:design_other"


def equals(wanted: frozenset[Any], values: Collection[Any]) -> bool:
    """Whether one of a work's values is wanted."""
    return not wanted.isdisjoint(values)


def within(ranges: frozenset[range], values: Collection[int]) -> bool:
    """Whether one of a work's values is in one of the ranges."""
    return any(value in each for value in values for each in ranges)


def at_least(minimums: frozenset[float], values: Collection[float]) -> bool:
    """Whether one of a work's values reaches one of the minimums."""
    return any(value >= min(minimums) for value in values)


def has_words(searches: frozenset[frozenset[str]], words: Collection[str]) -> bool:
    """Whether a title has all the words of one of the searches. A search with no word finds nothing."""
    return any(search and all(_has_word(each, words) for each in search) for search in searches)


def _has_word(wanted: str, words: Collection[str]) -> bool:
    return any(word.startswith(wanted[:-1]) for word in words) if wanted.endswith("*") else wanted in words


@dataclass(frozen=True)
class ValueKind:
    """A kind of value that a filter takes."""

    placeholder: str
    """What the help shows after the flag."""
    parse: Callable[[str], Iterable[Hashable]]
    """Returns the values in one text of the user's. Raises ValueError."""
    matches: Callable[[frozenset[Any], Collection[Any]], bool] = equals
    key: Callable[[Any], Hashable] | None = None
    """Maps all the spellings of a value to the form in which they are compared."""
    is_free_text: bool = False
    """Whether any text is valid, so that a misspelled value shows only in that no work has it."""
    missing: Hashable = ""
    """The value of a work that has none."""


def one_of(text: str, known: Collection[str], what: str) -> str:
    """Return the known name that `text` spells, or raise ValueError with a suggestion."""
    name = re.sub("[- ]", "_", text.strip().lower())
    if name not in known:
        raise ValueError(f"{excerpt(text)} is not a {what}. {suggestion(name, known)}")
    return name


def suggestion(name: str, known: Collection[str]) -> str:
    """Suggest the known name that is closest to a mistaken one, or else list them all."""
    part = name[:MAX_NAME_LENGTH]
    closest = difflib.get_close_matches(part, known, n=1) or [each for each in known if part and part in each]
    return f"Did you mean {' or '.join(closest)}?" if closest else f"Choose from {', '.join(known)}."


def sample_name(text: str) -> str:
    """Return a name that a sample or a harvest can have, or raise ValueError."""
    if not SAMPLE_NAME.fullmatch(text.strip()):
        rule = "up to 60 letters, digits, dots, dashes and underscores, starting with a letter or a digit"
        raise ValueError(f"should be {rule}, not {excerpt(text)}")
    return text.strip()


def one_name(text: str | None) -> Sequence[str]:
    """Read a member that holds one name."""
    return (clean_text(text or ""),)


def listed_names(text: str | None) -> Sequence[str]:
    """Read a member that holds names with semicolons between them."""
    return institution_names(text) or ("",)


def _parse_listed_names(text: str) -> Sequence[str]:
    # One name can end in a semicolon, which is then no separator.
    return listed_names(text) if "; " in text else one_name(text)


def _parse_years(text: str) -> list[range]:
    if text.strip().lower() == "none":
        return [range(NO_YEAR, NO_YEAR + 1)]
    if quoted := _QUOTED_YEAR.fullmatch(text):
        return [range(int(quoted[1]), int(quoted[1]) + 1)]
    found = _YEARS.fullmatch(text.strip())
    if not found:
        raise ValueError(f"should be like 2020, 2015-2020, 2015- or -2020, not {excerpt(text)}")
    first = int(found["first"] or -_LARGEST_YEAR)
    last = int(found["last"] or _LARGEST_YEAR) if found["dash"] else first
    if first > last:
        raise ValueError(f"{text} ends before it starts. Did you mean {last}-{first}?")
    return [range(first, last + 1)]


def _parse_pair(text: str) -> list[tuple[str, ...]]:
    parts = _PAIR.fullmatch(text)
    if not parts:
        raise ValueError(
            f"should be an axis, Codex's label and Gemma's, like {_EXAMPLE_PAIR}, not {excerpt(text)}"
        )
    axis = one_of(parts[1], AXES, "known axis")
    return [(axis, _parse_label(parts[2], axis), _parse_label(parts[3], axis))]


def _parse_label(text: str, axis: str) -> str:
    """Parse a label. One that we do not know, as from a new model, needs quotes to tell it from a typo."""
    with contextlib.suppress(ValueError):
        if text.startswith('"'):
            return str(json.loads(text))
    return one_of(text, AXES[axis], f"{axis} label")


def _parse_proportion(text: str) -> list[float]:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) <= 1:
            return [float(text)]
    raise ValueError(f"should be a number from 0 to 1, such as 0.5, not {excerpt(text)}")


def _parse_lane(text: str) -> list[str]:
    name = text.strip().lower()
    if not LANE_NAME.fullmatch(name):
        raise ValueError(f"should be {LANE_NAME_RULE}, not {excerpt(text)}")
    return [name]


def _parse_harvest(text: str) -> list[str]:
    return [sample_name(text) if text else ""]


def _parse_yes_or_no(text: str) -> list[bool]:
    word = text.strip().lower()
    if word not in ("yes", "no", "true", "false"):
        raise ValueError(f"should be yes or no, not {excerpt(text)}")
    return [word in ("yes", "true")]


def _parse_words(text: str) -> list[frozenset[str]]:
    if len(text) > MAX_NAME_LENGTH:
        raise ValueError(f"has {len(text):,} characters, which is over the limit of {MAX_NAME_LENGTH:,}")
    return readings_of(text) if text.strip() else []


def _parse_time(text: str) -> list[int]:
    try:
        time = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise ValueError(f"should be like 2027-01-12 or 2027-01-12T15:04Z, not {excerpt(text)}") from None
    return [round(1000 * time.replace(tzinfo=time.tzinfo or UTC).timestamp())]


def choice(placeholder: str, known: Collection[str], what: str) -> ValueKind:
    """Make the kind whose values are these names. An error calls each a `what`."""
    return ValueKind(placeholder, lambda text: [one_of(text, known, what)])


NAME: Final = ValueKind("NAME", one_name, key=folded, is_free_text=True)  # Compared as in the stats.
LISTED_NAME: Final = replace(NAME, parse=_parse_listed_names)
CODE: Final = replace(NAME, placeholder="CODE")
EXACT_NAME: Final = ValueKind("NAME", lambda text: [text], is_free_text=True)
YEARS: Final = ValueKind("YEARS", _parse_years, within, missing=NO_YEAR)
LABEL_PAIR: Final = ValueKind("AXIS:CODEX:GEMMA", _parse_pair)
MINIMUM: Final = ValueKind("0..1", _parse_proportion, at_least)
TIME: Final = ValueKind("TIME", _parse_time, at_least)
WORDS: Final = ValueKind("TEXT", _parse_words, has_words)
YES_OR_NO: Final = ValueKind("yes|no", _parse_yes_or_no)
LANE: Final = ValueKind("NAME", _parse_lane)
HARVEST: Final = ValueKind("NAME", _parse_harvest, is_free_text=True)
SAMPLE: Final = ValueKind("NAME", lambda text: [sample_name(text)])
