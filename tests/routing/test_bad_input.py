"""No message stops the worker, vanishes or spoils its neighbours."""

import base64
import json
import os
import time
from itertools import pairwise

from aiokafka import AIOKafkaProducer
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from tests.support.bad_values import BAD
from tests.support.records import encoded, work

IN_ONE_BATCH = {"message.max.bytes": 10**8, "batch.size": 10**8, "linger.ms": 60_000}


async def test_each_kind_of_bad_value_is_a_whole_dead_letter_between_good_neighbours(site):
    values = {name: value if isinstance(value, bytes) else encoded(value) for name, (value, _) in BAD.items()}
    good = [work(f"W{number}") for number in range(len(values))]
    headers = [("kind", b"\xff"), ("kind", None)]
    messages = []
    for record, (name, value) in zip(good, values.items(), strict=True):
        messages += [
            {"value": encoded(record), "partition": 1},
            {"key": name, "value": value, "headers": headers, "partition": 1},
        ]
    await site.send(*messages)
    await site.run_once()
    await site.assert_holds(good)

    letters = sorted(await site.dead_letters(), key=lambda letter: int(letter.header("metacan.error.offset")))
    assert [(letter.key.decode(), letter.value or b"") for letter in letters] == list(values.items())
    for index, (letter, (_, cause)) in enumerate(zip(letters, BAD.values(), strict=True)):
        said = f"{letter.header('metacan.error.code')}: {letter.header('metacan.error.message')}"
        assert said.startswith(cause)
        assert letter.headers[:2] == headers
        origin = [
            letter.header(f"metacan.error.{part}") for part in ("topic", "partition", "offset", "truncated")
        ]
        assert origin == [site.input, "1", str(2 * index + 1), None]

    exported = sorted((await site.command("export", "dead_letter")).lines(), key=lambda row: row["offset"])
    originals = [
        base64.b64decode(row["value_base64"]) if "value_base64" in row else row["value"].encode()
        for row in exported
    ]
    assert originals == list(values.values())
    assert [row["code"] for row in exported] == [cause.partition(":")[0] for _, cause in BAD.values()]
    assert (await site.stats())["dead_letters"] == len(values)


async def test_a_null_value_without_a_usable_key_is_a_dead_letter(site):
    keys = [None, b"", b"\xff\xfe", b"10.1000/doi"]
    await site.send(*({"key": key, "value": None, "partition": 0} for key in keys))
    await site.run_once()
    letters = await site.dead_letters()
    assert [(letter.value, letter.header("metacan.error.code")) for letter in letters] == [
        (None, "bad_tombstone")
    ] * 4
    assert [letter.key or b"" for letter in letters] == [key or b"" for key in keys]


async def test_awkward_but_good_messages_are_routed_under_every_codec(site):
    institutions = "; ".join(f"Place {number}" for number in [*range(3000), 7])
    headers = [("twice", b"1"), ("twice", b"2"), ("", b""), ("null", None), ("é", b"\0")]
    works = []
    for codec in ("none", "gzip", "snappy", "lz4", "zstd"):
        records = [work(f"W{len(works) + number}") for number in range(4)]
        records[3] |= {"year": None, "title": None, "prediction": None, "ca_institutions": institutions}
        works += records
        await site.send(
            {"key": b"\xc3\x28", "value": b"\xef\xbb\xbf" + encoded(records[0]) + b" \r\n"},
            {"value": json.dumps(records[1], indent=2).encode(), "headers": headers},
            {"value": b"\0\0\0\0\x07" + encoded(records[2])},
            records[3],
            **{"compression.type": codec},
        )
    await site.run_once()
    feeds = await site.assert_holds(works)
    theirs = [message.headers[:-4] for message in feeds["auto_accept"]]  # Ours come last.
    assert [*filter(None, theirs)] == [headers] * 5


async def test_a_header_name_that_is_not_utf8(site):
    class Latin1(str):
        def encode(self, *_):
            return super().encode("latin-1")

    works = [work(f"W{number}") for number in range(6)]
    site.admin.create(site.input, site.partitions)
    async with AIOKafkaProducer(bootstrap_servers=site.address) as harvester:
        for codec, records in ((0, works[:3]), (1, works[3:])):
            batch = BatchBuilder(2**20, codec)
            batch._builder = _DefaultRecordBatchBuilderPy(2, codec, 0, -1, -1, 0, 2**20)
            for record, name in zip(records, ("before", Latin1("clé"), "after"), strict=True):
                batch.append(timestamp=None, key=None, value=encoded(record), headers=[(name, b"x")])
            await (await harvester.send_batch(batch, site.input, partition=0))
    assert "6 new, 0 known" in (await site.run_once()).out
    feed = (await site.assert_holds(works))["auto_accept"]
    assert sorted(message.headers[0][0] for message in feed) == sorted(["before", "cl\ufffd", "after"] * 2)


