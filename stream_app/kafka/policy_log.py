"""The deployment's one policy, kept in Kafka so that every worker routes alike."""

from typing import Final

from aiokafka import TopicPartition
from pydantic import ValidationError

from stream_app.errors import Failure
from stream_app.kafka.deployment import Deployment
from stream_app.kafka.publishing import publisher
from stream_app.kafka.reading import read_between
from stream_app.triage.policy import Policy

_INITIAL: Final = b"initial"


async def adopt_policy(deployment: Deployment, proposed: Policy) -> Policy:
    """The stored policy. If there is none yet, `proposed` is offered, and the first offer in the log wins."""
    if stored := await stored_policy(deployment):
        return stored
    async with publisher(deployment.cluster.connection, deployment.topics[deployment.names.policy]) as sender:
        offer = (_INITIAL, proposed.model_dump_json().encode(), ())
        await sender.publish([(None, offer)])
    return await adopt_policy(deployment, proposed)


async def stored_policy(deployment: Deployment) -> Policy | None:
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
