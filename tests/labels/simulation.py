"""Simulated certifications of synthetic labels whose errors are known, with the real strata and test.

`test_bounds.py` runs a few, and `benchmarks/certification.py` runs them all.
"""

import dataclasses
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from stream_app.accuracy.plan import allocate
from stream_app.accuracy.scores import bands_of, chances_of, quotas_for
from stream_app.labels.thresholds import (
    Evidence,
    Ranking,
    Result,
    best_bound,
    count_by_step,
    steps_of,
    thresholds_of,
)
from stream_app.triage.likelihood import SCORE_WEIGHT, VOTE_WEIGHT

MAX_ERROR = 0.05
CONFIDENCES = ("good", "useless", "reversed")


class Side:
    """The labels that one bound is about: an axis's, a head's yeses, or its noes."""

    def __init__(self, inside, confidence, is_wrong, kind, random):
        ranked = confidence[inside]
        if kind == "useless":
            is_wrong[inside] = random.permutation(is_wrong[inside])
        elif kind == "reversed":
            order = np.flatnonzero(inside)[np.argsort(ranked)]
            is_wrong[order] = is_wrong[order[::-1]]
        self.is_wrong = is_wrong
        self.thresholds = thresholds_of(ranked)
        self.steps = np.where(inside, steps_of(self.thresholds, confidence), len(self.thresholds))
        self.works = self.count(slice(None))
        self.errors = self.count(is_wrong)
        errors = is_wrong[inside][np.argsort(-ranked)].cumsum()
        within = np.flatnonzero(errors <= MAX_ERROR * np.arange(1, len(errors) + 1))
        self.oracle = within.max(initial=-1) + 1
        """The most that anyone could certify with this ranking, knowing every error."""

    def count(self, works):
        return count_by_step(self.thresholds, self.steps[works])


class Population:
    """Works with a head and an axis. A good confidence is calibrated: it tells each label's chance."""

    def __init__(self, kind, prevalence=0.12, axis_error=0.12, works=200_000, apart=4.0, seed=1):
        self.random = random = np.random.default_rng(seed)
        truth = random.random(works) < prevalence
        chance = expit(logit(prevalence) + apart * (random.normal(size=works) + apart * truth) - apart**2 / 2)
        said = chance >= 0.5
        self.said = said
        self.score = 2 * VOTE_WEIGHT * said + 2 * SCORE_WEIGHT * chance
        doubt = random.beta(0.25, 0.25 / axis_error - 0.25, works)
        self.sides = {
            "yes": Side(said, self.score, said & ~truth, kind, random),
            "no": Side(~said, 1 - self.score, ~said & truth, kind, random),
            "axis": Side(doubt >= 0, 1 - doubt, random.random(works) < doubt, kind, random),
        }

    def plain(self):
        return Design(self, np.zeros(len(self.score), int), [1])

    def half_of_yeses(self):
        return Design(self, self.said.astype(int), [1, 1])

    def for_the_head(self):
        _, strata = np.unique(bands_of(["head"], self.score[None])[0], return_inverse=True)
        sizes = np.bincount(strata)
        chances = np.bincount(strata, chances_of(self.score)) / sizes
        return Design(self, strata, quotas_for(sizes, chances[None]))


def hidden_in_a_heavy_stratum(works=200_000):
    """Every error is in a stratum that is hardly sampled, and that has just too many of the surest labels."""
    population = Population("useless", works=works)
    random = population.random
    confidence = random.random(works)
    is_heavy = random.random(works) < np.where(confidence > 0.9, 1.1 * MAX_ERROR, 0.98)
    population.sides = {"axis": Side(confidence >= 0, confidence, is_heavy.copy(), "good", random)}
    return Design(population, is_heavy.astype(int), [1, 1])


def just_over_the_bound(works=200_000):
    """The worst case: no confidence tells anything, and every side is wrong a little too often."""
    population = Population("useless", works=works)
    for side in population.sides.values():
        order = np.lexsort([population.random.random(works), side.steps])
        side.is_wrong[order] = np.diff(np.ceil(np.arange(works + 1) * 1.02 * MAX_ERROR)) > 0
        side.errors = side.count(side.is_wrong)
        side.oracle = 0
    return population


class Outcome(NamedTuple):
    """Over some audits: how often the bound broke, and the mean share of an oracle's labels certified."""

    broken: float
    undercounted: float
    """How often there were more wrong labels than the bound's number."""
    certified: float | None


