"""Every filter, defined once.

The commands' flags, the HTTP parameters, a lane's settings, the catalog's columns and the reference page all
derive from `FILTERS`. A new filter on a work's record needs only an entry there.
"""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from typing import Any, Final, Protocol

from stream_app.records.retractions import Retractable, is_retracted
from stream_app.records.vocabulary import AXES, HEADS, ReviewStatus
from stream_app.records.words import words_of
from stream_app.triage.filters import kinds, questions
from stream_app.triage.meanings import REASONS
from stream_app.triage.result import ChangeKind, Route, Triage, WarningCode, yes_votes

_CACHED_NAMES: Final = 2048
_CACHED_LENGTH: Final = 200


class Filterable(Retractable, Protocol):
    """The members of a record that filters read. A `Work` has them, and so has a record on a route."""

    @property
    def year(self) -> float | None:
        """A float, because data frames write 2015 as 2015.0."""

    @property
    def prediction(self) -> Any:
        """None, or a prediction with a `model_version`."""

    title: str | None
    doi: str | None


_Reader = Callable[[Filterable, Triage], Collection[Any]]


class Origin(Enum):
    """Where a work's values for a filter come from."""

    RECORD = auto()
    """The record and its triage."""
    HEADER = auto()
    """A header of the routed message, which `RoutedWork` holds under the filter's name."""
    TOPIC = auto()
    """Another topic than the routes, which `catalog.additions` follows."""


@dataclass(frozen=True)
class Filter:
    """The definition of one filter."""

    name: str
    keeps: str
    """The end of its help, which starts with "Only works"."""
    kind: kinds.ValueKind
    read: _Reader = lambda _work, _triage: ()
    """Returns a work's values, if their origin is the record."""
    _: KW_ONLY
    origin: Origin = Origin.RECORD
    for_lanes: bool = False
    is_countable: bool = True
    """Whether works can be counted and stratified by their values."""
    is_multivalued: bool = False
    """Whether a work can have several values."""
    http_name: str | None = None

    @property
    def option(self) -> str:
        """Its flag, without the two dashes."""
        return self.name.replace("_", "-")

    @property
    def parameter(self) -> str:
        """Its query parameter."""
        return self.http_name or self.name


def _names_in(member: str, split: Callable[[str | None], Sequence[str]] = kinds.one_name) -> _Reader:
    """Make a reader of the names in one member. Cleaning a name is slow, and most names recur."""
    cached = functools.lru_cache(_CACHED_NAMES)(split)

    def read(work: Filterable, _: Triage) -> Sequence[str]:
        text = getattr(work, member)
        return split(text) if text and len(text) > _CACHED_LENGTH else cached(text)

    return read


def _agreed_labels(work: Filterable, triage: Triage) -> Sequence[int]:
    prediction = work.prediction
    return (
        (questions.agreed_labels(prediction.model_version, triage),)
        if prediction and triage.consensus
        else ()
    )


def _label_pairs(_: Filterable, triage: Triage) -> list[tuple[str, str, str]]:
    axes = triage.disagreement.axes
    return [(name, (axis := getattr(axes, name)).codex, axis.gemma) for name in AXES] if axes else []


def _route_left(_: Filterable, triage: Triage) -> Sequence[Route]:
    previous = triage.previous_route
    return () if previous is None or previous is triage.route else (previous,)


