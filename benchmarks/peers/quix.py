"""The job in Quix Streams, with the product's own validation and triage. Arguments: broker, prefix, folder.

The data frame never branches, since Quix copies the value for each branch.
"""

import sys
from typing import Any, NamedTuple

from quixstreams import Application, State
from quixstreams.models import SerializationContext, Serializer

from stream_app.policy.model import Policy
from stream_app.records.parsing import parse_record
from stream_app.records.refusal import Refusal
from stream_app.triage.rules import enrich, triage_record

POLICY = Policy()


class Outcome(NamedTuple):
    destination: str
    key: bytes | None
    value: bytes
    headers: list[tuple[str, str]]
    rows: list[list[str]]  # Each row that it counts in, and the route.


class ValueOfOutcome(Serializer):
    def __call__(self, value: Outcome, ctx: SerializationContext) -> bytes:
        return value.value


def triage(value: bytes, key: bytes | None, timestamp: int, headers: Any) -> Outcome:
    try:
        record = parse_record(value)
    except Refusal as refusal:
        why = [("metacan.error.code", refusal.code), ("metacan.error.message", refusal.message)]
        return Outcome("dead_letter", key, value, [*(headers or ()), *why], [])
    decision = triage_record(record, POLICY)
    route = str(decision.route)
    rows = [[f"institutions:{name}", route] for name in record.institutions or ("",)]
    rows.append([f"venues:{record.venue or ''}", route])
    return Outcome(route, record.id.encode(), enrich(record, decision), headers, rows)


def count(row: list[str], state: State) -> None:
    routes = state.get("routes", {})
    routes[row[1]] = routes.get(row[1], 0) + 1
    state.set("routes", routes)


def main(broker: str, prefix: str, folder: str) -> None:
    app = Application(
        broker_address=broker,
        consumer_group=prefix,
        processing_guarantee="exactly-once",
        auto_offset_reset="earliest",
        state_dir=folder,
        commit_interval=1.0,
        consumer_poll_timeout=0.1,
        # By default librdkafka stops fetching for a second whenever its queue is full.
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        producer_extra_config={"compression.type": "lz4", "linger.ms": 100},
    )
    topics = {
        name: app.topic(f"{prefix}.works.{name.replace('_', '-')}", value_serializer=ValueOfOutcome())
        for name in ("review", "auto_accept", "insufficient_payload", "dead_letter")
    }
    (
        app.dataframe(app.topic(f"{prefix}.works", value_deserializer="bytes"))
        .apply(triage, metadata=True)
        .set_headers(lambda outcome, *_: outcome.headers)
        .to_topic(lambda outcome, *_: topics[outcome.destination], key=lambda outcome: outcome.key)
        .apply(lambda outcome: outcome.rows, expand=True)
        .group_by(lambda row: row[0].encode(), name="row", key_serializer="bytes", key_deserializer="bytes")
        .update(count, stateful=True)
    )
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
