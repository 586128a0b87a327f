"""What the filters read of the reviewed topic: each work's status, its answers, and when it was judged."""

from typing import Final

import msgspec

from stream_app.kafka.cluster import Cluster
from stream_app.kafka.following import Follower
from stream_app.messages import KafkaRecord
from stream_app.records.titles import read_titles
from stream_app.records.vocabulary import UNSURE, ReviewStatus
from stream_app.routing.routed import RoutedWork
from stream_app.topology import REVIEWED, Topology
from stream_app.triage.filters.questions import term_of
from stream_app.verdicts.resolution import Resolution, read_resolution
from stream_app.verdicts.retitled import JUDGED_HEADER, Reading, is_retitled, readings_in


class Judgement(msgspec.Struct, frozen=True, gc=False):
    """One work's resolution, as far as filters need it."""

    status: ReviewStatus = ReviewStatus.UNREVIEWED
    answers: tuple[str, ...] = ()
    """As the `answer` filter spells them."""
    readings: list[Reading] = []

    def is_retitled(self, titles: bytes | None) -> bool:
        """Whether the work, whose record has this header of titles, was judged under another."""
        return is_retitled(read_titles(titles), self.readings)

    def add_to(self, work: RoutedWork) -> None:
        """Give a work its status, its answers and `is_retitled`."""
        work.status = self.status
        work.answers = self.answers
        work.is_retitled = self.is_retitled(work.titles)


NO_JUDGEMENT: Final = Judgement()


def answers_of(resolution: Resolution | None) -> tuple[str, ...]:
    """List a work's values for the `answer` filter. A question in conflict has none."""
    return tuple(
        term_of(question, UNSURE if each.answer is None else each.answer)
        for question, each in (resolution.answers.items() if resolution else ())
        if each.status != ReviewStatus.CONFLICT
    )


def read_judgement(record: KafkaRecord) -> Judgement | None:
    """Decode a message of the reviewed topic. Returns None for a tombstone, or a value that is not ours."""
    resolution = read_resolution(record.value)
    if resolution is None:
        return None
    readings = readings_in(dict(record.headers).get(JUDGED_HEADER), record.timestamp)
    return Judgement(resolution.status, answers_of(resolution), readings)


class Judgements:
    """Each work's judgement, held in memory. `refresh` updates them."""

    def __init__(self, cluster: Cluster, topology: Topology) -> None:
        self._cluster = cluster
        self._by_id: dict[str, Judgement] = {}
        self._follower = Follower(topology.name(REVIEWED), self._by_id.clear)

    def __getitem__(self, work_id: str) -> Judgement:
        return self._by_id.get(work_id, NO_JUDGEMENT)

    async def refresh(self) -> None:
        """Read every resolution that is committed by now."""
        async for record in self._follower.read(self._cluster):
            self._by_id[(record.key or b"").decode(errors="replace")] = read_judgement(record) or NO_JUDGEMENT
