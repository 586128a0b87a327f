"""The client, against a local server."""

import asyncio
import json
import logging
import traceback

import pytest
from aiohttp import web
from pydantic import SecretStr

from stream_app.clock import Clock
from stream_app.errors import Failure
from stream_app.review.abstracts.openalex import (
    MAX_ABSTRACT_LENGTH,
    NoAnswer,
    OpenAlexSettings,
    OpenAlexWork,
    connect,
    read_work,
)
from tests.review.abstracts.openalex_server import inverted, serving

KEY = "s3cret-k3y"


def client_of(server, key=None, path=""):
    return connect(
        OpenAlexSettings(server.url + path, key and SecretStr(key), answer_seconds=30, pauses=(0, 0)), Clock()
    )


@pytest.mark.parametrize(
    ("index", "text"),
    [
        (inverted("to be or not to be, é 日本"), "to be or not to be, é 日本"),
        ({"last": [2**62], "first": [0]}, "first last"),
        ({"b": [0], "a": [0], "unplaced": []}, "a b"),
        ({"x" * MAX_ABSTRACT_LENGTH: [0]}, "x" * MAX_ABSTRACT_LENGTH),
        (None, None),
        ({}, None),
        ({" ": [0]}, None),
    ],
    ids=range(7),
)
def test_an_index_becomes_text(index, text):
    assert read_work(json.dumps({"id": "W1", "abstract_inverted_index": index}).encode()) == OpenAlexWork(
        "W1", text
    )


def test_a_work_that_is_not_as_documented_is_unusable_and_not_one_without_an_abstract():
    indexes = [{"a": [-1]}, {"a": [0.5]}, {"a": ["0"]}, {"a": 0}, "text", [], {"\ud800": [0]}]
    indexes += [{"x" * (MAX_ABSTRACT_LENGTH + 1): [0]}, {"x" * 100_000: [0] * 100_000}]
    works = [{"id": "W1", "abstract_inverted_index": index} for index in indexes]
    works += [{"id": "W1"}, {"id": "A1", "abstract_inverted_index": None}, None]
    replies = [json.dumps(each).encode() for each in works] + [b"<html>", b"\xff", b'{"x":' + b"[" * 100_000]
    assert [read_work(reply) for reply in replies] == [None] * len(replies)


def test_the_default_address_and_what_is_no_address_or_key():
    assert OpenAlexSettings().url == "https://api.openalex.org"
    tails = [f"?api_key={KEY}", "#x", ":0", ":port", "/a b", "/" + "x" * 500]
    for url in ["", "127.0.0.1", f"http://u:{KEY}@127.0.0.1", *(f"http://127.0.0.1{tail}" for tail in tails)]:
        with pytest.raises(ValueError, match="--openalex-url") as raised:
            OpenAlexSettings(url)
        assert KEY not in str(raised.value)
    with pytest.raises(ValueError, match="--openalex-key"):
        OpenAlexSettings(key=SecretStr(f"{KEY}\r\nHost: x"))
    assert OpenAlexSettings("http://mirror.invalid").key is None
    with pytest.raises(ValueError, match="would send the key unencrypted"):
        OpenAlexSettings("http://mirror.invalid", SecretStr(KEY))


async def test_a_list_fits_the_longest_url_and_leaves_out_what_is_unusable_or_was_not_asked(openalex):
    ids = [f"W{10**29 + number}" for number in range(100)]
    openalex.works = dict.fromkeys(ids, inverted("some text")) | {ids[0]: {"a": [-1]}}
    async with client_of(openalex, path="/" + "x" * (499 - len(openalex.url))) as client:
        assert await client.list_works(ids) == {each: OpenAlexWork(each, "some text") for each in ids[1:]}
        openalex.mishaps += [web.json_response({"results": [{"id": "W2", "abstract_inverted_index": None}]})]
        assert await client.list_works(["W1"]) == {}
        openalex.mishaps += [web.Response(body=b" " * 2**25)]
        assert await client.list_works(ids) == {}


async def test_a_merge_is_followed_by_its_id_and_never_to_its_host(openalex):
    async with serving() as other, client_of(openalex, KEY) as client:
        openalex.key, openalex.works = KEY, {"W3": inverted("kept text")}
        openalex.merged = {"W1": f"{other.url}/works/W2?select=id", "W2": "/works/W3"}
        openalex.merged |= {"W5": "/works/W5", "W6": f"{other.url}/login", "W7": "/works/W4"}
        found = [await client.get_work(each) for each in ("W1", "W4", "W5", "W6", "W7")]
        assert found == [
            OpenAlexWork("W3", "kept text"),
            NoAnswer.UNKNOWN,
            *[NoAnswer.UNUSABLE] * 2,
            NoAnswer.UNKNOWN,
        ]
        openalex.mishaps += [web.Response(status=301, headers={"Location": f"{other.url}/works"})]
        with pytest.raises(Failure, match="HTTP 301"):
            await client.list_works(["W3"])
        assert other.requests == []
    assert not any(KEY in str(request.url) for request in openalex.requests)


