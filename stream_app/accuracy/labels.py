"""The machine's labels and routes for a sample's works, as they were at the draw."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Final

import numpy as np

from stream_app.accuracy.plan import STRATUM, Split, value_name
from stream_app.accuracy.sample import Sample
from stream_app.accuracy.survey import Flags, Indexes
from stream_app.policy.model import Policy
from stream_app.policy.rerouting import triage_under, votes_of
from stream_app.records.vocabulary import AXES, HEADS, Answer
from stream_app.triage.filters import FILTERS
from stream_app.triage.result import Route

TEACHERS: Final = ("codex", "gemma")


class MachineLabels:
    """The teachers' labels, the routes and the strata of a sample's works, each in the sample's order."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        numbers = {stratum.name: number for number, stratum in enumerate(sample.design.strata)}
        self.strata = np.array([numbers[work.stratum] for work in sample.works])
        self._works = [work.routed() for work in sample.works]
        self._triages = [work.fields.triage for work in self._works]
        self._votes = [votes_of(work) for work in self._works]
        self.policies = sorted({triage.policy for triage in self._triages})
        """The ids of the policies that had routed the works. There are several only during a change."""

    def of(self, teacher: str, question: str) -> list[Answer | None]:
        """List one teacher's labels. None means that it has no vote, which is not the same as a no."""
        if question in AXES:
            found = (triage.disagreement.axes for triage in self._triages)
            return [getattr(getattr(axes, question), teacher) if axes else None for axes in found]
        return [getattr(votes[question], teacher) if votes else None for votes in self._votes]

    def with_unknown_votes(self) -> int:
        """Count the works whose record says that the teachers differ on an asked head, but not how."""
        heads = [question for question in self.sample.design.questions if question in HEADS]
        return sum(any(votes[head].gemma is None for head in heads) for votes in self._votes if votes)

    def accepted(self, policy: Policy | None = None) -> Flags:
        """Return a mask of the works that were accepted at the draw, or that `policy` would accept."""
        triages = (triage_under(policy, work) for work in self._works) if policy else self._triages
        return np.array([triage.route is Route.AUTO_ACCEPT for triage in triages], bool)

    def domains(self, split: Split) -> dict[str | None, Indexes]:
        """Find the works that have each value of a field, with the most common value first."""
        members = defaultdict[Hashable, list[int]](list)
        spellings = defaultdict[Hashable, Counter[str]](Counter)
        filters = split.filters
        for index, (sampled, work) in enumerate(zip(self.sample.works, self._works, strict=True)):
            key_of = None
            if filters:
                values = [split.side(is_kept=filters.admit(work.fields, work.fields.triage))]
            elif split.field == STRATUM:
                values = [sampled.stratum]
            else:
                key_of = FILTERS[split.field].kind.key
                values = [*FILTERS[split.field].read(work.fields, work.fields.triage)]
            for key, value in {key_of(value) if key_of else value: value for value in values}.items():
                members[key].append(index)
                spellings[key][str(value)] += 1
        named = {value_name(split.field, spellings[key]): works for key, works in members.items()}
        return {
            name: np.array(named[name]) for name in sorted(named, key=lambda n: (-len(named[n]), n or ""))
        }
