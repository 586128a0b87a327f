"""Every work's ballots, in a server's memory. They come from the verdicts, so no worker needs to run."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Set
from typing import Final

from stream_app.records.refusal import Refusal
from stream_app.records.vocabulary import ReviewStatus
from stream_app.review.ballots import Ballots, decode_ballots
from stream_app.review.stages import apply_verdict
from stream_app.review.verdicts import Verdict, reviewer_key

_shared: Final = functools.cache(frozenset[str])  # Most ballots answer the same few sets of questions.


class Answers:
    """The ballots, with the indexes that sharing out needs. Reviewers go by `reviewer_key`."""

    def __init__(self) -> None:
        self._rows: dict[str, bytes] = {}
        self.max_row_bytes = 2**20
        """What the agent has room for."""
        self.answered: dict[str, dict[str, Set[str]]] = {}
        """By work and then by reviewer, the questions that have her answer. Rulings are left out."""
        self.disputed: dict[str, list[str]] = {}
        """By work, the questions that are in conflict."""
        self.by_reviewer = defaultdict[str, dict[tuple[str, bool], int]](dict)
        """When each of her ballots last changed, by its work and whether it is a ruling."""

    def clear(self) -> None:
        """Forget every verdict."""
        for index in (self._rows, self.answered, self.disputed, self.by_reviewer):
            index.clear()

    def ballots(self, work_id: str) -> Ballots:
        """A copy of one work's ballots."""
        return decode_ballots(row) if (row := self._rows.get(work_id)) else Ballots()

    def finished_by(self, work_id: str, questions: Set[str]) -> set[str]:
        """The reviewers who have answered all of these questions about a work."""
        return {who for who, given in self.answered.get(work_id, {}).items() if questions <= given}

    def check(self, verdict: Verdict) -> None:
        """Raise `Refusal` if the agent would, given the work's ballots."""
        apply_verdict(verdict, self._rows.get(verdict.id), self.max_row_bytes)

    def take(self, verdict: Verdict) -> None:
        """Do with a verdict that Kafka has what the agent does. Taking it twice changes nothing."""
        with contextlib.suppress(Refusal):
            result, row = apply_verdict(verdict, self._rows.get(verdict.id), self.max_row_bytes)
            if row:
                self._rows[verdict.id] = row
                resolved = result.new.answers.items() if result.new else ()
                self._index(
                    verdict, [name for name, each in resolved if each.status is ReviewStatus.CONFLICT]
                )

    def _index(self, verdict: Verdict, disputed: list[str]) -> None:
        work_id, who = verdict.id, reviewer_key(verdict.reviewer)
        ballot = self.ballots(work_id).of(who, final=verdict.final)
        assert ballot
        if ballot.standing or ballot.note_text:
            self.by_reviewer[who][work_id, ballot.final] = ballot.time
        else:
            self.by_reviewer[who].pop((work_id, ballot.final), None)
        if not ballot.final:
            self.answered.setdefault(work_id, {})[who] = _shared(tuple(sorted(ballot.standing)))
        if disputed:
            self.disputed[work_id] = disputed
        else:
            self.disputed.pop(work_id, None)
