"""The report on accuracy: its figures, headline, cautions and paragraph of method."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Annotated, Final

from msgspec import Meta, Struct
from msgspec.structs import replace

from stream_app.accuracy.cautions import cautions_of
from stream_app.accuracy.descriptions import split_words, titles_of
from stream_app.accuracy.domains import Domains
from stream_app.accuracy.figures import (
    ACCEPTED,
    ALL_QUESTIONS,
    TEACHERS,
    Domain,
    Figure,
    answer_words,
    commonest,
    error_of,
    in_words,
)
from stream_app.accuracy.labels import MachineLabels
from stream_app.accuracy.measures import SampleMeasures
from stream_app.accuracy.method import method_of, scope_of
from stream_app.accuracy.plan import Split
from stream_app.accuracy.progress import SampleProgress, progress_of
from stream_app.accuracy.sample import AnsweredSample
from stream_app.policy.model import Policy
from stream_app.records.vocabulary import AXES, HEADS, QUESTIONS
from stream_app.triage.wording import listed, quoted_question, title, words

_LEADING_FIGURES: Final = 3
_TUNED: Final = (
    "If you tuned the policy on this sample, these figures are optimistic: it will do worse on other works. "
    "For a bound that holds, use `labels --certify`, or confirm the policy on a new sample."
)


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
    domains: Annotated[list[Domain], Meta(description="Its values, in the order of the rows.")]


def report_of(answered: AnsweredSample, by: Split | None = None, policy: Policy | None = None) -> Report:
    """Estimate every figure, of all the works or `by` a field, and compare `policy` with that of the draw."""
    labels = MachineLabels(answered.sample)
    measures = SampleMeasures(labels, answered, policy)
    progress = progress_of(answered)
    overall = [*measures.figures(labels.everything)]
    leading = _accuracies(overall, ACCEPTED) or [each for each in overall if each.measure == "prevalence"]
    cautions = [*cautions_of(answered, progress, measures.questions, leading)]
    if unknown := labels.with_unknown_votes():
        cautions.append(
            f"Some records ({unknown:,}) say that the teachers differ on a head, but not which said yes. "
            "They are left out of both teachers' figures on it, which therefore look better than they are."
        )
    if by:
        divided = Domains(labels, by)
        domains = divided.shown()
        rows = [
            replace(figure, by=str(by), name=each.name)
            for each in domains
            for figure in measures.figures(divided.group(each.name))
        ]
        cautions += divided.cautions()
        headline = (_domains_headline if measures.labelled else _own_domains_headline)(rows, by, domains)
    else:
        domains = []
        headline = [*(_headline(overall) if measures.labelled else ()), *_own_headline(overall)]
        rows = [*overall, *measures.confusion()]
    if policy:
        headline = _policy_headline(overall, policy.id)
        cautions.append(_TUNED)
        rows = [_marked_as_tuned(row) if row.policy == policy.id else row for row in rows]
    provisional = not progress.is_finished or bool(answered.left_out)
    return Report(
        progress,
        provisional,
        headline,
        scope_of(progress),
        cautions,
        method_of(answered, progress, measures.questions, _analysis(measures, by)),
        [replace(row, provisional=provisional, synthetic=progress.synthetic) for row in rows],
        str(by) if by else None,
        domains,
    )


def _marked_as_tuned(figure: Figure) -> Figure:
    if figure.measure != "accuracy" or figure.estimate is None:
        return figure
    return replace(figure, note=f"{figure.note or ''} It is optimistic for a tuned policy.".lstrip())


def _analysis(measures: SampleMeasures, by: Split | None) -> Iterator[str]:
    if any(each.question.respondents.undecided.any() for each in measures.labelled):
        yield "Accuracy, precision and recall are of the works that people could judge."
    if by:
        yield f"Figures by {split_words(by)} are domain estimates."
    if any(each.name in HEADS for each in measures.questions):
        yield "Codex was evaluated only where it has a vote."
    paired = [
        each.agreement for each in measures.each if each.agreement and each.agreement.paired.works.any()
    ]
    if kappas := sorted({"Cohen's" if each.is_cohens else "Fleiss's" for each in paired}):
        yield f"Agreement before rulings is {' or '.join(kappas)} kappa and Gwet's AC1, weighted likewise."


def _accuracies(figures: Sequence[Figure], subject: str) -> list[Figure]:
    """List a subject's accuracies that have a figure, with the worst first."""
    found = [each for each in figures if (each.subject, each.measure) == (subject, "accuracy")]
    return sorted((each for each in found if each.estimate is not None), key=lambda each: each.estimate or 0)


def _wrong(figure: Figure) -> str:
    question = figure.question or ""
    label = (
        f"the wrong {words(question)}"
        if question in AXES
        else f"the wrong label for {quoted_question(question)}"
    )
    label = "at least one wrong label" if question == ALL_QUESTIONS else label
    wrong = f"{in_words(error_of(figure))} have {label}"
    if figure.undecided:
        answered = figure.undecided + figure.works
        wrong += f", leaving out the {figure.undecided:,} of {answered:,} that people could not judge"
    return wrong


def _headline(figures: Sequence[Figure]) -> list[str]:
    if accepted := _accuracies(figures, ACCEPTED):
        # A question with no figure may be the worst of all, so it is not passed over.
        lacking = (f for f in figures if (f.subject, f.measure, f.works) == (ACCEPTED, "accuracy", 0))
        missing = [quoted_question(str(each.question)) for each in lacking]
        return [
            *(f"Of the accepted works, {_wrong(each)}." for each in accepted[:_LEADING_FIGURES]),
            *([f"There is no such figure for {listed(missing)}."] if missing else []),
        ]
    worst = [each for teacher in TEACHERS for each in _accuracies(figures, teacher)[:1]]
    return [
        "There is no figure for the accepted works, since people have judged none of them.",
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
    sentences = [f"{each.title}: of the accepted works, {_wrong(found[each.name])}." for each in leading]
    if len(found) > len(leading):
        sentences.append(f"These are the {len(leading)} commonest of {len(found)} values with such a figure.")
    if missing := titles_of([each.title for each in domains if each.name not in found]):
        sentences.append(f"There is no such figure for {missing}, where no work is both accepted and judged.")
    return sentences


def _own_answers(figures: Sequence[Figure]) -> dict[str | None, Figure]:
    """Pick the prevalence to tell of each of the team's own questions: of yes, or of the commonest label."""
    own = defaultdict[str | None, list[Figure]](list)
    for each in figures:
        if each.measure == "prevalence" and each.question not in QUESTIONS:
            own[each.question].append(each)
    return {question: max(some, key=lambda each: each.estimate or 0) for question, some in own.items()}


def _prevalent(figure: Figure) -> str:
    question = quoted_question(str(figure.question))
    if figure.estimate is None:
        return f"there is no figure for {question}, since the sample gives too little to go on"
    return f"{in_words(figure)} have the answer “{answer_words(figure)}” for {question}"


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
        sentences.append(
            f"Policy {which} accepts {in_words(share)} of the works. "
            + (f"Of those, {_wrong(worst[0])}." if worst else "There is no figure for their errors.")
        )
    return sentences
