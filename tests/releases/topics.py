"""A deployment's topics as files: saving them from one broker, and loading them into another.

`topics.json` has each topic's id, its settings, and the first and the next offset of each partition.
`topics/NAME.jsonl` has the topic's committed messages, one on each line.
"""

import base64
import dataclasses
import json
import struct
from collections import deque
from dataclasses import dataclass

import confluent_kafka as kafka
from confluent_kafka import admin

from tests.support import clients
from tests.support.waiting import until

# Without these, the day on which a test runs would decide what Kafka compacts or refuses.
_CENTURY_MS = 100 * 365 * 24 * 3600 * 1000
_AGELESS = {"segment.ms": _CENTURY_MS, "message.timestamp.after.max.ms": _CENTURY_MS}
_SHORT_ID = 8  # The digits of a topic's id by which the tables tell a lane's topic from an earlier one.


@dataclass(frozen=True)
class SavedTopic:
    """One topic of a fixture. `starts` and `ends` hold an offset for each partition."""

    id: str
    settings: dict[str, str]
    starts: list[int]
    ends: list[int]
    messages: list[clients.Seen]


def _own_settings(site, name):
    """The settings that were given to this topic, without those that it takes from the broker."""
    [answer] = site.admin.client.describe_configs([admin.ConfigResource("topic", name)]).values()
    own = admin.ConfigSource.DYNAMIC_TOPIC_CONFIG.value
    return {key: entry.value for key, entry in sorted(answer.result().items()) if entry.source == own}


def save_topics(site, folder):
    """Write every topic of the deployment to the folder. Nothing may be writing to them."""
    (folder / "topics").mkdir()
    described = {}
    metadata = site.admin.topics(site.prefix)
    for name, messages in sorted(clients.read_committed(site.address, metadata).items()):
        partitions = len(metadata[name].partitions)
        described[name] = {
            "id": _topic_id(site, name),
            "settings": _own_settings(site, name),
            "starts": _offsets(site, name, partitions, "earliest"),
            "ends": _offsets(site, name, partitions, "latest"),
        }
        (folder / "topics" / f"{name}.jsonl").write_text("".join(map(_to_line, messages)), "utf-8")
    (folder / "topics.json").write_text(json.dumps(described, indent=1) + "\n")
    for topic in read_topics(folder).values():  # Fail now if it could not be loaded.
        for number in range(len(topic.ends)):
            _split_at_markers(topic, number)


def read_topics(folder):
    """The saved topics, by name."""
    topics = {}
    for name, described in json.loads((folder / "topics.json").read_bytes()).items():
        lines = (folder / "topics" / f"{name}.jsonl").read_bytes().splitlines()
        topics[name] = SavedTopic(**described, messages=[*map(_from_line, lines)])
    return topics


async def load_topics(site, topics, hidden=lambda name, message: False):
    """Create the topics on the site's broker and fill them. Returns each topic's new id, by its old one.

    Every message gets its old partition, offset, timestamp, key, value and headers. Where a transaction
    marker took up an offset, a transaction ends there again. Where the start of a partition was trimmed,
    it is filled and trimmed again. So every offset that a checkpoint, a ledger row, a dead letter or a
    state folder names is still true.

    Only two things differ from what was saved. A broker chooses a topic's id, so the ids in the changelogs'
    rows are replaced by the new ones. And each topic has the two settings of `_AGELESS` added.

    Messages for which `hidden` is true are written in aborted transactions. They take up their offsets,
    but the service cannot read them.
    """
    site.admin.create_all({name: (len(each.ends), each.settings | _AGELESS) for name, each in topics.items()})
    new_ids = {topic.id: _topic_id(site, name) for name, topic in topics.items()}

    transactions = {}
    tails = []
    tail_starts = {name: [] for name in topics}
    for name, topic in topics.items():
        messages = topic.messages
        if ".changelog." in name:
            messages = [_with_new_ids(message, new_ids) for message in messages]
        for number, end in enumerate(topic.ends):
            *runs, tail = _split_at_markers(dataclasses.replace(topic, messages=messages), number)
            transactions[name, number] = deque(runs)
            tails.append((name, tail))
            tail_starts[name].append(end - len(tail))

    producer = _producer(site, **{"transactional.id": f"loader-of-{site.prefix}"})
    producer.init_transactions(60)
    while turn := [(name, runs.popleft()) for (name, _), runs in transactions.items() if runs]:
        for is_hidden, finish in ((False, producer.commit_transaction), (True, producer.abort_transaction)):
            runs = [(name, run) for name, run in turn if hidden(name, run[0]) == is_hidden]
            if runs:
                producer.begin_transaction()
                _write(producer, runs)
                finish(60)
    # Kafka writes the markers after it has answered the commit, and the tails must come behind them.
    await until(
        lambda: all(_offsets(site, name, len(at), "latest") == at for name, at in tail_starts.items()),
        "markers",
    )
    _write(_producer(site, **{"enable.idempotence": True}), tails)

    for name, topic in topics.items():
        for number, start in enumerate(topic.starts):
            if start:
                site.admin.expire(name, number, before=start)
    return new_ids


