"""Chooses the works of an export from the catalog, and puts them in order."""

import hashlib
from dataclasses import dataclass

import numpy as np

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
        _shuffled(snapshot, slots) if shuffle else slots,
        filtered_out=int(in_scope.sum() - passing.sum()),
        excluded=int(passing.sum() - picked.sum()),
        below_top=int(picked.sum()) - len(slots),
        unmatched=snapshot.unmatched(wanted.filters, in_scope),
    )


def _shuffled(snapshot: Snapshot, slots: Slots) -> Slots:
    """An order that depends only on the ids, so it is repeatable and reveals nothing."""
    # Not the audit's hash, which would put the audit sample first.
    hashes = (hashlib.blake2b(work_id.encode(), digest_size=8).digest() for work_id in snapshot.ids(slots))
    return slots[np.argsort(np.fromiter(map(int.from_bytes, hashes), np.uint64, len(slots)))]
