"""Where the teachers, the screeners and the direct labels differ, and by how much."""

from collections.abc import Hashable, Sequence
from operator import sub

from stream_app.records.work import DirectLabel, Screen, Work
from stream_app.triage.consensus import AxisLabels, Votes
from stream_app.triage.result import Axes, AxisComparison, Disagreement, Opinions, rounded


def find_disagreement(work: Work, votes: Votes | None) -> Disagreement:
    prediction = work.prediction
    spread = scores.score_spread if (scores := work.machine_scores) else None
    screeners = _compare_screeners(work.screen) if work.screen else None
    direct_labels = _compare_direct_labels(work.direct_labels) if work.direct_labels else None
    if prediction is None or votes is None:
        return Disagreement(None, None, None, None, None, spread, screeners, direct_labels)

    domain, study_design, genre = votes.axes
    return Disagreement(
        axes=Axes(
            _measure(domain, prediction.domain_scores_codex, prediction.domain_scores_gemma),
            _measure(
                study_design, prediction.study_design_scores_codex, prediction.study_design_scores_gemma
            ),
            _measure(genre, prediction.genre_scores_codex, prediction.genre_scores_gemma),
        ),
        contested=votes.contested,
        unconfirmed=votes.unconfirmed,
        score=prediction.teacher_disagreement_score,
        uncertainty=prediction.threshold_uncertainty_score if votes.judged else None,
        spread=spread,
        screeners=screeners,
        direct_labels=direct_labels,
    )


def _measure(
    labels: AxisLabels, codex_scores: list[float] | None, gemma_scores: list[float] | None
) -> AxisComparison:
    codex, gemma, agree, positions = labels
    margin = distance = None
    if agree:
        margin = 0.0
    elif positions and codex_scores:
        margin = rounded(codex_scores[positions[0]] - codex_scores[positions[1]])
    if codex_scores and gemma_scores and len(codex_scores) == len(gemma_scores):
        distance = rounded(sum(map(abs, map(sub, codex_scores, gemma_scores))) / 2)
    return AxisComparison(codex, gemma, agree, margin, distance)


def _compare_screeners(screen: Screen) -> Opinions:
    screeners = (screen.opus, screen.gpt, screen.grok)
    return _verdict([screener.tier for screener in screeners if screener and screener.tier])


def _compare_direct_labels(labels: list[DirectLabel]) -> Opinions:
    given = [label for label in labels if label.categories is not None or label.study_design]
    return _verdict([(frozenset(label.categories or ()), label.study_design) for label in given])


def _verdict(opinions: Sequence[Hashable]) -> Opinions:
    if len(opinions) < 2:
        return None
    return "agree" if len(set(opinions)) == 1 else "split"
