"""The plan of a sample: what its strata are, and how many works each gets."""

import heapq
import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Final

from stream_app.accuracy.sample import Design, Stratum
from stream_app.errors import Failure
from stream_app.triage.filters import COUNTED_BY, FILTERS, BadFilter, Filters, Origin, Wanted
from stream_app.triage.filters.definitions import filter_among

MAX_SIZE: Final = 50_000  # Each reader holds a sample's records in memory.
STRATUM: Final = "stratum"
SCORE: Final = "score"  # The last split of a sample that is drawn `--for` some heads.
SEPARATOR: Final = " / "  # Between the values in the name of a stratum.

_MIN_PER_STRATUM: Final = 2  # Fewer works tell nothing of a stratum's variance.
_LISTS: Final = ("include", "exclude")
DOMAIN_FIELDS: Final = (*(name for name in COUNTED_BY if FILTERS[name].origin is Origin.RECORD), STRATUM)


class Allocation(StrEnum):
    """How the strata share a sample: in proportion to their sizes or to the square roots, or equally."""

    PROPORTIONAL = "proportional"
    SQRT = "sqrt"
    EQUAL = "equal"

    def quota(self, works: float) -> float:
        """Return the claim on the sample of a stratum that has so many works."""
        return {"proportional": works, "sqrt": math.sqrt(works), "equal": 1}[self]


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


YEAR: Final = Split("year")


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
    heads: Sequence[str] = ()
    """The heads that the sample is to count."""


def stored_filters(wanted: Wanted) -> dict[str, list[str]]:
    """Give the filters as a design has them. Of a list of ids it has only the length."""
    filters = {key: [*map(str, texts)] for key, texts in wanted.filters.given.items()}
    lists = zip(_LISTS, (wanted.included, wanted.excluded), strict=True)
    return filters | {key: [str(len(ids))] for key, ids in lists if ids}


def wanted_by(design: Design, lists: Wanted) -> Wanted:
    """Say which works a design was drawn from. Raises `Failure` unless `lists` are as long as its own."""
    given = stored_filters(lists)
    for key in _LISTS:
        if given.get(key) != (stored := design.filters.get(key)):
            how = (
                f"with --{key} and a list of {int(stored[0]):,}. Give the same"
                if stored
                else f"with no --{key}"
            )
            raise Failure(f"The sample {design.name} was drawn {how}.")
    filters = {key: texts for key, texts in design.filters.items() if key not in _LISTS}
    return replace(lists, filters=Filters(**filters))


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


def allocate(populations: Mapping[str, int], quotas: Mapping[str, float], size: int) -> list[Stratum]:
    """Divide exactly `size` works among strata, which come back in order of name. Raises `Failure`.

    Each gets two, or all that it has, and the rest go by `apportion`.
    """
    sizes = {name: min(_MIN_PER_STRATUM, populations[name]) for name in sorted(populations)}
    least = sum(sizes.values())
    if size < least:
        raise Failure(
            f"--size {size} is too small. Each stratum needs two works, or all that it has, so "
            + (f"these {len(sizes):,} strata take" if len(sizes) > 1 else "it takes")
            + f" --size {least} or more."
        )
    sizes = apportion(sizes, populations, quotas, size)
    return [Stratum(name, populations[name], sizes[name]) for name in sizes]


def apportion(
    least: Mapping[str, int], most: Mapping[str, int], quotas: Mapping[str, float], size: int
) -> dict[str, int]:
    """Raise the strata's sizes from `least` until they add up to `size`. Raises `Failure` if they cannot.

    Each work goes to the stratum that is furthest below its quota and still has works left, as seats do by
    Sainte-Laguë's method. So a larger sample never has fewer works in any stratum.
    """
    available = sum(most.values())
    if size > available:
        advice = f"Use --size {available} for all of them." if available else "Check the filters."
        raise Failure(f"Cannot draw {size:,} works from {available:,}. {advice}")
    sizes = dict(least)

    def rank(name: str) -> tuple[float, str]:
        return (sizes[name] + 0.5) / quotas[name], name

    waiting = sorted(rank(name) for name in sizes if sizes[name] < most[name])
    for _ in range(size - sum(least.values())):
        _, name = heapq.heappop(waiting)
        sizes[name] += 1
        if sizes[name] < most[name]:
            heapq.heappush(waiting, rank(name))
    return sizes
