"""The paragraph of method: how a sample was drawn, reviewed and analysed, in words for a paper."""

from collections.abc import Iterable, Iterator, Sequence

from stream_app.accuracy.descriptions import allocation_of, conditions_of, lists_of, strata_of
from stream_app.accuracy.progress import SampleProgress
from stream_app.accuracy.questions import Question
from stream_app.accuracy.sample import AnsweredSample, Sample
from stream_app.guide.model import default_guide
from stream_app.triage.wording import listed


def scope_of(progress: SampleProgress) -> str:
    """Say which works a sample's figures are true of."""
    true_of = f"The figures are true of {_population(progress)}, with their labels and routes of that time."
    return " ".join([true_of, *lists_of(progress.filters), "In brackets are 95% intervals."])


def method_of(
    answered: AnsweredSample, progress: SampleProgress, questions: Sequence[Question], analysis: Iterable[str]
) -> str:
    """Write the paragraph about these questions. It ends with a report's own sentences of `analysis`."""
    surveys = [question.respondents for question in questions]
    strata = len(progress.strata)
    counts = sorted({int(each.counted.sum()) for each in surveys})
    span = f"{counts[0]:,}" + f" to {counts[-1]:,}" * (len(counts) > 1)
    reviewers = "one reviewer" if progress.reviewers == 1 else f"{progress.reviewers} reviewers"
    is_cut = any(not (each.counted | each.gaps).all() for each in surveys)
    used = (
        "We used the works as far as the review had got in their random order, and"
        if is_cut
        else "Of the works,"
    )
    is_lonely = any(
        size == 1 < stratum.population
        for each in surveys
        for size, stratum in zip(each.sizes, progress.strata, strict=True)
    )
    sentences = [
        "The answers are synthetic." * progress.synthetic,
        f"We drew a stratified random sample of {progress.size:,} works without replacement from "
        f"{_population(progress)}.",
        *lists_of(progress.filters),
        f"The sample had {strata:,} {'stratum' if strata == 1 else 'strata'} by "
        f"{strata_of(progress.stratified_by)}, {allocation_of(progress.allocation, progress.heads)}, "
        f"and the seed {progress.seed}.",
        *_extensions(answered.sample),
        f"The plan was for {reviewers} to judge each work, and an adjudicator's ruling took precedence.",
        *_review(answered, progress),
        f"{used} {span} had an answer"
        f"{' to each question' * (len(questions) > 1)}." * (counts[0] < progress.size),
        "The intervals allow for any answer about those that had none." * any(s.gaps.any() for s in surveys),
        "An open conflict was divided among the answers in an estimate, and the intervals allow for any "
        "ruling on it." * any(each.conflicts.any() for each in surveys),
        "Shares are weighted ratios, with linearised standard errors and the finite-population correction.",
        "A stratum with one answer had the variance of R's lonely.psu = “adjust”." * is_lonely,
        "Each end of a 95% interval is from a beta distribution that was matched to the estimate and its "
        "variance, after adding a contrary pseudo-observation in the stratum where it had the most effect.",
        *analysis,
    ]
    return " ".join(filter(None, sentences))


def _extensions(sample: Sample) -> Iterator[str]:
    for each, size in zip(sample.extensions, sample.sizes, strict=False):
        yield f"On {each.time:%Y-%m-%d} we extended it from {size:,} to {size + each.size:,} works."
    if drift := max((each.drift for each in sample.extensions), default=0):
        yield f"By then about {drift:.1%} of the works had changed, so the probabilities are approximate."


def _population(progress: SampleProgress) -> str:
    conditions = conditions_of(progress.filters)
    within = f" and had {conditions}" if conditions else ""
    return f"the {progress.population:,} works that were on a route on {progress.time:%Y-%m-%d}{within}"


def _review(answered: AnsweredSample, progress: SampleProgress) -> Iterator[str]:
    """Say which guide the reviewers had, whose answers do not count, and how the review ended."""
    answers = answered.answers
    if answers.guides.keys() - {0, default_guide().version}:
        parts = [
            f"{count:,} followed version {version}" for version, count in answers.guides.items() if version
        ]
        unknown = f" For {answers.guides[0]:,}, the version was not recorded." if 0 in answers.guides else ""
        yield f"Of the answers and rulings, {listed(parts)} of the coding guide.{unknown}"
    if people := answers.excluded_reviewers:
        whose = "one reviewer" if people == 1 else f"{people:,} reviewers"
        yield f"The answers of {whose} were excluded, on {answers.excluded_works:,} of the sample's works."
    elif answered.has_exclusions:
        yield (
            "The answers of at least one reviewer were excluded in this review, "
            "though not necessarily on the sample's works."
        )
    if not progress.closed:
        yield "The review is finished." if progress.is_finished else "The review is not finished."
    elif progress.is_finished:
        yield f"The review is finished, and the sample was closed on {progress.closed:%Y-%m-%d}."
    else:
        yield (
            f"The sample was closed unfinished on {progress.closed:%Y-%m-%d}, "
            f"with {progress.finished:,} of its {progress.size:,} works finished."
        )