async def test_a_record_just_under_the_brokers_limit_is_a_whole_dead_letter(site):
    value = os.urandom(2**20 - 100)
    await site.send({"value": value}, work(), **{"message.max.bytes": 2**21})
    await site.run_once()
    [letter] = await site.dead_letters()
    assert (letter.value, letter.header("metacan.error.code")) == (value, "too_large")
    await site.assert_holds([work()])


async def test_topics_made_beforehand_with_a_small_limit(site):
    small = {"max_message_bytes": 20_000, "compression_type": "uncompressed"}
    site.admin.create(site.topic("dead_letter"), site.partitions, **small)
    site.admin.create(site.topic("auto_accept"), site.partitions, cleanup_policy="compact", **small)
    site.admin.create(site.changelog("ledger"), site.partitions, cleanup_policy="compact", **small)
    works = [work(f"W{number}") for number in range(600)]
    await site.send(
        *works, {"key": "big", "value": encoded(work("W1000", abstract="x" * 30_000)), "partition": 2}
    )
    await site.run_once()
    await site.assert_holds(works)

    [letter] = await site.dead_letters()
    assert (letter.key, letter.value, letter.header("metacan.error.truncated")) == (b"big", None, "value")
    assert "max.message.bytes" in letter.header("metacan.error.message")
    [original] = [message for message in await site.read_input() if message.key == b"big"]
    assert [letter.header(f"metacan.error.{part}") for part in ("partition", "offset")] == [
        "2",
        str(original.offset),
    ]
    assert site.admin.config(site.topic("auto_accept"))["max.message.bytes"] == "20000"


async def test_a_message_that_decompresses_past_what_we_hold_is_a_dead_letter_that_points_to_it(site):
    site.partitions, huge, works = 1, bytes(17 * 2**20), []
    for codec, part in (("gzip", "value"), ("lz4", "headers"), ("zstd", "key")):
        before, after = work(f"W{len(works)}"), work(f"W{len(works) + 1}")
        works += [before, after]
        message = {"key": b"k", "value": b"v", part: [("h", huge)] if part == "headers" else huge}
        await site.send(before, message, after, **IN_ONE_BATCH, **{"compression.type": codec})
    await site.run_once()
    await site.assert_holds(works)
    letters = await site.dead_letters()
    assert [
        (letter.key, *(letter.header(f"metacan.error.{part}") for part in ("offset", "truncated")))
        for letter in letters
    ] == [(b"k", "1", "value"), (b"k", "4", "value,headers"), (None, "7", "value,headers,key")]
    assert letters[0].header("metacan.error.message").startswith(f"record: {len(huge) + 1:,} bytes is over")
    assert "3 still refused" in (await site.command("replay", "--dry-run")).err


async def test_highly_compressed_input_is_taken_in_bounded_batches(site):
    site.partitions = 1
    works = [work(f"W{number}", abstract="x" * 400_000) for number in range(200)]  # 80 MB, in one batch.
    await site.send(*works, **IN_ONE_BATCH, **{"compression.type": "zstd"})
    assert "200 new" in (await site.run_once()).out
    offsets = [checkpoint["offsets"][site.input] for checkpoint in await site.checkpoints()]
    assert max(later - earlier for earlier, later in pairwise(offsets)) <= 21  # 8 MiB, and one more.


async def test_a_timestamp_from_the_future_is_not_copied_to_the_output(site):
    site.admin.create(site.input, site.partitions, message_timestamp_after_max_ms=10**9)
    ahead = int(time.time() * 1000) + 2 * 3600 * 1000
    messages = [
        {"value": encoded(work(f"W{number}")), "timestamp": ahead, "partition": 0} for number in range(9)
    ]
    await site.send(*messages, {"value": b"?", "timestamp": ahead})
    await site.run_once()
    feed = (await site.assert_holds([work(f"W{number}") for number in range(9)]))["auto_accept"]
    assert max(message.timestamp for message in feed) <= time.time() * 1000
    assert [letter.header("metacan.error.timestamp") for letter in await site.dead_letters()] == [str(ahead)]
