"""The plan of a sample: what its strata are, and how many works each gets."""

import heapq
import json
import math
import secrets
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Final

from stream_app.accuracy.sample import Design, Stratum
from stream_app.errors import Failure
from stream_app.triage.filters import COUNTED_BY, FILTERS, BadFilter, Filters, Origin, Wanted
from stream_app.triage.filters.definitions import filter_among

MAX_SIZE: Final = 50_000  # Each reader holds a sample's records in memory.
STRATUM: Final = "stratum"
SEPARATOR: Final = " / "  # Between the values in the name of a stratum.

_MIN_PER_STRATUM: Final = 2  # Fewer works tell nothing of a stratum's variance.
_SEEDS: Final = 10**9
DOMAIN_FIELDS: Final = (*(name for name in COUNTED_BY if FILTERS[name].origin is Origin.RECORD), STRATUM)


class Allocation(StrEnum):
    """How the strata share a sample: in proportion to their sizes or to the square roots, or equally."""

    PROPORTIONAL = "proportional"
    SQRT = "sqrt"
    EQUAL = "equal"


_WEIGHTS: Final[Mapping[Allocation, Callable[[int], float]]] = {
    Allocation.PROPORTIONAL: float,
    Allocation.SQRT: math.sqrt,
    Allocation.EQUAL: lambda _: 1,
}


@dataclass(frozen=True)
class Split:
    """A way to divide works: by their values of a field, or into those that one filter keeps and the rest."""

    field: str
    value: str | None = None

    def __str__(self) -> str:
        return self.field if self.value is None else f"{self.field}:{self.value}"

    @classmethod
    def stored_as(cls, text: str) -> "Split":
        """Read what `str` wrote, without checking it."""
        return cls(*text.split(":", 1))

    @property
    def filters(self) -> Filters:
        """The filter, which is empty if there is no `value`."""
        return Filters() if self.value is None else Filters(**{self.field: [self.value]})

    def side(self, *, is_kept: bool) -> str:
        """Name the group of works that the filter keeps, or the group that it leaves out."""
        return str(self) if is_kept else f"not {self}"


@dataclass(frozen=True)
class DrawPlan:
    """The options of `sample draw`, other than its filters."""

    size: int
    splits: list[Split]
    allocation: Allocation
    questions: list[str]
    reviewers: int
    seed: int | None = None
    """None for a random one."""

    def design(self, name: str, wanted: Wanted, populations: Mapping[str, int], now: datetime) -> Design:
        """Design a new draw from strata of these sizes. Raises `Failure` if the size does not fit them."""
        filters = {key: [*map(str, texts)] for key, texts in wanted.filters.given.items()}
        for key, ids in (("include", wanted.included), ("exclude", wanted.excluded)):
            if ids:
                filters[key] = [str(len(ids))]
        return Design(
            draw=uuid.uuid4().hex,
            name=name,
            time=now.replace(microsecond=0),
            filters=filters,
            seed=secrets.randbelow(_SEEDS) if self.seed is None else self.seed,
            stratified_by=[*map(str, self.splits)],
            allocation=self.allocation,
            strata=allocate(populations, self.size, self.allocation),
            questions=self.questions,
            reviewers=self.reviewers,
        )


def parse_strata(texts: Sequence[str]) -> list[Split]:
    """Parse lists like `route,lang,category:metaresearch`. Raises ValueError."""
    parts = [part for text in texts for part in text.split(",") if part.strip()]
    splits = [_parse_split(part, COUNTED_BY, "field to stratify by") for part in parts]
    for split in splits:
        if split.value is None and FILTERS[split.field].is_multivalued:
            raise ValueError(
                f"cannot have all of {split}, since a work can have several. "
                f"Give one, as in {split}:NAME, for the works that have it and the rest"
            )
    if not splits:
        raise ValueError("should be like route, or route,lang,category:metaresearch")
    return [*dict.fromkeys(splits)]


def parse_domains(text: str) -> Split:
    """Parse the value of `accuracy --by`, such as `lang` or `year:2020-`. Raises ValueError."""
    split = _parse_split(text, DOMAIN_FIELDS, "field to estimate by")
    if split.field != STRATUM and FILTERS[split.field].origin is not Origin.RECORD:
        raise ValueError(f"cannot be {split.field}, which a sample's records do not have")
    return split


def _parse_split(text: str, fields: Collection[str], what: str) -> Split:
    name, _, value = map(str.strip, text.partition(":"))
    if not value:
        return Split(filter_among(name, sorted(fields), what))
    field = filter_among(name, FILTERS, "filter")
    try:
        Filters(**{field: [value]})
    except BadFilter as bad:
        raise ValueError(f"{field}: {bad.problem}") from None
    return Split(field, value)


def value_name(field: str, spellings: Mapping[str, int]) -> str | None:
    """Name a value by the spelling that the most works have. None stands for having no value."""
    name = min(spellings, key=lambda spelling: (-spellings[spelling], spelling))
    return None if field != STRATUM and name == str(FILTERS[field].kind.missing) else name


def stratum_name(splits: Sequence[Split], values: Sequence[str | None]) -> str:
    """Name a stratum by its values. One that could be misread is quoted, so no two names are the same."""

    def part(split: Split, value: str | None) -> str:
        if value is None:
            return f"(no {split})"
        is_plain = split.value is not None or ("/" not in value and not value.startswith(("(", '"')))
        return value if is_plain else json.dumps(value, ensure_ascii=False)

    return SEPARATOR.join(map(part, splits, values))


def allocate(populations: Mapping[str, int], size: int, allocation: Allocation) -> list[Stratum]:
    """Divide exactly `size` works among strata, which come back in order of name. Raises `Failure`.

    Each gets two, or all that it has. Every further work goes to the stratum that is furthest below its
    quota and still has works left, as seats do by Sainte-Laguë's method.
    """
    sizes = {name: min(_MIN_PER_STRATUM, populations[name]) for name in sorted(populations)}
    available = sum(populations.values())
    least = sum(sizes.values())
    if size > available:
        advice = f"Use --size {available} for all of them." if available else "Check the filters."
        raise Failure(f"Cannot draw {size:,} works from {available:,}. {advice}")
    if size < least:
        raise Failure(
            f"--size {size} is too small. Each stratum needs two works, or all that it has, so "
            + (f"these {len(sizes):,} strata take" if len(sizes) > 1 else "it takes")
            + f" --size {least} or more."
        )

    def rank(name: str) -> tuple[float, str]:
        return (sizes[name] + 0.5) / _WEIGHTS[allocation](populations[name]), name

    waiting = sorted(rank(name) for name in sizes if sizes[name] < populations[name])
    for _ in range(size - least):
        _, name = heapq.heappop(waiting)
        sizes[name] += 1
        if sizes[name] < populations[name]:
            heapq.heappush(waiting, rank(name))
    return [Stratum(name, populations[name], sizes[name]) for name in sizes]


def effective_size(strata: Sequence[Stratum], domain: Sequence[int]) -> float:
    """Return the effective sample size: that of a simple random sample with the same precision.

    It assumes that the estimated share is the same in every stratum. `domain` counts the works that the share
    is about, by stratum. The result is infinite if all of them are drawn.
    """
    variance = sum(
        works * (each.population / each.size - 1) for each, works in zip(strata, domain, strict=True)
    )
    return sum(domain) ** 2 / variance if variance else math.inf
