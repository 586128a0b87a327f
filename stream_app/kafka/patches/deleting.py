"""The DeleteGroups request, which aiokafka can encode but has no method for."""

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.protocol.admin import DeleteGroupsRequest


async def delete_group(admin: AIOKafkaAdminClient, group: str) -> None:
    """Delete a consumer group, if there is one. Raises Kafka's refusal.

    Test: `test_a_group_is_deleted_with_its_offsets`.
    """
    response = await admin._send_request(DeleteGroupsRequest([group]), await admin.find_coordinator(group))
    [(_, code)] = response.results  # type: ignore[attr-defined]
    if code and code != errors.GroupIdNotFound.errno:
        raise errors.for_code(code)(group)
