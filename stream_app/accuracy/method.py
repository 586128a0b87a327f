"""The paragraph of method: how a sample was drawn, reviewed and analysed, in words for a paper."""

from collections.abc import Iterator, Sequence

from stream_app.accuracy.descriptions import conditions_of, lists_of, split_words, strata_of
from stream_app.accuracy.figures import Figure, SampleFigures
from stream_app.accuracy.plan import Allocation, Split
from stream_app.accuracy.progress import SampleProgress
from stream_app.accuracy.sample import AnsweredSample
from stream_app.accuracy.survey import OVERTURNED
from stream_app.guide.model import default_guide
from stream_app.records.vocabulary import HEADS
from stream_app.triage.wording import listed


def population_of(progress: SampleProgress) -> str:
    """Say which works a sample was drawn from."""
    conditions = conditions_of(progress.filters)
    within = f" and had {conditions}" if conditions else ""
    return f"the {progress.population:,} works that were on a route on {progress.time:%Y-%m-%d}{within}"


def method_of(
    answered: AnsweredSample,
    estimates: SampleFigures,
    progress: SampleProgress,
    by: Split | None,
    rows: Sequence[Figure],
) -> str:
    """Write the paragraph. It mentions only what applies to these `rows`."""
    questions = estimates.questions
    strata = len(progress.strata)
    counts = sorted({int(question.estimator.answered.sum()) for question in questions})
    span = f"{counts[0]:,}" + f" to {counts[-1]:,}" * (len(counts) > 1)
    paired = [
        each.agreement for each in questions if each.agreement and each.agreement.estimator.answered.any()
    ]
    kappas = sorted({"Cohen's" if each.is_cohens else "Fleiss's" for each in paired})
    reviewers = "one reviewer" if progress.reviewers == 1 else f"{progress.reviewers} reviewers"
    allocation = "square-root" if progress.allocation == Allocation.SQRT else progress.allocation
    sentences = [
        "The answers are synthetic." * progress.synthetic,
        f"We drew a stratified random sample of {progress.size:,} works without replacement from "
        f"{population_of(progress)}.",
        *lists_of(progress.filters),
        f"The sample had {strata:,} {'stratum' if strata == 1 else 'strata'} by "
        f"{strata_of(progress.stratified_by)}, {allocation} allocation, and the seed {progress.seed}.",
        f"The plan was for {reviewers} to judge each work, and an adjudicator's ruling took precedence.",
        *_review(answered, progress),
        "Works with no answer, a conflict or an unsure answer were treated as missing at random within "
        f"their stratum, which left {span} works{' for each question' * (len(questions) > 1)}.",
        "Strata with no answers were left out." * any(each.estimator.unanswered for each in questions),
        "A stratum with one answer was centred on the overall mean."
        * any(each.estimator.with_one_answer for each in questions),
        "Estimates are weighted ratios, with linearised standard errors, the finite-population correction "
        "and 95% Korn–Graubard intervals. Where the variance was zero, the effective sample size was the "
        "number of answered works.",
        "An estimate was withheld if one other answer in a heavily weighted stratum would have put it "
        "outside its own interval." * any(row.note == OVERTURNED for row in rows),
        f"Figures by {split_words(by)} are domain estimates." if by else "",
        "Codex was evaluated only where it has a vote." * any(each.name in HEADS for each in questions),
        f"Agreement before rulings is {' or '.join(kappas)} kappa and Gwet's AC1, with the same weights."
        * bool(kappas),
    ]
    return " ".join(filter(None, sentences))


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
