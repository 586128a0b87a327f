"""Simulated audits of synthetic works whose true answers are known, with the real strata and estimators.

`test_coverage.py` runs a few, and `benchmarks/coverage.py` runs them all.
"""

import contextlib
import functools
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from stream_app.accuracy.agreement import Undefined, kappa
from stream_app.accuracy.plan import Allocation, allocate
from stream_app.accuracy.scores import bands_of, chances_of, quotas_for
from stream_app.accuracy.survey import Group, Outcome, Survey
from stream_app.records.vocabulary import CODEX_THRESHOLDS
from stream_app.triage.likelihood import SCORE_WEIGHT, VOTE_WEIGHT

WORKS = 400_000
SIZE = 1000
SCORES = ("nearly perfect", "mediocre", "useless", "reversed")
PREVALENCES = (0.003, 0.014, 0.12)
DOMAINS = (0.03, 0.3)

# How far apart the yeses and the noes lie, in standard deviations. At 2.55 a head of 1.4% correlates 0.6.
SEPARATIONS = {"nearly perfect": 5.0, "mediocre": 2.55, "useless": 2.55, "reversed": 2.55}


class Population:
    """Works with a true answer, and a score that both teachers give."""

    def __init__(self, score, prevalence, seed=1):
        self.random = random = np.random.default_rng(seed)
        self.truth = truth = random.random(WORKS) < prevalence
        if score == "two values":  # As if there were only a vote. It too correlates 0.6 with a head of 1.4%.
            self.score = np.where(self.chance(np.where(truth, 0.67, 0.55 * prevalence)), 0.55, 0.003)
        else:
            apart = SEPARATIONS[score]
            seen = random.permutation(truth) if score == "useless" else truth
            odds = logit(prevalence) + apart * (random.normal(size=WORKS) + apart * seen) - apart**2 / 2
            self.score = expit(-odds if score == "reversed" else odds)
        self.said = self.score >= 0.5
        self.yeses = self.said.astype(int) + (self.score >= CODEX_THRESHOLDS["metaresearch"])
        self.domains = {size: self.chance(size * np.where(truth, 1.5, 1)) for size in DOMAINS}
        self.first, self.second = (truth ^ self.chance(0.005) for _ in range(2))

    def chance(self, share):
        return self.random.random(WORKS) < share

    def plain(self):
        return Design(self, np.zeros(WORKS, int))

    def for_the_head(self):
        scores = VOTE_WEIGHT * self.yeses + 2 * SCORE_WEIGHT * self.score
        _, strata = np.unique(bands_of(["head"], scores[None])[0], return_inverse=True)
        sizes = np.bincount(strata)
        chances = np.bincount(strata, chances_of(scores)) / sizes
        return Design(self, strata, quotas_for(sizes, chances[None]))

    def by_the_vote(self, allocation):
        return Design(self, self.said.astype(int), [*map(allocation.quota, np.bincount(self.said))])


def nearly_decided(prevalence_in_the_rest):
    """Two strata, in which 99% and almost none of the works are yeses, with `sqrt` allocation."""
    population = Population("nearly perfect", 0.014)
    population.truth = population.chance(np.where(population.said, 0.99, prevalence_in_the_rest))
    return population.by_the_vote(Allocation.SQRT)


class Result(NamedTuple):
    """Of the audits that gave an interval: how many, the share that held the truth, and the mean width."""

    audits: int
    coverage: float
    width: float

    def holds(self, promised=0.94):
        """Whether the coverage is no further below the promise than chance explains."""
        return self.coverage >= promised - 2 * (promised * (1 - promised) / self.audits) ** 0.5


