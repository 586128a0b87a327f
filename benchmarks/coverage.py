"""How often the 95% intervals hold the truth, and how wide `--for` makes them, in 1,000 simulated audits.

It needs no Kafka, and fails if any figure is covered less often than in 94% of audits, beyond chance.
"""

import itertools
import sys
from typing import Final

import numpy as np

from stream_app.accuracy.plan import Allocation
from tests.accuracy.simulation import PREVALENCES, REVIEWS, SCORES, Population, Result, nearly_decided

_AUDITS: Final = 1000


def report(what: str, results: dict[str, Result], remark: str = "") -> list[Result]:
    worst = min(results, key=lambda name: results[name].coverage)
    mean = np.mean([each.coverage for each in results.values()])
    print(f"{what:58}mean {mean:.1%}, least {results[worst].coverage:.1%} ({worst}) {remark}", flush=True)
    return [*results.values()]


def main() -> int:
    results = []
    for score, prevalence in [*itertools.product(SCORES, PREVALENCES), ("two values", 0.014)]:
        population = Population(score, prevalence)
        what = f"{prevalence:.1%}, {score} (r = {np.corrcoef(population.score, population.truth)[0, 1]:.2f})"
        plain = population.plain().audit(_AUDITS)
        guided = population.for_the_head().audit(_AUDITS)
        results += report(f"{what}, plain", plain)
        results += report(
            f"{what}, --for", guided, f"{guided['count'].width / plain['count'].width:.2f}× as wide"
        )
    for rest in (0.001, 0.002, 0.003, 0.004):
        found = nearly_decided(rest).audit(_AUDITS)
        results += report(f"strata of 99% and {rest:.1%}, sqrt", found)
    for prevalence in PREVALENCES[1:]:
        population = Population("mediocre", prevalence)
        for allocation in (Allocation.SQRT, Allocation.EQUAL):
            found = population.by_the_vote(allocation).audit(_AUDITS)
            results += report(f"{prevalence:.1%}, strata by the vote, {allocation}", found)
        for review in REVIEWS:
            found = population.for_the_head().audit(_AUDITS, review)
            del found["kappa"]  # Agreement is only ever of the works that two people have answered.
            results += report(f"{prevalence:.1%}, --for, {review.__name__.replace('_', ' ')}", found)
    coverages = [each.coverage for each in results]
    print(f"\n{len(results)} figures: least {min(coverages):.1%}, median {np.median(coverages):.1%}.")
    return int(not all(each.holds() for each in results))


if __name__ == "__main__":
    sys.exit(main())