class Design:
    """Strata of a population, with their quotas."""

    def __init__(self, population, strata, quotas):
        self.population = population
        self.strata = strata
        self.sizes = np.bincount(strata)
        self.quotas = {f"{number:02}": quota for number, quota in enumerate(quotas)}
        self.members = [np.flatnonzero(strata == number) for number in range(len(quotas))]
        self.rankings = {
            name: Ranking(
                side.thresholds,
                side.works,
                side.works,
                np.zeros_like(side.works),
                np.array([side.steps[members].min() for members in self.members]),
            )
            for name, side in population.sides.items()
        }

    def audit(self, audits, draws=(1000,), review=None):
        """Draw, judge and certify, and give each side's outcome.

        With several `draws` the user looks after each, and a bound that breaks at any look counts as broken.
        `review` takes the random generator and the true results, and returns the results that she sees.
        """
        populations = dict(zip(self.quotas, self.sizes.tolist(), strict=True))
        plans = [[each.size for each in allocate(populations, self.quotas, size)] for size in draws]
        found = defaultdict(list)
        for _ in range(audits):
            drawn = self._draw(plans)
            for name in self.rankings:
                looks = [self._certify(name, drawn, draws[: n + 1], review) for n in range(len(draws))]
                found[name].append(np.max(looks, axis=0))
        means = {name: np.mean(each, axis=0).tolist() for name, each in found.items()}
        oracles = {name: side.oracle for name, side in self.population.sides.items()}
        return {
            name: Outcome(broken, undercounted, works / oracles[name] if oracles[name] else None)
            for name, (broken, undercounted, works) in means.items()
        }

    def _draw(self, plans):
        random = self.population.random
        orders = [random.choice(m, n, replace=False) for m, n in zip(self.members, plans[-1], strict=True)]
        parts = zip(*(np.split(o, cuts) for o, *cuts in zip(orders, *plans, strict=True)), strict=True)
        return np.concatenate([random.permutation(np.concatenate(part)) for part in parts])

    def _certify(self, name, drawn, draws, review):
        side = self.population.sides[name]
        drawn = drawn[: draws[-1]]
        results = np.where(side.is_wrong[drawn], Result.WRONG, Result.RIGHT)
        results = review(self.population.random, results) if review else results
        is_candidate = results == Result.UNANSWERED
        judged = drawn[~is_candidate]
        ranking = dataclasses.replace(self.rankings[name], candidates=side.works - side.count(judged))
        evidence = Evidence(self.sizes, draws, self.strata[drawn], side.steps[drawn], results, is_candidate)
        bound = best_bound(ranking, evidence, MAX_ERROR)
        if bound is None:
            return False, False, 0
        errors = (side.errors - side.count(judged[side.is_wrong[judged]]))[bound.step]
        is_broken = errors > MAX_ERROR * ranking.candidates[bound.step]
        return is_broken, errors > bound.errors, side.works[bound.step]


def with_hard_conflicts(random, results):
    """Half of the wrong labels are in conflict."""
    return np.where((results == Result.WRONG) & (random.random(len(results)) < 0.5), Result.CONFLICT, results)


def passing_over_the_hard(random, results):
    """Every work is answered but those that the machine has wrong."""
    return np.where(results == Result.WRONG, Result.UNANSWERED, results)


def stopping_when_it_looks_best(random, results):
    """The review ends, after at least a fifth, at the point where the fewest labels have been wrong."""
    size = len(results)
    rates = (results == Result.WRONG).cumsum() / np.arange(1, size + 1)
    return np.where(np.arange(size) <= size // 5 + rates[size // 5 :].argmin(), results, Result.UNANSWERED)


REVIEWS = (with_hard_conflicts, passing_over_the_hard, stopping_when_it_looks_best)


def with_a_cliff(floor, agreed, works=200_000):
    """An axis whose error is `floor` on the share of works on which the teachers agree, and else a half."""
    population = Population("good", works=works)
    random = population.random
    confidence = random.random(works)
    is_wrong = random.random(works) < np.where(confidence > 1 - agreed, floor, 0.5)
    confidence = 0.3 * confidence + np.where(confidence > 1 - agreed, 2, 1) * VOTE_WEIGHT
    population.sides = {"axis": Side(confidence >= 0, confidence, is_wrong, "good", random)}
    return population
