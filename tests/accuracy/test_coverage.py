"""How often the 95% intervals of 1,000 samples hold the truth. `pytest -s` prints the shares."""

import contextlib
from collections import defaultdict

import numpy as np
import pytest

from stream_app.accuracy.plan import Allocation, allocate
from stream_app.accuracy.survey import Respondents, TooLittleData

WORKS = 200_000
SIZE = 1000
SAMPLES = 1000


class Population:
    """Works on three routes, with a genre, and a head that 1.4% truly have. One in ten gets no answer."""

    def __init__(self, random):
        def chance(share):
            return random.random(WORKS) < share

        self.route = route = random.choice(3, WORKS, p=[0.49, 0.44, 0.07])  # Accepted, review, insufficient.
        self.said = said = chance(np.array([0.003, 0.022, 0.01])[route])
        self.truth = truth = chance(np.where(said, 0.75, np.array([0.003, 0.008, 0.003])[route]))
        genre_is_right = ~chance(np.array([0.06, 0.3, 0.35])[route])
        everything = route >= 0
        self.shares = {
            "accepted genre": (route == 0, genre_is_right),
            "genre in French": (chance(0.08), genre_is_right),
            "rare prevalence": (everything, truth),
            "rare accuracy": (everything, truth == said),
            "rare accepted": (route == 0, truth == said),
            "rare precision": (said, truth),
            "rare recall": (truth, said),
        }
        self.first, self.second = (np.eye(2)[(truth ^ chance(0.005)).astype(int)] for _ in range(2))
        self.differ = (self.first != self.second)[:, 0].astype(float)
        self.true = {name: hits[domain].mean() for name, (domain, hits) in self.shares.items()}
        self.true["rare kappa"] = 1 - self.differ.mean() / (1 - self.first.mean(0) @ self.second.mean(0))

    def estimates(self, drawn, respondents):
        answered = np.flatnonzero(respondents.answered)
        works = drawn[answered]
        for name, (domain, hits) in self.shares.items():
            outside = answered[~self.said[works] & ~self.truth[works]] if name == "rare recall" else None
            with contextlib.suppress(TooLittleData):
                yield name, respondents.checked(answered[domain[works]], hits[works][domain[works]], outside)
        with contextlib.suppress(TooLittleData):
            yield (
                "rare kappa",
                respondents.kappa(answered, self.differ[works], self.first[works], self.second[works]),
            )


@pytest.mark.parametrize(
    ("by_head", "allocation", "least"),
    # Strata of the rare head itself have very unequal weights, at which the method is known to fall short.
    [(False, Allocation.PROPORTIONAL, 0.93), (False, Allocation.EQUAL, 0.93), (True, Allocation.SQRT, 0.92)],
)
def test_the_intervals_cover_the_truth(by_head, allocation, least):
    random = np.random.default_rng(1)
    population = Population(random)
    strata = 2 * population.route + population.said if by_head else population.route
    members = [np.flatnonzero(strata == number) for number in np.unique(strata)]
    plan = allocate({str(number): len(each) for number, each in enumerate(members)}, SIZE, allocation)
    sizes = np.array([each.population for each in plan])
    covers = defaultdict(list)
    for _ in range(SAMPLES):
        drawn = np.concatenate(
            [random.choice(m, s.size, replace=False) for m, s in zip(members, plan, strict=True)]
        )
        for name, found in population.estimates(
            drawn, Respondents(sizes, strata[drawn], random.random(SIZE) < 0.9)
        ):
            covers[name].append(found.low <= population.true[name] <= found.high)
    print({name: f"{np.mean(each):.1%} of {len(each)}" for name, each in covers.items()})
    assert covers.keys() == population.true.keys()
    assert {name: np.mean(each) for name, each in covers.items() if np.mean(each) < least} == {}
    assert min(map(len, covers.values())) > SAMPLES / 2
    assert np.mean(covers["accepted genre"]) < 0.985, "Intervals that are too wide would always cover."
