from aiokafka import errors

from stream_app.kafka.cluster import connect
from stream_app.kafka.connection import Connection
from tests.support.waiting import until


async def test_changing_a_setting_keeps_the_others(site):
    site.admin.create(site.input, 1, max_message_bytes=20_000)
    async with connect(Connection((site.address,))) as cluster:
        assert await cluster.alter(site.input, {"retention.ms": "5"}) is None
        refusal = await cluster.alter(site.input, {"retention.ms": "soon"})
    assert isinstance(refusal, errors.InvalidConfigurationError)
    await until(lambda: site.admin.config(site.input)["retention.ms"] == "5", "the new setting")
    assert site.admin.config(site.input)["max.message.bytes"] == "20000"
