"""Choosing the policy when workers start, and finishing a `policy apply` that was interrupted."""

import asyncio
import contextlib
import logging
from typing import Final

from stream_app.errors import Failure, Unavailable
from stream_app.kafka.cluster import Cluster
from stream_app.kafka.following import latest_records
from stream_app.kafka.tasks import without_stray_cancellation
from stream_app.policy.apply import PolicyChange, Superseded
from stream_app.policy.log import IF_LOST, Rerouting, stored_policy
from stream_app.policy.model import Policy
from stream_app.policy.topic import PolicyTopic
from stream_app.routing.ledger import decode_entry
from stream_app.stats.reader import changelog_reader, count_works
from stream_app.topology import LEDGER, POLICY, Deployment, Topology

log = logging.getLogger(__name__)

_RETRY_SECONDS: Final = 5.0


async def adopt_policy(deployment: Deployment, given: Policy | None, *, has_run: bool) -> PolicyTopic:
    """Return the policy topic, after storing `given` or the default if it has no policy.

    `has_run` says whether a worker has run here before. Raises `Failure` if the deployment's policy is, or
    was, another.
    """
    policies = PolicyTopic(deployment)
    if has_run and await policies.stored() is None:
        await _check_matches_ledger(deployment, given)
    policy = await policies.adopt(given or Policy())
    if given and given.id != policy.id:
        raise Failure(
            f"This deployment routes by policy {policy.id}, and the file is policy {given.id}. "
            "Leave out --policy to keep it, or change it with `metacan-stream policy apply FILE`."
        )
    log.info("Routing by %s %s.", "the default policy," if policy == Policy() else "policy", policy.id)
    return policies


async def _check_matches_ledger(deployment: Deployment, given: Policy | None) -> None:
    """Raise `Failure` unless `given`, or else the default, is the policy of every work in the ledger.

    If the ledger has no works, any given policy passes, but the default is not assumed.
    """
    ids = set[str]()
    async for row in latest_records(deployment.cluster, deployment.topic(LEDGER)):
        if version := decode_entry(row.value or b"").version:
            ids.add(version.policy)
    proposed = given or Policy()
    if ids == {proposed.id} or (given and not ids):
        log.warning("The stored policy was lost, so policy %s is stored again.", proposed.id)
        return
    whose = f" Its works were routed by {' and '.join(sorted(ids))}." if ids else ""
    differs = f" The file is policy {given.id}." if given else ""
    raise Failure(f"{deployment.topology.name(POLICY)} has lost the policy.{whose}{differs} {IF_LOST}")


async def policy_in_force(cluster: Cluster, topology: Topology) -> Policy | None:
    """Read the policy, or return None if there is no deployment. Raises `Failure` if it was lost."""
    policy = await stored_policy(cluster, topology)
    if policy is None and await count_works(cluster, topology):
        raise Failure(f"{topology.name(POLICY)} has lost the policy. {IF_LOST}")
    return policy


async def finish_policy_change(deployment: Deployment) -> bool:
    """Route the works that a `policy apply` has left under another policy. Some worker must be running.

    This waits through an outage. Returns False if some works could not be routed again.
    """
    while True:
        with contextlib.suppress(Unavailable):  # The worker reports it.
            return await without_stray_cancellation(_finish(deployment))
        await asyncio.sleep(_RETRY_SECONDS)


async def _finish(deployment: Deployment) -> bool:
    policies = PolicyTopic(deployment)
    policy = await policies.current()
    if policies.rerouting is Rerouting.FINISHED:
        return True
    if policies.is_half_applied:
        log.info("The change to policy %s is not finished, so this command finishes it.", policy.id)
    async with changelog_reader(deployment) as totals:
        try:
            applied = await PolicyChange(deployment, totals, policy, lambda _: None).resume()
        except Superseded:
            return True
    if applied.left_behind:
        log.warning("%s", applied.what_is_left(deployment.topology))
    elif applied.sent or policies.is_half_applied:
        log.info("Every work is now routed by policy %s. Sent through again: %d.", policy.id, applied.sent)
    return not applied.left_behind
