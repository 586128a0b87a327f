import asyncio
import json

import pytest
from aiohttp.test_utils import make_mocked_request

from stream_app.web.replies import errors_as_json


async def test_a_stray_cancellation_in_a_handler_is_answered_with_503():
    async def handler(request):
        future = asyncio.Future()
        future.cancel()
        await future

    reply = await errors_as_json(make_mocked_request("GET", "/"), handler)
    assert reply.status == 503
    assert json.loads(reply.body) == {"error": "A Kafka client gave up on a request."}


async def test_a_request_whose_client_has_left_is_still_cancelled():
    async def handler(request):
        asyncio.current_task().cancel()
        await asyncio.Future()

    with pytest.raises(asyncio.CancelledError):
        await asyncio.create_task(errors_as_json(make_mocked_request("GET", "/"), handler))
