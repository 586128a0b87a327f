"""Testing works against the filters that someone gave. A work must match one value of each filter."""

from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from stream_app.records.references import Doi, Reference, doi_key
from stream_app.records.vocabulary import Choices
from stream_app.triage.filters.definitions import FILTERS, Filterable
from stream_app.triage.filters.questions import check_term
from stream_app.triage.result import Triage

WorkValues = Mapping[str, Collection[Any]]  # What one work has, by filter.


class BadFilter(ValueError):
    """A value that a filter does not take. The message names the filter as a flag."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"--{FILTERS[name].option} {problem}")
        self.name = name
        self.problem = problem


class Filters:
    """Some filters with their values, parsed from the user's text. Raises `BadFilter`."""

    def __init__(self, **given: Collection[object]) -> None:
        self.given = given
        self.wanted: dict[str, dict[Any, Any]] = {}
        """For each filter that is given, its values as they are compared, each with its spelling."""
        for name, texts in given.items():
            kind = FILTERS[name].kind
            try:
                values = [value for text in texts for value in kind.parse(str(text))]
            except ValueError as problem:
                raise BadFilter(name, str(problem)) from None
            if values:
                self.wanted[name] = {kind.key(value) if kind.key else value: value for value in values}
        self._tests = [
            (name, FILTERS[name].kind.matches, frozenset(keys)) for name, keys in self.wanted.items()
        ]

    def __bool__(self) -> bool:
        return bool(self.wanted)

    def check_answers(self, choices: Choices) -> None:
        """Raise `BadFilter` if the `answer` filter has a value that is not among a guide's `choices`."""
        for term in self.wanted.get("answer", ()):
            try:
                check_term(term, choices)
            except ValueError as problem:
                raise BadFilter("answer", str(problem)) from None

    def admit(self, work: Filterable, triage: Triage, **outside: Any) -> bool:
        """Whether a work passes every filter. `outside` has the values that its record lacks, by filter."""
        known = {
            name: value if FILTERS[name].is_multivalued else (value,)
            for name, value in outside.items()
            if value is not None
        }
        return self.admit_values({**values_of(work, triage, self.wanted), **known})

    def admit_values(self, values: WorkValues) -> bool:
        """Whether a work with these values passes every filter."""
        for name, matches, wanted in self._tests:  # noqa: SIM110 (`all` with a generator is slower)
            if not matches(wanted, values[name]):
                return False
        return True


@dataclass(frozen=True)
class Wanted:
    """The works that a command is asked for: those that pass its filters, and that its lists allow."""

    filters: Filters
    included: Set[Reference] | None = None
    excluded: Set[Reference] = frozenset()
    drawn: Set[str] | None = None
    """The ids that `among` put in place of the `sample` filter. Only `admit` reads them."""

    def __bool__(self) -> bool:
        return bool(self.filters or self.excluded) or self.included is not None or self.drawn is not None

    @property
    def lanes(self) -> list[str]:
        """The values of the `lane` filter."""
        return [*self.filters.wanted.get("lane", ())]

    def in_any_lane(self) -> "Wanted":
        """Return a copy without the `lane` filter, for reading a lane's own topic."""
        return replace(self, filters=Filters(**self.filters.given | {"lane": ()}))

    def among(self, ids: Set[str]) -> "Wanted":
        """Return a copy with these ids in place of the `sample` filter, so that it needs no catalog."""
        return replace(self, filters=Filters(**self.filters.given | {"sample": ()}), drawn=ids)

    def admit(self, work_id: str, work: Filterable, triage: Triage, **outside: object) -> bool:
        """Whether a work is wanted. `outside` is as for `Filters.admit`."""
        if self.drawn is not None and work_id not in self.drawn:
            return False
        if work_id in self.excluded or _has_doi(work, self._excluded_dois):
            return False
        is_listed = self.included is None or work_id in self.included or _has_doi(work, self._included_dois)
        return is_listed and self.filters.admit(work, triage, **outside)

    @cached_property
    def _included_dois(self) -> set[str]:
        return _dois_in(self.included or ())

    @cached_property
    def _excluded_dois(self) -> set[str]:
        return _dois_in(self.excluded)


def _dois_in(references: Iterable[Reference]) -> set[str]:
    return {spelling for each in references if isinstance(each, Doi) for spelling in each}


def _has_doi(work: Filterable, dois: Set[str]) -> bool:
    return bool(dois) and doi_key(work.doi) in dois


def values_of(work: Filterable, triage: Triage, names: Iterable[str]) -> WorkValues:
    """Read what a work has for each of these filters, in the form in which it is compared."""
    values: dict[str, Collection[Any]] = {}
    for name in names:
        definition = FILTERS[name]
        found = definition.read(work, triage)
        key = definition.kind.key
        values[name] = list(map(key, found)) if key else found
    return values
