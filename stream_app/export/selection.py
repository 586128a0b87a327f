"""Chooses the works of an export from the catalog, and puts them in order."""

from dataclasses import dataclass

from stream_app.catalog.columns import Slots
from stream_app.catalog.snapshot import Snapshot
from stream_app.topology import Topology
from stream_app.triage.filters import Filters, Wanted
from stream_app.triage.result import Route


@dataclass(frozen=True)
class SelectedWorks:
    """The works to export, in their order, and the number that were left out for each cause."""

    slots: Slots
    filtered_out: int
    excluded: int
    below_top: int
    unmatched: list[tuple[str, str]]
    """Each filter and name that no work in the scope has."""


def scope_of(topology: Topology, route: str | None, lane: str | None) -> tuple[Filters, list[str]]:
    """Return the filters that keep a lane, or else a route, or else every route, and their topics' names."""
    if lane:
        return Filters(lane=[lane]), [topology.lane(lane).name]
    if route:
        return Filters(route=[route]), [topology.name(route)]
    return Filters(), [*map(topology.name, Route)]


def select(
    snapshot: Snapshot,
    scope: Filters,
    wanted: Wanted,
    top: int | None = None,
    *,
    sort: str | None = None,
    shuffle: bool = False,
) -> SelectedWorks:
    """Choose among the works in `scope`, which is the route or the lane that is being exported.

    `top` keeps the first by `sort`, or else by priority. With neither, works come in the topics' order.
    """
    in_scope = snapshot.passing(scope)
    passing = in_scope & snapshot.wanted(Wanted(wanted.filters, wanted.included)) if wanted else in_scope
    picked = passing & ~snapshot.with_ids(wanted.excluded)
    if top or sort:
        slots = snapshot.sorted(picked, sort or "priority", descending=True, limit=top)
    else:
        slots = snapshot.in_topic_order(picked)
    return SelectedWorks(
        snapshot.shuffled(slots) if shuffle else slots,
        filtered_out=int(in_scope.sum() - passing.sum()),
        excluded=int(passing.sum() - picked.sum()),
        below_top=int(picked.sum()) - len(slots),
        unmatched=snapshot.unmatched(wanted.filters, in_scope),
    )