def replace_ids(value, new_ids):
    """The same bytes with new topic ids. A checkpoint has whole ids, and a row about a lane short ones."""
    for old, new in new_ids.items():
        value = value.replace(old.encode(), new.encode())
        value = value.replace(f'"{old[:_SHORT_ID]}"'.encode(), f'"{new[:_SHORT_ID]}"'.encode())
    return value


def _with_new_ids(message, new_ids):
    key = replace_ids(message.key, new_ids)
    return dataclasses.replace(message, key=key, value=replace_ids(message.value, new_ids))


def _split_at_markers(topic, number):
    """One partition's messages, in runs. A marker follows each run but the last, which may be empty."""
    trimmed = [clients.Seen(number, offset, 1, b"trimmed", b"", []) for offset in range(topic.starts[number])]
    at_offset = {each.offset: each for each in trimmed + topic.messages if each.partition == number}
    runs = [[]]
    for offset in range(topic.ends[number]):
        if offset in at_offset:
            runs[-1].append(at_offset[offset])
        else:
            assert runs[-1], f"offset {offset} follows a marker, so transactions overlapped or were aborted"
            runs.append([])
    return runs


def _producer(site, **config):
    # A small batch fits the topic with the lowest limit, and a short pause keeps many transactions quick.
    tuning = {"batch.size": 4096, "linger.ms": 0, "retry.backoff.ms": 10}
    # A partition that is still being created refuses a first batch, and could then take the second before it.
    tuning["max.in.flight"] = 1
    return kafka.Producer({"bootstrap.servers": site.address, **clients.QUIET, **tuning, **config})


def _write(producer, runs):
    misplaced = []
    for name, run in runs:
        for message in run:

            def check(error, written, name=name, offset=message.offset):
                if error or written.offset() != offset:
                    misplaced.append((name, offset, error or written.offset()))

            fields = dataclasses.asdict(message)
            del fields["offset"]
            producer.produce(name, **fields, on_delivery=check)
    assert producer.flush(60) == 0
    assert not misplaced, misplaced


def _offsets(site, name, partitions, which):
    return [offset for _, offset in sorted(site.admin.offsets(name, partitions, which).items())]


def _topic_id(site, name):
    """In hexadecimal, as the service stores it."""
    uuid = site.admin.client.describe_topics(kafka.TopicCollection([name]))[name].result().topic_id
    return struct.pack(">qq", uuid.get_most_significant_bits(), uuid.get_least_significant_bits()).hex()


def _to_line(message):
    fields = dataclasses.asdict(message) | {
        "key": _to_json(message.key),
        "value": _to_json(message.value),
        "headers": [[name, _to_json(value)] for name, value in message.headers],
    }
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":")) + "\n"


def _from_line(line):
    fields = json.loads(line)
    fields["key"] = _from_json(fields["key"])
    fields["value"] = _from_json(fields["value"])
    fields["headers"] = [(name, _from_json(value)) for name, value in fields["headers"]]
    return clients.Seen(**fields)


def _to_json(content):
    """Printable UTF-8 is kept as text, and other bytes as base64."""
    if content is None:
        return None
    text = content.decode(errors="replace")
    if text.isprintable() and text.encode() == content:
        return text
    return {"base64": base64.b64encode(content).decode()}


def _from_json(content):
    if isinstance(content, dict):
        return base64.b64decode(content["base64"])
    return None if content is None else content.encode()
