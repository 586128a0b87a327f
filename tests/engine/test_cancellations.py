"""Cancellations that nobody asked for, which aiokafka sometimes lets escape."""

import asyncio

import pytest

from stream_app.engine.faults import FaultPoint, armed
from tests.engine.two_agents import real_app, serving
from tests.support.records import SAMPLES
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def disarm():
    yield
    armed.clear()


def cancel_once(point, when):
    """As when a future inside aiokafka is cancelled while we wait on it."""

    def cancel(detail):
        if when(detail):
            del armed[point]
            raise asyncio.CancelledError

    armed[point] = cancel


def with_a_cancelled_restore():
    cancel_once(FaultPoint.BEFORE_RESTORE, lambda group: not group.endswith(".verdicts"))


def with_a_cancelled_send():
    cancel_once(FaultPoint.BEFORE_SEND, lambda topic: topic.endswith(".review"))


def with_a_cancelled_last_report():
    """A partition fails, and then a stray cancellation strikes while its assignment is being wound up."""

    def fail(transaction):
        if transaction.rows.get("ledger"):
            del armed[FaultPoint.BEFORE_TRANSACTION]
            cancel_once(FaultPoint.BEFORE_REPORT, lambda offsets: any(".works" in tp.topic for tp in offsets))
            raise ConnectionResetError

    armed[FaultPoint.BEFORE_TRANSACTION] = fail


@pytest.mark.parametrize(
    "arm", [with_a_cancelled_restore, with_a_cancelled_send, with_a_cancelled_last_report]
)
async def test_a_stray_cancellation_is_retried(site, caplog, arm):
    async def has_counted_all():
        return (await site.stats())["works"] == len(SAMPLES)

    await site.send(*SAMPLES.values(), partitioner="murmur2")
    arm()
    async with real_app(site.address, site.prefix, site.data_dir) as app, serving(app):
        await until(lambda: "gave up on a request. Trying again." in caplog.text, "the retry")
        await until(has_counted_all, "the works")
    await site.assert_holds(list(SAMPLES.values()))
