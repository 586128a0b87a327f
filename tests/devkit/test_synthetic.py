from collections import Counter

import pytest

from stream_app.devkit.synthetic import synthetic_works
from stream_app.records.vocabulary import AXES, CODEX_THRESHOLDS, HEADS
from tests.support.records import encoded, triage_of

COUNT = 20_000
OTHER_CATEGORIES = set(HEADS) - set(CODEX_THRESHOLDS)


@pytest.fixture(scope="module")
def works():
    return list(synthetic_works(COUNT, seed=7))


def codex_scores(prediction):
    flags = [prediction["about_ca_system_score_codex"], prediction["about_ca_topic_score_codex"]]
    return dict(zip(HEADS, prediction["category_scores_codex"] + flags, strict=True))


def heads(prediction, kind):
    flags = {flag for flag in ("about_ca_system", "about_ca_topic") if prediction[f"{flag}_{kind}"]}
    return set(prediction[f"{kind}_categories"]) | flags


def codex_yes(prediction):
    judged, scores = prediction["threshold_uncertainty_score"] != 0, codex_scores(prediction)
    return {head for head, threshold in CODEX_THRESHOLDS.items() if judged and scores[head] >= threshold}


def gemma_yes(prediction):
    return heads(prediction, "consensus") | (heads(prediction, "candidate") - codex_yes(prediction))


RATES = {
    "no venue": (0.092, lambda work, p: not work["venue"]),
    "no institution": (0.364, lambda work, p: not work["ca_institutions"]),
    "no abstract": (0.23, lambda work, p: not work["has_abstract"]),
    "short title": (0.008, lambda work, p: len(work["title"]) <= 10),
    "insufficient candidate": (0.075, lambda work, p: "insufficient_payload" in p["candidate_categories"]),
    "insufficient consensus": (0.029, lambda work, p: "insufficient_payload" in p["consensus_categories"]),
    "metaresearch candidate": (0.017, lambda work, p: "metaresearch" in p["candidate_categories"]),
    "metaresearch consensus": (0.0037, lambda work, p: "metaresearch" in p["consensus_categories"]),
    "other candidates": (0.013, lambda work, p: bool(OTHER_CATEGORIES & set(p["candidate_categories"]))),
    "about Canada": (0.116, lambda work, p: "about_ca_topic" in gemma_yes(p)),
    "about its system": (0.011, lambda work, p: "about_ca_system" in gemma_yes(p)),
    "genre agrees": (0.78, lambda work, p: p["genre_codex"] == p["genre_gemma"]),
    "study design agrees": (0.67, lambda work, p: p["study_design_codex"] == p["study_design_gemma"]),
    "spread over 0.4": (0.01, lambda work, p: work["machine_scores"]["score_spread"] > 0.4),
}


@pytest.mark.parametrize(("rate", "holds"), RATES.values(), ids=RATES)
def test_rates_are_the_corpuss(works, rate, holds):
    standard_error = (rate * (1 - rate) / COUNT) ** 0.5
    assert sum(holds(work, work["prediction"]) for work in works) / COUNT == pytest.approx(
        rate, abs=4 * standard_error
    )


def test_names_are_skewed_and_records_are_about_3_kb(works):
    affiliated = [work["ca_institutions"].split("; ") for work in works if work["ca_institutions"]]
    [(_, top)] = Counter(name for names in affiliated for name in names).most_common(1)
    assert 0.12 < top / len(affiliated) < 0.18
    assert max(map(len, affiliated)) > 16
    venues = Counter(work["venue"] for work in works if work["venue"])
    assert len(venues) > COUNT / 3
    assert max(venues.values()) > 100
    assert 2800 < sum(len(encoded(work)) for work in works[:1000]) / 1000 < 3300


def test_records_follow_the_models_formulas(works):
    for work in works[:3000]:
        prediction = work["prediction"]
        scores = codex_scores(prediction)
        assert heads(prediction, "consensus") <= codex_yes(prediction) <= heads(prediction, "candidate")
        gap = max(abs(score - (head in gemma_yes(prediction))) for head, score in scores.items())
        assert abs(prediction["teacher_disagreement_score"] - gap) < 1e-6
        near = max(
            1 - abs(scores[h] - t) / (t if scores[h] < t else 1 - t) for h, t in CODEX_THRESHOLDS.items()
        )
        uncertainty = prediction["threshold_uncertainty_score"]
        assert uncertainty == 0 or (len(work["title"]) > 10 and abs(uncertainty - near) < 1e-6)
        for axis, labels in AXES.items():
            vector, codex, gemma = (
                prediction[f"{axis}_{part}"] for part in ("scores_codex", "codex", "gemma")
            )
            assert labels[vector.index(max(vector))] == (codex or "not_metaresearch")
            assert abs(sum(vector) - 1) + abs(sum(prediction[f"{axis}_scores_gemma"]) - 1) < 1e-5
            assert prediction[f"{axis}_candidate"] == gemma
            assert prediction[f"{axis}_consensus"] == (codex if codex == gemma else None)
        assert triage_of(work)["warnings"] == []


def test_a_seed_repeats_its_works_and_another_gives_others(works):
    assert list(synthetic_works(50, seed=7)) == works[:50]
    assert {work["id"] for work in synthetic_works(50, seed=70)}.isdisjoint(work["id"] for work in works)
