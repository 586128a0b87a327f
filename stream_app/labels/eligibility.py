"""Which of today's works a sample can speak for."""

from dataclasses import dataclass
from typing import Final

import numpy as np

from stream_app.accuracy.drift import MAX_DRIFT, after_the_draw, is_relabelled
from stream_app.accuracy.frame import works_like
from stream_app.accuracy.labels import MachineLabels
from stream_app.accuracy.plan import wanted_by
from stream_app.accuracy.sample import Design
from stream_app.accuracy.weighting import Flags, Numbers, Weights
from stream_app.catalog.columns import Mask, Slots
from stream_app.catalog.snapshot import Snapshot
from stream_app.errors import Failure
from stream_app.routing.routed import RoutedWork
from stream_app.triage.filters import Filters, Wanted
from stream_app.triage.result import ChangeKind, Route

_MOSTLY: Final = 0.5


@dataclass(frozen=True)
class Eligible:
    """The works that a sample stands for, and its own among them."""

    works: Mask
    places: Slots
    """The places in the sample of those of its works that are eligible."""
    slots: Slots
    """Their slots."""
    current: list[RoutedWork]
    """Their versions of today."""
    passing: Mask
    """The works that pass the sample's filters, under a model version that it saw. Some may be too new."""


def wanted_at_the_draw(design: Design, wanted: Wanted) -> Wanted:
    """Say which works a design was drawn from. `wanted` must have any list that it had. Raises `Failure`."""
    included = wanted.included if "include" in design.filters else None
    excluded = wanted.excluded if "exclude" in design.filters else frozenset()
    return wanted_by(design, Wanted(Filters(), included, excluded))


def find_eligible(snapshot: Snapshot, labels: MachineLabels, wanted: Wanted) -> Eligible:
    """Find the works that are like a sample's, which was drawn from the `wanted` ones.

    Raises `Failure` if too many of them were added or relabelled since the draw.
    """
    design = labels.sample.design
    place_of = {work.id: place for place, work in enumerate(labels.works)}
    drawn = snapshot.with_ids(place_of.keys())
    passing = works_like(snapshot, wanted, drawn) & snapshot.having("model_version", labels.model_versions)
    slots = np.flatnonzero(drawn & passing)
    current = [*snapshot.works(slots)]
    places = np.array([place_of[work.id] for work in current], np.intp)
    pairs = zip(current, places, strict=True)
    relabelled = np.array([is_relabelled(work, labels.works[place]) for work, place in pairs], bool)

    weights = Weights(labels.populations, np.bincount(labels.strata))
    strata = labels.strata[places]
    stands_for = weights.by_stratum[strata]
    is_later = _later(snapshot, design, passing, slots, stands_for * ~relabelled)
    # Dates do not show every change, so the number of works and the sample's own must tell of the rest.
    everywhere = labels.populations > 0
    remaining = weights.high(weights.share_of_strata(strata, np.ones(len(strata)), everywhere), everywhere)
    size = int(passing.sum())
    is_old: Flags = ~is_later[slots]
    changed = max(is_later.sum(), size - remaining * design.population) + stands_for @ (relabelled & is_old)
    drift = min(1.0, float(changed) / max(size, 1))
    if drift > MAX_DRIFT:
        raise Failure(
            f"The sample {design.name} cannot certify today's labels. Of the {size:,} works that pass its "
            f"filters, about {drift:.1%} were added or relabelled since it was drawn on "
            f"{design.time:%Y-%m-%d}, and the limit is {MAX_DRIFT:.0%}. Draw a new sample."
        )
    old = [work for work, is_kept in zip(current, is_old, strict=True) if is_kept]
    return Eligible(passing & ~is_later, places[is_old], slots[is_old], old, passing)


def _later(snapshot: Snapshot, design: Design, works: Mask, drawn: Slots, unchanged: Numbers) -> Mask:
    """Find the works whose dates show that they came or were relabelled after a draw.

    `unchanged` says how many unchanged works each of the `drawn` ones stands for. A restore or a policy dates
    old works anew, which shows as a kind of change that the unchanged works have had as well.
    """
    relabelled = snapshot.having("change", [ChangeKind.RELABELLED])
    relabelled &= after_the_draw(snapshot, design, "written")
    dated = works & (relabelled | after_the_draw(snapshot, design, "since"))
    later = dated.copy()
    moved = snapshot.having("moved_from", [*Route])
    for change in ChangeKind:
        changed = dated & snapshot.having("change", [change])
        for kind in (changed & moved, changed & ~moved):
            if unchanged @ kind[drawn] > _MOSTLY * kind.sum():
                later &= ~kind
    return later
