"""The report of `estimate`: how many works people would give each answer, if they judged them all."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Annotated, Final

from msgspec import Meta, Struct
from msgspec.structs import replace

from stream_app.accuracy.cautions import cautions_of
from stream_app.accuracy.descriptions import split_words
from stream_app.accuracy.domains import Domains
from stream_app.accuracy.figures import (
    REVIEWERS,
    Domain,
    Figure,
    answer_words,
    commonest,
    in_words,
    points_of,
)
from stream_app.accuracy.flow import Flow, flow_of
from stream_app.accuracy.labels import MachineLabels
from stream_app.accuracy.method import method_of, scope_of
from stream_app.accuracy.progress import SampleProgress, progress_of
from stream_app.accuracy.questions import FEW_WORKS, Question
from stream_app.accuracy.request import BadRequest, Request
from stream_app.accuracy.sample import AnsweredSample, Intake, NoAnswers
from stream_app.accuracy.survey import DomainShare, Group
from stream_app.records.vocabulary import UNSURE
from stream_app.triage.filters import one_of
from stream_app.triage.wording import counted, quoted_question

_LEADING_QUESTIONS: Final = 3
_COUNTS: Final = (
    "Counts are Horvitz–Thompson totals of the people's answers, and no machine label is counted. "
    "Works that people could not judge are a category of their own."
)
_DIFFERENCES: Final = (
    "The interval of a difference was combined from those of its two shares by Newcombe's method."
)


class Estimates(Struct, frozen=True):
    """How many works have each answer, by what people said about a sample."""

    sample: SampleProgress
    provisional: Annotated[
        bool,
        Meta(description="Whether a work is unfinished on these questions, or verdicts may be left out."),
    ]
    headline: Annotated[list[str], Meta(description="The main figures, each in a sentence.")]
    scope: Annotated[str, Meta(description="Which works the figures are true of.")]
    cautions: Annotated[list[str], Meta(description="What else a reader of the figures must know.")]
    method: Annotated[str, Meta(description="A paragraph for a paper.")]
    flow: Flow
    rows: Annotated[list[Figure], Meta(description="Of each domain, or without `by` of all the works.")]
    overall: Annotated[list[Figure], Meta(description="The figures of all the works.")]
    by: Annotated[str | None, Meta(description="The field, if the figures are given by one.")]
    domains: Annotated[list[Domain], Meta(description="Its values: years in order, or the commonest first.")]
    against: Annotated[Domain | None, Meta(description="The one that each `difference` is from.")]


class _Counts:
    """The count and the share of each answer to some questions, in any domain."""

    def __init__(self, questions: Sequence[Question], blank: Figure) -> None:
        self._outcomes = [
            (replace(blank, question=each.name, label=answer), each.respondents, each.having(answer))
            for each in questions
            for answer in each.counted_answers
        ]

    def of(self, domain: Group, others: Sequence[DomainShare] = ()) -> Iterator[Figure]:
        """A domain's figures, with its differences from `others` if there are any."""
        for (template, survey, outcome), other in zip_longest(self._outcomes, others):
            found = {"count": survey.count(domain, outcome), "share": survey.share(domain, outcome)}
            if other:
                found["difference"] = survey.difference(outcome, (domain, found["share"]), other)
            for measure, estimate in found.items():
                yield survey.figure(replace(template, measure=measure), domain, estimate)

    def by(self, divided: Domains, domains: Sequence[Domain], against: Domain | None) -> Iterator[Figure]:
        """The figures of each of these domains."""
        others = []
        if against:
            reference = divided.group(against.name)
            others = [(reference, survey.share(reference, outcome)) for _, survey, outcome in self._outcomes]
        for each in domains:
            for figure in self.of(divided.group(each.name), () if each == against else others):
                yield replace(figure, by=str(divided.by), name=each.name)