async def test_a_work_that_is_gone_is_asked_for_by_its_doi(openalex):
    doi = "10.1002/(sici)1:2<3::a>3.0.co;2-#?%2F+é"
    openalex.works, openalex.dois = {"W2": inverted("kept text")}, {doi: "W2"}
    async with client_of(openalex) as client:
        assert await client.get_work("W1", doi) == OpenAlexWork("W2", "kept text")
        assert await client.get_work("W1", "10.1/unknown") is NoAnswer.UNKNOWN
        openalex.mishaps += [None, web.Response(status=403)]
        assert await client.get_work("W1", "10.1/a,b") is NoAnswer.UNKNOWN
        assert await client.get_work("W1", "10.1/../W2") is NoAnswer.UNKNOWN
        assert openalex.requests[-1].path == "/works/W1"


@pytest.mark.parametrize(("key", "rate"), [(None, 10), (KEY, 30)])
async def test_calls_keep_to_the_rate(openalex, key, rate):
    openalex.key, openalex.per_second = key, rate
    async with client_of(openalex, key) as client:
        for _ in range(rate + 1):
            await client.get_work("W1")
    assert (len(openalex.requests), openalex.refused) == (rate + 1, 0)


async def test_netrc_is_not_sent(openalex, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login anonymous password private\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    async with client_of(openalex) as client:
        await client.list_works(["W1"])
    assert "Authorization" not in openalex.requests[0].headers


def replying(status, **headers):
    async def reply(request):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return web.Response(status=status, reason=KEY, text=KEY, headers=named)

    return reply


async def hanging_up(request):
    request.transport.write(f"not HTTP {KEY}\r\n\r\n".encode())
    request.transport.close()
    return web.Response()


@pytest.mark.parametrize(
    ("mishap", "message", "is_retried"),
    [
        (replying(503), "HTTP 503. Run the same command later", True),
        (replying(429, X_RateLimit_Remaining="9", X_RateLimit_Reset="7200"), "too many requests", True),
        (replying(429, X_RateLimit_Remaining="0", Retry_After="0.01"), "too many requests", True),
        (replying(429, Retry_After="nan"), "too many requests", True),
        (hanging_up, "cannot be reached", True),
        (
            replying(429, X_RateLimit_Remaining="0.0", X_RateLimit_Reset="7200"),
            "spent.* after 2.* UTC",
            False,
        ),
        (replying(429, X_RateLimit_Remaining="0", X_RateLimit_Reset="1e99"), "spent.* tomorrow", False),
        (replying(429, Retry_After="3600"), "budget at OpenAlex is spent", False),
        (replying(403), "Check --openalex-key", False),
        (replying(404), "HTTP 404. Check --openalex-url", False),
        (replying(200), "something other than a list", False),
    ],
)
async def test_a_failure_is_named_without_the_key(openalex, caplog, mishap, message, is_retried):
    caplog.set_level(logging.DEBUG, "stream_app")
    openalex.key, openalex.works = KEY, {"W1": None}
    async with client_of(openalex, KEY) as client:
        if is_retried:
            openalex.mishaps += [mishap] * 2
            assert await client.list_works(["W1"]) == {"W1": OpenAlexWork("W1", None)}
        openalex.mishaps += [mishap] * (9 if is_retried else 1)
        with pytest.raises(Failure, match=message) as raised:
            await client.list_works(["W1"])
    assert KEY not in "".join(traceback.format_exception(raised.value)) + caplog.text


async def test_a_silent_server_is_given_up_on(openalex):
    openalex.mishaps += [lambda request: asyncio.Future()] * 2
    async with connect(OpenAlexSettings(openalex.url, answer_seconds=0.05, pauses=[0]), Clock()) as client:
        with pytest.raises(Failure, match=r"did not answer in 0\.05 s"):
            await client.get_work("W1")


async def test_a_proxy_is_used_unless_it_is_exempted_or_could_read_the_key(openalex, monkeypatch):
    async with serving() as proxy:

        async def asked(key=None):
            openalex.key = key
            async with client_of(openalex, key) as client:
                await client.list_works(["W1"])
            return len(proxy.requests), len(openalex.requests)

        monkeypatch.setenv("http_proxy", proxy.url.removeprefix("http://"))
        assert await asked() == (1, 0)
        assert await asked(KEY) == (1, 1)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert await asked() == (1, 2)

        monkeypatch.delenv("no_proxy")
        monkeypatch.setenv("https_proxy", proxy.url)
        proxy.mishaps += [replying(403)]
        async with connect(
            OpenAlexSettings(openalex.url.replace("http", "https"), SecretStr(KEY), pauses=()), Clock()
        ) as client:
            with pytest.raises(Failure, match="ClientHttpProxyError"):
                await client.list_works(["W1"])
        assert proxy.requests[-1].method == "CONNECT"
        assert KEY not in str(proxy.requests[-1].raw_headers)