# A policy's id depends on the order of the filters for lanes. A new one can go anywhere, but none may move.
_DEFINITIONS: Final = (
    Filter(
        "reason",
        "with this reason",
        kinds.choice("NAME", REASONS, "reason"),
        lambda _, triage: triage.reasons,
        for_lanes=True,
        is_multivalued=True,
    ),
    Filter("venue", "of this venue, as `stats` names it", kinds.NAME, _names_in("venue"), for_lanes=True),
    Filter(
        "institution",
        "of this institution",
        kinds.LISTED_NAME,
        _names_in("ca_institutions", kinds.listed_names),
        for_lanes=True,
        is_multivalued=True,
    ),
    Filter(
        "year",
        "of 2020, 2015-2020, 2015-, -2020 or none",
        kinds.YEARS,
        lambda work, _: (kinds.NO_YEAR if work.year is None else int(work.year),),
        for_lanes=True,
    ),
    Filter(
        "funder",
        "of this funder",
        kinds.LISTED_NAME,
        _names_in("funders", kinds.listed_names),
        for_lanes=True,
        is_multivalued=True,
    ),
    Filter("lang", "in this language, such as fr", kinds.CODE, _names_in("lang"), for_lanes=True),
    Filter("type", "of this type, such as article", kinds.NAME, _names_in("type"), for_lanes=True),
    Filter("field", "in this field, such as Medicine", kinds.NAME, _names_in("field"), for_lanes=True),
    Filter(
        "category",
        "to which either teacher gave this head",
        kinds.choice("HEAD", HEADS, "head"),
        lambda _, triage: yes_votes(triage),
        for_lanes=True,
        is_multivalued=True,
    ),
    Filter(
        "label",
        "to which both teachers gave this label, as in genre=review or metaresearch=yes",
        questions.LABEL,
        _agreed_labels,
        for_lanes=True,
        is_countable=False,
    ),
    Filter(
        "pair",
        "with these two labels on an axis. Put an unknown label in double quotes",
        kinds.LABEL_PAIR,
        _label_pairs,
        for_lanes=True,
        is_countable=False,
        is_multivalued=True,
    ),
    Filter(
        "min_priority",
        "with this priority or more",
        kinds.MINIMUM,
        lambda _, triage: () if triage.priority is None else (triage.priority,),
        for_lanes=True,
        is_countable=False,
    ),
    Filter(
        "route", "on this route", kinds.choice("ROUTE", [*Route], "route"), lambda _, triage: (triage.route,)
    ),
    Filter("lane", "in this lane", kinds.LANE, lambda _, triage: triage.lanes, is_multivalued=True),
    Filter(
        "warning",
        "with this warning",
        kinds.choice("CODE", [*WarningCode], "warning"),
        lambda _, triage: triage.warnings,
        is_multivalued=True,
    ),
    Filter(
        "model_version",
        "labelled by exactly this model. The empty name keeps those with no prediction",
        kinds.EXACT_NAME,
        lambda work, _: (work.prediction.model_version if work.prediction else "",),
    ),
    Filter(
        "has",
        "with a prediction, or a retraction",
        kinds.choice("PART", ("prediction", "retraction"), "part that a work has"),
        lambda work, _: ("prediction",) * bool(work.prediction) + ("retraction",) * is_retracted(work),
        is_countable=False,
        is_multivalued=True,
    ),
    Filter(
        "search",
        "whose title has all these words. End one with * to match its start",
        kinds.WORDS,
        lambda work, _: words_of(work.title),
        is_countable=False,
        is_multivalued=True,
        http_name="q",
    ),
    Filter(
        "since",
        "that came to their route at this time or later",
        kinds.TIME,
        origin=Origin.HEADER,
        is_countable=False,
    ),
    Filter(
        "harvest",
        "whose current version came in this harvest. The empty name keeps those that are in none",
        kinds.HARVEST,
        origin=Origin.HEADER,
    ),
    Filter(
        "change",
        "whose latest change was of this kind: new, relabelled, metadata or policy",
        kinds.choice("KIND", [*ChangeKind], "kind of change"),
        origin=Origin.HEADER,
        is_countable=False,
    ),
    Filter(
        "moved_from",
        "whose latest change moved them from this route",
        kinds.choice("ROUTE", [*Route], "route"),
        _route_left,
        is_countable=False,
    ),
    Filter(
        "status",
        "with this review status",
        kinds.choice("STATUS", [*ReviewStatus], "review status"),
        origin=Origin.TOPIC,
    ),
    Filter(
        "answer",
        "with this resolved answer from people, as in metaresearch=yes. An unresolved question has unsure",
        questions.ANSWER,
        origin=Origin.TOPIC,
        is_multivalued=True,
    ),
    Filter(
        "retitled",
        "that people judged, and whose title has changed since, or has not",
        kinds.YES_OR_NO,
        origin=Origin.TOPIC,
        is_countable=False,
    ),
    Filter("sample", "in this sample", kinds.SAMPLE, origin=Origin.TOPIC, is_multivalued=True),
)
FILTERS: Final[Mapping[str, Filter]] = {each.name: each for each in _DEFINITIONS}
COUNTED_BY: Final = tuple(each.name for each in _DEFINITIONS if each.is_countable)
FROM_VERDICTS: Final = frozenset({"status", "answer", "retitled"})
"""The filters that read the reviewed topic."""


def filter_among(text: str, names: Collection[str], what: str) -> str:
    """Return the one of some filters' names that `text` spells, or raise ValueError with a suggestion."""
    return kinds.one_of("lang" if text.lower() == "language" else text, names, what)


def counted_by(text: str) -> str:
    """Return the one of `COUNTED_BY` that `text` spells, or raise ValueError with a suggestion."""
    return filter_among(text, COUNTED_BY, "field to count by")
