"""The machine's labels and routes for a sample's works, as they were at the draw."""

from collections.abc import Collection
from typing import Final

import numpy as np

from stream_app.accuracy.descriptions import stratum_values
from stream_app.accuracy.plan import SCORE, Split
from stream_app.accuracy.sample import Sample
from stream_app.accuracy.scores import has_a_yes
from stream_app.accuracy.survey import Group
from stream_app.accuracy.weighting import Flags
from stream_app.policy.model import Policy
from stream_app.policy.rerouting import opinions_of, triage_under
from stream_app.records.vocabulary import HEADS, Answer
from stream_app.triage.result import Route

_WITH_A_YES: Final = Split(SCORE, "yes")  # The bands of scores, taken as just two sides.


class MachineLabels:
    """The teachers' labels, the routes and the strata of a sample's works, each in the sample's order."""

    def __init__(self, sample: Sample) -> None:
        design = sample.design
        self.sample = sample
        numbers = {stratum.name: number for number, stratum in enumerate(design.strata)}
        self.strata = np.array([numbers[work.stratum] for work in sample.works])
        self.populations = np.array([stratum.population for stratum in design.strata])
        self.works = [work.routed() for work in sample.works]
        self.splits = [*map(Split.stored_as, design.stratified_by)]
        self._values = [stratum_values(stratum.name, design.stratified_by) for stratum in design.strata]
        for values in self._values if design.heads else ():
            values[_WITH_A_YES] = str(has_a_yes(values[Split(SCORE)] or ""))
        self._triages = [work.fields.triage for work in self.works]
        self.opinions = [opinions_of(work) for work in self.works]
        self.policies = sorted({triage.policy for triage in self._triages})
        """The ids of the policies that had routed the works. An extension can add one."""
        predictions = (work.fields.prediction for work in self.works)
        self.model_versions = sorted({each.model_version for each in predictions if each})
        self.everything = self.group(np.ones(len(self.works), bool))

    def group(self, works: Flags, within: Collection[Split] = ()) -> Group:
        """Group some works. Any stratum may have others like them, even if none of those was drawn.

        `within` names splits that settle this. Works like these can only be on the sides that these are on.
        """
        splits = [split for split in within if split in self._values[0] and works.any()]
        sides = [tuple(map(values.get, splits)) for values in self._values]
        held = {sides[stratum] for stratum in np.unique(self.strata[works])}
        return Group(works, np.array([not splits or side in held for side in sides]))

    def splits_of_a_yes(self, head: str) -> list[Split]:
        """Name the splits that set apart the works to which a teacher gave this head."""
        return [Split("category", head), *[_WITH_A_YES] * (head in self.sample.design.heads)]

    def of(self, teacher: str, question: str) -> list[Answer | None]:
        """List one teacher's labels. None means that it has no vote, which is not the same as a no."""
        return [getattr(each[question], teacher) if each else None for each in self.opinions]

    def with_unknown_votes(self) -> int:
        """Count the works whose record says that the teachers differ on an asked head, but not how."""
        heads = [question for question in self.sample.design.questions if question in HEADS]
        return sum(any(each[head].gemma is None for head in heads) for each in self.opinions if each)

    def accepted(self, policy: Policy | None = None) -> tuple[Group, Group]:
        """Divide the works into the accepted ones and the rest: as at the draw, or as `policy` would."""
        triages = (triage_under(policy, work) for work in self.works) if policy else self._triages
        works = np.array([triage.route is Route.AUTO_ACCEPT for triage in triages], bool)
        within = [] if policy else [Split("route"), Split("route", Route.AUTO_ACCEPT.value)]
        return self.group(works, within), self.group(~works, within)
