"""How often the 95% intervals hold the truth, and how wide they are. `benchmarks/coverage.py` has more."""

import numpy as np
import pytest

from tests.accuracy.simulation import REVIEWS, Population, nearly_decided

AUDITS = 200


def misses(results):
    return {name: each.coverage for name, each in results.items() if not each.holds()}


@pytest.mark.parametrize(
    ("score", "prevalence"),
    [("nearly perfect", 0.003), ("mediocre", 0.014), ("useless", 0.12), ("reversed", 0.014)],
)
def test_every_figure_is_covered_however_good_the_score(score, prevalence):
    results = Population(score, prevalence).for_the_head().audit(AUDITS)
    assert len(results) == 12
    assert misses(results) == {}


@pytest.mark.parametrize(("score", "correlation", "most"), [("mediocre", 0.6, 0.65), ("useless", 0, 1.5)])
def test_the_width_beside_that_of_a_plain_sample(score, correlation, most):
    population = Population(score, 0.014)
    assert np.corrcoef(population.score, population.truth)[0, 1] == pytest.approx(correlation, abs=0.015)
    guided, plain = (
        design.audit(2 * AUDITS, only=["count"])["count"]
        for design in (population.for_the_head(), population.plain())
    )
    assert guided.width / plain.width <= most


def test_the_recall_and_kappa_of_a_head_that_a_sample_may_not_see_at_all():
    population = Population("nearly perfect", 0.003)
    assert misses(population.plain().audit(4 * AUDITS, only=["kappa"])) == {}
    assert misses(population.for_the_head().audit(2 * AUDITS, only=["recall"])) == {}


def test_two_strata_that_nearly_decide_the_answer():
    results = nearly_decided(0.002).audit(3 * AUDITS, only=["share", "recall"])
    assert misses(results) == {}
    assert results["share"].coverage < 0.995, "Intervals that are too wide would always cover."


@pytest.mark.parametrize("review", REVIEWS)
def test_an_unfinished_review_is_covered_too(review):
    design = Population("mediocre", 0.12).for_the_head()
    assert misses(design.audit(AUDITS // 2, review, only=["share", "accuracy", "recall"])) == {}
