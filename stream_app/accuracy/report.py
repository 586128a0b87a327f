"""The report on accuracy: its figures, headline, cautions and paragraph of method."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Final, Self

from msgspec import Meta, Struct
from msgspec.structs import replace

from stream_app.accuracy.descriptions import domain_title, lists_of, split_words
from stream_app.accuracy.figures import (
    ACCEPTED,
    ALL_QUESTIONS,
    Figure,
    SampleFigures,
    answer_words,
    error_of,
    with_errors,
)
from stream_app.accuracy.labels import TEACHERS, MachineLabels
from stream_app.accuracy.method import method_of, population_of
from stream_app.accuracy.plan import STRATUM, Split
from stream_app.accuracy.progress import SampleProgress, progress_of
from stream_app.accuracy.sample import AnsweredSample, Stratum
from stream_app.accuracy.survey import Indexes
from stream_app.policy.model import Policy
from stream_app.records.vocabulary import AXES, QUESTIONS
from stream_app.triage.wording import listed, quoted, title, words

MAX_DOMAINS: Final = 100

_LEADING_FIGURES: Final = 3
_NAMED_DOMAINS: Final = 5
_SYNTHETIC: Final = (
    "Synthetic: answers in this sample were generated, so its figures say nothing of real works."
)
_NO_GUIDE: Final = (
    "This reader has no right to the guide, so the team's own questions have only the labels that people "
    "chose. AC1 depends on the number of labels."
)
_TUNED: Final = (
    "A policy that was tuned on this sample looks better on it than it will on other works. "
    "Confirm the one that you choose on a new sample."
)


class Domain(Struct, frozen=True):
    """The works that have one value of the field by which a report gives its figures."""

    name: Annotated[str | None, Meta(description="The value, as the rows have it.")]
    title: Annotated[str, Meta(description="The value in words.")]
    size: Annotated[int, Meta(description="The sample's works that have it.")]


class Report(Struct, frozen=True):
    """What a sample's answers say about the machine's labels."""

    sample: SampleProgress
    provisional: Annotated[
        bool, Meta(description="Whether a work is unfinished, or verdicts may be left out.")
    ]
    headline: Annotated[list[str], Meta(description="The main figures, each in a sentence.")]
    scope: Annotated[str, Meta(description="Which works the figures are true of.")]
    cautions: Annotated[list[str], Meta(description="What else a reader of the figures must know.")]
    method: Annotated[str, Meta(description="A paragraph for a paper.")]
    rows: list[Figure]
    by: Annotated[str | None, Meta(description="The field, if the figures are given by one.")]
    domains: Annotated[list[Domain], Meta(description="Its values, in the order in which tables show them.")]

    def as_shown(self) -> Self:
        """Give the rows as the tables for people have them: with the share that is wrong, and in order."""
        place = {each.name: at for at, each in enumerate(self.domains)}
        return replace(self, rows=sorted(with_errors(self.rows), key=lambda row: place.get(row.name, 0)))


def report_of(answered: AnsweredSample, by: Split | None = None, policy: Policy | None = None) -> Report:
    """Estimate every figure, of all the works or `by` a field, and compare `policy` with that of the draw."""
    labels = MachineLabels(answered.sample)
    estimates = SampleFigures(labels, answered)
    progress = progress_of(answered)
    other = (policy.id, labels.accepted(policy)) if policy else None

    def figures_of(works: Indexes) -> list[Figure]:
        return [*estimates.figures(works), *(estimates.comparison(works, *other) if other else ())]

    overall = figures_of(estimates.everything)
    cautions = [*_cautions(estimates, labels, progress), *([_TUNED] if policy else [])]
    if answered.left_out:
        cautions.insert(0, f"Provisional: {answered.left_out}")
    if answered.lacks_guide:
        cautions.append(_NO_GUIDE)
    if by:
        members = labels.domains(by)
        names = [*members][:MAX_DOMAINS]
        domains = [
            Domain(name, domain_title(by, name, progress.stratified_by), len(members[name]))
            for name in _in_order(names, by)
        ]
        rows = [
            replace(figure, by=str(by), name=name) for name in names for figure in figures_of(members[name])
        ]
        if len(members) > MAX_DOMAINS:
            cautions.append(f"Only the {MAX_DOMAINS} commonest of {len(members):,} values have figures.")
        headline = (_domains_headline if estimates.labelled else _own_domains_headline)(rows, by, domains)
    else:
        domains = []
        headline = [*(_headline(overall) if estimates.labelled else ()), *_own_headline(overall)]
        rows = [*overall, *(cell for question in estimates.questions for cell in question.confusion())]
    provisional = not progress.is_finished or bool(answered.left_out)
    return Report(
        progress,
        provisional,
        _policy_headline(overall, policy.id) if policy else headline,
        _scope(estimates, progress),
        cautions,
        method_of(answered, estimates, progress, by, rows),
        [replace(row, provisional=provisional, synthetic=progress.synthetic) for row in rows],
        str(by) if by else None,
        domains,
    )


def _in_order(names: list[str | None], by: Split) -> list[str | None]:
    """Put years in their order, and strata in that of the design. Other values stay as they are."""
    if by == Split("year"):
        return sorted(names, key=lambda name: (name is None, int(name or 0)))
    return sorted(names, key=str) if by.field == STRATUM else names


def _percentages(figure: Figure) -> str:
    """Write a share with its interval, as in "6% (4% to 9%)". A narrow interval gets a decimal."""
    share = figure.estimate or 0
    low = figure.low or 0
    high = figure.high or 0
    form = ".0%" if high - low >= 0.04 and not 0 < min(share, 1 - share) < 0.01 else ".1%"
    return f"{share:{form}}" + (f" ({low:{form}} to {high:{form}})" if low < high else "")


def _accuracies(figures: Sequence[Figure], subject: str) -> list[Figure]:
    """List a subject's accuracies that have a figure, with the worst first."""
    found = [each for each in figures if (each.subject, each.measure) == (subject, "accuracy")]
    return sorted((each for each in found if each.estimate is not None), key=lambda each: each.estimate or 0)


