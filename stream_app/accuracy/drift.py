"""How much the works have changed since a sample was drawn from them."""

from collections import Counter
from typing import Final

import numpy as np

from stream_app.accuracy.frame import Frame
from stream_app.accuracy.sample import Design, Sample
from stream_app.catalog.columns import Mask
from stream_app.catalog.snapshot import Snapshot
from stream_app.errors import Failure
from stream_app.policy.rerouting import opinions_of
from stream_app.routing.routed import RoutedWork

MAX_DRIFT: Final = 0.05


def check_drift(snapshot: Snapshot, sample: Sample, frame: Frame, works: Mask) -> float:
    """Estimate how far `frame`, which is of `works`, is from a sample's own. Raises `Failure` if too far."""
    design = sample.design
    drift = _drift(snapshot, sample, frame, works)
    if drift > MAX_DRIFT:
        raise Failure(
            f"The works have changed too much since {design.name} was drawn on {design.time:%Y-%m-%d}, so "
            f"its probabilities would not hold. About {min(drift, 1):.0%} were added, withdrawn, "
            f"relabelled or moved, and the limit is {MAX_DRIFT:.0%}. There were "
            f"{design.population:,} then, and there are {int(works.sum()):,} now. Draw a new sample."
        )
    return drift


def newcomers(snapshot: Snapshot, design: Design, works: Mask) -> Mask:
    """Find those of some works that are known to have come to their route since a draw."""
    is_later: Mask = works & after_the_draw(snapshot, design, "since")
    # A restore dates every work anew, and so does a policy that is applied and taken back.
    return is_later if is_later.sum() <= MAX_DRIFT * design.population else np.zeros_like(is_later)


def after_the_draw(snapshot: Snapshot, design: Design, column: str) -> Mask:
    """Find the works whose time in a column is later than a draw, whose own is in whole seconds."""
    return snapshot.by_slot(column, 0) >= 1000 * (design.time.timestamp() + 1)


def is_relabelled(work: RoutedWork, earlier: RoutedWork) -> bool:
    """Whether a teacher has another vote or label on a work than on its earlier version."""
    now, then = ({q: (o.codex, o.gemma) for q, o in opinions_of(each).items()} for each in (work, earlier))
    return now != then


def _drift(snapshot: Snapshot, sample: Sample, frame: Frame, works: Mask) -> float:
    """Estimate the share of the works that came, or that went if more did, by the sample's own works.

    Each stratum counts by its part of the population or of the sample, whichever gives more. So a small one
    that decides an estimate cannot change unnoticed.
    """
    design = sample.design
    drawn = {work.id: work for work in sample.works}
    slots = np.flatnonzero(snapshot.with_ids(drawn.keys()) & works)
    unchanged = Counter(
        stratum
        for work, stratum in zip(snapshot.works(slots), frame.strata_of(slots), strict=True)
        if (stratum, work.fields.triage.route) == (drawn[work.id].stratum, drawn[work.id].route)
        and not is_relabelled(work, drawn[work.id].routed())
    )
    now = frame.sizes()
    of_population = of_sample = 0.0
    for stratum in design.strata:
        growth = now.pop(stratum.name, 0) / stratum.population - 1
        changed = max(1 - unchanged[stratum.name] / stratum.size + max(growth, 0), -growth)
        of_population += changed * stratum.population / design.population
        of_sample += changed * stratum.size / design.size
    return max(of_population, of_sample) + sum(now.values()) / design.population
