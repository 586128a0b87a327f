"""The sampling frame: the works in the catalog that a sample is drawn from, each in its stratum."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.accuracy.plan import SCORE, Allocation, Split, stratum_name, value_name
from stream_app.accuracy.sample import Design, SampledWork, Stratum
from stream_app.accuracy.scores import bands_of, chances_of, quotas_for
from stream_app.accuracy.weighting import Indexes, Numbers
from stream_app.catalog import terms
from stream_app.catalog.columns import Mask, Slots
from stream_app.catalog.snapshot import Snapshot
from stream_app.errors import Failure
from stream_app.triage.filters import FROM_VERDICTS, Filters, Wanted


class Frame:
    """Some works, divided into strata by `splits`, and then by their scores for `heads`."""

    def __init__(
        self, snapshot: Snapshot, works: Mask, splits: Sequence[Split], heads: Sequence[str] = ()
    ) -> None:
        self._snapshot = snapshot
        self._slots = np.flatnonzero(works)
        divided: list[tuple[Indexes, Sequence[str | None]]] = [
            _divide(snapshot, self._slots, split) for split in splits
        ]
        groups, _ = _crossed(divided, len(self._slots))
        scores = np.array([head_scores_of(snapshot, head)[self._slots] for head in heads])
        self.splits = [*splits]
        if heads:
            divided.append(bands_of(heads, scores))
            self.splits.append(Split(SCORE))
        self._strata, examples = _crossed(divided, len(self._slots))
        self._groups = groups[examples]
        self._names = [
            stratum_name(self.splits, [names[parts[example]] for parts, names in divided])
            for example in examples
        ]
        self._sizes = np.bincount(self._strata, minlength=len(examples))
        self._chances = np.array(
            [np.bincount(self._strata, chances_of(each)) / self._sizes for each in scores]
        )
        self.chances = {
            head: dict(zip(self._names, each.tolist(), strict=True))
            for head, each in zip(heads, self._chances, strict=True)
        }
        """For each head and stratum, the share of yeses that the teachers lead one to expect."""

    @classmethod
    def like(cls, snapshot: Snapshot, works: Mask, design: Design) -> "Frame":
        """Divide works as a design did."""
        splits = [Split.stored_as(each) for each in design.stratified_by if each != SCORE]
        return cls(snapshot, works, splits, design.heads)

    def sizes(self, among: Mask | None = None) -> dict[str, int]:
        """Count each stratum's works, or those of them that are `among` some."""
        strata = self._strata if among is None else self._strata[among[self._slots]]
        return dict(zip(self._names, np.bincount(strata, minlength=len(self._names)).tolist(), strict=True))

    def quotas(self, allocation: Allocation) -> dict[str, float]:
        """Give each stratum's claim on a sample. `allocation` divides it by the splits, and scores within."""
        claims = self._sizes.astype(float)
        if self._chances.size:
            claims = quotas_for(self._sizes, self._chances)
        of_groups = np.bincount(self._groups, claims)[self._groups]
        return {
            name: allocation.quota(of_group) * (claim / of_group)
            for name, claim, of_group in zip(self._names, claims.tolist(), of_groups.tolist(), strict=True)
        }

    def strata_of(self, slots: Slots) -> list[str]:
        """Name the stratum of each of these works, which must be in the frame."""
        return [self._names[each] for each in self._strata[np.searchsorted(self._slots, slots)]]

    def highest(self, values: Numbers) -> dict[str, float]:
        """Give each stratum's highest of some values, which are by slot. NaN counts as no value."""
        found = np.full(len(self._names), -np.inf)
        np.fmax.at(found, self._strata, values[self._slots])
        return dict(zip(self._names, found.tolist(), strict=True))

    def in_order(self, seed: int) -> dict[str, tuple[Slots, NDArray[np.uint64]]]:
        """List each stratum's works in the order in which they are drawn, with their random keys."""
        keys = np.fromiter((random_key(seed, each) for each in self._snapshot.ids(self._slots)), np.uint64)
        parts = np.split(np.lexsort([keys, self._strata]), np.cumsum(self._sizes)[:-1])
        return {name: (self._slots[part], keys[part]) for name, part in zip(self._names, parts, strict=False)}

    def sampled(self, draw: str, chosen: Mapping[Stratum, Slots]) -> list[SampledWork]:
        """Fetch the works of a draw, in a random order. Raises `Failure` if several policies routed them."""
        stratum_of = {slot: stratum for stratum, slots in chosen.items() for slot in slots.tolist()}
        slots = self._snapshot.shuffled(np.array([*stratum_of], np.intp))
        works = []
        policies = set()
        for slot, work in zip(slots.tolist(), self._snapshot.works(slots), strict=True):
            name, population, size = msgspec.structs.astuple(stratum_of[slot])
            route = work.fields.triage.route
            works.append(SampledWork(draw, work.id, route, name, size / population, msgspec.Raw(work.value)))
            policies.add(work.fields.triage.policy)
        if len(policies) > 1:  # The figures would be true of neither.
            raise Failure(
                f"The works are routed by {' and '.join(sorted(policies))}, since a `policy apply` has not "
                "finished. `metacan-stream run --once` finishes it. Nothing was drawn."
            )
        return works


def works_like(snapshot: Snapshot, wanted: Wanted, drawn: Mask) -> Mask:
    """Find the works that pass a sample's filters now, given its own works."""
    # Those have been answered since, which must not take them out of `--status unreviewed`.
    regardless = Filters(**wanted.filters.given | dict.fromkeys(FROM_VERDICTS, ()))
    return snapshot.wanted(wanted) | (drawn & snapshot.passing(regardless))


def head_scores_of(snapshot: Snapshot, head: str) -> Numbers:
    """Read each work's score for a head, by slot. One that has no prediction gets 0."""
    return snapshot.by_slot(f"{SCORE}:{head}", 0)


def random_key(seed: int, work_id: str) -> int:
    """Hash a work's id with the seed. Each stratum's lowest hashes are drawn, whatever the works' order."""
    return int.from_bytes(hashlib.sha256(f"{seed}:{work_id}".encode()).digest()[:8])


def _crossed(divided: Sequence[tuple[Indexes, Sequence[object]]], size: int) -> tuple[Indexes, Indexes]:
    """Cross several divisions of works. Returns each work's group number, and one work of each group."""
    groups = np.zeros(size, np.intp)
    examples = groups[:1]
    for parts, names in divided:
        _, examples, groups = np.unique(groups * len(names) + parts, return_index=True, return_inverse=True)
    return groups, examples


def _divide(snapshot: Snapshot, slots: Slots, split: Split) -> tuple[Indexes, list[str | None]]:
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
