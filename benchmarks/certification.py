"""How often the bounds of `labels --certify` break, and how much it certifies, in 1,000 simulated audits.

It needs no Kafka, and fails if any bound breaks in more than 5% of the audits.
"""

import sys
from collections.abc import Iterator
from typing import Final

from tests.labels import simulation
from tests.labels.simulation import CONFIDENCES, REVIEWS, Outcome, Population

_AUDITS: Final = 1000
_EXTENSIONS: Final = (300, 450, 700, 1000, 1500, 2200)


def cases() -> Iterator[tuple[str, dict[str, Outcome]]]:
    populations = {
        **{f"{kind}, head of 12%": Population(kind) for kind in CONFIDENCES},
        **{f"{kind}, head of 1.4%": Population(kind, 0.014, 0.08) for kind in CONFIDENCES},
        "good, a weaker model": Population("good", 0.3, 0.3, apart=2.5),
        "good, only 5,000 works": Population("good", works=5000),
        "all just over the bound": simulation.just_over_the_bound(),
        "the same, only 2,500 works": simulation.just_over_the_bound(2500),
    }
    for name, population in populations.items():
        yield f"{name}, plain", population.plain().audit(_AUDITS)
        yield f"{name}, --for", population.for_the_head().audit(_AUDITS)
    for name in ("good, head of 12%", "good, head of 1.4%"):
        yield f"{name}, half of yeses", populations[name].half_of_yeses().audit(_AUDITS)
        yield f"{name}, plain, 3,000", populations[name].plain().audit(_AUDITS, [3000])
        yield f"{name}, --for, 3,000", populations[name].for_the_head().audit(_AUDITS, [3000])
    for name in ("good, head of 12%", "all just over the bound"):
        design = populations[name].for_the_head()
        yield f"{name}, --for, five extensions", design.audit(_AUDITS, _EXTENSIONS)
        for review in REVIEWS:
            yield f"{name}, {review.__name__.replace('_', ' ')}", design.audit(_AUDITS, review=review)
    for floor in (0.01, 0.02, 0.03):
        yield (
            f"{floor:.0%} wrong where they agree",
            simulation.with_a_cliff(floor, 0.7).plain().audit(_AUDITS),
        )
    yield "errors hidden in a heavy stratum", simulation.hidden_in_a_heavy_stratum().audit(_AUDITS)


def main() -> int:
    print("For each side: bound broken, number of errors exceeded, and certified of what an oracle could.")
    outcomes = []
    for name, sides in cases():
        outcomes += sides.values()
        cells = (
            f"{side} {broken:.1%} {exceeded:.1%} {'   –' if share is None else f'{share:4.0%}'}"
            for side, (broken, exceeded, share) in sides.items()
        )
        print(f"{name:54}{'   '.join(cells)}", flush=True)
    broken = max(each.broken for each in outcomes)
    exceeded = max(each.undercounted for each in outcomes)
    print(
        f"\n{len(outcomes)} bounds: broken in at most {broken:.1%}, and exceeded in at most {exceeded:.1%}."
    )
    return int(max(broken, exceeded) > 0.05)


if __name__ == "__main__":
    sys.exit(main())
