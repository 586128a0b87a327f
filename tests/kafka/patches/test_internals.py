"""The check at import that aiokafka has the internals that the patches use."""

import re
import sys

import pytest

from tests.support.commands import run


@pytest.mark.parametrize(
    ("removal", "name"),
    [
        ("del fetcher.Fetcher._create_fetch_waiter", "consumer.fetcher.Fetcher._create_fetch_waiter"),
        ("fetcher.Fetcher.__init__ = lambda self: None", "consumer.fetcher.Fetcher._prefetch_backoff"),
        ("sys.modules['aiokafka.codec'] = None", "codec.snappy_decode"),
    ],
    ids=["a method", "an attribute", "a module"],
)
def test_a_missing_internal_stops_the_command_at_import_with_one_line(removal, name):
    script = f"import sys; from aiokafka.consumer import fetcher; {removal}; "
    script += "from stream_app.__main__ import main; main()"
    [line] = run("--version", program=(sys.executable, "-c", script), status=1).err.splitlines()
    assert re.fullmatch(rf"aiokafka [\d.]+ lacks .*{name}.*Install metacan-stream again.*", line)
