"""The IncrementalAlterConfigs request. aiokafka has only AlterConfigs, which resets every other setting."""

from collections.abc import Mapping
from typing import Final

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.protocol.admin import AlterConfigsResponse_v0
from aiokafka.protocol.api import Request, RequestStruct
from aiokafka.protocol.types import Array, Boolean, Int8, Schema, String

_TEXT = String("utf-8")
_SET: Final = 0  # Kafka's code for the operation that sets a value.


async def set_on_topic(
    admin: AIOKafkaAdminClient, topic: str, settings: Mapping[str, str]
) -> errors.KafkaError | None:
    """Give a topic these settings and keep its others. Returns Kafka's refusal, if any.

    Test: `test_changing_a_setting_keeps_the_others`.
    """
    try:
        response = await admin._send_request(_IncrementalAlterConfigs(topic, settings))
    except (NotImplementedError, errors.IncompatibleBrokerVersion):
        return errors.UnsupportedVersionError("This service does not let a client change one setting")
    [result] = response.to_object()["resources"]
    return errors.for_code(result["error_code"])(result["error_message"]) if result["error_code"] else None


class _IncrementalAlterConfigsV0(RequestStruct):
    API_KEY = 44
    API_VERSION = 0
    RESPONSE_TYPE = AlterConfigsResponse_v0  # The two responses have the same format.
    SCHEMA = Schema(
        (
            "resources",
            Array(
                ("resource_type", Int8),
                ("resource_name", _TEXT),
                ("configs", Array(("name", _TEXT), ("operation", Int8), ("value", _TEXT))),
            ),
        ),
        ("validate_only", Boolean),
    )


class _IncrementalAlterConfigs(Request[_IncrementalAlterConfigsV0]):
    """Builds the request once aiokafka has checked that the broker supports its version."""

    API_KEY = 44

    def __init__(self, topic: str, settings: Mapping[str, str]) -> None:
        self._topic = topic
        self._changes = [(name, _SET, value) for name, value in settings.items()]

    def build(self, request_struct_class: type[_IncrementalAlterConfigsV0]) -> _IncrementalAlterConfigsV0:
        return request_struct_class([(ConfigResourceType.TOPIC, self._topic, self._changes)], False)
