import pytest

from stream_app.records.parsing import parse_record
from stream_app.triage.disagreement import compare_votes
from stream_app.triage.scores import codex_head_scores, disagreement_scores, uncertainty_score
from tests.support import records
from tests.support.records import SAMPLE_LINES, SAMPLES, triage_of, with_codex_score, work

METARESEARCH_THRESHOLD = 0.18908706307411194


@pytest.mark.parametrize("line", SAMPLE_LINES, ids=SAMPLES)
def test_the_published_scores_are_reproduced(line):
    prediction = parse_record(line).work.prediction
    votes = compare_votes(prediction)
    scores = codex_head_scores(prediction)
    [disagreement] = disagreement_scores(
        scores, votes.agreed, votes.contested + votes.unconfirmed, judged=True
    )
    assert disagreement == pytest.approx(prediction.teacher_disagreement_score, abs=1e-6)
    assert uncertainty_score(scores) == pytest.approx(prediction.threshold_uncertainty_score, abs=1e-6)


def test_the_samples_routes_and_reasons():
    decided = {work_id: triage_of(record) for work_id, record in SAMPLES.items()}
    assert {work_id: (t["route"], t["reasons"], t["warnings"]) for work_id, t in decided.items()} == {
        "W3148573243": ("auto_accept", ["no_objection"], []),
        "W2914931648": ("review", ["study_design_differs"], []),
        "W2143700077": ("review", ["genre_differs"], []),
        "W3046245004": ("review", ["study_design_differs", "genre_differs"], []),
        "W2396935391": (
            "insufficient_payload",
            ["flagged_insufficient", "head_contested", "near_threshold"],
            [],
        ),
    }


def test_every_field_of_one_sample():
    triage = triage_of(SAMPLES[records.DESIGN_DIFFERS])
    prediction = SAMPLES[records.DESIGN_DIFFERS]["prediction"]

    def axis(name, codex, gemma, margin):
        pairs = zip(prediction[f"{name}_scores_codex"], prediction[f"{name}_scores_gemma"], strict=True)
        distance = pytest.approx(sum(abs(a - b) for a, b in pairs) / 2, abs=1e-7)
        return {
            "codex": codex,
            "gemma": gemma,
            "agree": codex == gemma,
            "margin": margin,
            "distance": distance,
        }

    assert len(triage.pop("policy")) == 8
    assert (len(triage.pop("votes")), triage.pop("lanes")) == (11, [])
    assert triage == {
        "schema_version": 1,
        "route": "review",
        "reasons": ["study_design_differs"],
        "priority": pytest.approx(0.25 * (1 + 0.0652465) / 2, abs=1e-7),
        "revision": 1,
        "previous_route": None,
        "consensus": {
            "categories": [],
            "about_ca_system": False,
            "about_ca_topic": False,
            "domain": "not_metaresearch",
            "study_design": None,
            "genre": "empirical",
            "unanimous": False,
        },
        "disagreement": {
            "axes": {
                "domain": axis("domain", "not_metaresearch", "not_metaresearch", 0),
                "study_design": axis("study_design", "design_other", "simulation_or_modeling", 0.0652465),
                "genre": axis("genre", "empirical", "empirical", 0),
            },
            "contested": [],
            "unconfirmed": [],
            "score": 0.01062929,
            "uncertainty": 0.02113485,
            "spread": 0.2773482641385383,
            "screeners": None,
            "direct_labels": None,
        },
        "warnings": [],
    }


def test_without_a_prediction_what_depends_on_it_is_null():
    triage = triage_of(work(prediction=None))
    assert (triage["route"], triage["reasons"]) == ("insufficient_payload", ["no_prediction"])
    assert triage["consensus"] is triage["priority"] is None
    assert {name for name, value in triage["disagreement"].items() if value is not None} == {"spread"}


def candidates(*categories, agreed=()):
    return {"candidate_categories": list(categories), "consensus_categories": list(agreed)}


def screened(*tiers):
    return {model: {"tier": tier} for model, tier in zip(("opus", "gpt", "grok"), tiers, strict=True)}


def labelled(*opinions):
    return [{"categories": categories, "study_design": design} for categories, design in opinions]


RULES = {
    "no title": (work(title=None), ["title_too_short"]),
    "10 characters": (work(title="  0123456789\n"), ["title_too_short"]),
    "11 characters": (work(title="0123456789a"), ["no_objection"]),
    "no abstract": (work(has_abstract=False), ["no_objection"]),
    "agreed insufficient": (
        work(prediction=candidates("insufficient_payload", "sts", agreed=["insufficient_payload"])),
        ["flagged_insufficient", "head_unconfirmed"],
    ),
    "insufficient among others": (
        work(prediction=candidates("insufficient_payload", "metaresearch")),
        ["head_contested"],
    ),
    "agreed metaresearch": (
        work(prediction=candidates("metaresearch", agreed=["metaresearch"])),
        ["no_objection"],
    ),
    "flag": (work(prediction={"about_ca_topic_candidate": True}), ["head_contested"]),
    "score at 0.5": (work(prediction={"teacher_disagreement_score": 0.5}), ["high_disagreement"]),
    "score below": (work(prediction={"teacher_disagreement_score": 0.4999}), ["no_objection"]),
    "uncertainty at 0.8": (work(prediction={"threshold_uncertainty_score": 0.8}), ["near_threshold"]),
    "uncertainty below": (work(prediction={"threshold_uncertainty_score": 0.7999}), ["no_objection"]),
    "screeners": (work(screen=screened("T1", None, "OUT")), ["screeners_split"]),
    "direct labels": (work(direct_labels=labelled((["sts"], "a"), ([], "a"))), ["direct_labels_split"]),
    "is_retracted": (work(is_retracted=True), ["retracted"]),
    "retraction": (work(retraction={"nature": "Retraction"}), ["retracted"]),
    "concern": (work(retraction={"nature": "Expression of concern"}), ["retracted"]),
    "correction": (work(retraction={"nature": "Correction"}), ["no_objection"]),
    "reinstatement": (work(retraction={"nature": "Reinstatement"}), ["no_objection"]),
    "in order": ({"id": "W1", "is_retracted": True}, ["no_prediction", "title_too_short", "retracted"]),
}


