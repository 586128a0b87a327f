"""What the readers find in some text, which arrives `size` bytes at a time."""

import itertools
import json

from stream_app.ingest.files import recognise
from stream_app.ingest.json_files import JsonSplitter
from stream_app.ingest.shapes import Notice, Span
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


def spans_in(text, size=10**9):
    return [each for each in _found_in(text, size) if isinstance(each, Span)]


def notices_in(text, size=10**9):
    return list(dict.fromkeys(each for each in _found_in(text, size) if isinstance(each, Notice)))


def _refusal_of(span):
    try:
        parse_record(span.value)
    except Refusal as refusal:
        return span.problem or refusal
    assert not span.problem, "The worker would accept what the reader refused."
    return None


def records_in(text, size=10**9):
    return [json.loads(span.value) for span in spans_in(text, size) if not _refusal_of(span)]


def refusals_in(text, size=10**9):
    refusals = ((span, _refusal_of(span)) for span in spans_in(text, size))
    return [f"{span.place}: {refusal.code}: {refusal.message}" for span, refusal in refusals if refusal]
