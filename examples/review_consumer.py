"""Keeps the review queue in a dict, and prints each change to it.

pip install confluent-kafka
python examples/review_consumer.py 127.0.0.1:9092 --once
"""

import argparse
import contextlib
import json
import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

parser = argparse.ArgumentParser(description="Follow the review queue.")
parser.add_argument("broker")
parser.add_argument("--once", action="store_true", help="stop at the end of the topic")
parser.add_argument("--prefix", default="metacan")
arguments = parser.parse_args()
topic = f"{arguments.prefix}.works.review"

consumer = Consumer(
    {
        "bootstrap.servers": arguments.broker,
        "group.id": "review-example",
        "isolation.level": "read_committed",  # Or we would see what a crashed worker never committed.
        "enable.auto.commit": False,  # The queue is in memory, so every start reads from the beginning.
        "enable.partition.eof": True,
    }
)
unread = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
if not unread:
    sys.exit(f"There is no topic {topic}.")
consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unread])

queue: dict[str, float] = {}
with contextlib.closing(consumer), contextlib.suppress(KeyboardInterrupt):
    while unread or not arguments.once:
        if (message := consumer.poll(0.5)) is None:
            continue
        if error := message.error():
            if error.code() == KafkaError._PARTITION_EOF:
                unread.discard(message.partition())
            else:
                print(error.str(), file=sys.stderr)
            continue
        work_id = message.key().decode()
        headers = dict(message.headers())
        if message.value() is None:  # A tombstone. Compaction may have removed the record before it.
            queue.pop(work_id, None)
            print(work_id, "left:", headers["metacan.moved-to"].decode(), flush=True)
        else:  # A new work, or a revision that replaces it whole.
            triage = json.loads(message.value())["triage"]
            queue[work_id] = triage["priority"]
            print(work_id, "needs review:", *triage["reasons"], flush=True)
            if headers.get("metacan.change") == b"relabelled":  # Most revisions change only metadata.
                print("  relabelled by the harvest", headers["metacan.harvest"].decode(), flush=True)

print(len(queue), "to review. First:", *sorted(queue, key=queue.get, reverse=True)[:10])
