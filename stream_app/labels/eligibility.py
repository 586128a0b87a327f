"""Which of today's works a sample can speak for."""

import math
from dataclasses import dataclass
from itertools import compress
from typing import Final

import numpy as np

from stream_app.accuracy.drift import MAX_DRIFT, after_the_draw, is_relabelled
from stream_app.accuracy.frame import works_like
from stream_app.accuracy.labels import MachineLabels
from stream_app.accuracy.plan import wanted_by
from stream_app.accuracy.sample import Design
from stream_app.accuracy.weighting import Weights
from stream_app.catalog.columns import Mask, Slots
from stream_app.catalog.snapshot import Snapshot
from stream_app.errors import Failure
from stream_app.routing.routed import RoutedWork
from stream_app.triage.filters import Filters, Wanted

_SET_BY_THE_POLICY: Final = frozenset({"route", "reason", "lane", "min_priority"})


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
    strangers: int
    """By the number of `works`, at least so many had no chance to be drawn, though no date shows which."""
    has_hidden_relabelling: bool
    """Whether some of `works` may have other labels than at the draw."""


def find_eligible(snapshot: Snapshot, labels: MachineLabels, lists: Wanted) -> Eligible:
    """Find the works that are like a sample's. `lists` must have any list of ids that it was drawn with.

    Raises `Failure` if it does not, or if too many works were added or relabelled since the draw.
    """
    design = labels.sample.design
    included = lists.included if "include" in design.filters else None
    excluded = lists.excluded if "exclude" in design.filters else frozenset()
    wanted = wanted_by(design, Wanted(Filters(), included, excluded))
    place_of = {work.id: place for place, work in enumerate(labels.works)}
    drawn = snapshot.with_ids(place_of.keys())
    passing = works_like(snapshot, wanted, drawn) & snapshot.having("model_version", labels.model_versions)
    slots = np.flatnonzero(drawn & passing)
    current = [*snapshot.works(slots)]
    places = np.array([place_of[work.id] for work in current], np.intp)
    pairs = zip(current, places, strict=True)
    relabelled = np.array([is_relabelled(work, labels.works[place]) for work, place in pairs], bool)

    is_later = passing & after_the_draw(snapshot, design, "labelled")
    if not _SET_BY_THE_POLICY.isdisjoint(design.filters):
        is_later |= passing & after_the_draw(snapshot, design, "since")
    # Routing the whole input again dates every work anew, which shows in the sample's own.
    are_dates_lost = 2 * int(np.count_nonzero(is_later[slots] & ~relabelled)) > len(slots)
    if are_dates_lost:
        is_later[:] = False
    works = passing & ~is_later
    is_kept = works[slots]

    # What the dates do not show, the number of works and the sample's own must tell.
    weights = Weights(labels.populations, np.bincount(labels.strata))
    strata = labels.strata[places[is_kept]]
    anywhere = labels.populations > 0
    share_left = weights.high(weights.share_of_strata(strata, np.ones(len(strata)), anywhere), anywhere)
    strangers = max(0, int(works.sum()) - math.ceil(share_left * design.population))
    hidden = float(weights.by_stratum[strata] @ relabelled[is_kept])
    _check_drift(design, int(is_later.sum()) + strangers + hidden, int(passing.sum()))
    kept = [*compress(current, is_kept)]
    return Eligible(
        works, places[is_kept], slots[is_kept], kept, passing, strangers, are_dates_lost or hidden > 0
    )


def _check_drift(design: Design, changed: float, works: int) -> None:
    if changed > MAX_DRIFT * works:
        raise Failure(
            f"The sample {design.name} cannot certify today's labels. Of the {works:,} works that pass its "
            f"filters, about {min(round(changed), works):,} were added or relabelled since it was drawn on "
            f"{design.time:%Y-%m-%d}, and the limit is {MAX_DRIFT:.0%}. Draw a new sample."
        )
