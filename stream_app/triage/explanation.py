"""Explaining a work's route in plain sentences, with the values and the thresholds that decided it."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Final

from msgspec import Meta, Struct

from stream_app.policy.model import Policy
from stream_app.records.models import Prediction, Work
from stream_app.records.parsing import Record
from stream_app.records.vocabulary import AXES, INSUFFICIENT_PAYLOAD
from stream_app.triage.meanings import REASONS, WARNINGS
from stream_app.triage.result import AxisComparison, Route, Triage
from stream_app.triage.rules import triage_record
from stream_app.triage.scores import codex_vote
from stream_app.triage.wording import listed, quoted, title, words

_UNKNOWN: Final = "A later release gave it."


class ExplanationPoint(Struct, frozen=True):
    """A reason, a rule that is off but would apply, or a warning, with its sentences."""

    name: Annotated[str, Meta(description="Its code, and then any `(off)` or `(warning)`.")]
    why: str
    title: Annotated[str, Meta(description="The name in words.")]


class Explanation(Struct, frozen=True):
    """One sentence on where a work goes, and the points that support it."""

    verdict: str
    points: list[ExplanationPoint]


def explain(record: Record, policy: Policy, decision: Triage) -> Explanation:
    """Explain what a policy decided about a record."""
    why = partial(_why, record.work, decision, policy)
    with_every_rule = triage_record(record, Policy(thresholds=policy.thresholds, audit=policy.audit))
    turned_off = [rule for rule in with_every_rule.reasons if rule in policy.rules_off]
    points = [
        *(_point(reason, why(reason)) for reason in decision.reasons),
        *(_point(rule, f"{why(rule)} This policy turns the rule off.", " (off)") for rule in turned_off),
    ]
    return Explanation(_verdict(decision), points + _warnings(decision))


def explain_in_general(decision: Triage) -> Explanation:
    """Explain a decision whose policy is not at hand, and so without its thresholds."""
    points = [_point(reason, REASONS.get(reason, _UNKNOWN)) for reason in decision.reasons]
    return Explanation(_verdict(decision), points + _warnings(decision))


def _point(code: str, why: str, kind: str = "") -> ExplanationPoint:
    return ExplanationPoint(code + kind, why, title(code) + kind)


def _warnings(decision: Triage) -> list[ExplanationPoint]:
    return [_point(warning, WARNINGS.get(warning, _UNKNOWN), " (warning)") for warning in decision.warnings]


def _verdict(decision: Triage) -> str:
    if decision.route is Route.REVIEW:
        lanes = f" Its lanes: {', '.join(decision.lanes)}." if decision.lanes else ""
        return f"Goes to review, with priority {decision.priority:.2f} on a scale of 0 to 1.{lanes}"
    if decision.route is Route.AUTO_ACCEPT:
        return "Goes to auto-accept. That accepts its machine labels, and does not mean “include”."
    decides = " The first reason decides." if len(decision.reasons) > 1 else ""
    return f"Goes to insufficient payload: there is too little to judge it by.{decides}"


def _why(work: Work, decision: Triage, policy: Policy, reason: str) -> str:
    """Explain one reason with the work's own values."""
    found = decision.disagreement
    thresholds = policy.thresholds
    match reason:
        case "title_too_short":
            length = len((work.title or "").strip())
            if not length:
                return "It has no title."
            return f"Its title needs more than {thresholds.title_too_short:,} characters, and has {length:,}."
        case "flagged_insufficient":
            if decision.consensus and INSUFFICIENT_PAYLOAD in decision.consensus.categories:
                return "Both teachers gave it the category “insufficient payload”."
            return "One teacher gave it the category “insufficient payload”, and neither gave it any other."
        case "head_contested":
            return " ".join(_contested(head, work.prediction) for head in found.contested or ())
        case "head_unconfirmed":
            heads = listed([*map(quoted, found.unconfirmed or ())])
            return f"Gemma says yes to {heads}, where Codex has no vote."
        case "domain_differs" | "study_design_differs" | "genre_differs":
            axis = reason.removesuffix("_differs")
            return _axis_differs(axis, getattr(found.axes, axis))
        case "high_disagreement":
            score = _against(found.score or 0, thresholds.high_disagreement)
            return f"The disagreement score, for how far apart the teachers are, {score}."
        case "near_threshold":
            if found.uncertainty is None:
                return "Codex did not judge it, so it has no uncertainty score."
            score = _against(found.uncertainty, thresholds.near_threshold)
            return f"The uncertainty score, for how close Codex came to voting the other way, {score}."
        case "screeners_split":
            screeners = ((name, getattr(work.screen, name)) for name in ("opus", "gpt", "grok"))
            tiers = [f"{name} says {opinion.tier}" for name, opinion in screeners if opinion and opinion.tier]
            return f"The screeners give different tiers: {', '.join(tiers)}."
        case "direct_labels_split":
            return f"The direct labels differ: {'; '.join(_direct_labels(work))}."
        case "retracted":
            if work.is_retracted or not work.retraction:
                return "The record marks it as retracted."
            return f"It has a notice: {(work.retraction.nature or '').strip()}."
        case "audit_sample":
            audit = policy.audit
            return f"No other rule objects, but the audit drew it (rate {audit.rate:g}, seed {audit.seed})."
        case "no_objection":
            return " ".join(_what_passed(work, decision, policy))
    return REASONS.get(reason, _UNKNOWN)


def _contested(head: str, prediction: Prediction | None) -> str:
    if vote := codex_vote(prediction, head):
        return f"The teachers' votes on {quoted(head)} differ. Codex's score {_against(*vote)} for a yes."
    return f"One teacher says yes to {quoted(head)}, and the other no."


def _direct_labels(work: Work) -> list[str]:
    return [
        f"{label.model or 'one'} says {words(label.study_design or 'no study design')} "
        f"with {listed([*map(quoted, label.categories or ())]) or 'no category'}"
        for label in work.direct_labels or ()
        if label.categories is not None or label.study_design
    ]


def _what_passed(work: Work, decision: Triage, policy: Policy) -> Iterator[str]:
    off = policy.rules_off
    consensus = decision.consensus
    yield "No rule that is on objects." if off else "No rule objects."
    if consensus:
        labels = [f"{words(axis)} ({words(label)})" for axis in AXES if (label := getattr(consensus, axis))]
        if labels:
            yield f"The teachers agree on {', '.join(labels)}."
        if not decision.disagreement.contested and not decision.disagreement.unconfirmed:
            yield "No category or about-Canada flag is in dispute."
        for rule in ("high_disagreement", "near_threshold"):
            if rule not in off:
                yield _why(work, decision, policy, rule)
    if policy.audit.rate and "audit_sample" not in off:
        yield f"The audit, at a rate of {policy.audit.rate:g}, did not draw it."


def _axis_differs(axis: str, labels: AxisComparison) -> str:
    sentence = f"On {words(axis)}, Codex says “{words(labels.codex)}” and Gemma says “{words(labels.gemma)}”."
    if labels.margin is None:
        return sentence
    side = "below" if labels.margin < 0 else "above"
    return f"{sentence} Codex scores its own label {abs(labels.margin):.3g} {side} Gemma's."


def _against(score: float, threshold: float) -> str:
    """Compare a score with a threshold in words, with as many digits as it takes to tell them apart."""
    digits = next((n for n in range(3, 17) if f"{score:.{n}g}" != f"{threshold:.{n}g}"), 7)
    side = "below" if score < threshold else "above" if score > threshold else "at"
    return f"is {score:.{digits}g}, {side} the threshold of {threshold:.{digits}g}"
