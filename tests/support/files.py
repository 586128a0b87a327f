"""What the readers find in some text, which arrives `size` bytes at a time."""

import itertools
import json

import pytest

from stream_app.harvests.formats import recognise
from stream_app.harvests.json_files import JsonSplitter
from stream_app.harvests.raw import RawRecord
from stream_app.records.parsing import parse_record
from stream_app.records.refusal import Refusal


def _found_in(text, size):
    data = text if isinstance(text, bytes) else text.encode()
    blocks = (data[at : at + size] for at in range(0, len(data), size))
    start, splitter = recognise(blocks, "file")
    splitter = splitter or JsonSplitter()
    for block in itertools.chain([start], blocks):
        yield from splitter.feed(block, final=False)
    yield from splitter.feed(b"", final=True)


def raw_records_in(text, size=10**9):
    return [each for each in _found_in(text, size) if isinstance(each, RawRecord)]


def warnings_in(text, size=10**9):
    return list(dict.fromkeys(each for each in _found_in(text, size) if isinstance(each, str)))


def _refusal_of(raw):
    try:
        raw.parse()
    except Refusal as refusal:
        with pytest.raises(Refusal):  # Or the worker would accept what the reader refused.
            parse_record(raw.value)
        return refusal
    return None


def records_in(text, size=10**9):
    return [json.loads(raw.value) for raw in raw_records_in(text, size) if not _refusal_of(raw)]


def refusals_in(text, size=10**9):
    refusals = ((raw, _refusal_of(raw)) for raw in raw_records_in(text, size))
    return [f"{raw.place}: {refusal.code}: {refusal.message}" for raw, refusal in refusals if refusal]
