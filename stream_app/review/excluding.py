"""Excluding a reviewer, or including her again, by one message on the verdicts topic."""

from typing import NamedTuple

from stream_app.errors import Failure
from stream_app.kafka.reading import OnProgress
from stream_app.records.refusal import excerpt
from stream_app.review.imports.sending import send, with_verdicts_topic
from stream_app.review.page.reviewers import Reviewers
from stream_app.topology import Deployment
from stream_app.triage.filters import suggestion
from stream_app.verdicts.exclusions import Exclusion, Exclusions
from stream_app.verdicts.log import VerdictLog
from stream_app.verdicts.verdict import MICROSECOND, reviewer_key


class Decided(NamedTuple):
    """What a decision about a reviewer applies to."""

    name: str
    """As her verdicts or her link have it."""
    works: int
    """The works about which she has sent a verdict."""
    is_new: bool
    """False if she was excluded, or included, already."""


async def decide_on(
    deployment: Deployment, name: str, why: str, on_progress: OnProgress, *, excluded: bool
) -> Decided:
    """Store whether a reviewer is excluded. Workers then carry it out. Raises `Failure` if she is unknown."""
    people = await Reviewers(deployment.topology).refresh(deployment.cluster)
    names = {each.key: each.name for each in people.values() if not each.viewer}
    key = reviewer_key(name)
    works = set()
    exclusions = Exclusions()
    deployment = await with_verdicts_topic(deployment, create=False)
    log = VerdictLog(deployment.topology, existing=deployment.topics)
    async for verdict, _, exclusion in log.read(deployment.cluster, on_progress, wait_for_transactions=True):
        if exclusion:
            exclusions.add(exclusion)
        if about := verdict or exclusion:
            names.setdefault(reviewer_key(about.reviewer), about.reviewer)
        if verdict and reviewer_key(verdict.reviewer) == key:
            works.add(verdict.id)
    if key not in names:
        hint = suggestion(name, names.values()) if names else "There are none yet."
        raise Failure(f"No reviewer named {excerpt(name)} has a verdict or a link. {hint}")
    last = exclusions.of(name)
    is_new = excluded != (name in exclusions)
    if is_new or (last and why and why != last.why):
        now = deployment.clock.now()
        time = max(now, last.time + MICROSECOND) if last else now  # The last one's clock may have been ahead.
        deployment = await with_verdicts_topic(deployment, create=True)
        await send(deployment, [(None, Exclusion(names[key], excluded, time, why).message())])
    return Decided(names[key], len(works), is_new)
