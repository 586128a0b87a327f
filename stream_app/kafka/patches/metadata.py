"""Metadata requests that create no topic, and version 10, the first with topic ids. aiokafka stops at 5."""

from collections.abc import Iterable
from io import BytesIO
from typing import Any, Final

import aiokafka.admin.client
import aiokafka.client
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.protocol.abstract import AbstractType
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int16, Int32, Schema, TaggedFields

_TEXT = CompactString("utf-8")


async def metadata_with_ids(
    admin: AIOKafkaAdminClient, topics: Iterable[str], *, with_rights: bool = False
) -> dict[str, Any]:
    """Describe the brokers and these topics. It creates none, even where auto-creation is on.

    Only its id tells a topic from an earlier one of the same name, whose offsets meant something else.
    Raises NotImplementedError if the broker is too old.

    Test: `test_metadata_has_topic_ids_and_creates_no_topic`.
    """
    return (await admin._send_request(_MetadataWithIds(topics, with_rights))).to_object()


def _request_without_auto_creation(topics: list[str] | None = None) -> MetadataRequest:
    """Replaces the request of every aiokafka client, which lets the broker create each topic that it names.

    A topic that was deleted would come back with the broker's defaults, and with one partition.

    Test: `test_no_client_creates_a_topic_by_asking_for_it`.
    """
    return MetadataRequest(topics, allow_auto_topic_creation=False)


class _Uuid(AbstractType[bytes]):
    """Kafka's UUID type, as its 16 bytes."""

    @classmethod
    def encode(cls, value: bytes) -> bytes:
        return value

    @classmethod
    def decode(cls, data: BytesIO) -> bytes:
        return data.read(16)


_BROKERS = CompactArray(
    ("node_id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), ("tags", TaggedFields)
)
_PARTITIONS = CompactArray(
    ("error_code", Int16),
    ("partition", Int32),
    ("leader", Int32),
    ("leader_epoch", Int32),
    ("replicas", CompactArray(Int32)),
    ("isr", CompactArray(Int32)),
    ("offline_replicas", CompactArray(Int32)),
    ("tags", TaggedFields),
)
_TOPICS = CompactArray(
    ("error_code", Int16),
    ("name", _TEXT),
    ("id", _Uuid),
    ("is_internal", Boolean),
    ("partitions", _PARTITIONS),
    ("authorized_operations", Int32),
    ("tags", TaggedFields),
)


class _MetadataResponseV10(Response):
    API_KEY = 3
    API_VERSION = 10
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", _BROKERS),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        ("topics", _TOPICS),
        ("authorized_operations", Int32),
        ("tags", TaggedFields),
    )


class _MetadataRequestV10(RequestStruct):
    API_KEY = 3
    API_VERSION = 10
    FLEXIBLE_VERSION = True
    RESPONSE_TYPE = _MetadataResponseV10
    SCHEMA = Schema(
        ("topics", CompactArray(("id", _Uuid), ("name", _TEXT), ("tags", TaggedFields))),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_authorized_operations", Boolean),
        ("include_topic_authorized_operations", Boolean),
        ("tags", TaggedFields),
    )


class _MetadataWithIds(Request[_MetadataRequestV10]):
    """Builds the request once aiokafka has checked that the broker supports its version."""

    API_KEY = 3

    def __init__(self, topics: Iterable[str], with_rights: bool) -> None:
        self._topics = list(topics)
        self._with_rights = with_rights

    def build(self, request_struct_class: type[_MetadataRequestV10]) -> _MetadataRequestV10:
        topics: list[Any] = [(bytes(16), name, {}) for name in self._topics]
        return request_struct_class(topics, False, False, self._with_rights, {})


REPLACEMENTS: Final[list[tuple[object, str, object]]] = [
    (module, "MetadataRequest", _request_without_auto_creation)
    for module in (aiokafka.client, aiokafka.admin.client)
]
