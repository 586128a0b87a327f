"""The IncrementalAlterConfigs request. aiokafka has only AlterConfigs, which resets every other setting."""

from collections.abc import Mapping
from typing import Final

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.protocol.admin import AlterConfigsResponse_v0
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Array, Boolean, Int8, Schema, String

_TEXT = String("utf-8")
_SET: Final = 0  # Among the operations on a setting.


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


class _Response(Response):
    """The wire format of the response."""

    API_KEY = 44
    API_VERSION = 0
    SCHEMA = AlterConfigsResponse_v0.SCHEMA


class _Request(RequestStruct):
    """The wire format of the request."""

    API_KEY = 44
    API_VERSION = 0
    RESPONSE_TYPE = _Response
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


class _IncrementalAlterConfigs(Request[_Request]):
    """The request as aiokafka's client takes it."""

    API_KEY = 44

    def __init__(self, topic: str, settings: Mapping[str, str]) -> None:
        self._topic = topic
        self._changes = [(name, _SET, value) for name, value in settings.items()]

    def build(self, request_struct_class: type[_Request]) -> _Request:
        return request_struct_class([(ConfigResourceType.TOPIC, self._topic, self._changes)], False)
