import re

import pytest

from stream_app.errors import Failure
from stream_app.files.text import read_text
from stream_app.triage.policy import Policy, Rules
from stream_app.triage.policy_file import parse_policy
from tests.support import records
from tests.support.records import ROOT, SAMPLES, triage_of, work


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
    without = policy(f"audit.rate = 1\nrules.{rule} = false")
    reasons = {reason for record in EVERYTHING_WRONG for reason in triage_of(record, without)["reasons"]}
    assert reasons - {"no_objection"} == set(Rules.model_fields) - {rule}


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


def test_the_id_follows_the_settings_and_not_their_spelling():
    assert (
        policy("").id
        == policy("# Defaults.\n[audit]\nrate = 0\n").id
        == policy("audit.rate = -0.0").id
        == Policy().id
    )
    assert policy("audit.rate = 0.1").id != Policy().id


def test_the_documented_defaults_are_the_defaults():
    [listing, *_] = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "policy.md").read_text(), re.DOTALL)
    assert policy(listing).model_dump(exclude_unset=True) == Policy().model_dump()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "[rules]\ngenre_difers = false",
            "'rules.genre_difers' is not a setting (did you mean rules.genre_differs?)",
        ),
        ("near_threshold = 0.7", "did you mean thresholds.near_threshold?"),
        ("[weights]\nnear_treshold = 0.7", "did you mean weights.near_threshold?"),
        ("rate = 0.1", "did you mean audit.rate?"),
        ("[treshold]", "'treshold' is not a setting (did you mean thresholds?)"),
        ("[rules]\nretracted = 'no'", "rules.retracted should be a valid boolean, not 'no'"),
        (
            "thresholds.near_threshold = 80",
            "thresholds.near_threshold should be less than or equal to 1, not 80",
        ),
        ("audit.rate = nan", "audit.rate should be a finite number"),
        ("rules = true", "rules should be a section, [rules]"),
        ("[rules\n", "policy.toml is not valid TOML"),
    ],
)
def test_a_bad_file_names_its_mistake(text, message):
    with pytest.raises(Failure, match=re.escape(message)):
        policy(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    path = tmp_path / "policy.toml"
    path.write_bytes("# Révisé\r\n[audit]\r\nrate = 0.5\r\n".encode(encoding))
    assert policy(read_text(path)).audit.rate == 0.5
