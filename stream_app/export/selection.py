"""Chooses the works of an export from the catalog, and puts them in order."""

from dataclasses import dataclass

from stream_app.catalog.columns import Slots
from stream_app.catalog.snapshot import Snapshot
from stream_app.triage.filters import Filters, Wanted


@dataclass(frozen=True)
class Selection:
    """The works to export, in their order, and the number that were left out for each cause."""

    slots: Slots
    filtered_out: int
    excluded: int
    below_top: int
    unmatched: list[tuple[str, str]]
    """Each filter and name that no work in the scope has."""


def select(
    snapshot: Snapshot, scope: Filters, wanted: Wanted, top: int | None = None, *, shuffle: bool = False
) -> Selection:
    """Choose among the works in `scope`, which is the route or the lane that is being exported."""
    in_scope = snapshot.passing(scope)
    passing = in_scope & snapshot.wanted(Wanted(wanted.filters, wanted.included)) if wanted else in_scope
    picked = passing & ~snapshot.named(wanted.excluded)
    if top:
        slots = snapshot.sorted(picked, "priority", descending=True, limit=top)
    else:
        slots = snapshot.in_topic_order(picked)
    return Selection(
        snapshot.shuffled(slots) if shuffle else slots,
        filtered_out=int(in_scope.sum() - passing.sum()),
        excluded=int(passing.sum() - picked.sum()),
        below_top=int(picked.sum()) - len(slots),
        unmatched=snapshot.unmatched(wanted.filters, in_scope),
    )
