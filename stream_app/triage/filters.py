"""The filter language, in which lanes and commands say which works they want.

A work must match one value of each filter that is given. `FILTERS` defines every filter.
"""

import contextlib
import difflib
import functools
import json
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Final, NamedTuple, Protocol

from stream_app.policy.model import LANE_NAME, LANE_NAME_RULE
from stream_app.records.names import clean_text, institution_names
from stream_app.records.refusal import MAX_NAME_LENGTH, excerpt
from stream_app.records.retractions import Retractable, is_retracted
from stream_app.records.spelling import folded
from stream_app.records.vocabulary import AXES, FLAGS, HEADS, ReviewStatus
from stream_app.records.words import words_of
from stream_app.triage.meanings import REASONS
from stream_app.triage.result import Route, Triage, WarningCode

_YEARS: Final = re.compile(r"(?=.*[0-9])(?P<first>[0-9]{4})?(?P<dash> *[-–] *(?P<last>[0-9]{4})?)?")
_QUOTED_YEAR: Final = re.compile('"(-?[0-9]{1,10})"')  # A record's year can be 0, or 20200.
_LARGEST_YEAR: Final = 2**31
NO_YEAR: Final = _LARGEST_YEAR + 1  # No span of years reaches it.
_LABEL: Final = r'("(?:[^"\\]|\\.)*+"|[^:"]*+)'
_CELL: Final = re.compile(f"([^:]*+):{_LABEL}:{_LABEL}")
_PAIR: Final = "study_design:observational:design_other"
_CACHED_NAMES: Final = 2048
_CACHED_LENGTH: Final = 200
_SAMPLE_NAME: Final = re.compile("[A-Za-z0-9][A-Za-z0-9._-]{0,59}")
_PARTS: Final = ("prediction", "retraction")
# The filters by whose values works can be counted.
COUNTED_BY: Final = (
    *("year", "lang", "type", "field", "funder", "venue", "institution"),
    *("reason", "category", "lane", "model_version", "route", "warning", "status", "sample"),
)

Values = Mapping[str, Collection[Any]]  # What one work has, by filter.


class Described(Retractable, Protocol):
    """The members of a record that filters read. A `Work` has them, and so has a record on a route."""

    @property
    def year(self) -> float | None:
        """Data frames write 2015 as 2015.0."""

    @property
    def prediction(self) -> Any:
        """None, or a prediction with a `model_version`."""

    title: str | None
    venue: str | None
    ca_institutions: str | None
    funders: str | None
    lang: str | None
    type: str | None
    field: str | None


class BadFilter(ValueError):
    """A value that a filter does not take. The message names the filter as a flag."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"--{name.replace('_', '-')} {problem}")
        self.name, self.problem = name, problem


class Filters:
    """Some filters with their values, parsed from the user's text. Raises `BadFilter`."""

    def __init__(self, **given: Collection[object]) -> None:
        self.given = given
        self.wanted: dict[str, dict[Any, Any]] = {}
        """For each filter that is given, its values as they are compared, each with its spelling."""
        for name, texts in given.items():
            _, parse, _, key, _ = FILTERS[name]
            try:
                values = [value for text in texts for value in parse(str(text))]
            except ValueError as problem:
                raise BadFilter(name, str(problem)) from None
            if values:
                self.wanted[name] = {key(value) if key else value: value for value in values}
        self._tests = [(name, FILTERS[name].test, frozenset(keys)) for name, keys in self.wanted.items()]

    def __bool__(self) -> bool:
        return bool(self.wanted)

    def admit(self, work: Described, triage: Triage, **beside: object) -> bool:
        """Whether a work passes every filter. `beside` has its `since` and `status`, where they are known."""
        known = {name: (value,) for name, value in beside.items() if value is not None}
        return self.accept({**values_of(work, triage, self.wanted), **known})

    def accept(self, values: Values) -> bool:
        """Like `admit`, for a work whose values are at hand."""
        for name, test, wanted in self._tests:  # noqa: SIM110 (`all` with a generator is slower)
            if not test(wanted, values[name]):
                return False
        return True


@dataclass(frozen=True)
class Wanted:
    """The works that a command is asked for: those that pass its filters, and that its lists of ids allow."""

    filters: Filters
    included: Set[str] | None = None
    excluded: Set[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.filters or self.excluded) or self.included is not None

    @property
    def lanes(self) -> list[str]:
        """The values of the `lane` filter."""
        return [*self.filters.wanted.get("lane", ())]

    def in_any_lane(self) -> "Wanted":
        """The same without the `lane` filter, for reading a lane's own topic."""
        return replace(self, filters=Filters(**self.filters.given | {"lane": ()}))

    def among(self, ids: Set[str]) -> "Wanted":
        """The same with the ids of its samples in place of the `sample` filter, for use without a catalog."""
        included = ids if self.included is None else ids & self.included
        return Wanted(Filters(**self.filters.given | {"sample": ()}), included, self.excluded)

    def admit(self, work_id: str, work: Described, triage: Triage, **beside: object) -> bool:
        """Whether a work is wanted."""
        is_listed = work_id not in self.excluded and (self.included is None or work_id in self.included)
        return is_listed and self.filters.admit(work, triage, **beside)