@pytest.mark.parametrize(("record", "reasons"), RULES.values(), ids=RULES)
def test_the_default_rules(record, reasons):
    assert triage_of(record)["reasons"] == reasons


@pytest.mark.parametrize(
    ("changes", "field", "verdict"),
    [
        ({"screen": screened("T1", "T1", None)}, "screeners", "agree"),
        ({"screen": screened("T1", None, None)}, "screeners", None),
        ({"direct_labels": labelled((["a", "b"], "x"), (["b", "a"], "x"))}, "direct_labels", "agree"),
        ({"direct_labels": labelled((["a"], "x"), (["a"], "y"))}, "direct_labels", "split"),
        ({"direct_labels": labelled((["a"], "x"))}, "direct_labels", None),
        ({"direct_labels": [*labelled((["a"], "x")), {"status": "failed"}]}, "direct_labels", None),
    ],
)
def test_other_opinions(changes, field, verdict):
    assert triage_of(work(**changes))["disagreement"][field] == verdict


@pytest.mark.parametrize(
    ("candidate", "agreed", "flag"), [(False, False, False), (True, True, True), (True, False, None)]
)
def test_a_flag_is_null_only_where_the_teachers_differ(candidate, agreed, flag):
    votes = {"about_ca_system_candidate": candidate, "about_ca_system_consensus": agreed}
    consensus = triage_of(work(prediction=votes))["consensus"]
    assert (consensus["about_ca_system"], consensus["unanimous"]) == (flag, flag is not None)


def test_a_new_model_flows_with_what_holds_for_any_version():
    prediction = {"model_version": "metacan-v4", "genre_gemma": "podcast", "genre_scores_gemma": [0.1] * 10}
    triage = triage_of(work(prediction=prediction))
    assert (triage["reasons"], triage["warnings"]) == (
        ["genre_differs"],
        ["unknown_model_version", "unknown_label"],
    )
    genre = triage["disagreement"]["axes"]["genre"]
    assert genre == {"codex": "methods", "gemma": "podcast", "agree": False, "margin": None, "distance": None}
    assert 0 < triage["priority"] < 1


@pytest.mark.parametrize(
    ("prediction", "warnings"),
    [
        ({"teacher_disagreement_score": 0.2}, ["disagreement_score_not_reproduced"]),
        ({"threshold_uncertainty_score": 0.2}, ["uncertainty_score_not_reproduced"]),
        ({"teacher_disagreement_score": 0.2, "model_version": "metacan-v2-x"}, []),
        (candidates("astrology"), ["unknown_label"]),
    ],
)
def test_warnings(prediction, warnings):
    assert triage_of(work(prediction=prediction))["warnings"] == warnings


@pytest.mark.parametrize("published", [METARESEARCH_THRESHOLD, 1 - METARESEARCH_THRESHOLD])
def test_at_a_threshold_either_vote_is_right(published):
    tie = {
        **candidates("metaresearch"),
        "category_scores_codex": with_codex_score(0, 0.1890871),
        "teacher_disagreement_score": published,
        "threshold_uncertainty_score": 1,
    }
    assert triage_of(work(prediction=tie))["warnings"] == []


def contested_metaresearch(codex_score):
    closeness = 1 - (codex_score - METARESEARCH_THRESHOLD) / (1 - METARESEARCH_THRESHOLD)
    scores = {"teacher_disagreement_score": codex_score, "threshold_uncertainty_score": closeness}
    return work(
        prediction={
            **candidates("metaresearch"),
            "category_scores_codex": with_codex_score(0, codex_score),
            **scores,
        }
    )


def genre_dispute(margin):
    scores = [(1 - margin) / 2, 0, (1 + margin) / 2, 0, 0, 0, 0, 0, 0]
    return work(like=records.GENRE_DIFFERS, prediction={"genre_scores_codex": scores})


def test_wider_disputes_rank_higher_and_any_over_metaresearch_outranks_any_over_genre():
    ascending = [
        *map(genre_dispute, (0, 0.1, 0.5, 1)),
        *(contested_metaresearch(percent / 100) for percent in range(19, 100)),
    ]
    priorities = [triage_of(record)["priority"] for record in ascending]
    assert priorities == sorted(set(priorities))
    assert 0 < priorities[0] < priorities[-1] <= 1


def test_a_further_reason_raises_the_priority():
    alone, retracted = (
        triage_of(work(like=records.BOTH_DIFFER, is_retracted=flag)) for flag in (False, True)
    )
    assert retracted["priority"] > alone["priority"]
