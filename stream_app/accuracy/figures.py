"""The figures of accuracy: each one's subject and measure, and the works that count towards it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Annotated, Final

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from stream_app.accuracy.answers import WorkAnswers
from stream_app.accuracy.labels import TEACHERS, MachineLabels
from stream_app.accuracy.sample import AnsweredSample
from stream_app.accuracy.survey import Estimate, Flags, Indexes, Respondents, TooLittleData
from stream_app.records.vocabulary import AXES, CODEX_THRESHOLDS, QUESTIONS, Answer
from stream_app.triage.result import Route
from stream_app.triage.wording import question_words

ACCEPTED: Final = Route.AUTO_ACCEPT.value
NEWLY_ACCEPTED: Final = "newly_accepted"
REVIEWERS: Final = "reviewers"
ALL_QUESTIONS: Final = "all"
ERROR: Final = "error"

# Answers and labels are numbered in the order of their question's choices.
_NONE: Final = -1
_YES: Final = 0
_NO: Final = 1
_NAMED_STRATA: Final = 5
_NO_RIGHT: Final = "Agreement needs the reviewers' own answers, which this reader has no right to."

_Text = str | None


class Figure(Struct, frozen=True):
    """One estimate. Its four numbers are null where there is too little to go on."""

    question: Annotated[
        _Text, Meta(description="In a comparison of policies also `all`, or null for a share.")
    ]
    subject: Annotated[
        str,
        Meta(
            description="`auto_accept`, `codex`, `gemma` or `reviewers`. In a comparison of policies also "
            "`newly_accepted`: the works that only the given policy accepts."
        ),
    ]
    measure: Annotated[
        str,
        Meta(
            description="`accuracy`, `precision`, `recall`, `confusion`, `prevalence`, `kappa` or `ac1`. "
            "With `errors`, the accepted works have `error`, the share that is wrong, for `accuracy`. "
            "In a comparison also `share`, of the works that a policy accepts."
        ),
    ]
    estimate: float | None = None
    se: Annotated[float | None, Meta(description="The standard error.")] = None
    low: Annotated[float | None, Meta(description="The lower end of the 95% interval.")] = None
    high: float | None = None
    works: Annotated[int, Meta(description="The answered works that it rests on.")] = 0
    label: Annotated[
        _Text, Meta(description="Of a prevalence, unless it is of a yes. Or a teacher's in a confusion.")
    ] = None
    answer: Annotated[_Text, Meta(description="The people's, in a cell of a confusion table.")] = None
    by: Annotated[_Text, Meta(description="The field, if the figure is of the works with one value.")] = None
    name: Annotated[_Text, Meta(description="That value. Null for the works that have none.")] = None
    policy: Annotated[_Text, Meta(description="The id of the policy that accepts the works.")] = None
    provisional: Annotated[
        bool, Meta(description="Whether a work is unfinished, or verdicts may be left out.")
    ] = False
    synthetic: Annotated[bool, Meta(description="Whether any of the answers were generated.")] = False
    note: Annotated[_Text, Meta(description="Why there is no figure, or the strata that lack answers.")] = (
        None
    )


class FigureEstimator(Respondents):
    """An estimator that fills in `Figure`s, with a note on the strata that have one answer or none."""

    def __init__(self, labels: MachineLabels, answered: Flags) -> None:
        design = labels.sample.design
        super().__init__(np.array([stratum.population for stratum in design.strata]), labels.strata, answered)
        self.unanswered = [design.strata[number] for number in self.empty]
        self.with_one_answer = [design.strata[number] for number in self.lonely]
        gaps = {"Left out, with no answers": self.unanswered, "With one answer": self.with_one_answer}
        notes = [
            f"{gap}: {_first_few([each.name for each in found])}." for gap, found in gaps.items() if found
        ]
        self._note = " ".join(notes) or None

    def figure(self, template: Figure, works: Indexes, estimate: Callable[[Indexes], Estimate]) -> Figure:
        """Estimate a figure from the respondents among `works`. With too few, it has only a note."""
        works = works[self.answered[works]]
        try:
            return replace(template, **estimate(works)._asdict(), works=len(works), note=self._note)
        except TooLittleData as cause:
            return replace(template, works=len(works), note=str(cause))

    def share(self, template: Figure, works: Indexes, hits: Flags, outside: Indexes | None = None) -> Figure:
        """Fill in the share of some works that are hits. `hits` has an entry for every work of the sample."""
        return self.figure(template, works, lambda answered: self.checked(answered, hits[answered], outside))

    def part(self, template: Figure, works: Indexes, hits: Flags) -> Figure:
        """Like `share`, but never withheld for a doubtful interval, so that the parts of a whole add up."""
        return self.figure(template, works, lambda answered: self.proportion(answered, hits[answered]))


class QuestionFigures:
    """The figures of one question. Each array has one entry for each sampled work: its answer's number."""

    def __init__(self, name: str, labels: MachineLabels, answered: AnsweredSample) -> None:
        self.name = name
        self._choices = answered.answers.choices[name]
        self._numbers = {choice: number for number, choice in enumerate(self._choices)}
        works = [answered.answers.works.get(work.id) for work in answered.sample.works]
        resolved = (each.resolved.get(name) if each else None for each in works)
        self.people = self._numbered([each.answer if each else None for each in resolved])
        teachers = TEACHERS if name in QUESTIONS else ()
        self.teachers = {teacher: self._numbered(labels.of(teacher, name)) for teacher in teachers}
        """Empty for a question of the team's own."""
        self.estimator = FigureEstimator(labels, self.people != _NONE)
        self.agreement = None if answered.lacks_ballots else _Agreement(name, self._choices, works, labels)

    def of_accepted(self, template: Figure, accepted: Indexes) -> Figure:
        """The accuracy of some accepted works. Their label is Gemma's, whether or not Codex shares it."""
        return self._accuracy(replace(template, question=self.name), "gemma", accepted)

    def of_teachers(self, works: Indexes) -> Iterator[Figure]:
        """Each teacher's accuracy, and on a head its precision and recall, where it has a vote."""
        for teacher, predicted in self.teachers.items():
            is_asked = teacher == "gemma" or self.name in (*AXES, *CODEX_THRESHOLDS)
            if not is_asked and (predicted == _NONE).all():
                continue
            template = partial(Figure, self.name, teacher)
            voted = works[predicted[works] != _NONE]
            yield self._accuracy(template("accuracy"), teacher, works)
            if self.name not in AXES:
                yield self.estimator.share(
                    template("precision"), voted[predicted[voted] == _YES], self.people == _YES
                )
                both_no = voted[(predicted[voted] == _NO) & (self.people[voted] == _NO)]
                yield self.estimator.share(
                    template("recall"), voted[self.people[voted] == _YES], predicted == _YES, both_no
                )

    def of_reviewers(self, works: Indexes) -> Iterator[Figure]:
        """How common each answer is, and how well the reviewers agree."""
        template = partial(Figure, self.name, REVIEWERS)
        for number, label in enumerate([None] if True in self._choices else map(str, self._choices)):
            yield self.estimator.share(template("prevalence", label=label), works, self.people == number)
        if agreement := self.agreement:
            yield agreement.estimator.figure(template("kappa"), works, agreement.kappa)
            yield agreement.estimator.figure(template("ac1"), works, agreement.ac1)
        else:
            yield from (template(measure, note=_NO_RIGHT) for measure in ("kappa", "ac1"))

    def confusion(self) -> Iterator[Figure]:
        """On an axis, the share of the works in each cell of each teacher's table. Empty cells have none."""
        names = [*map(str, self._numbers)]
        for teacher, predicted in self.teachers.items() if self.name in AXES else ():
            works = np.flatnonzero((predicted != _NONE) & self.estimator.answered)
            for label, answer in sorted(
                {*zip(predicted[works].tolist(), self.people[works].tolist(), strict=True)}
            ):
                template = Figure(self.name, teacher, "confusion", label=names[label], answer=names[answer])
                yield self.estimator.part(template, works, (predicted == label) & (self.people == answer))

    def _accuracy(self, template: Figure, teacher: str, works: Indexes) -> Figure:
        predicted = self.teachers[teacher]
        return self.estimator.share(template, works[predicted[works] != _NONE], predicted == self.people)

    def _numbered(self, answers: Sequence[Answer | None]) -> Indexes:
        """Encode answers as numbers. An unknown label gets a new one, so it equals no reviewer's answer."""
        numbers = self._numbers
        return np.array(
            [_NONE if each is None else numbers.setdefault(each, len(numbers)) for each in answers]
        )