class Design:
    """Strata of a population, and their sizes in a sample."""

    def __init__(self, population, strata, quotas=(1,)):
        self.population = population
        self.members = [np.flatnonzero(strata == number) for number in range(len(quotas))]
        names = [f"{number:02}" for number in range(len(quotas))]
        self.sizes = np.bincount(strata)
        by_name = dict(zip(names, self.sizes.tolist(), strict=True))
        self.plan = allocate(by_name, dict(zip(names, quotas, strict=True)), SIZE)
        self.strata = np.repeat(np.arange(len(names)), [each.size for each in self.plan])
        self.has_a_yes = np.bincount(strata, population.said) > 0

    def audit(self, audits, review=None, only=None):
        """Draw and judge samples, and give each figure's result.

        `review` takes the population and the drawn works, and marks those answered and those in conflict.
        """
        population = self.population
        truths = {name: figure.truth for name, figure in self._figures(np.arange(WORKS)).items()}
        found = defaultdict(list)
        for _ in range(audits):
            parts = zip(self.members, self.plan, strict=True)
            drawn = np.concatenate([population.random.choice(m, s.size, replace=False) for m, s in parts])
            order = population.random.permutation(SIZE)
            drawn = drawn[order]
            answered, conflicts = review(population, drawn) if review else (drawn >= 0, drawn < 0)
            survey = Survey(self.sizes, self.strata[order], answered, conflicts & answered)
            for name, figure in self._figures(drawn, answered, conflicts).items():
                with contextlib.suppress(Undefined):
                    if only is None or name in only:
                        low, *_, high = figure.estimate(survey).interval
                        found[name].append((low <= truths[name]() <= high, high - low))
        return {name: Result(len(each), *np.mean(each, axis=0)) for name, each in found.items()}

    def _figures(self, works, answered=True, conflicts=False):
        population = self.population
        truth = population.truth[works]
        said = population.said[works]
        yes = np.where(conflicts, 0.5, truth) * answered
        no = answered - yes

        def group(flags, strata=None):
            return Group(flags, self.sizes > 0 if strata is None else strata)

        everything = group(works >= 0)
        said_yes = group(said, self.has_a_yes)
        is_yes = Outcome(yes, no, everything, everything)
        right = Outcome(np.where(said, yes, no), np.where(said, no, yes), everything, everything)
        found = Outcome(yes * said, yes * ~said, said_yes, group(~said))
        figures = {
            "count": Figure(truth.sum, lambda survey: survey.count(everything, is_yes)),
            "share": Figure(truth.mean, lambda survey: survey.share(everything, is_yes)),
            "accuracy": Figure(
                lambda: (truth == said).mean(), lambda survey: survey.share(everything, right)
            ),
            "precision": Figure(lambda: truth[said].mean(), lambda survey: survey.share(said_yes, is_yes)),
            "recall": Figure(lambda: said[truth].mean(), lambda survey: survey.share(everything, found)),
            "kappa": _kappa(everything, population.first[works], population.second[works]),
        }
        for size, inside in population.domains.items():
            figures |= _of_domain(f"{size:.0%}", group(inside[works]), group(~inside[works]), truth, is_yes)
        return figures


class Figure:
    """A figure: its true value, which is worked out once, and how a survey estimates it."""

    def __init__(self, truth, estimate):
        self.truth = functools.cache(lambda: truth())
        self.estimate = estimate


def _of_domain(name, domain, rest, truth, outcome):
    def difference(survey):
        return survey.difference(outcome, *((each, survey.share(each, outcome)) for each in (domain, rest)))

    inside = truth[domain.works]
    return {
        f"count in {name}": Figure(inside.sum, lambda survey: survey.count(domain, outcome)),
        f"share in {name}": Figure(inside.mean, lambda survey: survey.share(domain, outcome)),
        f"difference of {name}": Figure(lambda: inside.mean() - truth[rest.works].mean(), difference),
    }


def _kappa(everything, first, second):
    differ = (first != second).astype(float)
    first, second = (np.eye(2)[each.astype(int)] for each in (first, second))
    return Figure(
        lambda: 1 - differ.mean() / (1 - first.mean(axis=0) @ second.mean(axis=0)),
        lambda survey: kappa(survey, everything, differ, first, second),
    )


def with_hard_conflicts(population, drawn):
    """Every work is answered, but half of those that the machine has wrong are in conflict."""
    is_hard = (population.truth != population.said)[drawn]
    return drawn >= 0, population.random.random(SIZE) < np.where(is_hard, 0.5, 0.005)


def from_a_queue(population, drawn):
    """Only the three tenths with the highest scores are answered."""
    return population.score[drawn] > np.quantile(population.score[drawn], 0.7), drawn < 0


def in_order_and_from_a_queue(population, drawn):
    """The first half of the sample is answered, and so are the works with the highest scores."""
    return (np.arange(SIZE) < SIZE / 2) | from_a_queue(population, drawn)[0], drawn < 0


def passing_over_the_hard(population, drawn):
    """Every work is answered but those that the machine has wrong, which is the worst case."""
    return (population.truth == population.said)[drawn], drawn < 0


def halfway_passing_over_the_hard(population, drawn):
    return (np.arange(SIZE) < SIZE / 2) & passing_over_the_hard(population, drawn)[0], drawn < 0


REVIEWS = (
    with_hard_conflicts,
    from_a_queue,
    in_order_and_from_a_queue,
    passing_over_the_hard,
    halfway_passing_over_the_hard,
)
