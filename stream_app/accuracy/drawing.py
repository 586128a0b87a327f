"""Drawing a sample from the catalog, extending it, and listing its works with what the catalog adds."""

import secrets
import uuid
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Final, NamedTuple

import numpy as np
from msgspec.structs import replace

from stream_app.accuracy.drift import check_drift, newcomers
from stream_app.accuracy.frame import Frame, head_scores_of, random_key, works_like
from stream_app.accuracy.plan import Allocation, DrawPlan, allocate, apportion, stored_filters
from stream_app.accuracy.sample import Design, Extension, Intake, Sample
from stream_app.accuracy.topic import SampleReader, name_is_taken
from stream_app.catalog.snapshot import Snapshot, blind_rank
from stream_app.errors import Failure
from stream_app.policy.log import HALF_APPLIED, policy_log
from stream_app.routing.routed import RoutedWork
from stream_app.topology import Deployment
from stream_app.triage.filters import Filters, Wanted
from stream_app.triage.result import Route

_SEEDS: Final = 10**9


class Draw(NamedTuple):
    """A new or extended sample, with what predicts the width of its intervals."""

    design: Design
    sample: Sample | None
    """None after a dry run."""
    accepted: dict[str, int]
    """The accepted works of each stratum."""
    chances: dict[str, dict[str, float]]
    """As `Frame` has them."""


async def check_can_draw(deployment: Deployment, name: str | None = None) -> None:
    """Raise `Failure` if a sample has this name, or if a change of policy is unfinished."""
    if name and name in await SampleReader(deployment).read():
        raise name_is_taken(name)
    if (await policy_log(deployment.cluster, deployment.topology)).is_half_applied:
        raise Failure(f"{HALF_APPLIED} Nothing was drawn.")


def draw_sample(
    snapshot: Snapshot,
    name: str,
    plan: DrawPlan,
    wanted: Wanted,
    now: datetime,
    intake: Intake | None = None,
    *,
    dry_run: bool = False,
) -> Draw:
    """Draw a sample of the wanted works, without storing it.

    Raises `Failure` if the plan does not fit the works, or if several policies routed those that are drawn.
    """
    works = snapshot.wanted(wanted)
    rarest_first = sorted(plan.heads, key=lambda head: head_scores_of(snapshot, head)[works].sum())
    frame = Frame(snapshot, works, plan.splits, rarest_first)
    if intake:  # The totals were read a moment earlier, and the flow must add up.
        intake = replace(intake, works=int(snapshot.passing(Filters()).sum()))
    years = snapshot.by_slot("published", np.nan)[works]
    design = Design(
        draw=uuid.uuid4().hex,
        name=name,
        time=now.replace(microsecond=0),
        filters=stored_filters(wanted),
        seed=secrets.randbelow(_SEEDS) if plan.seed is None else plan.seed,
        stratified_by=[*map(str, frame.splits)],
        allocation=plan.allocation,
        strata=allocate(frame.sizes(), frame.quotas(plan.allocation), plan.size),
        questions=plan.questions,
        reviewers=plan.reviewers,
        heads=rarest_first,
        intake=intake,
        years=None if np.isnan(years).all() else (int(np.nanmin(years)), int(np.nanmax(years))),
    )
    sample = None
    if not dry_run:
        order = frame.in_order(design.seed)
        chosen = {each: order[each.name][0][: each.size] for each in design.strata}
        sample = Sample(design, frame.sampled(design.draw, chosen))
    return Draw(design, sample, frame.sizes(snapshot.having("route", [Route.AUTO_ACCEPT])), frame.chances)


def extend_sample(snapshot: Snapshot, sample: Sample, size: int, wanted: Wanted, now: datetime) -> Draw:
    """Grow a sample to `size` with the next works of each stratum, without storing it.

    `wanted` must be what it was drawn from. If those works are unchanged, the result is the sample that a
    draw of that size would have given. Raises `Failure` if they have changed too much.
    """
    design = sample.design
    drawn = snapshot.with_ids([work.id for work in sample.works])
    works = works_like(snapshot, wanted, drawn)
    frame = Frame.like(snapshot, works, design)
    drift = check_drift(snapshot, sample, frame, works)
    passed_over = drawn | newcomers(snapshot, design, works)
    last_keys = Counter[str]()
    for work in sample.works:
        last_keys[work.stratum] = max(last_keys[work.stratum], random_key(design.seed, work.id))
    # A work with a lower key cannot have been in its stratum, or else it would have been drawn.
    waiting = {
        name: slots[(keys > last_keys[name]) & ~passed_over[slots]]
        for name, (slots, keys) in frame.in_order(design.seed).items()
    }
    least = {each.name: each.size for each in design.strata}
    most = {s.name: min(s.population, s.size + len(waiting.get(s.name, ()))) for s in design.strata}
    sizes = apportion(least, most, frame.quotas(Allocation(design.allocation)), size)
    chosen = {s: waiting[s.name][: sizes[s.name] - s.size] for s in design.strata if sizes[s.name] > s.size}
    now = now.replace(microsecond=0)
    extension = Extension(uuid.uuid4().hex, design.name, now, sample.latest.draw, size - design.size, drift)
    extended = sample.extended(extension, frame.sampled(extension.draw, chosen))
    accepted = frame.sizes(snapshot.having("route", [Route.AUTO_ACCEPT]))
    return Draw(extended.design, extended, accepted, frame.chances)


def sheet_of(
    snapshot: Snapshot, samples: Sequence[Sample], scope: Filters, wanted: Wanted
) -> list[RoutedWork]:
    """List the wanted works of some samples, shuffled, as they were drawn and with any fetched abstracts."""
    stored = {work.id: work for sample in samples for work in sample.works}
    wanted = wanted.among(stored.keys())
    for name in wanted.filters.wanted:
        snapshot.check_right_to(name)
    order = sorted(stored, key=blind_rank) if len(samples) > 1 else stored  # An extension's works come last.
    works = (snapshot.with_additions(stored[work_id].routed()) for work_id in order)
    return [
        work
        for work in works
        if scope.admit(work.fields, work.fields.triage)
        and wanted.admit(work.id, work.fields, work.fields.triage, **work.outside)
    ]
