"""The default policy and the tables, written again in the plainest way. It imports nothing of the product."""

import html
import math
import unicodedata
from collections import Counter, defaultdict

import pytest

ROUTES = ("review", "auto_accept", "insufficient_payload")
AXES = ("domain", "study_design", "genre")
CODEX_VOTES_ON = {"metaresearch", "insufficient_payload", "about_ca_system", "about_ca_topic"}


def reasons_of(work):
    prediction = work.get("prediction")
    reasons = []
    if prediction is None:
        reasons.append("no_prediction")
    if len((work.get("title") or "").strip()) <= 10:
        reasons.append("title_too_short")
    if prediction is not None:
        reasons += _prediction_reasons(prediction)
    screen = work.get("screen") or {}
    if len({screen[model]["tier"] for model in ("opus", "gpt", "grok") if screen.get(model)} - {None}) > 1:
        reasons.append("screeners_split")
    labels = work.get("direct_labels") or []
    if len({(frozenset(label["categories"]), label["study_design"]) for label in labels}) > 1:
        reasons.append("direct_labels_split")
    if _is_retracted(work):
        reasons.append("retracted")
    return reasons or ["no_objection"]


def _prediction_reasons(prediction):
    candidates, agreed = set(prediction["candidate_categories"]), set(prediction["consensus_categories"])
    disputed = candidates - agreed
    for flag in ("about_ca_system", "about_ca_topic"):
        if prediction[f"{flag}_candidate"] and not prediction[f"{flag}_consensus"]:
            disputed.add(flag)
    voted = CODEX_VOTES_ON if prediction["threshold_uncertainty_score"] else set()
    rules = {
        "flagged_insufficient": "insufficient_payload" in agreed or candidates == {"insufficient_payload"},
        "head_contested": disputed & voted,
        "head_unconfirmed": disputed - voted,
        **{f"{axis}_differs": prediction[f"{axis}_codex"] != prediction[f"{axis}_gemma"] for axis in AXES},
        "high_disagreement": prediction["teacher_disagreement_score"] >= 0.5,
        "near_threshold": prediction["threshold_uncertainty_score"] >= 0.8,
    }
    return [reason for reason, applies in rules.items() if applies]


def _is_retracted(work):
    nature = (work.get("retraction") or {}).get("nature")
    return bool(work.get("is_retracted")) or nature in ("Retraction", "Expression of concern")


def route_of(work):
    first = reasons_of(work)[0]
    if first in ("no_prediction", "title_too_short", "flagged_insufficient"):
        return "insufficient_payload"
    return "auto_accept" if first == "no_objection" else "review"


def _names(text, separator=None):
    text = unicodedata.normalize("NFC", html.unescape(html.unescape(text or "")))
    parts = text.split(separator) if separator else [text]
    return {" ".join(part.split()) for part in parts} - {""} or {None}


def _mean(values):
    values = [value for value in values if value is not None]
    return pytest.approx(sum(values) / len(values), abs=1e-8) if values else None


def _wilson(rate, count, side):
    z = 1.959964
    spread = z * math.sqrt(rate * (1 - rate) / count + z**2 / (4 * count**2))
    return pytest.approx((rate + z**2 / (2 * count) + side * spread) / (1 + z**2 / count), abs=1e-7)


def _row(name, works):
    routes = Counter(map(route_of, works))
    predictions = [work["prediction"] for work in works if work.get("prediction")]
    return {
        "name": name,
        "works": len(works),
        **{route: routes[route] for route in ROUTES},
        "review_rate": routes["review"] / len(works),
        "review_rate_low": _wilson(routes["review"] / len(works), len(works), -1),
        "review_rate_high": _wilson(routes["review"] / len(works), len(works), 1),
        **{
            f"{axis}_agreement": _mean(p[f"{axis}_codex"] == p[f"{axis}_gemma"] for p in predictions)
            for axis in AXES
        },
        "mean_disagreement": _mean(p["teacher_disagreement_score"] for p in predictions),
        "mean_uncertainty": _mean(p["threshold_uncertainty_score"] or None for p in predictions),
        "mean_spread": _mean((work.get("machine_scores") or {}).get("score_spread") for work in works),
        "retracted": sum(map(_is_retracted, works)),
        "citations": sum(work.get("cited_by") or 0 for work in works),
    }


def table(name, works):
    """The rows of `venues` or `institutions`, by name."""
    grouped = defaultdict(list)
    for work in works:
        for key in (
            _names(work.get("venue")) if name == "venues" else _names(work.get("ca_institutions"), "; ")
        ):
            grouped[key].append(work)
    return {key: _row(key, members) for key, members in grouped.items()}


def totals(works):
    routes = Counter(map(route_of, works))
    return {
        "works": len(works),
        **{route: routes[route] for route in ROUTES},
        "reasons": dict(Counter(reason for work in works for reason in reasons_of(work))),
        "model_versions": dict(
            Counter(w["prediction"]["model_version"] for w in works if w.get("prediction"))
        ),
    }


def confusion(axis, works):
    """The works by Codex's label and Gemma's. Records spell one domain as null."""
    predictions = [work["prediction"] for work in works if work.get("prediction")]
    return Counter(
        (p[f"{axis}_codex"] or "not_metaresearch", p[f"{axis}_gemma"] or "not_metaresearch")
        for p in predictions
    )