def estimates_of(answered: AnsweredSample, request: Request, today: Intake | None = None) -> Estimates:
    """Estimate the works with each answer. `today` is for `flow_of`. Raises `BadRequest` or `NoAnswers`."""
    design = answered.sample.design
    labels = MachineLabels(answered.sample)
    names = _asked(request.ask, [*dict.fromkeys([*design.heads, *design.questions])], design.name)
    asked = [Question(name, labels, answered) for name in names]
    questions = [each for each in asked if each.respondents.answered.any()]
    if not questions:
        raise NoAnswers(design.name, names if request.ask else (), answered.left_out)
    names = [each.name for each in questions]
    progress = progress_of(answered, names)
    provisional = not progress.is_finished or bool(answered.left_out)
    counts = _Counts(
        questions, Figure(None, REVIEWERS, "", provisional=provisional, synthetic=progress.synthetic)
    )

    rows = overall = [*counts.of(labels.everything)]
    leading = [_leading(overall, name) for name in names]
    headline = [_sentence(overall, each, progress) for each in leading[:_LEADING_QUESTIONS]]
    cautions = [*cautions_of(answered, progress, asked, leading)]
    analysis = [_COUNTS]
    domains: list[Domain] = []
    against = None
    if request.by:
        divided = Domains(labels, request.by, request.years)
        against = None if request.against is None else divided.named(request.against)
        domains = divided.shown(against)
        rows = [*counts.by(divided, domains, against)]
        cautions += divided.cautions()
        analysis.append(f"Figures by {split_words(request.by)} are domain estimates.")
        if against:
            headline[:0] = _comparison(rows, leading[0], divided, against)
            analysis.append(_DIFFERENCES)
            fewest = min(row.works for row in rows if row.name == against.name)
            if fewest < FEW_WORKS:
                cautions.append(
                    f"Every difference rests on only {counted(fewest, 'answered work')} in “{against.title}”."
                )
    return Estimates(
        progress_of(answered),
        provisional,
        headline,
        scope_of(progress),
        cautions,
        method_of(answered, progress, questions, analysis),
        flow_of(answered, names, today),
        rows,
        overall,
        str(request.by) if request.by else None,
        domains,
        against,
    )


def _asked(texts: Sequence[str], questions: list[str], sample: str) -> list[str]:
    if [text.lower() for text in texts] in ([], ["all"]):
        return questions
    try:
        return [*dict.fromkeys(one_of(text, questions, f"question of the sample {sample}") for text in texts)]
    except ValueError as problem:
        raise BadRequest("ask", str(problem)) from None


def _leading(figures: Sequence[Figure], question: str) -> Figure:
    """Pick the share to tell of a question: that of yes, or of the commonest label."""
    shares = (each for each in figures if (each.question, each.measure) == (question, "share"))
    return max((each for each in shares if each.label != UNSURE), key=lambda each: each.estimate or 0)


def _like(figures: Sequence[Figure], model: Figure, measure: str, name: str | None = None) -> Figure:
    wanted = model.question, model.label, measure, name
    return next(each for each in figures if (each.question, each.label, each.measure, each.name) == wanted)


def _sentence(figures: Sequence[Figure], share: Figure, progress: SampleProgress) -> str:
    count = in_words(_like(figures, share, "count"))
    return (
        f"{count[0].upper()}{count[1:]} of the {progress.population:,} works have the answer "
        f"“{answer_words(share)}” for {quoted_question(str(share.question))}, "
        f"which is {in_words(share).removeprefix('an estimated ')}."
        + f" People could not judge {share.undecided:,} of the {share.works:,} that they read."
        * bool(share.undecided)
    )


def _comparison(figures: Sequence[Figure], model: Figure, divided: Domains, against: Domain) -> Iterator[str]:
    """Tell how the latest whole period with enough answers, or else the commonest other value, compares."""
    others = [each for each in divided.shown() if each != against and each.name is not None]
    latest = [
        each
        for each in others
        if divided.is_whole_period(each.name) and _like(figures, model, "share", each.name).works >= FEW_WORKS
    ]
    for domain in latest[-1:] or commonest(others, 1):
        difference = _like(figures, model, "difference", domain.name)
        value, low, high = points_of(difference)
        share = f"the share of “{answer_words(model)}” for {quoted_question(str(model.question))}"
        which = f"“{domain.title}”" + " (the commonest of the others)" * (not latest and len(others) > 1)
        if (difference.low or 0) <= 0 <= (difference.high or 0):
            yield f"The sample does not show that {share} differs between “{against.title}” and {which}."
        else:
            way = "higher" if (difference.low or 0) > 0 else "lower"
            yield f"In {which}, {share} is {way} than in “{against.title}”."
        size = (
            f"between {low} and {high} points" if difference.is_rough else f"{value} points ({low} to {high})"
        )
        yield f"The difference is {size}."
