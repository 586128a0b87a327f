"""The score by which `--sort score:HEAD` ranks works, and the labels that both teachers gave."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.catalog.details import teachers_labels
from stream_app.devkit.synthetic import synthetic_works
from stream_app.records.vocabulary import AXES, HEADS
from stream_app.triage.filters import Filters
from stream_app.triage.likelihood import head_scores
from tests.support.records import ACCEPTED, INSUFFICIENT, SAMPLES, encoded, with_codex_score
from tests.support.routed import routed, routed_bytes

MODELS = ("metacan-v3-hybrid-x", "metacan-v2-x", "metacan-v9")
RECORDS = [*SAMPLES.values(), *synthetic_works(600, seed=2)]
BY_VOTES = [
    {
        "candidate_categories": ["metaresearch"] * (votes > 0),
        "consensus_categories": ["metaresearch"] * (votes > 1),
    }
    for votes in range(3)
]


def under(model):
    return [
        routed_bytes(encoded(each | {"prediction": each["prediction"] | {"model_version": model}}))
        for each in RECORDS
    ]


def score_of(work, head="metaresearch"):
    return head_scores(work.fields.prediction, work.fields.triage)[HEADS.index(head)]


def scored(votes, codex, gemma, model=MODELS[0]):
    scores = {
        "category_scores_codex": with_codex_score(0, codex),
        "category_scores_gemma": with_codex_score(0, gemma),
    }
    return score_of(routed(like=ACCEPTED, prediction={**BY_VOTES[votes], **scores, "model_version": model}))


def test_a_real_record_scores_by_its_one_vote_and_both_scores():
    work = routed(like=INSUFFICIENT)
    assert score_of(work, "insufficient_payload") == pytest.approx(0.35 + 0.15 * (0.3493003 + 0.1717498))
    assert score_of(work, "about_ca_topic") == pytest.approx(0.15 * (0.002434976 + 0.004969254))


@pytest.mark.parametrize("model", MODELS)
def test_a_further_yes_outranks_any_scores(model):
    ends = [scored(votes, score, score, model) for votes in range(3) for score in (0, 1)]
    assert ends == pytest.approx(
        [0, 0, 0.5, 0.5, 1, 1] if model == MODELS[2] else [0, 0.3, 0.35, 0.65, 0.7, 1]
    )
    assert max(ends) <= 1


@given(st.integers(0, 2), st.floats(0, 0.9), st.floats(0, 0.9), st.floats(0.001, 0.1))
def test_the_score_rises_with_each_teachers(votes, codex, gemma, more):
    assert scored(votes, codex, gemma) < min(
        scored(votes, codex + more, gemma), scored(votes, codex, gemma + more)
    )


def test_an_unknown_model_needs_no_scores():
    absent = {
        name: None for name in SAMPLES[ACCEPTED]["prediction"] if "_score" in name and "teacher" not in name
    }
    del absent["threshold_uncertainty_score"]
    assert score_of(routed(prediction={**absent, **BY_VOTES[1], "model_version": "v9"})) == 0.5


def test_a_score_that_a_record_gives_twice_counts_as_the_last():
    twice = encoded(SAMPLES[ACCEPTED]).replace(
        b'"prediction":{', b'"prediction":{"category_scores_codex":"x",'
    )
    assert score_of(routed_bytes(twice)) == score_of(routed(like=ACCEPTED))


@pytest.mark.parametrize("model", MODELS)
def test_the_label_filter_and_the_score_follow_the_votes_that_show_prints(model):
    asked = [(head, vote) for head in HEADS for vote in (True, False)]
    asked += [(axis, label) for axis, labels in AXES.items() for label in labels]
    filters = {(question, label): Filters(label=[f"{question}={label}"]) for question, label in asked}
    seen = set()
    for work in under(model):
        labels = teachers_labels(work)
        agreed = {(each.question, each.codex) for each in labels if each.codex == each.gemma is not None}
        assert {pair for pair in asked if filters[pair].admit(work.fields, work.fields.triage)} == agreed
        seen |= agreed
        for each in labels[len(AXES) :]:
            yeses = 1 if each.gemma is None else bool(each.codex) + each.gemma
            assert int(score_of(work, each.question) / 0.35) == yeses
    assert {("about_ca_topic", True), ("metaresearch", False), ("genre", "review")} <= seen
    assert (("sts", False) in seen) == (model != MODELS[0])
