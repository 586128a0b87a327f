"""The figures of the whole deployment, read out of the `totals` table."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stream_app.records.vocabulary import AXES
from stream_app.stats import shares
from stream_app.stats.agreement import Agreement, Cells, agreement_of
from stream_app.stats.rows import Sums, sums_of
from stream_app.stats.table import SummedTable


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
        match shares.parts_of(key):
            case (shares.ALL_WORKS,):
                all_works = sums_of(row)
            case (kind, what):
                counts[kind][what] = shares.decode_share(bytes(row))
            case (shares.CONFUSION, axis, codex, gemma):
                confusion[axis][codex, gemma] = shares.decode_share(bytes(row))
    return Totals(
        all_works=all_works,
        reasons=counts[shares.REASON],
        warnings=counts[shares.WARNING],
        model_versions=counts[shares.MODEL_VERSION],
        dead_letter_codes=counts[shares.DEAD_LETTER],
        outcomes=counts[shares.OUTCOME],
        confusion=confusion,
    )


def _largest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
