"""Every work's ballots, in a server's memory. They come from the verdicts, so no worker needs to run."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from typing import Final, TypeVar

from stream_app.records.refusal import Refusal
from stream_app.records.vocabulary import Answer, ReviewStatus
from stream_app.review.challenges import challenged_rulings
from stream_app.topology import Deployment
from stream_app.verdicts.ballots import Ballots, decode_ballots
from stream_app.verdicts.exclusions import Exclusion, Exclusions
from stream_app.verdicts.log import Logged, VerdictLog
from stream_app.verdicts.resolution import Resolution
from stream_app.verdicts.stages import apply_exclusions, apply_verdict
from stream_app.verdicts.verdict import Verdict, reviewer_key

_SETTLED: Final = (ReviewStatus.AGREED, ReviewStatus.ADJUDICATED)
_interned: Final = functools.cache(frozenset[str])  # Most ballots answer the same few sets of questions.

_Entry = TypeVar("_Entry")

Settled = dict[str, dict[str, Answer]]
"""By work and then by question, the answers that are agreed or adjudicated."""


class Answers:
    """The ballots, with the indexes that assigning works needs. Reviewers go by `reviewer_key`.

    An excluded reviewer's ballots are kept, but only `ballots` and `by_reviewer` have them.
    """

    def __init__(self) -> None:
        self.max_row_bytes = 2**20
        """The largest row that the agent can store."""
        self.clear()

    def clear(self) -> None:
        """Start with no verdict and no exclusion."""
        self._rows: dict[str, bytes] = {}
        self.exclusions = Exclusions()
        self.answered: dict[str, dict[str, Set[str]]] = {}
        """By work and then by reviewer, the questions that have her answer. Rulings add only the work."""
        self.disputed: dict[str, list[str]] = {}
        """By work, the questions that are in conflict, or whose ruling is challenged."""
        self.challenged: dict[str, dict[str, Answer]] = {}
        """By work and then by question, the rulings that are challenged."""
        self.settled: Settled = {}
        self._ruled: dict[str, Set[str]] = {}  # By work, the questions that have a ruling.
        # By work, from its first ruling on and in the order of the log: who, which question, and if a ruling.
        self._since_ruling: dict[str, list[tuple[str, str, bool]]] = {}
        # By work, each question that was ever disputed, with any reviewer who could have caused that alone.
        self._differed: dict[str, dict[str, set[str]]] = {}
        self.by_reviewer = defaultdict[str, dict[tuple[str, bool], int]](dict)
        """When each of her ballots last changed, by its work and whether it is a ruling."""

    def ballots(self, work_id: str) -> Ballots:
        """A copy of one work's ballots."""
        row = self._rows.get(work_id)
        return decode_ballots(row) if row else Ballots()

    def has_ballot(self, work_id: str, who: str) -> bool:
        """Whether a person has an answer, a ruling or a note on a work, even if she is excluded."""
        return (work_id, False) in self.by_reviewer[who] or (work_id, True) in self.by_reviewer[who]

    def to_practise(self, work_id: str, who: str) -> Mapping[str, Answer]:
        """The settled answers that a reviewer may practise on. With a ballot of hers, a work has none."""
        return {} if self.has_ballot(work_id, who) else self.settled.get(work_id, {})

    def unruled(self, work_id: str, questions: Set[str]) -> Set[str]:
        """Those of these questions that have no ruling. One of `unsure` settles a question too."""
        return questions - self._ruled[work_id] if work_id in self._ruled else questions

    def finished_by(self, work_id: str, questions: Set[str]) -> set[str]:
        """The reviewers who have answered each of these questions, but for those that have a ruling."""
        needed = self.unruled(work_id, questions)
        return {who for who, given in self.answered.get(work_id, {}).items() if needed <= given}

    def is_finished(self, work_id: str, questions: Set[str], reviewers: int) -> bool:
        """Whether a work needs no more reviewers for these questions."""
        return not self.unruled(work_id, questions) or len(self.finished_by(work_id, questions)) >= reviewers

    def open_to(self, work_id: str, adjudicator: str) -> set[str]:
        """The questions whose answers an adjudicator may see: those on which other people have differed.

        Her own answers do not count, or she could cause a conflict just to see the others' answers.
        """
        differed = self._differed.get(work_id, {})
        return {question for question, causes in differed.items() if adjudicator not in causes}

    def to_rule(self, work_id: str, adjudicator: str) -> set[str]:
        """The questions that are disputed, and are open to an adjudicator."""
        return self.open_to(work_id, adjudicator).intersection(self.disputed.get(work_id, ()))

    def check(self, verdict: Verdict) -> bool:
        """Return whether a verdict would change anything. Raises `Refusal` if the agent would refuse it."""
        _, row = apply_verdict(verdict, self._rows.get(verdict.id), self.max_row_bytes, self.exclusions)
        return bool(row)

    def follow(self, logged: Logged) -> None:
        """Take in a message of the verdicts topic."""
        if logged.verdict:
            self.cast(logged.verdict)
        elif logged.exclusion:
            self.exclude(logged.exclusion)

    def cast(self, verdict: Verdict) -> None:
        """Add a verdict to its work's ballots, as the agent does. Doing so twice changes nothing."""
        work_id = verdict.id
        try:
            result, row = apply_verdict(verdict, self._rows.get(work_id), self.max_row_bytes, self.exclusions)
        except Refusal:
            return
        if row:
            self._rows[work_id] = row
            who = reviewer_key(verdict.reviewer)
            if verdict.final or work_id in self._since_ruling:
                arrivals = self._since_ruling.setdefault(work_id, [])
                arrivals += [(who, question, verdict.final) for question in verdict.answers]
            self._index(work_id, who, result.new, verdict.answers)

    def exclude(self, exclusion: Exclusion) -> None:
        """Stop counting a reviewer's ballots or count them again, unless a later decision is known."""
        self.exclusions.add(exclusion)
        who = reviewer_key(exclusion.reviewer)
        for work_id in {work_id for work_id, _ in self.by_reviewer[who]}:
            if changed := apply_exclusions(work_id, self._rows[work_id], self.exclusions):
                result, self._rows[work_id] = changed
                self._index(work_id, who, result.new, result.new.answers if result.new else ())

    def _index(self, work_id: str, who: str, resolution: Resolution | None, changed: Iterable[str]) -> None:
        """Index a work again, after one person's part in the `changed` questions has changed."""
        ballots = self.ballots(work_id)
        self._index_hers(work_id, who, ballots)
        resolved = resolution.answers if resolution else {}
        ruled = _interned(tuple(name for name, each in resolved.items() if each.has_ruling))
        settled = {
            name: each.answer
            for name, each in resolved.items()
            if each.status in _SETTLED and each.answer is not None
        }
        challenged = challenged_rulings(ballots, self._answered_late(work_id))
        disputed = [name for name, each in resolved.items() if each.status is ReviewStatus.CONFLICT]
        disputed += challenged
        _put(self._ruled, work_id, ruled)
        _put(self.settled, work_id, settled)
        _put(self.challenged, work_id, challenged)
        _put(self.disputed, work_id, disputed)
        # An excluded answer may have been in conflict before, whichever of the two messages was read first.
        excluded = [question for ballot in ballots.each if ballot.excluded for question in ballot.standing]
        for question in {*disputed, *ruled, *excluded}.intersection(changed):
            self._note_difference(work_id, question, ballots)

    def _index_hers(self, work_id: str, who: str, ballots: Ballots) -> None:
        answered = self.answered.setdefault(work_id, {})
        answered.pop(who, None)
        for ballot in ballots.each:
            if reviewer_key(ballot.reviewer) != who:
                continue
            if ballot.standing or ballot.note_text:
                self.by_reviewer[who][work_id, ballot.final] = ballot.time
            else:
                self.by_reviewer[who].pop((work_id, ballot.final), None)
            if not ballot.final and not ballot.excluded:
                answered[who] = _interned(tuple(sorted(ballot.standing)))

    def _answered_late(self, work_id: str) -> set[str]:
        """The questions to which an answer came in after the last ruling, whatever its time."""
        arrivals = self._since_ruling.get(work_id, ())
        ends_in_ruling = {question: final for who, question, final in arrivals if who not in self.exclusions}
        return {question for question, final in ends_in_ruling.items() if not final}

    def _note_difference(self, work_id: str, question: str, ballots: Ballots) -> None:
        sides = defaultdict[Answer, list[str]](list)
        for ballot in ballots.each:
            if not ballot.final and question in ballot.standing:
                sides[ballot.standing[question]].append(reviewer_key(ballot.reviewer))
        if len(sides) > 1:
            causes = {side[0] for side in sides.values() if len(side) == 1 and len(sides) == 2}
        elif question in self.challenged.get(work_id, ()):
            causes = {who for side in sides.values() for who in side if len(side) == 2}
        else:
            return
        differed = self._differed.setdefault(work_id, {})
        differed[question] = differed.get(question, causes) & causes


async def read_settled(deployment: Deployment) -> Settled:
    """Read the settled answers as a server finds them. Raises `Denied` if an ACL is missing."""
    answers = Answers()
    async for logged in VerdictLog(deployment.topology, answers.clear).read(deployment.cluster):
        answers.follow(logged)
    return answers.settled


def _put(index: dict[str, _Entry], work_id: str, entry: _Entry) -> None:
    """Set a work's entry in an index that has no empty ones."""
    if entry:
        index[work_id] = entry
    else:
        index.pop(work_id, None)
