import asyncio

from aiokafka import TopicPartition

from stream_app.kafka import clients
from stream_app.kafka.connection import Connection
from stream_app.kafka.reading import read_between


async def test_a_client_that_is_cut_short_while_closing_never_cancels_its_caller(site, monkeypatch):
    """On a busy machine the deadline can pass at any turn of the event loop, so each is tried."""
    await site.send({"value": b"only", "partition": 0})
    tp, real_wait = TopicPartition(site.input, 0), asyncio.wait

    async def read():
        return [record.value async for record in read_between(Connection((site.address,)), {tp: 0}, {tp: 1})]

    for turns in range(20):

        async def wait(futures, timeout=None, turns=turns, **options):
            if timeout != clients._STOP_SECONDS:
                return await real_wait(futures, timeout=timeout, **options)
            for _ in range(turns):
                await asyncio.sleep(0)
            return None

        monkeypatch.setattr(asyncio, "wait", wait)
        assert await asyncio.gather(read(), return_exceptions=True) == [[b"only"]]
