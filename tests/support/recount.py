"""The default policy, the tables and the harvests' counts, written again with nothing of the product."""

import html
import math
import unicodedata
from collections import Counter, defaultdict

import pytest

ROUTES = ("review", "auto_accept", "insufficient_payload")
AXES = ("domain", "study_design", "genre")
CATEGORIES = ("metaresearch", "metaepi_narrow", "metaepi_broad", "bibliometrics", "sts")
CATEGORIES += ("scholarly_communication", "open_science", "research_integrity", "insufficient_payload")
HEADS = (*CATEGORIES, "about_ca_system", "about_ca_topic")
CODEX_SAYS_YES_AT = {
    "metaresearch": 0.18908706307411194,
    "insufficient_payload": 0.29892387986183167,
    "about_ca_system": 0.13782568275928497,
    "about_ca_topic": 0.5029273629188538,
}
CODEX_VOTES_ON = {*CODEX_SAYS_YES_AT}
KEPT = ("retraction", "screen", "abstract")
ROW_PARTS = {"retraction": {"nature", "openalex_flagged"}, "screen": {"n_in"}}
OUTCOMES = ("new", "revised", "unchanged", "stale", "withdrawn", "refused")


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


def merged(held, record):
    """What a work becomes when `record` follows `held`, which is None for a work that is not there."""
    work = dict(record)
    for name in KEPT:
        before = (held or {}).get(name)
        if before is not None and name not in record:
            work[name] = before
            if name == "abstract" and ("abstract_source" in record or held.get("abstract_source")):
                work["abstract_source"] = held.get("abstract_source")
        elif before is not None and _is_part(name, record):
            is_another_notice = record[name].get("nature") not in (None, before.get("nature"))
            work[name] = record[name] if is_another_notice else _overlaid(before, record[name])
    return work


def _is_part(name, record):
    given = record[name]
    return isinstance(given, dict) and (given.keys() <= ROW_PARTS[name] or not record.get("prediction"))


def _overlaid(whole, part):
    if not (isinstance(whole, dict) and isinstance(part, dict)):
        return part
    return whole | {name: _overlaid(whole.get(name), value) for name, value in part.items()}


def relabelled(old, new):
    """The questions on which a teacher's vote or label differs between two versions."""
    before = _answers(old.get("prediction"))
    after = _answers(new.get("prediction"))
    return [question for question in (*HEADS, *AXES) if before.get(question) != after.get(question)]


def _answers(prediction):
    """Codex's answer and Gemma's to each question, in the hybrid model."""
    if prediction is None:
        return {}
    answers = {axis: (prediction[f"{axis}_codex"], prediction[f"{axis}_gemma"]) for axis in AXES}
    for index, head in enumerate(HEADS):
        if head in CATEGORIES:
            either = head in prediction["candidate_categories"]
            both = head in prediction["consensus_categories"]
            score = prediction["category_scores_codex"][index]
        else:
            either = prediction[f"{head}_candidate"]
            both = prediction[f"{head}_consensus"]
            score = prediction[f"{head}_score_codex"]
        if both:
            answers[head] = (True, True)
        elif head in CODEX_SAYS_YES_AT and prediction["threshold_uncertainty_score"]:
            codex = either and score >= CODEX_SAYS_YES_AT[head]
            answers[head] = (codex, either and not codex)
        else:
            answers[head] = (False, either)  # No vote reads as a no.
    return answers


def change_kind(old, new):
    """The header `metacan.change` of a version that replaces `old`, which is None for a new work."""
    if old is None:
        return "new"
    return "relabelled" if relabelled(old, new) else "metadata"


def effect(old, new):
    """What a message that takes a work from `old` to `new` adds to its harvest. None is no work."""
    if old == new:
        return Counter(["unchanged"])
    if old is None or new is None:
        return Counter(["withdrawn" if old else "new"])
    counts = Counter(["revised"])
    if questions := relabelled(old, new):
        counts.update(["relabelled", *(("changes", question) for question in questions)])
    if route_of(old) != route_of(new):
        counts.update(["moved", ("moves", route_of(old), route_of(new))])
    return counts


def refusal(code):
    """What a refused message adds to its harvest."""
    return Counter(["refused", ("refusals", code)])


def counts_in(report):
    """A harvest's report, as the sum of its messages' `effect` and `refusal` must have it."""
    assert report["messages"] == sum(report[outcome] for outcome in OUTCOMES)
    counts = Counter({name: report[name] for name in (*OUTCOMES, "relabelled", "moved")})
    for kind in ("changes", "refusals"):
        counts.update({(kind, name): count for name, count in report[kind].items()})
    for old, by_new in report["moves"].items():
        counts.update({("moves", old, new): count for new, count in by_new.items()})
    return +counts
