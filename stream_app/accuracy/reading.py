"""Reading a sample's answers: those that it was closed with, or else the present ones."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import TypeVar

from stream_app.accuracy.answers import Answers, answers_of
from stream_app.accuracy.sample import AnsweredSample, Sample
from stream_app.errors import Denied
from stream_app.guide.topic import GuideReader
from stream_app.kafka.following import LatestValues
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.records.vocabulary import QUESTIONS, Choices, ReviewStatus
from stream_app.topology import BALLOTS, REVIEWED, Deployment
from stream_app.verdicts.backlog import Backlog
from stream_app.verdicts.ballots import Ballots, decode_ballots
from stream_app.verdicts.progress import verdict_totals
from stream_app.verdicts.resolution import Resolution, read_resolution, resolve
from stream_app.verdicts.stages import EXCLUDED

_Value = TypeVar("_Value")


class AnswerReader:
    """An incremental reader of samples' answers. Only one asyncio task may use it at a time."""

    def __init__(
        self, deployment: Deployment, wait: Callable[[Deployment], Awaitable[str | None]] | None = None
    ) -> None:
        """`wait` has the waiting verdicts resolved, or says why it cannot. Without it, none is waited for."""
        self._deployment = deployment
        self._cluster = deployment.cluster
        self._wait = wait
        self._resolutions = LatestValues(deployment.topology.name(REVIEWED), read_resolution, keys=())
        self._ballots = LatestValues(deployment.topology.name(BALLOTS), decode_ballots, keys=())
        self._backlog = Backlog(deployment.cluster, deployment.topology)
        self._guides = GuideReader(deployment.topology)
        self._last: dict[tuple[str, bool], tuple[object, Answers]] = {}

    async def read(self, *samples: Sample, progress_only: bool = False) -> list[AnsweredSample]:
        """Give each sample its answers. A closed one has its own, so nothing is read or awaited for it.

        `progress_only` spares reading what only figures need: the ballots and the guide.
        """
        still_open = [sample for sample in samples if not sample.closed]
        present = iter(await without_stray_cancellation(self._read_open(still_open, progress_only)))
        return [
            AnsweredSample(each, each.closed.answers) if each.closed else next(present) for each in samples
        ]

    async def _read_open(self, samples: Collection[Sample], progress_only: bool) -> list[AnsweredSample]:
        if not samples:
            return []
        left_out = await (self._wait(self._deployment) if self._wait else self._backlog.why_left_out())
        ids = {work.id for sample in samples for work in sample.works}
        resolutions = await self._latest(self._resolutions, ids)
        ballots = None
        if not progress_only or any(map(_may_hide_a_ruling, resolutions.values())):
            with contextlib.suppress(Denied):
                ballots = await self._latest(self._ballots, ids)
                _bring_up_to_date(resolutions, ballots)
        choices = None if progress_only else await self._choices(samples)
        has_exclusions = ballots is None and not progress_only and await self._has_exclusions()

        def answered(sample: Sample) -> AnsweredSample:
            its = [work.id for work in sample.works]
            found = _only(its, resolutions), _only(its, ballots or {}), choices or QUESTIONS
            key = sample.design.draw, progress_only
            if key not in self._last or self._last[key][0] != found:  # An open page asks again and again.
                self._last[key] = found, answers_of(sample.design.questions, *found)
            answers = self._last[key][1]
            lacks_guide = choices is None and not QUESTIONS.keys() >= {*sample.design.questions}
            return AnsweredSample(sample, answers, left_out, ballots is None, lacks_guide, has_exclusions)

        return await asyncio.to_thread(lambda: [*map(answered, samples)])

    async def _latest(self, latest: LatestValues[_Value], ids: Collection[str]) -> dict[str, _Value]:
        latest.add_keys(ids)
        return _only(ids, await latest.refresh(self._cluster))

    async def _choices(self, samples: Collection[Sample]) -> Choices | None:
        """Read the questions' choices. Returns None if they need the guide, and we may not read it."""
        if all(question in QUESTIONS for sample in samples for question in sample.design.questions):
            return QUESTIONS
        try:
            return {**(await self._guides.refresh(self._cluster)).choices, **QUESTIONS}
        except Denied:
            return None

    async def _has_exclusions(self) -> bool:
        async with verdict_totals(self._cluster, self._deployment.topology) as reader:
            return reader is not None and reader.totals().warnings[EXCLUDED] > 0


def _only(ids: Collection[str], values: Mapping[str, _Value]) -> dict[str, _Value]:
    return {work_id: values[work_id] for work_id in ids if work_id in values}


def _bring_up_to_date(resolutions: dict[str, Resolution], ballots: Mapping[str, Ballots]) -> None:
    """Resolve the works whose ballots tell more, since they were read a moment later."""
    for work_id, each in ballots.items():
        old = resolutions.get(work_id)
        if old is None or old.revision < each.revision or _may_hide_a_ruling(old):
            resolutions.pop(work_id, None)
            if new := resolve(work_id, each):
                resolutions[work_id] = new


def _may_hide_a_ruling(resolution: Resolution) -> bool:
    """An older resolution has no `ruled`, so only the ballots tell whether its `unsure` was a ruling."""
    answers = resolution.answers.values()
    return any(each.status is ReviewStatus.UNRESOLVED and not each.ruled for each in answers)
