"""Every work's ballots, in a server's memory. They come from the verdicts, so no worker needs to run."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Mapping, Set
from typing import Final

from stream_app.records.refusal import Refusal
from stream_app.records.vocabulary import Answer, ReviewStatus
from stream_app.review.challenges import challenged_rulings
from stream_app.verdicts.ballots import Ballots, decode_ballots
from stream_app.verdicts.resolution import Resolved
from stream_app.verdicts.stages import apply_verdict
from stream_app.verdicts.verdict import Verdict, reviewer_key

_interned: Final = functools.cache(frozenset[str])  # Most ballots answer the same few sets of questions.


class Answers:
    """The ballots, with the indexes that assigning works needs. Reviewers go by `reviewer_key`."""

    def __init__(self) -> None:
        self._rows: dict[str, bytes] = {}
        self.max_row_bytes = 2**20
        """The largest row that the agent can store."""
        self.answered: dict[str, dict[str, Set[str]]] = {}
        """By work and then by reviewer, the questions that have her answer. Rulings add only the work."""
        self.disputed: dict[str, list[str]] = {}
        """By work, the questions that are in conflict, or whose ruling is challenged."""
        self.challenged: dict[str, dict[str, Answer]] = {}
        """By work and then by question, the rulings that are challenged."""
        self._ruled: dict[str, Set[str]] = {}  # By work, the questions that have a ruling.
        # By work, each question that was ever disputed, with any reviewer who could have caused that alone.
        self._differed: dict[str, dict[str, set[str]]] = {}
        self.by_reviewer = defaultdict[str, dict[tuple[str, bool], int]](dict)
        """When each of her ballots last changed, by its work and whether it is a ruling."""

    def clear(self) -> None:
        """Forget every verdict."""
        for index in (
            self._rows,
            self.answered,
            self.disputed,
            self.challenged,
            self._ruled,
            self._differed,
            self.by_reviewer,
        ):
            index.clear()

    def ballots(self, work_id: str) -> Ballots:
        """A copy of one work's ballots."""
        row = self._rows.get(work_id)
        return decode_ballots(row) if row else Ballots()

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
        _, row = apply_verdict(verdict, self._rows.get(verdict.id), self.max_row_bytes)
        return bool(row)

    def cast(self, verdict: Verdict) -> None:
        """Add a verdict to its work's ballots, as the agent does. Doing so twice changes nothing."""
        with contextlib.suppress(Refusal):
            result, row = apply_verdict(verdict, self._rows.get(verdict.id), self.max_row_bytes)
            if row:
                self._rows[verdict.id] = row
                self._index(verdict, result.new.answers if result.new else {})

    def _index(self, verdict: Verdict, resolved: Mapping[str, Resolved]) -> None:
        work_id = verdict.id
        who = reviewer_key(verdict.reviewer)
        ballots = self.ballots(work_id)
        ballot = ballots.of(who, final=verdict.final)
        assert ballot
        if ballot.standing or ballot.note_text:
            self.by_reviewer[who][work_id, ballot.final] = ballot.time
        else:
            self.by_reviewer[who].pop((work_id, ballot.final), None)
        answered = self.answered.setdefault(work_id, {})
        if ballot.final:
            self._ruled[work_id] = _interned(
                tuple(name for name, each in resolved.items() if each.has_ruling)
            )
        else:
            answered[who] = _interned(tuple(sorted(ballot.standing)))
        disputed = [name for name, each in resolved.items() if each.status is ReviewStatus.CONFLICT]
        disputed += self._note_challenges(verdict, ballots)
        if disputed:
            self.disputed[work_id] = disputed
        else:
            self.disputed.pop(work_id, None)
        for question in verdict.answers.keys() & {*disputed, *self._ruled.get(work_id, ())}:
            self._note_difference(work_id, question, ballots)

    def _note_challenges(self, verdict: Verdict, ballots: Ballots) -> dict[str, Answer]:
        earlier = self.challenged.pop(verdict.id, {}).keys()
        late = earlier - verdict.answers.keys() if verdict.final else earlier | verdict.answers.keys()
        found = challenged_rulings(ballots, late)
        if found:
            self.challenged[verdict.id] = found
        return found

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
