import pytest

from tests.support.records import SAMPLES_FILE, encoded, work
from tests.support.waiting import until

DAY_MS = 24 * 3600 * 1000


async def test_missing_topics_are_created_like_the_existing_input(site):
    site.admin.create(site.input, 2, retention_ms=DAY_MS)
    await site.run_once("--partitions", 5)
    partitions = {name: len(topic.partitions) for name, topic in site.admin.topics(site.prefix).items()}
    assert partitions.pop(f"{site.prefix}.policy") == 1
    assert list(partitions.values()) == [2] * 18
    assert site.admin.config(site.input)["retention.ms"] == str(DAY_MS)

    routed = {
        "cleanup.policy": "compact",
        "min.compaction.lag.ms": str(7 * DAY_MS),
        "delete.retention.ms": str(30 * DAY_MS),
    }
    for route in ("review", "auto-accept", "insufficient-payload", "reviewed"):
        assert site.admin.config(f"{site.prefix}.works.{route}").items() >= routed.items()
    kept = {"cleanup.policy": "delete", "retention.ms": "-1", "max.message.bytes": str(2 * 2**20)}
    assert site.admin.config(f"{site.prefix}.works.dead-letter").items() >= kept.items()


@pytest.mark.parametrize(
    ("suffix", "partitions", "config", "message"),
    [
        ("works.review", 2, {"cleanup_policy": "compact"}, "has 2 partitions, but"),
        ("works.forwarding", 1, {}, "has 1 partitions, but"),
        ("works", 3, {"cleanup_policy": "compact"}, "Set cleanup.policy=delete"),
        ("changelog.ledger", 3, {}, "Set cleanup.policy=compact"),
        ("works.review", 3, {"cleanup_policy": "compact,delete"}, "Set cleanup.policy=compact"),
        ("works.dead-letter", 3, {"max_message_bytes": 1000}, "Set max.message.bytes=2097152"),
        ("policy", 1, {"retention_ms": DAY_MS}, "Set retention.ms=-1"),
        ("verdicts", 3, {"retention_ms": DAY_MS}, "Set retention.ms=-1"),
        ("verdicts", 3, {"cleanup_policy": "compact", "retention_ms": -1}, "Set cleanup.policy=delete"),
    ],
)
async def test_a_topic_that_would_break_the_promise_is_reported_and_left_alone(
    site, suffix, partitions, config, message
):
    name = f"{site.prefix}.{suffix}"
    site.admin.create(name, partitions, **config)
    before = site.admin.config(name)
    last_line = (await site.run_once(SAMPLES_FILE, status=1)).err.splitlines()[-1]
    assert last_line.startswith(name)
    assert message in last_line
    assert site.admin.config(name) == before


async def test_more_replicas_than_brokers(site):
    assert "replication factor" in (await site.run_once("--replication", 3, status=1)).err.lower()


async def test_forwarding_is_trimmed_once_read(site):
    worker = await site.worker_without_http()
    await site.send(*({"value": encoded(work(f"W{number}")), "partition": 0} for number in range(30)))
    await site.drained()
    forwarding = site.topic("forwarding")
    ends = site.admin.offsets(forwarding, 3, "latest")
    assert sum(ends.values()) > 10
    await until(lambda: site.admin.offsets(forwarding, 3, "earliest") == ends, "the trim")
    await worker.stop()
    await site.run_once()
    await site.assert_holds([work(f"W{number}") for number in range(30)])
