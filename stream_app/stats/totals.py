"""The totals of a whole deployment, and how well the two teachers agree. Agreement is not accuracy."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from typing import Annotated, Any, Final

from msgspec import Meta, Struct, json

from stream_app.records.vocabulary import AXES
from stream_app.stats.rows import NO_TOPIC, ROW_BYTES, Kind, LaneCopy, Sums, sums_of
from stream_app.stats.table import SummedTable

Cells = Mapping[tuple[str, str], int]  # Works, by Codex's label and Gemma's.
LaneIds = Mapping[str, str | None]  # The policy's lanes, each with its topic's short id if that is known.

# Records can bring any number of labels and versions. Each partition counts this many by name, and the
# totals show this many. `routing.quota` pools the rest.
MAX_UNKNOWN_LABELS: Final = 20  # For each axis.
MAX_MODEL_VERSIONS: Final = 50
POOLED: Final = "(all others)"
POOLED_TOO: Final = "(all others) 2"  # Gemma's, where both labels are pooled and they differ.


class Incident(StrEnum):
    """Something that happened to a valid message, and that an operator should hear of."""

    PREDICTION_LOST = "prediction_lost"
    # Two versions came on different partitions, and their timestamps could not put them in order.
    SAME_MILLISECOND = "same_millisecond"
    CLOCK_AHEAD = "clock_ahead"


UNORDERED: Final = (Incident.SAME_MILLISECOND, Incident.CLOCK_AHEAD)


class Agreement(Struct, frozen=True):
    """How well the teachers agree on one axis. A figure is null where it is undefined."""

    labels: Annotated[list[str], Meta(description="The vocabulary, then any other labels that occur.")]
    confusion: Annotated[
        list[list[int]], Meta(description="Works. Rows are Codex's `labels`, and columns Gemma's.")
    ]
    works: Annotated[int, Meta(description="Those with a prediction.")]
    agreement: Annotated[float | None, Meta(description="The share of them with the same label from both.")]
    kappa: Annotated[float | None, Meta(description="Cohen's kappa.")]
    ac1: Annotated[float | None, Meta(description="Gwet's AC1, with as many classes as the vocabulary has.")]


@dataclass(frozen=True)
class Totals:
    """The counts of a whole deployment, as read from the `totals` table."""

    all_works: Sums
    reasons: Counter[str]
    warnings: Counter[str]
    model_versions: Counter[str]
    dead_letter_codes: Counter[str]
    outcomes: Counter[str]
    incidents: Counter[str]
    confusion: Mapping[str, Cells]  # By axis.
    copies: Counter[LaneCopy]
    statuses: Counter[str]
    """Reviewed works. Only the verdict agent's totals have them."""

    @property
    def unordered(self) -> int:
        """How often a version replaced another without being known to be the newer."""
        return sum(self.incidents[cause] for cause in UNORDERED)

    def agreement(self) -> dict[str, Agreement]:
        """Calculate the teachers' agreement on each axis."""
        return {axis: agreement_of(self.confusion[axis], labels) for axis, labels in AXES.items()}

    def lanes(self, lane_ids: LaneIds) -> dict[str, int]:
        """Count the works in each lane of the policy, and in any former lane that is not emptied yet."""
        works = Counter(dict.fromkeys(lane_ids, 0))
        for (lane, _), count in self.copies.items():
            works[lane] += count
        return dict(sorted(works.items()))

    def missing_from_lanes(self, lane_ids: LaneIds) -> dict[str, int]:
        """Count the works that each lane's topic lacks, because it was deleted after they came."""
        works = Counter[str]()
        for (lane, topic_id), count in self.copies.items():
            if lane_ids.get(lane) is not None and (topic_id != lane_ids[lane] or topic_id == NO_TOPIC):
                works[lane] += count
        return dict(sorted(works.items()))

    def summary(self, lane_ids: LaneIds) -> dict[str, Any]:
        """Return the totals that users see. Most outcomes are left out, so a re-sent record changes none."""
        return {
            "works": self.all_works.works,
            "review": self.all_works.review,
            "auto_accept": self.all_works.auto_accept,
            "insufficient_payload": self.all_works.insufficient_payload,
            "dead_letters": self.dead_letter_codes.total(),
            "stale": self.outcomes["stale"],
            "unordered": self.unordered,
            "reasons": largest_first(self.reasons),
            "warnings": largest_first(self.warnings),
            "model_versions": largest_first(self.model_versions),
            "dead_letter_codes": largest_first(self.dead_letter_codes),
            "lanes": self.lanes(lane_ids),
            "missing_from_lanes": self.missing_from_lanes(lane_ids),
        }


