"""`triage.votes`: each teacher's vote on each head."""

import pytest

from stream_app.devkit.synthetic import synthetic_works
from stream_app.records.vocabulary import CATEGORIES, CODEX_THRESHOLDS, FLAGS, HEADS
from tests.support.records import triage_of, with_codex_score, work

DISPUTED = {"candidate_categories": ["metaresearch"], "consensus_categories": []}


def test_the_votes_give_back_what_either_teacher_said_and_what_both_said():
    for each in synthetic_works(1500, 5):
        prediction = each["prediction"]
        votes = triage_of(each)["votes"]
        assert [*votes] == [*HEADS]
        for rule, combine in (("candidate", any), ("consensus", all)):
            flags = [flag for flag in FLAGS if prediction[f"{flag}_{rule}"]]
            given = [head for head in HEADS if combine(votes[head].values())]
            assert given == [*prediction[f"{rule}_categories"], *flags]
        scores = [
            *prediction["category_scores_codex"],
            *(prediction[f"{flag}_score_codex"] for flag in FLAGS),
        ]
        for head, score in zip(HEADS, scores, strict=True):
            has_vote = head in CODEX_THRESHOLDS and prediction["threshold_uncertainty_score"]
            assert votes[head]["codex"] == (score >= CODEX_THRESHOLDS[head] if has_vote else None)


@pytest.mark.parametrize(("score", "codex"), [(0.99, True), (0.001, False)])
def test_codex_s_score_tells_which_teacher_said_yes(score, codex):
    scores = with_codex_score(CATEGORIES.index("metaresearch"), score)
    votes = triage_of(work(prediction=DISPUTED | {"category_scores_codex": scores}))["votes"]
    assert votes["metaresearch"] == {"codex": codex, "gemma": not codex}


def test_no_vote_is_guessed_for_a_model_whose_thresholds_are_unknown():
    votes = triage_of(work(prediction=DISPUTED | {"model_version": "metacan-v9"}))["votes"]
    assert votes["metaresearch"] == {"codex": None, "gemma": None}
    assert votes["about_ca_topic"] == {"codex": False, "gemma": False}


def test_a_work_with_no_prediction_has_no_votes():
    assert triage_of(work(prediction=None))["votes"] is None
