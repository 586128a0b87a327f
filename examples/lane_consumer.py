"""Prints each change to one lane, and goes on at its next start from where it stopped.

pip install confluent-kafka
python examples/lane_consumer.py 127.0.0.1:9092 integrity --once
"""

import argparse
import contextlib
import json
import sys

from confluent_kafka import Consumer, KafkaError

parser = argparse.ArgumentParser(description="Follow one lane.")
parser.add_argument("broker")
parser.add_argument("lane")
parser.add_argument("--once", action="store_true", help="stop at the end of the topic")
parser.add_argument("--prefix", default="metacan")
arguments = parser.parse_args()
topic = f"{arguments.prefix}.works.review.{arguments.lane}"

consumer = Consumer(
    {
        "bootstrap.servers": arguments.broker,
        "group.id": f"{topic}.example",
        "isolation.level": "read_committed",  # Or we would see what a crashed worker never committed.
        "auto.offset.reset": "earliest",
        "enable.auto.offset.store": False,  # So that a message counts as read only once it is handled.
        "enable.partition.eof": True,
    }
)
unread = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
if not unread:
    sys.exit(f"There is no topic {topic}.")
consumer.subscribe([topic])

with contextlib.closing(consumer), contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
    while unread or not arguments.once:
        if (message := consumer.poll(0.5)) is None:
            continue
        if error := message.error():
            if error.code() == KafkaError._PARTITION_EOF:
                unread.discard(message.partition())
            else:
                print(error.str(), file=sys.stderr)
            continue
        work_id, headers = message.key().decode(), dict(message.headers())
        if message.value() is None:  # It may still be in review, and only have stopped matching the lane.
            print(work_id, "left the lane:", headers["metacan.moved-to"].decode(), flush=True)
        else:
            since = headers.get("metacan.since", b"an unknown time").decode()
            print(work_id, "in review since", since, flush=True)
            for head, votes in (json.loads(message.value())["triage"]["votes"] or {}).items():
                if votes["codex"] != votes["gemma"] and True in votes.values():  # None is no vote.
                    print(f"  {head}: Codex {votes['codex']}, Gemma {votes['gemma']}", flush=True)
        consumer.store_offsets(message)
