"""Drawing a sample from the catalog, and listing a stored sample's works with what the catalog adds."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.accuracy.plan import DrawPlan, Split, effective_size, stratum_name, value_name
from stream_app.accuracy.sample import Design, Sample, SampledWork
from stream_app.accuracy.topic import SampleReader, name_is_taken
from stream_app.catalog import terms
from stream_app.catalog.columns import Mask, Slots
from stream_app.catalog.snapshot import Snapshot, blind_rank
from stream_app.errors import Failure
from stream_app.policy.log import HALF_APPLIED, policy_log
from stream_app.routing.routed import RoutedWork
from stream_app.topology import Deployment
from stream_app.triage.filters import Filters, Wanted
from stream_app.triage.result import Route


class Draw(NamedTuple):
    """A new sample, with its effective sample sizes, which predict the width of its intervals."""

    sample: Sample
    size_of_accepted: float | None
    """For a share of the accepted works. None if there are none, and infinite if all were drawn."""
    size_of_all: float


async def check_can_draw(deployment: Deployment, name: str) -> None:
    """Raise `Failure` if a sample has this name, or if a change of policy is unfinished."""
    if name in await SampleReader(deployment).read():
        raise name_is_taken(name)
    if (await policy_log(deployment.cluster, deployment.topology)).is_half_applied:
        raise Failure(f"{HALF_APPLIED} Nothing was drawn.")


def draw_sample(
    snapshot: Snapshot, name: str, plan: DrawPlan, wanted: Wanted, now: datetime, *, dry_run: bool = False
) -> Draw:
    """Draw a sample of the wanted works, without storing it. With `dry_run` it has a design and no works.

    Raises `Failure` if the plan does not fit the works, or if several policies routed those that are drawn.
    """
    frame = Frame(snapshot, snapshot.wanted(wanted), plan.splits)
    design = plan.design(name, wanted, frame.sizes(), now)
    accepted_by_name = frame.sizes(Route.AUTO_ACCEPT)
    accepted = [accepted_by_name[stratum.name] for stratum in design.strata]
    return Draw(
        Sample(design, []) if dry_run else frame.draw(design),
        effective_size(design.strata, accepted) if any(accepted) else None,
        effective_size(design.strata, [stratum.population for stratum in design.strata]),
    )


class Frame:
    """The sampling frame: the works that a sample is drawn from, each in its stratum."""

    def __init__(self, snapshot: Snapshot, works: Mask, splits: Sequence[Split]) -> None:
        self._snapshot = snapshot
        self._slots = np.flatnonzero(works)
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
        snapshot = self._snapshot
        by_name = {stratum.name: stratum for stratum in design.strata}
        strata = [by_name[name] for name in self._names]
        keys = np.fromiter((_random_key(design.seed, each) for each in snapshot.ids(self._slots)), np.uint64)
        order = np.lexsort([keys, self._strata])
        starts = np.cumsum([0, *(stratum.population for stratum in strata)])
        stratum_of = {
            int(slot): stratum
            for stratum, start in zip(strata, starts, strict=False)
            for slot in self._slots[order[start : start + stratum.size]]
        }
        slots = snapshot.shuffled(np.array([*stratum_of], np.intp))
        works = []
        policies = set()
        for slot, work in zip(slots.tolist(), snapshot.works(slots), strict=True):
            name, population, size = msgspec.structs.astuple(stratum_of[slot])
            route = work.fields.triage.route
            record = msgspec.Raw(work.value)
            works.append(SampledWork(design.draw, work.id, route, name, size / population, record))
            policies.add(work.fields.triage.policy)
        if len(policies) > 1:  # The figures would be true of neither.
            raise Failure(
                f"The works are routed by {' and '.join(sorted(policies))}, since a `policy apply` has not "
                "finished. `metacan-stream run --once` finishes it. Nothing was drawn."
            )
        return Sample(design, works)


def sheet_of(
    snapshot: Snapshot, samples: Sequence[Sample], scope: Filters, wanted: Wanted
) -> list[RoutedWork]:
    """List the wanted works of some samples, shuffled, as they were drawn and with any fetched abstracts."""
    stored = {work.id: work for sample in samples for work in sample.works}
    wanted = wanted.among(stored.keys())
    for name in wanted.filters.wanted:
        snapshot.check_right_to(name)
    works = (snapshot.with_additions(stored[work_id].routed()) for work_id in sorted(stored, key=blind_rank))
    return [
        work
        for work in works
        if scope.admit(work.fields, work.fields.triage)
        and wanted.admit(work.id, work.fields, work.fields.triage, **work.outside)
    ]


def _random_key(seed: int, work_id: str) -> int:
    """Hash a work's id with the seed. Each stratum's lowest hashes are drawn, whatever the works' order."""
    return int.from_bytes(hashlib.sha256(f"{seed}:{work_id}".encode()).digest()[:8])


def _divide(snapshot: Snapshot, slots: Slots, split: Split) -> tuple[NDArray[np.intp], list[str | None]]:
    """Divide works into groups by a split. Returns each work's group number, and the groups' names."""
    if split.filters:
        sides: list[str | None] = [split.side(is_kept=False), split.side(is_kept=True)]
        return snapshot.passing(split.filters)[slots].astype(np.intp), sides
    values = snapshot.by_slot(split.field, 0)[slots].astype(np.intp)
    numbers, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    firsts = terms.first_spellings(snapshot.database, split.field)  # Spellings of a name share a group.
    _, parts = np.unique([firsts.get(number, number) for number in numbers.tolist()], return_inverse=True)
    spellings = terms.spellings_of(snapshot.database, numbers.tolist())
    uses = defaultdict[int, dict[str, int]](dict)
    for part, number, count in zip(parts.tolist(), numbers.tolist(), counts.tolist(), strict=True):
        uses[part][spellings[number]] = count
    return parts[places], [value_name(split.field, uses[part]) for part in range(len(uses))]
