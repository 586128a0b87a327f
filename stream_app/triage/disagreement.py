"""Finding where the teachers, the screeners and the direct labels differ, and by how much."""

import functools
from collections.abc import Hashable, Sequence
from operator import attrgetter, sub
from typing import Final, NamedTuple

import msgspec

from stream_app.records import vocabulary
from stream_app.records.models import DirectLabel, Prediction, Screen, Work
from stream_app.records.vocabulary import AXES, CATEGORIES, CODEX_THRESHOLDS, ModelFamily
from stream_app.triage.result import Axes, AxisComparison, Consensus, Disagreement, Opinions, rounded

# An `attrgetter` reads all of its fields in one call, and returns a tuple that can be a cache key.
_flags: Final = attrgetter(
    *(f"{flag}_{kind}" for flag in vocabulary.FLAGS for kind in ("candidate", "consensus"))
)
_labels: Final = attrgetter(*(f"{axis}_{teacher}" for axis in AXES for teacher in ("codex", "gemma")))


class AxisLabels(NamedTuple):
    """The two teachers' labels on one axis."""

    codex: str
    gemma: str
    agree: bool
    positions: tuple[int, int] | None  # The labels' indexes in the score vectors, if those are known.


class Votes(msgspec.Struct, frozen=True, gc=False):
    """The comparison of the teachers' votes and labels on one work, without their scores."""

    family: ModelFamily
    judged: bool
    """Whether Codex voted at all. In the hybrid model, an uncertainty of exactly 0 means it did not."""
    candidate_categories: frozenset[str]
    agreed: tuple[str, ...]
    contested: tuple[str, ...]
    unconfirmed: tuple[str, ...]
    axes: tuple[AxisLabels, ...]
    labels_are_known: bool
    consensus: Consensus


def compare_votes(prediction: Prediction) -> Votes:
    """Compare the teachers' votes. Results are cached, as millions of works share a few thousand of them."""
    candidates = prediction.candidate_categories
    agreed = prediction.consensus_categories
    # An abnormally long list bypasses the cache, where it would hold on to memory.
    compare = _compare_cached if len(candidates) + len(agreed) <= len(CATEGORIES) else _compare
    return compare(
        prediction.model_version,
        prediction.threshold_uncertainty_score == 0,
        tuple(candidates),
        tuple(agreed),
        _flags(prediction),
        _labels(prediction),
    )


def find_disagreement(work: Work, votes: Votes | None) -> Disagreement:
    """Measure every disagreement about a work. `votes` is None if the work has no prediction."""
    prediction = work.prediction
    spread = work.machine_scores.score_spread if work.machine_scores else None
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


def _compare(
    model_version: str,
    zero_uncertainty: bool,
    candidate_categories: tuple[str, ...],
    consensus_categories: tuple[str, ...],
    flags: tuple[bool, ...],
    labels: tuple[str | None, ...],
) -> Votes:
    family = vocabulary.family_of(model_version)
    is_hybrid = family is ModelFamily.HYBRID
    judged = not (is_hybrid and zero_uncertainty)
    candidates = _heads(candidate_categories, flags[::2])
    agreed = _heads(consensus_categories, flags[1::2])
    disputed = [head for head in candidates if head not in agreed]
    voted_on = [head for head in disputed if head in CODEX_THRESHOLDS] if is_hybrid else disputed
    contested = tuple(voted_on) if judged else ()

    # The record's own `domain_consensus` is of no use: it is null for "neither" and for "they differ".
    axes = tuple(_axis(*pair, family) for pair in zip(AXES, labels[::2], labels[1::2], strict=True))
    about_ca_system, about_ca_topic = (
        None if flag in disputed else flag in agreed for flag in vocabulary.FLAGS
    )
    domain, study_design, genre = (axis.codex if axis.agree else None for axis in axes)
    heads_are_known = set(candidate_categories) <= set(CATEGORIES)
    axes_are_known = all(
        {axis.codex, axis.gemma} <= set(AXES[name]) for name, axis in zip(AXES, axes, strict=True)
    )
    return Votes(
        family=family,
        judged=judged,
        candidate_categories=frozenset(candidate_categories),
        agreed=agreed,
        contested=contested,
        unconfirmed=tuple(head for head in disputed if head not in contested),
        axes=axes,
        labels_are_known=heads_are_known and axes_are_known,
        consensus=Consensus(
            categories=tuple(dict.fromkeys(consensus_categories)),
            about_ca_system=about_ca_system,
            about_ca_topic=about_ca_topic,
            domain=domain,
            study_design=study_design,
            genre=genre,
            unanimous=not disputed and all(axis.agree for axis in axes),
        ),
    )


_compare_cached: Final = functools.lru_cache(maxsize=16_384)(_compare)


def _heads(categories: tuple[str, ...], flags: tuple[bool, ...]) -> tuple[str, ...]:
    raised = (flag for flag, is_raised in zip(vocabulary.FLAGS, flags, strict=True) if is_raised)
    return tuple(dict.fromkeys((*categories, *raised)))


def _axis(axis: str, codex: str | None, gemma: str | None, family: ModelFamily) -> AxisLabels:
    """Compare the labels as given. Gemma's vector comes from another model, and may favour another label."""
    codex, gemma = (vocabulary.NOT_METARESEARCH if label is None else label for label in (codex, gemma))
    # Vectors carry no names, so under an unknown model we cannot say which score is a label's.
    known = () if family is ModelFamily.UNKNOWN else AXES[axis]
    positions = (known.index(codex), known.index(gemma)) if codex in known and gemma in known else None
    return AxisLabels(codex, gemma, codex == gemma, positions)


def _measure(
    labels: AxisLabels, codex_scores: list[float] | None, gemma_scores: list[float] | None
) -> AxisComparison:
    codex, gemma, agree, positions = labels
    margin = distance = None
    if agree:
        margin = 0.0
    elif positions and codex_scores:
        codex_index, gemma_index = positions
        margin = rounded(codex_scores[codex_index] - codex_scores[gemma_index])
    if codex_scores and gemma_scores and len(codex_scores) == len(gemma_scores):
        distance = rounded(sum(map(abs, map(sub, codex_scores, gemma_scores))) / 2)  # `map` loops in C.
    return AxisComparison(codex, gemma, agree, margin, distance)


def _compare_screeners(screen: Screen) -> Opinions:
    screeners = (screen.opus, screen.gpt, screen.grok)
    return _agree_or_split([screener.tier for screener in screeners if screener and screener.tier])


def _compare_direct_labels(labels: list[DirectLabel]) -> Opinions:
    given = [label for label in labels if label.categories is not None or label.study_design]
    return _agree_or_split([(frozenset(label.categories or ()), label.study_design) for label in given])


def _agree_or_split(opinions: Sequence[Hashable]) -> Opinions:
    if len(opinions) < 2:
        return None
    return "agree" if len(set(opinions)) == 1 else "split"