def _wrong(figure: Figure) -> str:
    share = _percentages(error_of(figure))
    question = figure.question or ""
    if question in AXES:
        return f"an estimated {share} have the wrong {words(question)}"
    if question == ALL_QUESTIONS:
        return f"an estimated {share} have at least one wrong label"
    return f"an estimated {share} have the wrong label for {quoted(question)}"


def _headline(figures: Sequence[Figure]) -> list[str]:
    if accepted := _accuracies(figures, ACCEPTED):
        # A question with no figure may be the worst of all, so it is not passed over.
        missing = [quoted(str(f.question)) for f in figures if f.subject == ACCEPTED and f.estimate is None]
        return [
            *(f"Of the accepted works, {_wrong(each)}." for each in accepted[:_LEADING_FIGURES]),
            *([f"There is no such figure for {listed(missing)}."] if missing else []),
        ]
    worst = [each for teacher in TEACHERS for each in _accuracies(figures, teacher)[:1]]
    return [
        "There is no figure for the accepted works, since the sample gives too little to go on.",
        *(f"Of the works that {title(each.subject)} labelled, {_wrong(each)}." for each in worst),
    ]


def _domains_headline(figures: Sequence[Figure], by: Split, domains: Sequence[Domain]) -> list[str]:
    """Compare the largest domains on one question: that on which the largest of them does worst."""
    accuracies = _accuracies(figures, ACCEPTED)
    estimated = {each.name for each in accuracies}
    largest = max((each for each in domains if each.name in estimated), key=lambda d: d.size, default=None)
    if largest is None:
        why = "the sample gives too little to go on" if domains else "no work of the sample has one"
        return [f"There is no figure for the accepted works by {split_words(by)}, since {why}."]
    question = next(each.question for each in accuracies if each.name == largest.name)
    found = {each.name: each for each in accuracies if each.question == question}
    leading = commonest([each for each in domains if each.name in found], _LEADING_FIGURES)
    missing = [f"“{each.title}”" for each in domains if each.name not in found]
    if len(missing) > _NAMED_DOMAINS + 1:
        missing[_NAMED_DOMAINS:] = [f"{len(missing) - _NAMED_DOMAINS} more"]
    sentences = [f"{each.title}: of the accepted works, {_wrong(found[each.name])}." for each in leading]
    if len(found) > len(leading):
        sentences.append(f"These are the {len(leading)} commonest of {len(found)} values with such a figure.")
    if missing:
        why = "few or no works are both accepted and answered"
        sentences.append(f"There is no such figure for {listed(missing)}, where {why}.")
    return sentences


def _own_answers(figures: Sequence[Figure]) -> dict[str | None, Figure]:
    """Pick the prevalence to tell of each of the team's own questions: of yes, or of the commonest label."""
    own = defaultdict[str | None, list[Figure]](list)
    for each in figures:
        if each.measure == "prevalence" and each.question not in QUESTIONS:
            own[each.question].append(each)
    return {question: max(some, key=lambda each: each.estimate or 0) for question, some in own.items()}


