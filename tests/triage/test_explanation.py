import re

import pytest

from stream_app.policy.file import parse_policy
from stream_app.policy.model import Rules
from stream_app.records.parsing import parse_record
from stream_app.records.vocabulary import AXES, HEADS
from stream_app.triage.explanation import explain
from stream_app.triage.rules import triage_record
from tests.support import records
from tests.support.records import encoded, work


def points(record, settings="# Defaults."):
    parsed = parse_record(encoded(record))
    policy = parse_policy(settings, "test")
    return {point.name: point.why for point in explain(parsed, policy, triage_record(parsed, policy)).points}


def scores(disagreement=0.1, uncertainty=0.1):
    return {"teacher_disagreement_score": disagreement, "threshold_uncertainty_score": uncertainty}


CONTESTED = {"candidate_categories": ["metaresearch"]}
CASES = [
    ("no_prediction", {"id": "W1"}, "has no prediction"),
    ("title_too_short", {"id": "W1"}, "has no title"),
    ("title_too_short", work(title=" Errata "), "needs more than 10 characters, and has 6."),
    ("flagged_insufficient", work(like=records.INSUFFICIENT), "One teacher gave it"),
    (
        "flagged_insufficient",
        work(like=records.INSUFFICIENT, prediction={"consensus_categories": ["insufficient_payload"]}),
        "Both teachers gave it",
    ),
    ("head_contested", work(like=records.INSUFFICIENT), "score is 0.349, above the threshold of 0.299"),
    ("head_contested", work(prediction=CONTESTED), "below the threshold of 0.189"),
    ("head_contested", work(prediction=CONTESTED | {"model_version": "v9"}), "yes to metaresearch, and the"),
    (
        "head_unconfirmed",
        work(prediction={"candidate_categories": ["sts"]}),
        "yes to “science and technology studies”,",
    ),
    (
        "domain_differs",
        work(prediction={"domain_gemma": "methods"}),
        "“not metaresearch” and Gemma says “methods”",
    ),
    ("study_design_differs", work(like=records.DESIGN_DIFFERS), "its own label 0.0652 above Gemma's"),
    ("genre_differs", work(like=records.GENRE_DIFFERS), "Codex says “methods” and Gemma says “empirical”"),
    ("high_disagreement", work(prediction=scores(0.5)), "is 0.5, at the threshold of 0.5."),
    ("near_threshold", work(prediction=scores(0, 0.80001)), "is 0.80001, above the threshold of 0.8."),
    (
        "screeners_split",
        work(screen={"opus": {"tier": "T1"}, "gpt": {}, "grok": {"tier": "OUT"}}),
        "opus says T1, grok says OUT.",
    ),
    (
        "direct_labels_split",
        work(direct_labels=[{"model": "a", "categories": ["sts"]}, {}, {"study_design": "qualitative"}]),
        "no study design with “science and technology studies”; one says qualitative with no category.",
    ),
    ("retracted", work(is_retracted=True), "marks it as retracted"),
    ("retracted", work(retraction={"nature": "Expression of concern"}), "notice: Expression of concern."),
    ("no_objection", work(prediction=scores(0.4999999)), "is 0.4999999, below the threshold of 0.5."),
    ("no_objection", work(prediction=scores(0, 0)), "Codex did not judge it"),
    ("unknown_model_version (warning)", work(prediction={"model_version": "v9"}), "The model is new"),
]


@pytest.mark.parametrize(("reason", "record", "words"), CASES, ids=[case[0] for case in CASES])
def test_each_reason_comes_with_its_values(reason, record, words):
    switch_on = f"rules.{reason} = true" if reason in Rules.model_fields else "# Defaults."
    assert words in points(record, switch_on)[reason]


EVERY_LABEL = [
    *(work(prediction={"candidate_categories": [head]}) for head in HEADS),
    *(work(prediction={"study_design_gemma": label}) for label in AXES["study_design"]),
    work(direct_labels=[{"categories": ["metaepi_narrow"]}, {"study_design": "design_other"}]),
]


def test_no_sentence_has_a_code():
    policy = parse_policy("rules.direct_labels_split = true", "test")
    for record in [*(record for _, record, _ in CASES), *EVERY_LABEL]:
        parsed = parse_record(encoded(record))
        found = explain(parsed, policy, triage_record(parsed, policy))
        text = " ".join([found.verdict, *(f"{point.title}: {point.why}" for point in found.points)])
        assert not re.search(r"_|\bsts\b|metaepi", text), text


def test_no_rule_lacks_a_case():
    missing = set(Rules.model_fields) - {reason for reason, *_ in CASES} - {"audit_sample"}
    assert not missing, f"Add a row for {missing} to CASES in this file: the rule, a record, and its words."


def test_the_policy_s_own_settings_are_the_ones_given():
    assert (
        "above the threshold of 0.002." in points(work(), "thresholds.high_disagreement = 0.002").popitem()[1]
    )
    assert "(rate 1, seed 7)" in points(work(), "[audit]\nrate = 1\nseed = 7")["audit_sample"]
    assert "at a rate of 1e-09, did not draw it" in points(work(), "audit.rate = 1e-9")["no_objection"]


def test_a_rule_that_is_off_is_named_and_not_counted_as_agreement():
    found = points(work(like=records.GENRE_DIFFERS), "rules.genre_differs = false")
    assert list(found) == ["no_objection", "genre_differs (off)"]
    assert "genre" not in found["no_objection"]
    assert list(points({"id": "W1"}, "[rules]\nno_prediction = false\ntitle_too_short = false")) == [
        "no_objection",
        "no_prediction (off)",
        "title_too_short (off)",
    ]
