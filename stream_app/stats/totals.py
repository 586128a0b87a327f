"""How well the two teachers agree on an axis. Agreement is not accuracy."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any, Final

from msgspec import Meta, Struct

from stream_app.records.vocabulary import AXES
from stream_app.stats.rows import Kind, Sums, decode_share, parts_of, sums_of
from stream_app.stats.table import SummedTable

Cells = Mapping[tuple[str, str], int]  # Works, by Codex's label and Gemma's.

# Records can bring any number of labels, and the table grows with the square of that.
_MAX_UNKNOWN_LABELS: Final = 20
_POOLED: Final = "(all others)"


class Agreement(Struct, frozen=True):
    """The teachers' labels on one axis. A figure is null where it is undefined."""

    labels: Annotated[list[str], Meta(description="The vocabulary, then any other labels that occur.")]
    confusion: Annotated[
        list[list[int]], Meta(description="Works. Rows are Codex's `labels`, and columns Gemma's.")
    ]
    works: Annotated[int, Meta(description="Those with a prediction.")]
    agreement: Annotated[float | None, Meta(description="The share of them with the same label from both.")]
    kappa: Annotated[float | None, Meta(description="Cohen's kappa.")]
    ac1: Annotated[float | None, Meta(description="Gwet's AC1, with as many classes as the vocabulary has.")]


def agreement_of(cells: Cells, vocabulary: Sequence[str]) -> Agreement:
    by_codex, by_gemma = Counter[str](), Counter[str]()
    for (codex, gemma), count in cells.items():
        by_codex[codex] += count
        by_gemma[gemma] += count
    works, uses = by_codex.total(), by_codex + by_gemma
    labels, confusion = _table(cells, vocabulary, uses)
    if not works:
        return Agreement(labels, confusion, 0, None, None, None)

    observed = Fraction(sum(cells.get((label, label), 0) for label in uses), works)
    cohen = Fraction(sum(by_codex[label] * by_gemma[label] for label in uses), works**2)
    gwet = (1 - Fraction(sum(count**2 for count in uses.values()), (2 * works) ** 2)) / (len(vocabulary) - 1)
    return Agreement(
        labels, confusion, works, float(observed), _beyond(cohen, observed), _beyond(gwet, observed)
    )


def _beyond(chance: Fraction, observed: Fraction) -> float | None:
    return None if chance == 1 else float((observed - chance) / (1 - chance))


def _table(cells: Cells, vocabulary: Sequence[str], uses: Counter[str]) -> tuple[list[str], list[list[int]]]:
    unknown = sorted(uses.keys() - vocabulary, key=lambda label: (-uses[label], label))
    labels = [*vocabulary, *unknown[:_MAX_UNKNOWN_LABELS]]
    place = {label: index for index, label in enumerate(labels)}
    if len(unknown) > _MAX_UNKNOWN_LABELS:
        labels.append(_POOLED)
    confusion = [[0] * len(labels) for _ in labels]
    for (codex, gemma), count in cells.items():
        confusion[place.get(codex, -1)][place.get(gemma, -1)] += count
    return labels, confusion


# The figures of the whole deployment, read out of the `totals` table.


@dataclass(frozen=True)
class Totals:
    all_works: Sums
    reasons: Counter[str]
    warnings: Counter[str]
    model_versions: Counter[str]
    dead_letter_codes: Counter[str]
    outcomes: Counter[str]
    confusion: Mapping[str, Cells]
    """By axis."""

    def agreement(self) -> dict[str, Agreement]:
        return {axis: agreement_of(self.confusion[axis], labels) for axis, labels in AXES.items()}

    def summary(self) -> dict[str, Any]:
        """A record that is sent again changes none of this, which is why most outcomes are left out."""
        return {
            "works": self.all_works.works,
            "review": self.all_works.review,
            "auto_accept": self.all_works.auto_accept,
            "insufficient_payload": self.all_works.insufficient_payload,
            "dead_letters": self.dead_letter_codes.total(),
            "stale": self.outcomes["stale"],
            "reasons": _largest_first(self.reasons),
            "warnings": _largest_first(self.warnings),
            "model_versions": _largest_first(self.model_versions),
            "dead_letter_codes": _largest_first(self.dead_letter_codes),
        }


def totals_of(table: SummedTable) -> Totals:
    all_works = Sums()
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    confusion: dict[str, dict[tuple[str, str], int]] = {axis: {} for axis in AXES}
    for key, row in table.items():
        match parts_of(key):
            case (Kind.ALL_WORKS,):
                all_works = sums_of(row)
            case (kind, what):
                counts[kind][what] = decode_share(bytes(row))
            case (Kind.CONFUSION, axis, codex, gemma):
                confusion[axis][codex, gemma] = decode_share(bytes(row))
    return Totals(
        all_works=all_works,
        reasons=counts[Kind.REASON],
        warnings=counts[Kind.WARNING],
        model_versions=counts[Kind.MODEL_VERSION],
        dead_letter_codes=counts[Kind.DEAD_LETTER],
        outcomes=counts[Kind.OUTCOME],
        confusion=confusion,
    )


def _largest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