class _Agreement:
    """The reviewers' own answers to a question, for the works on which at least two were sure."""

    def __init__(
        self,
        question: str,
        choices: Sequence[Answer],
        works: Sequence[WorkAnswers | None],
        labels: MachineLabels,
    ) -> None:
        given = [each.paired.get(question, {}) if each else {} for each in works]
        counts = np.array([[[*each.values()].count(choice) for choice in choices] for each in given], float)
        sizes = counts.sum(axis=1)
        self.estimator = FigureEstimator(labels, sizes > 1)
        self._disagreement = 1 - (counts * (counts - 1)).sum(axis=1) / (sizes * (sizes - 1)).clip(1)
        self._shares = self._first = self._second = counts / sizes.clip(1)[:, None]
        reviewers = sorted({reviewer for each in given for reviewer in each})
        self.is_cohens = len(reviewers) == 2
        if self.is_cohens:
            self._first, self._second = (
                np.array([[each.get(reviewer) == choice for choice in choices] for each in given], float)
                for reviewer in reviewers
            )

    def kappa(self, works: Indexes) -> Estimate:
        return self.estimator.kappa(works, self._disagreement[works], self._first[works], self._second[works])

    def ac1(self, works: Indexes) -> Estimate:
        return self.estimator.ac1(works, self._disagreement[works], self._shares[works])


