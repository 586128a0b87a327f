"""Explaining a work's route in plain sentences, with the values and the thresholds that decided it."""

from collections.abc import Iterator
from typing import Final

from msgspec import Struct

from stream_app.policy.model import Policy
from stream_app.records.parsing import Record
from stream_app.records.vocabulary import (
    AXES,
    CODEX_THRESHOLDS,
    HEADS,
    INSUFFICIENT_PAYLOAD,
    ModelFamily,
    family_of,
)
from stream_app.triage.meanings import REASONS, WARNINGS
from stream_app.triage.result import AxisComparison, Route, Triage
from stream_app.triage.rules import triage_record
from stream_app.triage.scores import codex_head_scores

_UNKNOWN: Final = "A later release gave it."


class ExplanationPoint(Struct, frozen=True):
    """A reason, a rule that is off but would apply, or a warning, with its sentences."""

    name: str
    why: str


class Explanation(Struct, frozen=True):
    """One sentence on where a work goes, and the points that support it."""

    verdict: str
    points: list[ExplanationPoint]


def explain(record: Record, policy: Policy, decision: Triage) -> Explanation:
    """Explain what a policy decided about a record."""
    explainer = _Explainer(record, decision, policy)
    with_every_rule = triage_record(record, Policy(thresholds=policy.thresholds, audit=policy.audit))
    turned_off = [rule for rule in with_every_rule.reasons if rule in policy.rules_off]
    points = [
        *(ExplanationPoint(reason, explainer.why(reason)) for reason in decision.reasons),
        *(
            ExplanationPoint(f"{rule} (off)", f"{explainer.why(rule)} This policy turns the rule off.")
            for rule in turned_off
        ),
    ]
    return Explanation(_verdict(decision), points + _warnings(decision))


def explain_in_general(decision: Triage) -> Explanation:
    """Explain a decision whose policy is not at hand, and so without its thresholds."""
    points = [ExplanationPoint(reason, REASONS.get(reason, _UNKNOWN)) for reason in decision.reasons]
    return Explanation(_verdict(decision), points + _warnings(decision))


def _warnings(decision: Triage) -> list[ExplanationPoint]:
    return [
        ExplanationPoint(f"{warning} (warning)", WARNINGS.get(warning, _UNKNOWN))
        for warning in decision.warnings
    ]


def _verdict(decision: Triage) -> str:
    if decision.route is Route.REVIEW:
        lanes = f" Its lanes: {', '.join(decision.lanes)}." if decision.lanes else ""
        return f"Goes to review, with priority {decision.priority:.2f} on a scale of 0 to 1.{lanes}"
    if decision.route is Route.AUTO_ACCEPT:
        return "Goes to auto_accept. That accepts its machine labels, and does not mean “include”."
    decides = " The first reason decides." if len(decision.reasons) > 1 else ""
    return f"Goes to insufficient_payload: there is too little to judge it by.{decides}"


