"""The measures of accuracy: for each one, which works are its hits and which are its misses."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Final

import numpy as np
from msgspec.structs import replace

from stream_app.accuracy.agreement import Undefined, ac1, kappa
from stream_app.accuracy.figures import ACCEPTED, ALL_QUESTIONS, NEWLY_ACCEPTED, REVIEWERS, TEACHERS, Figure
from stream_app.accuracy.labels import MachineLabels
from stream_app.accuracy.questions import Question, Respondents
from stream_app.accuracy.sample import AnsweredSample
from stream_app.accuracy.survey import Group, Outcome
from stream_app.policy.model import Policy
from stream_app.records.vocabulary import AXES, CODEX_THRESHOLDS, QUESTIONS, UNSURE

_NO_RIGHT: Final = "Agreement needs the reviewers' own answers, which this reader has no right to."


class Teacher:
    """One teacher's labels on a question, against the people's answers where they could judge."""

    def __init__(self, name: str, question: Question, labels: MachineLabels) -> None:
        self._name = name
        self._question = question
        self._labels = labels
        self._predicted = labels.of(name, question.name)
        self.voted = labels.group(np.array([each is not None for each in self._predicted]))
        right = question.matching(self._predicted)
        self.accuracy = Outcome(right, question.judged - right, labels.everything, labels.everything)

    def figures(self, domain: Group) -> Iterator[Figure]:
        """Its accuracy, and on a head its precision and recall, where it has a vote."""
        template = partial(Figure, self._question.name, self._name)
        share_of = self._question.respondents.share_of
        voted = domain & self.voted
        yield share_of(template("accuracy"), voted, self.accuracy)
        if self._question.name not in AXES:
            yield share_of(template("precision"), voted & self._recall.can_hit, self.accuracy)
            yield share_of(template("recall"), voted, self._recall)

    def confusion(self) -> Iterator[Figure]:
        """On an axis, the share of the works in each cell of its table. Empty cells have none."""
        question = self._question
        answers = {answer: question.having(answer).hits for answer in question.choices}
        for label in dict.fromkeys([*question.choices, *filter(None, self._predicted)]):
            said = self._labels.group(np.array([each == label for each in self._predicted]))
            for answer, having in answers.items():
                hits = having * said.works
                if hits[question.respondents.counted].any():
                    template = Figure(question.name, self._name, "confusion", label=label, answer=str(answer))
                    outcome = Outcome(hits, question.judged - hits, said, self.voted)
                    yield question.respondents.share_of(template, self.voted, outcome)

    @cached_property
    def _recall(self) -> Outcome:
        labels = self._labels
        said_yes = np.array([each is True for each in self._predicted])
        yes = self._question.having(True).hits
        can_hit = labels.group(said_yes, labels.splits_of_a_yes(self._question.name))
        return Outcome(yes * said_yes, yes * ~said_yes, can_hit, labels.group(~said_yes))


class Agreement:
    """The reviewers' own answers to a question, for the works on which at least two were sure."""

    def __init__(self, question: Question, labels: MachineLabels) -> None:
        self._question = question
        given = question.paired
        choices = question.choices
        counts = np.array([[[*each.values()].count(choice) for choice in choices] for each in given], float)
        sizes = counts.sum(axis=1)
        self.paired = labels.group(sizes > 1)
        self._disagreement = 1 - (counts * (counts - 1)).sum(axis=1) / (sizes * (sizes - 1)).clip(1)
        self._shares = self._first = self._second = counts / sizes.clip(1)[:, None]
        reviewers = sorted({reviewer for each in given if len(each) > 1 for reviewer in each})
        self.is_cohens = len(reviewers) == 2
        if self.is_cohens:
            self._first, self._second = (
                np.array([[each.get(reviewer) == choice for choice in choices] for each in given], float)
                for reviewer in reviewers
            )

    def figures(self, domain: Group) -> Iterator[Figure]:
        """Kappa and AC1."""
        respondents = self._question.respondents
        paired = domain & self.paired
        estimators = {
            "kappa": partial(kappa, respondents, paired, self._disagreement, self._first, self._second),
            "ac1": partial(ac1, respondents, paired, self._disagreement, self._shares),
        }
        for measure, estimate in estimators.items():
            template = Figure(self._question.name, REVIEWERS, measure)
            try:
                yield respondents.figure(template, paired, estimate())
            except Undefined as cause:
                yield replace(
                    template, works=int((paired.works & respondents.counted).sum()), note=str(cause)
                )


