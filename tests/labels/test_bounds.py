"""The test of thresholds: its exact cases, and a few of the simulations of `benchmarks.certification`."""

import dataclasses

import numpy as np
import pytest
from scipy.stats import beta

from stream_app.labels import thresholds
from stream_app.labels.thresholds import RISK, Evidence, Ranking, Result, best_bound, forecast, thresholds_of
from tests.labels import simulation
from tests.labels.simulation import CONFIDENCES, REVIEWS, Population

WORKS = 40_000
AUDITS = 60
MANY = 10**9


def plain(size, against=0, result=Result.WRONG, draws=None, works=MANY):
    """A plain sample of labels that all have the same confidence. Those against it are spread evenly."""
    results = np.zeros(size, int)
    results[np.linspace(0, size - 1, against).astype(int)] = result
    is_candidate = results == Result.UNANSWERED
    candidates = works - size + is_candidate.sum()
    ranking = Ranking(*(np.array([each]) for each in (1.0, works, candidates, 0, 0)))
    zeros = np.zeros(size, int)
    return ranking, Evidence(np.array([works]), draws or [size], zeros, zeros, results, is_candidate)


def test_a_plain_sample_gets_clopper_and_pearson_s_bound():
    assert best_bound(*plain(1000, 20), 0.05).errors / MANY == pytest.approx(beta.ppf(0.98, 21, 980), 1e-4)


def test_it_takes_77_flawless_works():
    assert best_bound(*plain(76), 0.05) is None
    assert best_bound(*plain(77), 0.05)


@pytest.mark.parametrize("result", [*Result][1:])
def test_all_but_a_right_label_counts_against_the_machine(result):
    assert best_bound(*plain(1000, 45, result), 0.05) is None
    assert best_bound(*plain(1000, 15, result), 0.05)


def test_each_extension_costs_half_of_the_risk_and_never_what_an_earlier_draw_showed():
    assert best_bound(*plain(1000, 35), 0.05)
    assert best_bound(*plain(1000, 35, draws=[100, 200, 1000]), 0.05) is None
    ranking, evidence = plain(2000, draws=[1000, 2000])
    evidence.results[1000:] = Result.UNANSWERED
    assert best_bound(ranking, evidence, 0.05).size == 1000


def test_a_review_that_stopped_halfway_is_a_smaller_sample():
    ranking, evidence = plain(1000)
    evidence.results[540:] = Result.UNANSWERED
    assert best_bound(ranking, evidence, 0.05).size == 500


def test_the_risks_of_all_looks_add_up_to_the_promise():
    _, evidence = plain(4000, 4000, Result.UNANSWERED, draws=range(100, 4001, 100))
    assert sum(risk for _, risk in thresholds._looks(evidence)) == pytest.approx(RISK)


def test_the_errors_of_works_that_are_taken_out_stay_in_the_bound_unless_they_are_known():
    ranking, evidence = plain(1000, 20, works=100_000)
    fewer = dataclasses.replace(ranking, candidates=np.array([50_000]))
    assert best_bound(fewer, evidence, 0.05) is None
    assert best_bound(dataclasses.replace(fewer, refuted=np.array([1000])), evidence, 0.05)


def test_equal_confidences_share_a_step_and_one_step_ends_with_the_teachers_agreement():
    assert thresholds_of(np.array([1.0] * 50 + [0.5] * 50)).tolist() == [1, 0.5]
    assert 0.7003 in thresholds_of(np.concatenate([np.linspace(0.7003, 1, 555), np.linspace(0.4, 0.6, 445)]))


def test_a_forecast_comes_true_if_the_answers_go_on_alike():
    found = forecast(*plain(200, 6), 0.05, None)
    assert (found.answers, found.size) == (800, 1000)
    assert best_bound(*plain(1000, 30, draws=[200, 1000]), 0.05)
    assert best_bound(*plain(600, 18, draws=[200, 600]), 0.05) is None


def test_a_review_that_has_just_begun_is_told_of_the_next_tenth_that_would_do():
    ranking, evidence = plain(2000)
    evidence.results[130:] = Result.UNANSWERED
    assert forecast(ranking, evidence, 0.05, None).answers == 70


def test_a_forecast_first_asks_for_the_rulings_and_offers_nothing_to_a_bad_model():
    found = forecast(*plain(500, 40, Result.CONFLICT), 0.05, None)
    assert (found.answers, found.size) == (40, None)
    assert forecast(*plain(500, 40), 0.05, None) is None


@pytest.mark.parametrize("design", ["plain", "for_the_head"])
@pytest.mark.parametrize("confidence", CONFIDENCES)
def test_the_bounds_hold_and_a_good_confidence_certifies_most_of_what_an_oracle_could(confidence, design):
    outcomes = getattr(Population(confidence, works=WORKS), design)().audit(AUDITS)
    assert max(max(each.broken, each.undercounted) for each in outcomes.values()) <= RISK
    if confidence == "good":  # These designs have too few yeses, for which see the next test.
        assert min(outcomes[side].certified for side in ("no", "axis")) >= 0.7


def test_a_sample_with_enough_yeses_certifies_most_of_them():
    assert Population("good", 0.014, works=WORKS * 5).half_of_yeses().audit(30)["yes"].certified >= 0.7


@pytest.mark.parametrize("review", [None, *REVIEWS])
def test_extending_and_peeking_do_not_pass_labels_that_are_just_too_bad(review):
    design = simulation.just_over_the_bound(WORKS).plain()
    outcomes = design.audit(AUDITS // 3, (400, 800), review)
    assert np.mean([each.broken for each in outcomes.values()]) <= RISK


def test_errors_cannot_hide_in_a_stratum_that_is_hardly_sampled():
    assert simulation.hidden_in_a_heavy_stratum(WORKS).audit(AUDITS)["axis"].broken <= RISK


def test_the_simulation_catches_a_test_that_risks_too_much(monkeypatch):
    monkeypatch.setattr(thresholds, "RISK", 2)
    assert simulation.just_over_the_bound(WORKS).plain().audit(AUDITS // 2)["axis"].broken > 0.2
