"""How well the two teachers agree on an axis. Agreement is not accuracy."""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Annotated, Final

from msgspec import Meta, Struct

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