class QuestionMeasures:
    """All that `accuracy` gives about one question."""

    def __init__(self, question: Question, labels: MachineLabels, *, has_ballots: bool) -> None:
        self.question = question
        names = TEACHERS if question.name in QUESTIONS else ()
        self.teachers = {name: Teacher(name, question, labels) for name in names}
        """Empty for a question of the team's own. Codex is left out where it is not asked."""
        codex = self.teachers.get("codex")
        if codex and question.name not in (*AXES, *CODEX_THRESHOLDS) and not codex.voted.works.any():
            del self.teachers["codex"]
        self.agreement = Agreement(question, labels) if has_ballots else None
        self._answers = {answer: question.having(answer) for answer in question.counted_answers}

    def of_accepted(self, template: Figure, accepted: Group) -> Iterator[Figure]:
        """The accuracy of some accepted works. Their label is Gemma's, whether or not Codex shares it."""
        gemma = self.teachers["gemma"]
        template = replace(template, question=self.question.name)
        share_of = self.question.respondents.share_of
        yield share_of(template, accepted & gemma.voted, gemma.accuracy)
        if UNSURE in self._answers:
            yield share_of(replace(template, measure=UNSURE), accepted & gemma.voted, self._answers[UNSURE])

    def of_reviewers(self, domain: Group) -> Iterator[Figure]:
        """How common each answer is, and how well the reviewers agree."""
        template = partial(Figure, self.question.name, REVIEWERS)
        for answer, outcome in self._answers.items():
            prevalence = template("prevalence", label=None if answer is True else answer)
            figure = template(UNSURE) if answer == UNSURE else prevalence
            yield self.question.respondents.share_of(figure, domain, outcome)
        if self.agreement:
            yield from self.agreement.figures(domain)
        else:
            yield from (template(measure, note=_NO_RIGHT) for measure in ("kappa", "ac1"))


class SampleMeasures:
    """The figures of all of a sample's questions, and of a `policy` beside that of the draw."""

    def __init__(self, labels: MachineLabels, answered: AnsweredSample, policy: Policy | None = None) -> None:
        self.questions = [Question(name, labels, answered) for name in labels.sample.design.questions]
        self.each = [
            QuestionMeasures(q, labels, has_ballots=not answered.lacks_ballots) for q in self.questions
        ]
        self.labelled = [each for each in self.each if each.teachers]
        """Those of the questions that have a machine label."""
        self._labels = labels
        self._drawn_policy = " ".join(labels.policies)
        self._policy = policy
        self._accepted = {self._drawn_policy: labels.accepted()}
        if policy and policy.id != self._drawn_policy:
            self._accepted[policy.id] = labels.accepted(policy)

    def figures(self, domain: Group) -> Iterator[Figure]:
        """Every figure of a domain, except the confusion tables."""
        template = Figure(None, ACCEPTED, "accuracy", policy=self._drawn_policy)
        accepted, _ = self._accepted[self._drawn_policy]
        for each in self.each:
            if each.teachers:
                yield from each.of_accepted(template, domain & accepted)
            for teacher in each.teachers.values():
                yield from teacher.figures(domain)
            yield from each.of_reviewers(domain)
        if self._policy:
            yield from self._comparison(domain, self._policy.id)

    def confusion(self) -> Iterator[Figure]:
        """The cells of each teacher's table on each axis."""
        for each in self.each:
            for teacher in each.teachers.values() if each.question.name in AXES else ():
                yield from teacher.confusion()

    def _comparison(self, domain: Group, policy: str) -> Iterator[Figure]:
        nothing = ~self._labels.everything.works
        drawn = Respondents(self._labels, ~nothing, conflicts=nothing, undecided=nothing)
        for each, (accepted, rest) in self._accepted.items():
            outcome = Outcome(accepted.works.astype(float), rest.works.astype(float), accepted, rest)
            yield drawn.share_of(Figure(None, ACCEPTED, "share", policy=each), domain, outcome)
        before, others = self._accepted[self._drawn_policy]
        yield from self._all_right(
            Figure(None, ACCEPTED, "accuracy", policy=self._drawn_policy), domain & before
        )
        if policy != self._drawn_policy:
            after, _ = self._accepted[policy]
            for subject, works in ((ACCEPTED, after), (NEWLY_ACCEPTED, after & others)):
                template = Figure(None, subject, "accuracy", policy=policy)
                for measures in self.labelled:
                    yield from measures.of_accepted(template, domain & works)
                yield from self._all_right(template, domain & works)

    def _all_right(self, template: Figure, accepted: Group) -> Iterator[Figure]:
        """With several questions, the share of accepted works that have the right label on all of them."""
        if len(self.labelled) > 1:
            respondents, voted, outcome = self._jointly
            yield respondents.share_of(replace(template, question=ALL_QUESTIONS), accepted & voted, outcome)

    @cached_property
    def _jointly(self) -> tuple[Respondents, Group, Outcome]:
        """The questions that have a machine label, taken as one."""
        labels = self._labels
        each = [measures.question.respondents for measures in self.labelled]
        gemmas = [measures.teachers["gemma"] for measures in self.labelled]
        answered = np.all([one.answered for one in each], axis=0)
        judged = np.prod([measures.question.judged for measures in self.labelled], axis=0)
        conflicts = np.any([one.conflicts for one in each], axis=0) & (judged > 0)
        right = np.prod([gemma.accuracy.hits for gemma in gemmas], axis=0)
        is_wrong = np.any(
            [(g.accuracy.misses > 0) & ~one.conflicts for g, one in zip(gemmas, each, strict=True)], 0
        )
        voted = labels.group(np.all([gemma.voted.works for gemma in gemmas], axis=0))
        outcome = Outcome(right, judged - right, labels.group(~is_wrong), labels.everything)
        return Respondents(labels, answered, conflicts, undecided=judged == 0), voted, outcome
