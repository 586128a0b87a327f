"""The people's answers to one of a sample's questions as arrays, and the figures that follow from them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Final

import numpy as np
from msgspec.structs import replace

from stream_app.accuracy.figures import Figure
from stream_app.accuracy.labels import MachineLabels
from stream_app.accuracy.sample import AnsweredSample
from stream_app.accuracy.survey import Estimate, Group, Outcome, Survey
from stream_app.accuracy.weighting import Flags, Numbers
from stream_app.records.vocabulary import UNSURE, Answer, ReviewStatus
from stream_app.triage.wording import counted

FEW_WORKS: Final = 30
NO_ANSWER: Final = "No answered work counts towards the figure."


class Respondents(Survey):
    """A survey that fills in `Figure`s."""

    def __init__(self, labels: MachineLabels, answered: Flags, conflicts: Flags, undecided: Flags) -> None:
        super().__init__(labels.populations, labels.strata, answered, conflicts)
        self.answered = answered
        self.undecided: Flags = undecided & self.counted
        """The works that people could not judge."""

    def figure(self, template: Figure, domain: Group, found: Estimate) -> Figure:
        """Fill in an estimate about a domain."""
        works = domain.indexes
        note = (
            f"It rests on only {counted(found.works, 'answered work')}." if found.works < FEW_WORKS else None
        )
        return replace(
            template,
            estimate=found.value,
            se=found.se,
            low=found.interval.low,
            high=found.interval.high,
            works=found.works,
            note=note if found.works else NO_ANSWER,
            undecided=int(np.count_nonzero(self.undecided[works])),
            conflicts=int(np.count_nonzero(self.conflicts[works])),
            unanswered=int(np.count_nonzero(self.gaps[works])),
            width_if_ruled=found.width_if_ruled,
        )

    def share_of(self, template: Figure, domain: Group, outcome: Outcome) -> Figure:
        """Fill in a domain's share of hits. If no answer counts towards it, it has no interval either."""
        figure = self.figure(template, domain, self.share(domain, outcome))
        return figure if figure.works else replace(figure, low=None, high=None)


class Question:
    """One question of a sample, with what people answered about each work."""

    def __init__(self, name: str, labels: MachineLabels, answered: AnsweredSample) -> None:
        self.name = name
        self.choices = answered.answers.choices[name]
        """As `Answers` has them, without `unsure`."""
        self._everything = labels.everything
        works = [answered.answers.works.get(work.id) for work in answered.sample.works]
        resolved = [each.resolved.get(name) if each else None for each in works]
        self.paired = [each.paired.get(name, {}) if each else {} for each in works]
        """For each work, the reviewers' own sure answers, if at least two answered."""
        statuses = np.array([each.status if each else ReviewStatus.UNREVIEWED for each in resolved])
        conflicts = statuses == ReviewStatus.CONFLICT
        undecided = statuses == ReviewStatus.UNRESOLVED
        self.respondents = Respondents(labels, statuses != ReviewStatus.UNREVIEWED, conflicts, undecided)
        needed = labels.sample.design.reviewers
        self.lone = (
            np.array([bool(e and not e.has_ruling and e.reviewers < needed) for e in resolved]) & ~conflicts
        )
        """The works whose answer still waits for another reviewer's."""
        self._given: list[Sequence[Answer]] = []
        for each, paired in zip(resolved, self.paired, strict=True):
            if each and each.status == ReviewStatus.CONFLICT:
                self._given.append([*paired.values()] or self.choices)  # A client may not read the ballots.
            else:
                self._given.append([UNSURE if each.answer is None else each.answer] if each else [])

    @cached_property
    def judged(self) -> Numbers:
        """For each work, 1 if it has an answer other than `unsure`, or a conflict."""
        return self.respondents.answered - self.matching([UNSURE] * len(self._given))

    def matching(self, labels: Sequence[Answer | None]) -> Numbers:
        """For each work, 1 if its answer is this label. A conflict is divided among its answers."""
        pairs = zip(self._given, labels, strict=True)
        return np.array([given.count(label) / len(given) if given else 0.0 for given, label in pairs])

    def having(self, answer: Answer) -> Outcome:
        """The works that have an answer, among all works, even those that people could not judge."""
        hits = self.matching([answer] * len(self._given))
        return Outcome(hits, self.respondents.answered - hits, self._everything, self._everything)

    @property
    def counted_answers(self) -> list[Answer]:
        """The answers whose works are counted: yes or each label, and `unsure` if anyone's result was."""
        unsure: list[Answer] = [UNSURE] if self.respondents.undecided.any() else []
        return [*(choice for choice in self.choices if choice is not False), *unsure]
