"""Our patches to aiokafka. No other package uses its internals.

Each patch gives its reason, and the test in `tests/kafka/patches/` that fails without it. aiokafka is
pinned exactly. After changing the pin, run those tests and `make chaos`.
"""

import importlib
from typing import Final

from stream_app.errors import Failure

# The internal names that the patches rely on, by the module or the class that has them.
INTERNALS: Final = {
    "admin.client": "MetadataRequest",
    "admin.client:AIOKafkaAdminClient": "_client _send_request",
    "client": "MetadataRequest",
    "client:AIOKafkaClient": "_bootstrap_servers bootstrap force_metadata_update",
    "codec": "snappy_decode",
    "conn": "AIOKafkaConnection create_conn",
    "conn:AIOKafkaConnection": "_do_sasl_handshake _sasl_mechanism",
    "consumer.consumer:AIOKafkaConsumer": "_client _coordinator _fetcher",
    "consumer.fetcher": "FetchResult MemoryRecords PartitionRecords",
    "consumer.fetcher:FetchResult": "_partition_records _topic_partition _update_position getall",
    "consumer.fetcher:Fetcher": "_create_fetch_waiter _fetch_max_wait_ms _get_actions_per_node "
    "_prefetch_backoff _records error_future",
    "consumer.fetcher:PartitionRecords": "_consumer_record _contains_abort_marker _records_iterator",
    "consumer.group_coordinator:GroupCoordinator": "check_errors",
    "producer.message_accumulator:BatchBuilder": "_builder _relative_offset",
    "producer.message_accumulator:MessageAccumulator": "_compression_type",
    "producer.producer:AIOKafkaProducer": "_message_accumulator _sender _txn_manager",
    "producer.transaction_manager:TransactionManager": "_transaction_waiter transactional_id",
    "protocol.abstract": "AbstractType",
    "protocol.admin": "AlterConfigsResponse_v0 SaslAuthenticateRequest SaslHandShakeRequest",
    "protocol.api": "Request RequestStruct Response",
    "protocol.metadata": "MetadataRequest",
    "protocol.types": "Array Boolean CompactArray CompactString Int8 Int16 Int32 Schema String TaggedFields",
    "record._crecords.default_records": "gzip_decode lz4_decode snappy_decode snappy_encode zstd_decode",
    "record.control_record": "ABORT_MARKER ControlRecord",
    "record.memory_records": "_MemoryRecordsPy",
    "record.memory_records:_MemoryRecordsPy": "_next_slice",
}


def install() -> None:
    """Apply the patches that change aiokafka for the whole process. `kafka.clients` calls this once."""
    # Imported only after the check below.
    from stream_app.kafka.patches import batches, connections, fetching, metadata, producing

    for module in (batches, connections, fetching, metadata, producing):
        for owner, name, replacement in module.REPLACEMENTS:
            setattr(owner, name, replacement)


def _has(place: str, name: str) -> bool:
    """Whether the module or class has this attribute, or the class's constructor sets it."""
    module, _, kind = place.partition(":")
    try:
        owner = importlib.import_module(f"aiokafka.{module}")
        owner = getattr(owner, kind) if kind else owner
        return hasattr(owner, name) or (bool(kind) and name in vars(owner)["__init__"].__code__.co_names)
    except (ImportError, AttributeError, KeyError):
        return False


def _check_internals() -> None:
    wanted = [(place, name) for place, names in INTERNALS.items() for name in names.split()]
    if missing := [f"{place.replace(':', '.')}.{name}" for place, name in wanted if not _has(place, name)]:
        raise Failure(
            f"aiokafka {importlib.import_module('aiokafka').__version__} lacks {', '.join(missing)}, which "
            "metacan-stream relies on. Install metacan-stream again, to get the version that it pins."
        )


_check_internals()
