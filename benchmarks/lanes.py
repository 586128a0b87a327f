"""CPU per record with five lanes that together copy about a fifth of the review works, against none."""

import sys
from typing import Final

from benchmarks.contenders import Product
from benchmarks.pairs import compare_cpu
from benchmarks.report import parse_options

LANES: Final = {
    "french": 'lang = ["fr"]',
    "integrity": 'category = ["research_integrity", "metaresearch"]',
    "campus": 'institution = ["Université synthétique 2, Research Wing"]\nyear = ["2015-"]',
    "funded": 'funder = ["Synthetic Research Council 1", "Synthetic Research Council 2"]',
    "designs": 'pair = ["study_design:observational:design_other"]\nmin_priority = 0.1',
}


class WithLanes(Product):
    def command(self) -> list[object]:
        policy = self.folder / "policy.toml"
        policy.write_text("".join(f"[lanes.{name}]\n{filters}\n" for name, filters in LANES.items()))
        return [*super().command(), "--policy", policy]

    @property
    def remark(self) -> str:
        copies = sum(1 for _ in self.broker.read([self.topology.lane(name).name for name in LANES]))
        return f"copied {copies / sum(1 for _ in self.broker.read(self.routed[:1])):.0%} of review"


records = parse_options(__doc__, 50_000).records
sys.exit(compare_cpu({"no lanes": Product, "five lanes": WithLanes}, records, "CPU with lanes", most=1.15))
