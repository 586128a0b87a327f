"""Every rule is in each place that it needs to be. A failure says what to add, and where."""

import inspect
import re

import pytest

from stream_app.policy.model import INSUFFICIENT_PAYLOAD_RULES, Rules, Weights
from stream_app.records.vocabulary import AXES
from stream_app.triage import explanation, rules
from tests.support.records import ROOT

RULES = list(Rules.model_fields)


def test_find_reasons_tests_the_declared_rules_in_their_order():
    source = inspect.getsource(rules.find_reasons)
    tested = [*re.findall(r'reasons\.append\("(\w+)"\)', source), "audit_sample"]
    for rule in tested:
        assert rule in RULES, f'Add `{rule}: bool = _rule("...")` to Rules in stream_app/policy/model.py.'
    for rule in RULES:
        assert rule in tested, (
            f'Add `reasons.append("{rule}")` to find_reasons in stream_app/triage/rules.py.'
        )
    assert tested == RULES, "Put Rules and find_reasons in the same order, with audit_sample last."


def test_the_rules_for_insufficient_payload_come_first():
    assert set(RULES[: len(INSUFFICIENT_PAYLOAD_RULES)]) == set(INSUFFICIENT_PAYLOAD_RULES), (
        "The first reason decides the route, so Rules must start with INSUFFICIENT_PAYLOAD_RULES."
    )


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule not in INSUFFICIENT_PAYLOAD_RULES])
def test_a_rule_for_review_has_a_weight(rule):
    assert rule in Weights.model_fields, (
        f"Add `{rule}: Proportion = 0.1`, or another weight, to Weights in stream_app/policy/model.py. "
        "If the rule sends works to insufficient_payload, add it to INSUFFICIENT_PAYLOAD_RULES instead."
    )


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule.removesuffix("_differs") not in AXES])
def test_a_rule_has_an_explanation(rule):
    assert hasattr(explanation._Explainer, rule), (
        f"Add `def {rule}(self) -> str` to _Explainer in stream_app/triage/explanation.py."
    )


def test_the_dashboard_knows_the_rules_for_insufficient_payload():
    script = (ROOT / "stream_app" / "web" / "dashboard" / "words.js").read_text()
    [listed] = re.findall(r"const insufficient = \[(.*?)\]", script, re.DOTALL)
    assert set(re.findall(r"\w+", listed)) == set(INSUFFICIENT_PAYLOAD_RULES), (
        f"Make `insufficient` in stream_app/web/dashboard/words.js list {INSUFFICIENT_PAYLOAD_RULES}."
    )


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_is_in_the_manual(rule):
    rows = [line for line in (ROOT / "docs" / "policy.md").read_text().splitlines() if line.startswith("|")]
    assert any(f"`{rule}`" in row for row in rows), f"Add `{rule}` to the table of rules in docs/policy.md."