def _prevalent(figure: Figure) -> str:
    question = quoted(str(figure.question))
    if figure.estimate is None:
        return f"there is no figure for {question}, since the sample gives too little to go on"
    return f"an estimated {_percentages(figure)} have the answer “{answer_words(figure)}” for {question}"


def _own_headline(figures: Sequence[Figure]) -> list[str]:
    leading = [*_own_answers(figures).values()][:_LEADING_FIGURES]
    return [f"Of all the works, {_prevalent(each)}." for each in leading]


def _own_domains_headline(figures: Sequence[Figure], by: Split, domains: Sequence[Domain]) -> list[str]:
    """Compare the largest domains on one answer: that which the largest has most, to the first question."""
    if not domains:
        return [f"There is no figure by {split_words(by)}, since no work of the sample has one."]
    [largest] = commonest(domains, 1)
    told, *_ = _own_answers([each for each in figures if each.name == largest.name]).values()
    same = told.question, told.measure, told.label
    found = {each.name: each for each in figures if (each.question, each.measure, each.label) == same}
    return [f"{each.title}: {_prevalent(found[each.name])}." for each in commonest(domains, _LEADING_FIGURES)]


def commonest(domains: Sequence[Domain], most: int) -> list[Domain]:
    """Keep the domains that have the most works, in the order in which they are."""
    kept = sorted(domains, key=lambda each: -each.size)[:most]
    return [each for each in domains if each in kept]


def _policy_headline(figures: Sequence[Figure], policy: str) -> list[str]:
    sentences = []
    for share in (each for each in figures if each.measure == "share"):
        which = (
            f"{share.policy}, which you gave," if share.policy == policy else f"{share.policy}, of the draw,"
        )
        if share.estimate is None:
            sentences.append(f"There is no figure for the share that policy {which} accepts.")
            continue
        worst = _accuracies([each for each in figures if each.policy == share.policy], ACCEPTED)
        about = "an estimated " * (share.low != share.high)
        sentences.append(
            f"Policy {which} accepts {about}{_percentages(share)} of the works. "
            + (f"Of those, {_wrong(worst[0])}." if worst else "There is no figure for their errors.")
        )
    return sentences


def _scope(estimates: SampleFigures, progress: SampleProgress) -> str:
    has_gaps = any(question.estimator.unanswered for question in estimates.questions)
    true_of = (
        f"The figures are true of {population_of(progress)}, with their labels and routes of that time"
        f"{', except for strata that have no answers' * has_gaps}."
    )
    return " ".join([true_of, *lists_of(progress.filters), "In brackets are 95% intervals."])


def _cautions(estimates: SampleFigures, labels: MachineLabels, progress: SampleProgress) -> Iterator[str]:
    if progress.synthetic:
        yield _SYNTHETIC
    if progress.closed and not progress.is_finished:
        unfinished = f"Closed unfinished: {progress.finished:,} of {progress.size:,} works were finished."
        conflicts = f" Conflicts ({progress.conflict:,}) are left out, and are often hard cases."
        yield unfinished + conflicts * bool(progress.conflict)
    elif not progress.is_finished:
        unfinished = f"Provisional: {progress.finished:,} of {progress.size:,} works are finished."
        conflicts = f" Conflicts ({progress.conflict:,}) count only after a ruling, and are often hard cases."
        yield unfinished + conflicts * bool(progress.conflict)
    titles = {each.name: each.title for each in progress.strata}
    empty = defaultdict[str, list[str]](list)
    lonely = defaultdict[str, list[str]](list)
    for question in estimates.questions:
        estimator = question.estimator
        name = quoted(question.name)
        unanswered = _strata(estimator.unanswered, titles) if estimator.answered.any() else "any stratum"
        empty[unanswered].append(name)
        lonely[_strata(estimator.with_one_answer, titles)].append(name)
    for gaps, what, effect in (
        (empty, "no answer", "No figure speaks for those works."),
        (lonely, "only one answer", "That work stands for its whole stratum, so the intervals are rough."),
    ):
        for strata, questions in gaps.items():
            on = f" on {listed(questions)}" * (len(questions) < len(estimates.questions))
            if strata:
                yield f"There is {what}{on} in {strata}. {effect}"
    if unknown := labels.with_unknown_votes():
        yield (
            f"Some records ({unknown:,}) say that the teachers differ on a head, but not which said yes. "
            "They are left out of both teachers' figures on it, which therefore look better than they are."
        )


def _strata(strata: Sequence[Stratum], titles: Mapping[str, str]) -> str:
    named = listed([f"“{titles[each.name]}” ({each.population:,} in the population)" for each in strata])
    return f"{'the stratum' if len(strata) == 1 else 'each of the strata'} {named}" if strata else ""
