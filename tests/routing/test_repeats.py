"""The shortcut for repeated records: that it is taken, and that it changes no result."""

import time
from random import Random

import pytest

from stream_app.messages import partition_of
from stream_app.policy.model import Policy, Rules
from stream_app.routing import repeats, validate
from stream_app.routing.stamps import placed_after
from tests.support.records import GENRE_DIFFERS, work
from tests.support.shapes import cohort_row
from tests.support.stages import PARTITIONS, Deployment, named

NOW = 1_800_000_000
OWNER = partition_of(b"W1", PARTITIONS)
PLAIN = work("W1")
FULL = work(
    "W1",
    retraction={"nature": "Retraction", "reason": "Duplicate", "openalex_flagged": False},
    abstract="Résumé.",
)
VERSIONS = [
    *[PLAIN] * 3,
    *[work("W1", abstract="Résumé.")] * 2,
    work("W1", abstract=None),
    work("W1", like=GENRE_DIFFERS),
    work("W1", screen={"n_in": 1}),
    {name: value for name, value in PLAIN.items() if name != "screen"},
    FULL,
    cohort_row(FULL),
    PLAIN | {"year": "soon"},
    None,
]
POLICIES = [Policy(), Policy(rules=Rules(retracted=False))]


@pytest.mark.parametrize("record", [PLAIN, work("W1", abstract="Résumé.")], ids=["plain", "abstract"])
def test_a_keyed_repeat_is_counted_without_being_parsed(record, monkeypatch):
    deployment = Deployment()
    deployment.send(record, b"W1", partition=OWNER)
    monkeypatch.delattr(validate, "parse_record")
    deployment.send(record, b"W1", partition=OWNER, headers=named("again"))
    assert deployment.counts("again") == {"unchanged": 1}


def history(seed):
    """All rows after each of some random batches, and then all messages that were written."""
    random = Random(seed)
    deployment = Deployment()
    record = PLAIN
    for _ in range(12):
        deployment.policy = random.choices(POLICIES, [9, 1])[0]
        partition = random.choice([OWNER, OWNER, random.randrange(PARTITIONS)])
        batch = []
        for _ in range(random.randint(1, 3)):
            record = random.choice([record, random.choice(VERSIONS)])
            key = random.choices([b"W1", None, b"W2"], [8, 1, 1])[0]
            timestamp = random.choices([random.randrange(5), (NOW + 7200) * 1000], [9, 1])[0]
            headers = named(random.choice("ab")) + random.choices([[], [("metacan.whole", b"")]], [5, 1])[0]
            earlier = [*deployment.inputs]
            message = deployment.fetched(
                record, key, partition=partition, timestamp=timestamp, headers=headers
            )
            if earlier and random.random() < 0.1:
                message.headers = placed_after(message.message(), random.choice(earlier)).headers
            batch.append(message)
        deployment.commit(partition, batch)
        yield {table: dict(rows) for table, rows in deployment.rows.items()}
    yield deployment.topics


def test_every_row_and_message_is_the_same_as_without_the_shortcut(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW)
    taken = []
    monkeypatch.setattr(
        repeats, "encode_entry", lambda entry, real=repeats.encode_entry: taken.append(1) or real(entry)
    )
    with_shortcut = [list(history(seed)) for seed in range(300)]
    assert len(taken) > 100
    monkeypatch.setattr(repeats, "_as_repeat", lambda *_: None)
    for seed, found in enumerate(with_shortcut):
        assert found == list(history(seed)), seed
