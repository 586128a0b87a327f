"""Working out what a policy would do to a live deployment, by reading its routes and writing nothing."""

import contextlib
from collections.abc import Callable
from functools import partial

from stream_app.kafka.following import latest_records
from stream_app.policy.model import Policy
from stream_app.policy.rerouting import triage_under
from stream_app.routing.routed import read_routed
from stream_app.topology import Deployment
from stream_app.triage.result import Route
from stream_app.triage.summary import Changes


async def preview(
    deployment: Deployment, policy: Policy, on_progress: Callable[[int, int, Route], None]
) -> Changes:
    """Triage every routed work under `policy`, and compare that with where it is now."""

    def report(route: Route, done: int, total: int) -> None:
        on_progress(done, total, route)

    changes = Changes()
    for route in Route:
        records = latest_records(deployment.cluster, deployment.topic(route), partial(report, route))
        async with contextlib.aclosing(records):
            async for record in records:
                if work := read_routed(record.value or b""):
                    changes.add(work.fields.triage, triage_under(policy, work))
    return changes
