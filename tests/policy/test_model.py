"""What each setting of the policy does, and the policy's id."""

import pytest

from stream_app.policy.file import parse_policy
from stream_app.policy.model import Policy, Rules
from tests.support import records
from tests.support.records import SAMPLES, triage_of, work


def policy(text):
    return parse_policy(text, "policy.toml")


EVERYTHING_WRONG = [
    {"id": "W1"},
    work(
        like=records.BOTH_DIFFER,
        is_retracted=True,
        screen={"opus": {"tier": "T1"}, "gpt": {"tier": "OUT"}},
        direct_labels=[{"study_design": "a"}, {"study_design": "b"}],
        prediction={
            "candidate_categories": ["metaresearch", "sts", "insufficient_payload"],
            "consensus_categories": ["insufficient_payload"],
            "domain_codex": "methods",
            "teacher_disagreement_score": 1,
            "threshold_uncertainty_score": 1,
        },
    ),
    work(),
]


@pytest.mark.parametrize("rule", Rules.model_fields)
def test_each_rule_can_be_turned_off_alone(rule):
    switches = [f"rules.{name} = {str(name != rule).lower()}" for name in Rules.model_fields]
    without = policy("\n".join(["audit.rate = 1", *switches]))
    reasons = {reason for record in EVERYTHING_WRONG for reason in triage_of(record, without)["reasons"]}
    assert reasons - {"no_objection"} == set(Rules.model_fields) - {rule}, (
        "Every rule must apply to a record in EVERYTHING_WRONG, in this file. Add one for a new rule."
    )


def test_a_work_s_reasons_are_in_the_order_of_the_rules():
    for record in EVERYTHING_WRONG:
        reasons = triage_of(record, policy("audit.rate = 1"))["reasons"]
        assert reasons == [rule for rule in Rules.model_fields if rule in reasons]


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("title_too_short = 100", "title_too_short"),
        ("high_disagreement = 0.002", "high_disagreement"),
        ("near_threshold = 0", "near_threshold"),
    ],
)
def test_each_threshold_can_be_changed(setting, reason):
    assert triage_of(work(), policy(f"[thresholds]\n{setting}"))["reasons"] == [reason]


def test_weights_change_the_priority():
    triage = triage_of(SAMPLES[records.GENRE_DIFFERS], policy("weights.genre_differs = 1"))
    assert triage["priority"] == pytest.approx((1 + 0.5818526 - 0.3851655) / 2)


def test_the_audit_draws_at_its_rate_by_seed_and_only_from_accepted_works():
    def drawn(seed):
        audit = policy(f"[audit]\nrate = 0.1\nseed = {seed}")
        return {n for n in range(1500) if triage_of(work(f"W{n}"), audit)["reasons"] == ["audit_sample"]}

    first = drawn(1)
    assert 110 < len(first) < 190
    assert first == drawn(1) != drawn(2)
    assert triage_of(SAMPLES[records.GENRE_DIFFERS], policy("audit.rate = 1"))["reasons"] == ["genre_differs"]


def test_a_higher_rate_keeps_the_sample_and_only_a_drawn_work_records_its_rate():
    def drawn(rate):
        audit = policy(f"audit.rate = {rate}")
        decisions = {n: triage_of(work(f"W{n}"), audit) for n in range(200)}
        assert {(*each["reasons"], each.get("audit_rate")) for each in decisions.values()} == {
            ("audit_sample", rate),
            ("no_objection", None),
        }
        return {n for n, each in decisions.items() if each["route"] == "review"}

    assert drawn(0.1) < drawn(0.3)
    assert "audit_rate" not in triage_of(SAMPLES[records.GENRE_DIFFERS], policy("audit.rate = 1"))


def test_the_draw_follows_the_work_and_not_the_spelling_of_its_id_or_its_version():
    audit = policy("audit.rate = 0.5")
    for n in range(1, 30):
        revised = work(f"https://openalex.org/W{n}", year=1999)
        assert triage_of(revised, audit)["route"] == triage_of(work(f"w{n}"), audit)["route"]


def test_the_id_follows_the_settings_and_not_their_spelling():
    assert (
        policy("# Nothing.").id
        == policy("# Defaults.\n[audit]\nrate = 0\n").id
        == policy("audit.rate = -0.0").id
        == Policy().id
    )
    assert policy("audit.rate = 0.1").id != Policy().id
