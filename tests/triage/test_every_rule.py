"""What every rule needs besides its condition. `test_explanation.py` checks that each can be explained."""

from stream_app.policy.model import INSUFFICIENT_PAYLOAD_RULES, Rules, Weights
from stream_app.triage.meanings import REASONS
from stream_app.triage.rules import ROUTE_OF_REASON

RULES = list(Rules.model_fields)


def test_the_rules_for_insufficient_payload_come_first_since_the_first_reason_decides():
    assert set(RULES[: len(INSUFFICIENT_PAYLOAD_RULES)]) == set(INSUFFICIENT_PAYLOAD_RULES)


def test_every_rule_for_review_has_a_weight():
    assert {*RULES} - {*Weights.model_fields} == {*INSUFFICIENT_PAYLOAD_RULES}


def test_every_reason_has_a_meaning():
    assert REASONS.keys() == ROUTE_OF_REASON.keys()