class SampleFigures:
    """The figures of all of a sample's questions."""

    def __init__(self, labels: MachineLabels, answered: AnsweredSample) -> None:
        design = labels.sample.design
        works = labels.sample.works
        self.questions = [QuestionFigures(name, labels, answered) for name in design.questions]
        self.labelled = [each for each in self.questions if each.teachers]
        """The questions that have a machine label."""
        self.everything = np.arange(len(works))
        self._policy = " ".join(labels.policies)
        self._accepted = labels.accepted()
        self._is_by_route = "route" in design.stratified_by
        self._drawn = FigureEstimator(labels, np.ones(len(works), bool))
        self._labels = labels

    def figures(self, works: Indexes) -> Iterator[Figure]:
        """Every figure of a domain, except the confusion tables."""
        template = Figure(None, ACCEPTED, "accuracy", policy=self._policy)
        for question in self.questions:
            if question.teachers:
                yield question.of_accepted(template, works[self._accepted[works]])
            yield from question.of_teachers(works)
            yield from question.of_reviewers(works)

    def comparison(self, works: Indexes, policy: str, accepted: Flags) -> Iterator[Figure]:
        """A domain's figures that compare `policy` with that of the draw. `accepted` is what it accepts."""
        for each, marked in {self._policy: self._accepted, policy: accepted}.items():
            share = self._drawn.part(Figure(None, ACCEPTED, "share", policy=each), works, marked)
            is_counted = self._is_by_route and each == self._policy and len(works) == len(self.everything)
            yield replace(share, low=share.estimate, high=share.estimate) if is_counted else share
        yield from self._all_right(
            Figure(None, ACCEPTED, "accuracy", policy=self._policy), works, self._accepted
        )
        if policy != self._policy:
            for subject, marked in ((ACCEPTED, accepted), (NEWLY_ACCEPTED, accepted & ~self._accepted)):
                template = Figure(None, subject, "accuracy", policy=policy)
                for question in self.labelled:
                    yield question.of_accepted(template, works[marked[works]])
                yield from self._all_right(template, works, marked)

    def _all_right(self, template: Figure, works: Indexes, accepted: Flags) -> Iterator[Figure]:
        """With several questions, the share of accepted works that have the right label on all of them."""
        if len(self.labelled) > 1:
            predicted = np.array([each.teachers["gemma"] for each in self.labelled])
            is_right = (predicted == np.array([each.people for each in self.labelled])).all(axis=0)
            counted = accepted & (predicted != _NONE).all(axis=0)
            template = replace(template, question=ALL_QUESTIONS)
            yield self._complete.share(template, works[counted[works]], is_right)

    @cached_property
    def _complete(self) -> FigureEstimator:
        """The estimator over the works that have an answer to every question with a machine label."""
        return FigureEstimator(self._labels, np.all([each.people != _NONE for each in self.labelled], axis=0))


def error_of(accuracy: Figure) -> Figure:
    """Turn the share that is right into the share that is wrong."""
    error = replace(accuracy, measure=ERROR)
    if accuracy.estimate is None or accuracy.low is None or accuracy.high is None:
        return error
    return replace(error, estimate=1 - accuracy.estimate, low=1 - accuracy.high, high=1 - accuracy.low)


def with_errors(figures: Sequence[Figure]) -> list[Figure]:
    """Give the accepted works' error in place of their accuracy, as the tables for people do."""
    accepted = {(ACCEPTED, "accuracy"), (NEWLY_ACCEPTED, "accuracy")}
    return [error_of(each) if (each.subject, each.measure) in accepted else each for each in figures]


def answer_words(figure: Figure) -> str:
    """Put the answer of a prevalence into words."""
    return question_words(str(figure.question), figure.label or "yes")


def _first_few(names: Sequence[str]) -> str:
    more = len(names) - _NAMED_STRATA
    return "; ".join(names[:_NAMED_STRATA]) + (f"; and {more:,} more strata" if more > 0 else "")
