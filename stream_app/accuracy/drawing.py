"""Samples and the catalog: dividing works into strata, drawing from each, and completing a sample's sheet."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.accuracy.plan import Split, lot, stratum_name, value_name
from stream_app.accuracy.sample import Design, Sample, SampledWork
from stream_app.catalog import terms
from stream_app.catalog.columns import Mask, Slots
from stream_app.catalog.snapshot import Snapshot, blind_rank
from stream_app.routing.route import RoutedWork
from stream_app.triage.filters import Filters, Wanted
from stream_app.triage.result import Route


class Frame:
    """The works that a sample is drawn from, each in its stratum."""

    def __init__(self, snapshot: Snapshot, works: Mask, splits: Sequence[Split]) -> None:
        self._snapshot, self._slots = snapshot, np.flatnonzero(works)
        divided = [_divide(snapshot, self._slots, split) for split in splits]
        self._strata = examples = np.zeros(len(self._slots), np.intp)
        for parts, names in divided:
            crossed = self._strata * len(names) + parts
            _, examples, self._strata = np.unique(crossed, return_index=True, return_inverse=True)
        self._names = [
            stratum_name(splits, [names[parts[example]] for parts, names in divided]) for example in examples
        ]

    def sizes(self, route: Route | None = None) -> dict[str, int]:
        """Count each stratum's works, or those of them that are on one route."""
        strata = self._strata[self._snapshot.having("route", [route])[self._slots]] if route else self._strata
        return dict(zip(self._names, np.bincount(strata, minlength=len(self._names)).tolist(), strict=True))

    def draw(self, design: Design) -> Sample:
        """Draw the sample of a design, which must have this frame's strata."""
        snapshot, by_name = self._snapshot, {stratum.name: stratum for stratum in design.strata}
        strata = [by_name[name] for name in self._names]
        lots = np.fromiter((lot(design.seed, each) for each in snapshot.ids(self._slots)), np.uint64)
        order = np.lexsort([lots, self._strata])
        starts = np.cumsum([0, *(stratum.population for stratum in strata)])
        stratum_of = {
            int(slot): stratum
            for stratum, start in zip(strata, starts, strict=False)
            for slot in self._slots[order[start : start + stratum.size]]
        }
        slots = snapshot.shuffled(np.array([*stratum_of], np.intp))
        works = []
        for slot, work in zip(slots.tolist(), snapshot.works(slots), strict=True):
            name, population, size = msgspec.structs.astuple(stratum_of[slot])
            route, record = work.fields.triage.route, msgspec.Raw(work.value)
            works.append(SampledWork(design.draw, work.id, route, name, size / population, record))
        return Sample(design, works)


def sheet_of(
    snapshot: Snapshot, samples: Sequence[Sample], scope: Filters, wanted: Wanted
) -> list[RoutedWork]:
    """List the wanted works of some samples, shuffled, as they were drawn and with any fetched abstracts."""
    stored = {work.id: work for sample in samples for work in sample.works}
    wanted = wanted.among(stored.keys())
    for name in wanted.filters.wanted:
        snapshot.check_right_to(name)
    works = (snapshot.completed(stored[work_id].routed()) for work_id in sorted(stored, key=blind_rank))
    return [
        work
        for work in works
        if scope.admit(work.fields, triage := work.fields.triage)
        and wanted.admit(work.id, work.fields, triage, since=work.since, status=work.status)
    ]


def _divide(snapshot: Snapshot, slots: Slots, split: Split) -> tuple[NDArray[np.intp], list[str | None]]:
    """Give each work the number of its part, and name the parts."""
    if split.filters:
        sides: list[str | None] = [split.side(is_kept=False), split.side(is_kept=True)]
        return snapshot.passing(split.filters)[slots].astype(np.intp), sides
    values = snapshot.by_slot(split.field, 0)[slots].astype(np.intp)
    numbers, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    firsts = terms.first_spellings(snapshot.database, split.field)  # The spellings of one name are one part.
    _, parts = np.unique([firsts.get(number, number) for number in numbers.tolist()], return_inverse=True)
    spellings, uses = (
        terms.spellings_of(snapshot.database, numbers.tolist()),
        defaultdict[int, dict[str, int]](dict),
    )
    for part, number, count in zip(parts.tolist(), numbers.tolist(), counts.tolist(), strict=True):
        uses[part][spellings[number]] = count
    return parts[places], [value_name(split.field, uses[part]) for part in range(len(uses))]
