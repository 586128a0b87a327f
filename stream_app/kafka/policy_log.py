"""The deployment's one policy, kept in Kafka so that every worker routes alike."""

import asyncio
from typing import Final

from aiokafka import TopicPartition
from pydantic import ValidationError

from stream_app.errors import Failure
from stream_app.kafka import clients
from stream_app.kafka.deployment import Deployment
from stream_app.kafka.reading import read_between
from stream_app.kafka.writing import send
from stream_app.triage.policy import Policy

_INITIAL: Final = b"initial"


async def adopt_policy(deployment: Deployment, proposed: Policy) -> Policy:
    """The stored policy. If there is none yet, `proposed` is offered, and the first offer in the log wins."""
    if stored := await _stored_policy(deployment):
        return stored
    async with clients.producer(deployment.cluster.connection) as producer:
        offer = (_INITIAL, proposed.model_dump_json().encode(), ())
        async with asyncio.timeout(clients.ANSWER_SECONDS):
            await send(producer, deployment.topics[deployment.names.policy], 0, [offer])
    return await adopt_policy(deployment, proposed)


async def _stored_policy(deployment: Deployment) -> Policy | None:
    cluster, log = deployment.cluster, [TopicPartition(deployment.names.policy, 0)]
    starts, ends = await cluster.start_offsets(log), await cluster.written_ends(log)
    offers = [
        offer.value async for offer in read_between(cluster.connection, starts, ends) if offer.key == _INITIAL
    ]
    try:
        return Policy.model_validate_json(offers[0] or b"") if offers else None
    except ValidationError:
        raise Failure(
            f"{deployment.names.policy} holds a policy that this release cannot read. Upgrade metacan-stream."
        ) from None