def values_of(work: Described, triage: Triage, names: Iterable[str]) -> Values:
    """Read what a work has for each of these filters, in the form in which it is compared."""
    values: dict[str, Collection[Any]] = {}
    for name in names:
        _, _, read, key, _ = FILTERS[name]
        values[name] = list(map(key, read(work, triage))) if key else read(work, triage)
    return values


def one_of(text: str, known: Collection[str], what: str) -> str:
    """Return the known name that `text` spells, or raise ValueError with a suggestion."""
    if (name := re.sub("[- ]", "_", text.strip().lower())) in known:
        return name
    raise ValueError(f"{excerpt(text)} is not a {what}. {suggestion(name, known)}")


def counted_by(text: str) -> str:
    """Return the one of `COUNTED_BY` that `text` names, or raise ValueError with a suggestion."""
    return one_of("lang" if text.lower() == "language" else text, COUNTED_BY, "field to count by")


def sample_name(text: str) -> str:
    """Return a name that a sample can have, or raise ValueError."""
    if not _SAMPLE_NAME.fullmatch(name := text.strip()):
        rule = "up to 60 letters, digits, dots, dashes and underscores, starting with a letter or a digit"
        raise ValueError(f"should be {rule}, not {excerpt(text)}")
    return name


def suggestion(name: str, known: Collection[str]) -> str:
    """Suggest the known name that is closest to a mistaken one, or else list them all."""
    part = name[:MAX_NAME_LENGTH]
    closest = difflib.get_close_matches(part, known, n=1) or [each for each in known if part and part in each]
    return f"Did you mean {' or '.join(closest)}?" if closest else f"Choose from {', '.join(known)}."


def _parse_years(text: str) -> list[range]:
    if text.strip().lower() == "none":
        return [range(NO_YEAR, NO_YEAR + 1)]
    if odd := _QUOTED_YEAR.fullmatch(text):
        return [range(int(odd[1]), int(odd[1]) + 1)]
    if not (found := _YEARS.fullmatch(text.strip())):
        raise ValueError(f"should be like 2020, 2015-2020, 2015- or -2020, not {excerpt(text)}")
    first = int(found["first"] or -_LARGEST_YEAR)
    last = int(found["last"] or _LARGEST_YEAR) if found["dash"] else first
    if first > last:
        raise ValueError(f"{text} ends before it starts. Did you mean {last}-{first}?")
    return [range(first, last + 1)]


def _parse_pair(text: str) -> list[tuple[str, ...]]:
    if not (parts := _CELL.fullmatch(text)):
        raise ValueError(f"should be an axis, Codex's label and Gemma's, like {_PAIR}, not {excerpt(text)}")
    axis = one_of(parts[1], AXES, "known axis")
    return [(axis, _parse_label(parts[2], axis), _parse_label(parts[3], axis))]


def _parse_label(text: str, axis: str) -> str:
    """A new model can bring labels that we do not know. Quotation marks tell one of those from a slip."""
    with contextlib.suppress(ValueError):
        if text.startswith('"'):
            return str(json.loads(text))
    return one_of(text, AXES[axis], f"{axis} label")


def _parse_priority(text: str) -> list[float]:
    with contextlib.suppress(ValueError):
        if 0 <= (priority := float(text)) <= 1:
            return [priority]
    raise ValueError(f"should be a number from 0 to 1, such as 0.5, not {excerpt(text)}")


def _parse_lane(text: str) -> list[str]:
    if not LANE_NAME.fullmatch(name := text.strip().lower()):
        raise ValueError(f"should be {LANE_NAME_RULE}, not {excerpt(text)}")
    return [name]


def _parse_search(text: str) -> list[frozenset[str]]:
    if len(text) > MAX_NAME_LENGTH:
        raise ValueError(f"has {len(text):,} characters, which is over the limit of {MAX_NAME_LENGTH:,}")
    return [frozenset(words_of(text))] if text.strip() else []


def _parse_time(text: str) -> list[int]:
    try:
        time = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise ValueError(f"should be like 2027-01-12 or 2027-01-12T15:04Z, not {excerpt(text)}") from None
    return [round(1000 * time.replace(tzinfo=time.tzinfo or UTC).timestamp())]


