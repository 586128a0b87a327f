"""Practice answers, which have a topic of their own and never count as verdicts, and the scores from them."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

import msgspec

from stream_app.kafka.cluster import Cluster
from stream_app.kafka.following import Follower
from stream_app.records.vocabulary import Answer
from stream_app.topology import PRACTICE, Deployment, Topology
from stream_app.verdicts.verdict import reviewer_key


class PracticeAnswer(msgspec.Struct, frozen=True):
    """One reviewer's answer to one question about one work. As JSON it is a message of the practice topic."""

    reviewer: str
    queue: str
    id: str
    question: str
    answer: Answer
    settled: Answer | None
    """The settled answer at that moment. Without one, hers is not scored."""
    time: datetime
    guide: int | None


Practised = Mapping[str, Mapping[str, PracticeAnswer]]
"""One reviewer's first answers, by work and then by question."""


class PracticeScore(NamedTuple):
    """How many of a reviewer's practice answers were scored, and how many of those were the settled one."""

    reviewer: str
    answers: int
    right: int


class PracticeLog:
    """A reader of the practice topic that keeps each reviewer's first answer to each question of a work."""

    def __init__(self, topology: Topology) -> None:
        self.by_reviewer = defaultdict[str, dict[str, dict[str, PracticeAnswer]]](dict)
        """By `reviewer_key`."""
        self._follower = Follower(topology.name(PRACTICE), self.by_reviewer.clear)

    @property
    def exists(self) -> bool:
        """Whether a practice queue was ever opened, as of the last `refresh`."""
        return self._follower.topic is not None

    def add(self, given: PracticeAnswer) -> None:
        """Take in an answer, unless she has answered that question before."""
        hers = self.by_reviewer[reviewer_key(given.reviewer)]
        hers.setdefault(given.id, {}).setdefault(given.question, given)

    async def refresh(self, cluster: Cluster) -> None:
        """Read what is new. Raises `Denied` if an ACL is missing."""
        async for record in self._follower.read(cluster):
            with contextlib.suppress(ValueError, RecursionError):  # The message is not ours.
                self.add(msgspec.json.decode(record.value or b"", type=PracticeAnswer))


def answers_in(practised: Practised) -> list[PracticeAnswer]:
    """List a reviewer's practice answers."""
    return [each for of_work in practised.values() for each in of_work.values()]


def score_of(answers: Iterable[PracticeAnswer]) -> tuple[int, int]:
    """Count the answers that are scored, and those of them that are right."""
    matches = [each.answer == each.settled for each in answers if each.settled is not None]
    return len(matches), sum(matches)


async def practice_scores(deployment: Deployment) -> dict[str, PracticeScore]:
    """Score everyone who has practised, over all queues, by `reviewer_key`. Raises `Denied`."""
    log = PracticeLog(deployment.topology)
    await log.refresh(deployment.cluster)
    given = {who: answers_in(practised) for who, practised in log.by_reviewer.items()}
    return {who: PracticeScore(answers[0].reviewer, *score_of(answers)) for who, answers in given.items()}
