"""A sample's works by their values of a field, or by periods of years."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Final

import numpy as np

from stream_app.accuracy.descriptions import domain_title
from stream_app.accuracy.figures import Domain
from stream_app.accuracy.labels import MachineLabels
from stream_app.accuracy.plan import STRATUM, YEAR, Split, value_name
from stream_app.accuracy.request import BadRequest
from stream_app.accuracy.survey import Group
from stream_app.records.refusal import excerpt
from stream_app.triage.filters import FILTERS, suggestion
from stream_app.triage.filters.kinds import NO_YEAR

MAX_DOMAINS: Final = 100

_NO_VALUE: Final = "none"


class Domains:
    """The domains into which a split divides a sample. A work with several values is in several."""

    def __init__(self, labels: MachineLabels, by: Split, years: int = 1) -> None:
        """`years` is the length of a period. Each starts at a multiple of it."""
        self._labels = labels
        self.by = by
        self._years = years
        members = defaultdict[Hashable, list[int]](list)
        spellings = defaultdict[Hashable, Counter[str]](Counter)
        filters = by.filters
        for index, (sampled, work) in enumerate(zip(labels.sample.works, labels.works, strict=True)):
            found: dict[Hashable, object]
            if filters:
                side = by.side(is_kept=filters.admit(work.fields, work.fields.triage))
                found = {side: side}
            elif by.field == STRATUM:
                found = {sampled.stratum: sampled.stratum}
            else:
                values = FILTERS[by.field].read(work.fields, work.fields.triage)
                key_of = FILTERS[by.field].kind.key
                found = {key_of(value) if key_of else value: value for value in values}
                if by == YEAR and NO_YEAR not in values:
                    found = dict(_period(year, years) for year in values)
            for key, value in found.items():
                members[key].append(index)
                spellings[key][str(value)] += 1
        self._keys = {value_name(by.field, spellings[key]): key for key in members}
        self._members = {name: members[key] for name, key in self._keys.items()}

    def shown(self, also: Domain | None = None) -> list[Domain]:
        """List the commonest domains, and `also` this one. Years and strata come in their order."""
        names = sorted(self._members, key=lambda name: (-len(self._members[name]), name or ""))
        names = [*dict.fromkeys([*names[:MAX_DOMAINS], *([also.name] if also else [])])]
        if self.by == YEAR:
            names.sort(key=lambda name: (name is None, self._keys[name]))
        elif self.by.field == STRATUM:
            names.sort(key=str)
        return [*map(self._domain, names)]

    def cautions(self) -> list[str]:
        """Say so if some domains are not shown."""
        count = len(self._members)
        if count <= MAX_DOMAINS:
            return []
        return [f"Only the {MAX_DOMAINS} commonest of the sample's {count:,} values have figures."]

    def named(self, text: str) -> Domain:
        """Find the domain that a user means by a name, a title or `none`. Raises `BadRequest`."""
        known = {_NO_VALUE if name is None else name: name for name in self._members}
        titles = {self._title(name): name for name in self._members}
        wanted = text.strip().casefold()
        for spelling, name in (*known.items(), *titles.items()):
            if spelling.casefold() == wanted:
                return self._domain(name)
        some = [each.name or _NO_VALUE for each in self.shown()]
        what = "period" if self.by == YEAR else "value"
        hint = f"Choose from {', '.join(some)}." if self.by == YEAR else suggestion(text, some)
        raise BadRequest(
            "against", f"{excerpt(text)} is no {what} of the sample's works. {hint if some else ''}".rstrip()
        )

    def is_whole_period(self, name: str | None) -> bool:
        """Whether a domain is a period that lies within the frame's first and last year."""
        return len(self._years_of(name) or ()) == self._years

    def group(self, name: str | None) -> Group:
        """Give a domain's works, and the strata that can have any."""
        works = np.zeros(len(self._labels.works), bool)
        works[self._members[name]] = True
        within = [split for split in self._labels.splits if self._is_within(name, split)]
        if self.by == Split("category") and name:
            within += self._labels.splits_of_a_yes(name)
        return self._labels.group(works, within)

    def _is_within(self, name: str | None, split: Split) -> bool:
        """Whether a work's being in a domain tells which sides of a split it can be on."""
        by = self.by
        if by.field == STRATUM or by == split:
            return True
        if by.field != split.field or split.value is None:
            return by.field == split.field
        kept = split.filters.wanted[by.field]
        if years := self._years_of(name):  # A period may lie on both sides.
            return len({any(year in each for each in kept.values()) for year in years}) == 1
        return by.value is None and (self._keys[name] in kept or not FILTERS[by.field].is_multivalued)

    def _domain(self, name: str | None) -> Domain:
        return Domain(name, self._title(name), len(self._members[name]))

    def _title(self, name: str | None) -> str:
        if years := self._years_of(name):
            return f"{years[0]}–{years[-1]}" if len(years) > 1 else str(years[0])
        return domain_title(self.by, name, self._labels.sample.design.stratified_by)

    def _years_of(self, name: str | None) -> range | None:
        """The years of a period, as far as the frame has works. None for any other domain."""
        start = self._keys[name]
        if self.by != YEAR or name is None or not isinstance(start, int):
            return None
        end = start + self._years
        first, last = self._labels.sample.design.years or (start, end)
        in_frame = range(max(start, first), min(end, last + 1))
        return in_frame or range(start, end)  # An extension can bring a work of a later year.


def _period(year: int, years: int) -> tuple[int, str]:
    first = year - year % years
    return first, f"{first}-{first + years - 1}" if years > 1 else str(first)
