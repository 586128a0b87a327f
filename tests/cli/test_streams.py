"""A command whose messages or report nobody reads still does its work, and ends with its own status."""

import os
import subprocess

import pytest

from tests.support.commands import PROGRAM, environment
from tests.support.records import SAMPLES_FILE


@pytest.fixture
def unread_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


def started(*arguments, **streams):
    return subprocess.run([*PROGRAM, *map(str, arguments)], env=environment(), timeout=300, **streams)


@pytest.mark.parametrize("form", ["json", "text"])
async def test_records_are_published_though_standard_error_is_closed(site, unread_pipe, form):
    publish = ("publish", SAMPLES_FILE, "--again", *site.flags, "--partitions", 1, "--log-format", form)
    assert started(*publish, stderr=unread_pipe).returncode == 0
    assert started(*publish, preexec_fn=lambda: os.close(2)).returncode == 0
    assert len(await site.read_input()) == 10


def test_an_unread_report_does_not_hide_a_refusal(tmp_path, unread_pipe):
    (bad := tmp_path / "bad.jsonl").write_text('{"id": "W1", "year": "soon"}\n')
    assert started("triage", bad, "--summary", stdout=unread_pipe, stderr=unread_pipe).returncode == 1