def totals_of(table: SummedTable) -> Totals:
    """Decode the rows of the `totals` table."""
    all_works = Sums()
    copies = Counter[LaneCopy]()
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    confusion: dict[str, dict[tuple[str, str], int]] = {axis: {} for axis in AXES}
    for key, total in table.items():
        match json.decode(key, type=tuple[str, ...]):
            case (Kind.ALL_WORKS,):
                all_works = sums_of(total.to_bytes(ROW_BYTES, "little"))
            case (kind, what):
                counts[kind][what] = total
            case (Kind.LANE, lane, topic_id):
                copies[lane, topic_id] = total
            case (Kind.CONFUSION, axis, codex, gemma):
                confusion[axis][codex, gemma] = total
    return Totals(
        all_works=all_works,
        reasons=counts[Kind.REASON],
        warnings=counts[Kind.WARNING],
        model_versions=_with_rest_pooled(counts[Kind.MODEL_VERSION]),
        dead_letter_codes=counts[Kind.DEAD_LETTER],
        outcomes=counts[Kind.OUTCOME],
        incidents=counts[Kind.INCIDENT],
        confusion=confusion,
        copies=+copies,
        statuses=counts[Kind.STATUS],
    )


def agreement_of(cells: Cells, vocabulary: Sequence[str]) -> Agreement:
    """Calculate the confusion matrix, the raw agreement, Cohen's kappa and Gwet's AC1 for one axis."""
    by_codex = Counter[str]()
    by_gemma = Counter[str]()
    for (codex, gemma), count in cells.items():
        by_codex[codex] += count
        by_gemma[gemma] += count
    works = by_codex.total()
    uses = by_codex + by_gemma
    labels, confusion = _confusion_matrix(cells, vocabulary, uses)
    if not works:
        return Agreement(labels, confusion, 0, None, None, None)

    observed = Fraction(sum(cells.get((label, label), 0) for label in uses), works)
    cohen = Fraction(sum(by_codex[label] * by_gemma[label] for label in uses), works**2)
    gwet = (1 - Fraction(sum(count**2 for count in uses.values()), (2 * works) ** 2)) / (len(vocabulary) - 1)
    return Agreement(
        labels,
        confusion,
        works,
        float(observed),
        _beyond_chance(cohen, observed),
        _beyond_chance(gwet, observed),
    )


def largest_first(counts: Mapping[str, int]) -> dict[str, int]:
    """Order counts from the largest to the smallest, and equal ones by name."""
    return {name: counts[name] for name in sorted(counts, key=lambda name: (-counts[name], name))}


def _with_rest_pooled(works: Counter[str]) -> Counter[str]:
    names = [name for name in largest_first(works) if name != POOLED][:MAX_MODEL_VERSIONS]
    shown = Counter({name: works[name] for name in names})
    return shown + Counter({POOLED: works.total() - shown.total()})


def _beyond_chance(chance: Fraction, observed: Fraction) -> float | None:
    return None if chance == 1 else float((observed - chance) / (1 - chance))


def _confusion_matrix(
    cells: Cells, vocabulary: Sequence[str], uses: Counter[str]
) -> tuple[list[str], list[list[int]]]:
    unknown = sorted(uses.keys() - {*vocabulary, POOLED, POOLED_TOO}, key=lambda label: (-uses[label], label))
    labels = [*vocabulary, *unknown[:MAX_UNKNOWN_LABELS]]
    place = {label: index for index, label in enumerate(labels)}
    if uses.keys() - labels:
        labels.append(POOLED)
    confusion = [[0] * len(labels) for _ in labels]
    for (codex, gemma), count in cells.items():
        confusion[place.get(codex, -1)][place.get(gemma, -1)] += count
    return labels, confusion
