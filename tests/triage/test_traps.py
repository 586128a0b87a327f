"""Six ways in which MétaCan's records mislead a reader who takes them at face value."""

import pytest

from stream_app.policy.model import Policy
from stream_app.records.parsing import parse_record
from stream_app.triage.rules import enrich, triage_record
from tests.support import records
from tests.support.records import SAMPLES, triage_of, work


def test_gemmas_label_is_not_the_top_of_its_vector():
    scores = SAMPLES[records.ACCEPTED]["prediction"]["genre_scores_gemma"]
    assert max(scores) == scores[0]  # "empirical"
    triage = triage_of(SAMPLES[records.ACCEPTED])
    genre = triage["disagreement"]["axes"]["genre"]
    assert (genre["gemma"], genre["agree"]) == ("methods", True)
    assert genre["distance"] > 0.6
    assert (triage["route"], triage["warnings"]) == ("auto_accept", [])
    design = triage_of(SAMPLES[records.BOTH_DIFFER])["disagreement"]["axes"]["study_design"]
    assert (design["gemma"], design["agree"]) == ("bench_or_experimental", False)


@pytest.mark.parametrize("work_id", [records.DESIGN_DIFFERS, records.GENRE_DIFFERS, records.BOTH_DIFFER])
def test_the_published_disagreement_score_ignores_the_axes(work_id):
    triage = triage_of(SAMPLES[work_id])
    assert triage["disagreement"]["score"] < 0.02
    assert triage["route"] == "review"


@pytest.mark.parametrize(
    ("model_version", "contested", "unconfirmed"),
    [
        ("metacan-v3-hybrid-1", ["metaresearch"], ["open_science"]),
        ("metacan-v2-1", ["metaresearch", "open_science"], []),
        ("metacan-v9", ["metaresearch", "open_science"], []),
    ],
)
def test_a_category_that_codex_has_no_vote_on_is_unconfirmed(model_version, contested, unconfirmed):
    prediction = {"model_version": model_version, "candidate_categories": ["metaresearch", "open_science"]}
    found = triage_of(work(prediction=prediction))["disagreement"]
    assert (found["contested"], found["unconfirmed"]) == (contested, unconfirmed)


def test_a_null_domain_consensus_means_two_things():
    neither = work()
    differ = work(prediction={"domain_gemma": "methods", "domain_candidate": "methods"})
    assert neither["prediction"]["domain_consensus"] is differ["prediction"]["domain_consensus"] is None
    assert triage_of(neither)["consensus"]["domain"] == "not_metaresearch"
    assert triage_of(differ)["consensus"]["domain"] is None
    assert triage_of(differ)["reasons"] == ["domain_differs"]


def test_an_uncertainty_of_zero_means_not_judged():
    unjudged = {
        "threshold_uncertainty_score": 0,
        "candidate_categories": ["metaresearch"],
        "teacher_disagreement_score": 1 - 0.0009215807,
    }
    triage = triage_of(work(prediction=unjudged))
    found = triage["disagreement"]
    assert (found["uncertainty"], found["contested"], found["unconfirmed"]) == (None, [], ["metaresearch"])
    assert triage["warnings"] == []


def test_agreement_is_not_accuracy():
    parsed = parse_record(records.SAMPLE_LINES[0])
    decision = triage_record(parsed, Policy())
    enriched = enrich(parsed, decision)
    assert (decision.route, decision.reasons) == ("auto_accept", ("no_objection",))
    assert b'"prediction_status":"machine_predicted_unvalidated"' in enriched
    assert b'"validation_status":"score_only:v0-immature-baseline"' in enriched
