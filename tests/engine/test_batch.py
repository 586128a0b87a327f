from stream_app.engine.batch import Batch, Transaction
from stream_app.messages import KafkaRecord


async def test_slices_keep_the_order_and_large_messages_come_one_at_a_time():
    sizes = [10] * 64 + [500_000] * 3 + [0] * 61 + [10] * 5
    records = [KafkaRecord("works", 0, at, 0, None, b"x" * size or None, ()) for at, size in enumerate(sizes)]
    batch = Batch("group", records, Transaction(0, None, {}, {}, {}), None)
    slices = [some async for some in batch.slices()]
    assert [record for some in slices for record in some] == records
    assert list(map(len, slices)) == [64, *[1] * 64, 5]