class _Explainer:
    """The sentences for one work's reasons. Each reason has a method of the same name."""

    def __init__(self, record: Record, decision: Triage, policy: Policy) -> None:
        self._record = record
        self._work = record.work
        self._policy = policy
        self._decision = decision
        self._found = decision.disagreement

    def why(self, reason: str) -> str:
        """Explain one reason."""
        axis = reason.removesuffix("_differs")
        if axis in AXES:
            return _axis_differs(axis, getattr(self._found.axes, axis))
        return str(getattr(self, reason)())

    def no_prediction(self) -> str:
        return "The record has no prediction."

    def title_too_short(self) -> str:
        length = len((self._work.title or "").strip())
        if not length:
            return "It has no title."
        limit = self._policy.thresholds.title_too_short
        return f"Its title needs more than {limit:,} characters, and has {length:,}."

    def flagged_insufficient(self) -> str:
        consensus = self._decision.consensus
        if consensus and INSUFFICIENT_PAYLOAD in consensus.categories:
            return "Both teachers gave it the category insufficient_payload."
        return "One teacher gave it the category insufficient_payload, and neither gave it any other."

    def head_contested(self) -> str:
        return " ".join(map(self._contested, self._found.contested or ()))

    def _contested(self, head: str) -> str:
        prediction = self._work.prediction
        if prediction is None or family_of(prediction.model_version) is not ModelFamily.HYBRID:
            return f"One teacher says yes to {head}, and the other no."
        score = codex_head_scores(prediction)[HEADS.index(head)]
        threshold = CODEX_THRESHOLDS[head]
        return f"The teachers' votes on {head} differ. Codex's score {_against(score, threshold)} for a yes."

    def head_unconfirmed(self) -> str:
        return f"Gemma says yes to {', '.join(self._found.unconfirmed or ())}, where Codex has no vote."

    def high_disagreement(self) -> str:
        threshold = self._policy.thresholds.high_disagreement
        return f"The disagreement score {_against(self._found.score or 0, threshold)}."

    def near_threshold(self) -> str:
        if self._found.uncertainty is None:
            return "Codex did not judge it, so it has no uncertainty score."
        threshold = self._policy.thresholds.near_threshold
        return f"The uncertainty score {_against(self._found.uncertainty, threshold)}."

    def screeners_split(self) -> str:
        screen = self._work.screen
        screeners = ((name, getattr(screen, name)) for name in ("opus", "gpt", "grok"))
        tiers = [f"{name} says {opinion.tier}" for name, opinion in screeners if opinion and opinion.tier]
        return f"The screeners give different tiers: {', '.join(tiers)}."

    def direct_labels_split(self) -> str:
        opinions = [
            f"{label.model or 'one'} says {label.study_design or 'no study design'} "
            f"with {', '.join(label.categories or ['no category'])}"
            for label in self._work.direct_labels or ()
            if label.categories is not None or label.study_design
        ]
        return f"The direct labels differ: {'; '.join(opinions)}."

    def retracted(self) -> str:
        if self._work.is_retracted or not self._work.retraction:
            return "The record marks it as retracted."
        return f"It has a notice: {(self._work.retraction.nature or '').strip()}."

    def audit_sample(self) -> str:
        audit = self._policy.audit
        return f"No other rule objects, but the audit drew it (rate {audit.rate:g}, seed {audit.seed})."

    def no_objection(self) -> str:
        return " ".join(self._what_passed())

    def _what_passed(self) -> Iterator[str]:
        off = self._policy.rules_off
        consensus = self._decision.consensus
        yield "No rule that is on objects." if off else "No rule objects."
        if consensus:
            labels = [f"{_in_words(axis)} ({label})" for axis in AXES if (label := getattr(consensus, axis))]
            if labels:
                yield f"The teachers agree on {', '.join(labels)}."
            if not self._found.contested and not self._found.unconfirmed:
                yield "No category or about-Canada flag is in dispute."
            yield from (self.why(rule) for rule in ("high_disagreement", "near_threshold") if rule not in off)
        if self._policy.audit.rate and "audit_sample" not in off:
            yield f"The audit, at a rate of {self._policy.audit.rate:g}, did not draw it."


def _axis_differs(axis: str, labels: AxisComparison) -> str:
    sentence = f"On {_in_words(axis)}, Codex says {labels.codex} and Gemma says {labels.gemma}."
    if labels.margin is None:
        return sentence
    side = "below" if labels.margin < 0 else "above"
    return f"{sentence} Codex scores its own label {abs(labels.margin):.3g} {side} Gemma's."


def _in_words(axis: str) -> str:
    return axis.replace("_", " ")


def _against(score: float, threshold: float) -> str:
    """Compare a score with a threshold in words, with as many digits as it takes to tell them apart."""
    digits = next((n for n in range(3, 17) if f"{score:.{n}g}" != f"{threshold:.{n}g}"), 7)
    side = "below" if score < threshold else "above" if score > threshold else "at"
    return f"is {score:.{digits}g}, {side} the threshold of {threshold:.{digits}g}"
