"""A queue: the works under some filters, which the review page offers by priority."""

from datetime import datetime
from typing import Final

import msgspec

from stream_app.review.page.register import Register
from stream_app.topology import QUEUES, Topology
from stream_app.triage.filters import Filters, Wanted

MAX_IDS: Final = 100_000  # In a queue's lists, which must fit one message.


class Queue(msgspec.Struct, frozen=True):
    """What a lead has opened. Reviewers see only its name and its questions."""

    name: str
    opened: datetime
    questions: list[str]
    reviewers: int
    """How many should answer about each work."""
    filters: dict[str, list[str]]
    """As they were typed."""
    included: frozenset[str] | None = None
    excluded: frozenset[str] = frozenset()

    @property
    def wanted(self) -> Wanted:
        """Its works. `status` is left out: it was settled at the opening, and is in the lists of ids."""
        return Wanted(Filters(**self.filters | {"status": []}), self.included, self.excluded)


class Queues(Register[Queue]):
    """A deployment's open queues, by name."""

    def __init__(self, topology: Topology) -> None:
        super().__init__(topology, QUEUES, Queue)