def _heads_given(_: Described, triage: Triage) -> Sequence[str]:
    if (consensus := triage.consensus) is None:
        return ()
    found = triage.disagreement
    agreed_flags = [flag for flag in FLAGS if getattr(consensus, flag)]
    given = (*consensus.categories, *agreed_flags, *(found.contested or ()), *(found.unconfirmed or ()))
    return [head for head in HEADS if head in given] if given else ()


def _pairs(_: Described, triage: Triage) -> list[tuple[str, str, str]]:
    axes = triage.disagreement.axes
    return [(name, (axis := getattr(axes, name)).codex, axis.gemma) for name in AXES] if axes else []


def _parts(work: Described, _: Triage) -> Sequence[str]:
    return ("prediction",) * bool(work.prediction) + ("retraction",) * is_retracted(work)


def _whole(text: str | None) -> Sequence[str]:
    return (clean_text(text or ""),)


def _listed(text: str | None) -> Sequence[str]:
    return institution_names(text) or ("",)


def _overlap(wanted: frozenset[Any], values: Collection[Any]) -> bool:
    return not wanted.isdisjoint(values)


def _reaches(floors: frozenset[float], values: Collection[float]) -> bool:
    return any(value >= min(floors) for value in values)


class Filter(NamedTuple):
    """One filter: how its values are parsed, what a work has for it, and how the two are compared."""

    keeps: str
    parse: Callable[[str], Iterable[Hashable]]
    read: Callable[[Described, Triage], Collection[Any]]
    key: Callable[[Any], Hashable] | None = None
    test: Callable[[frozenset[Any], Collection[Any]], bool] = _overlap


def _by_name(keeps: str, member: str, split: Callable[[str | None], Sequence[str]]) -> Filter:
    """A filter on names, which are compared as in the stats. An empty name stands for having none."""
    cached = functools.lru_cache(_CACHED_NAMES)(split)

    def read(work: Described, _: Triage) -> Sequence[str]:
        text = getattr(work, member)
        return split(text) if text and len(text) > _CACHED_LENGTH else cached(text)

    # One name can end in a semicolon, which `split` would take for a list's.
    return Filter(keeps, lambda text: split(text) if "; " in text else _whole(text), read, folded)


def _among(known: Collection[str], what: str) -> Callable[[str], list[str]]:
    return lambda text: [one_of(text, known, what)]


FILTERS: Final[Mapping[str, Filter]] = {
    "reason": Filter("with this reason", _among(REASONS, "reason"), lambda _, triage: triage.reasons),
    "venue": _by_name("of this venue, as `stats` names it", "venue", _whole),
    "institution": _by_name("of this institution", "ca_institutions", _listed),
    "year": Filter(
        "of 2020, 2015-2020, 2015-, -2020 or none",
        _parse_years,
        lambda work, _: (NO_YEAR if work.year is None else int(work.year),),
        test=lambda spans, years: any(year in span for year in years for span in spans),
    ),
    "funder": _by_name("of this funder", "funders", _listed),
    "lang": _by_name("in this language, such as fr", "lang", _whole),
    "type": _by_name("of this type, such as article", "type", _whole),
    "field": _by_name("in this field, such as Medicine", "field", _whole),
    "category": Filter("to which either teacher gave this head", _among(HEADS, "head"), _heads_given),
    "pair": Filter("with these two labels on an axis", _parse_pair, _pairs),
    "min_priority": Filter(
        "with this priority or more",
        _parse_priority,
        lambda _, triage: () if triage.priority is None else (triage.priority,),
        test=_reaches,
    ),
    # The rest are not for lanes.
    "route": Filter("on this route", _among([*Route], "route"), lambda _, triage: (triage.route,)),
    "lane": Filter("in this lane", _parse_lane, lambda _, triage: triage.lanes),
    "warning": Filter(
        "with this warning", _among([*WarningCode], "warning"), lambda _, triage: triage.warnings
    ),
    "model_version": Filter(
        "labelled by this model",
        lambda text: [text],
        lambda work, _: (work.prediction.model_version if work.prediction else "",),
    ),
    "has": Filter("with a prediction, or a retraction", _among(_PARTS, "part that a work has"), _parts),
    "search": Filter(
        "whose title has all these words",
        _parse_search,
        lambda work, _: words_of(work.title),
        test=lambda searches, words: any(search and search.issubset(words) for search in searches),
    ),
    # A record says none of these, so `Filters.admit` is told.
    "since": Filter(
        "that came to their route at this time or later", _parse_time, lambda *_: (), test=_reaches
    ),
    "status": Filter("with this review status", _among([*ReviewStatus], "review status"), lambda *_: ()),
    "sample": Filter("in this sample", lambda text: [sample_name(text)], lambda *_: ()),
}
