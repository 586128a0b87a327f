"""Publishes the records of a JSON Lines file, and withdraws works by their id, as one harvest.

pip install confluent-kafka
python examples/harvester.py 127.0.0.1:9092 samples/works.jsonl --withdraw W2143700077
"""

import argparse
import json
import sys
import time
from pathlib import Path

from confluent_kafka import KafkaError, Message, Producer

parser = argparse.ArgumentParser(description="Publish MétaCan records.")
parser.add_argument("broker")
parser.add_argument("file", type=Path)
parser.add_argument("--withdraw", nargs="+", default=[], metavar="ID")
parser.add_argument("--harvest", default=time.strftime("%Y-%m-%d.%H%M%S", time.gmtime()), metavar="NAME")
parser.add_argument("--prefix", default="metacan")
arguments = parser.parse_args()

producer = Producer(
    {
        "bootstrap.servers": arguments.broker,
        "enable.idempotence": True,  # A retry cannot put an older version after a newer one.
        "partitioner": "murmur2_random",  # Java's. Any other works too, at the cost of one more hop.
        "compression.type": "zstd",
        "message.timeout.ms": 30_000,
    }
)
headers = {"metacan.harvest": arguments.harvest}  # `harvests show` and `harvests undo` go by this name.
failures: list[KafkaError] = []


def on_delivery(error: KafkaError | None, _: Message) -> None:
    if error:
        failures.append(error)


def send(work_id: str | None, record: bytes | None) -> None:
    while len(producer) > 10_000:  # Let the broker catch up.
        producer.poll(0.1)
    producer.produce(f"{arguments.prefix}.works", record, work_id, headers=headers, on_delivery=on_delivery)


def id_of(record: bytes) -> str | None:
    try:
        return str(json.loads(record)["id"])
    except (ValueError, KeyError, TypeError):
        return None  # Sent all the same: it becomes a dead letter that says what is wrong.


with arguments.file.open("rb") as lines:
    for line in filter(None, map(bytes.strip, lines)):
        send(id_of(line), line)
for withdrawn in arguments.withdraw:
    send(withdrawn, None)

producer.flush()
if failures:  # Running it again is safe, since a record that is sent twice counts once.
    sys.exit(f"{len(failures)} messages were not delivered: {failures[0].str()}")
print(f"Sent. See what it changed with: metacan-stream harvests show {arguments.harvest}")
