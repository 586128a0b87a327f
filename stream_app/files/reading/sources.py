"""The records of files and standard input, a chunk at a time."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final

from stream_app.files.reading.forms import recognise
from stream_app.files.reading.json_values import JsonSplitter
from stream_app.files.reading.spans import Notice, Span
from stream_app.files.reading.streams import Damaged, Stream
from stream_app.files.text import STANDARD_INPUT, open_file
from stream_app.records.refusal import Code, Refusal

_BLOCK_BYTES: Final = 2**20


@dataclass(frozen=True)
class Chunk:
    """The records that one read completed."""

    source: str
    spans: list[Span]
    notices: list[Notice]
    bytes_read: int


def read_chunks(files: Sequence[str]) -> Iterator[Chunk]:
    for path in files:
        source = "standard input" if path == STANDARD_INPUT else path
        with open_file(path) as file:
            stream, counted, told = Stream(file, _BLOCK_BYTES), 0, set[Notice]()
            for found in _split(stream, source):
                notices = dict.fromkeys(each for each in found if type(each) is Notice and each not in told)
                spans = [each for each in found if type(each) is Span]
                yield Chunk(source, spans, list(notices), stream.bytes_read - counted)
                told.update(notices)
                counted = stream.bytes_read


def _split(stream: Stream, source: str) -> Iterator[list[Span | Notice]]:
    damage: list[Damaged] = []
    blocks = _until_damaged(stream, damage)
    start, splitter = recognise(blocks, source)
    splitter = splitter or JsonSplitter()  # Which refuses each line, with the cause.
    for block in itertools.chain([start], blocks):
        yield list(splitter.feed(block, final=False))
    if last := list(splitter.feed(b"", final=True)):
        yield last
    for cause in damage:
        problem = Refusal(Code.NOT_JSON, f"{cause}, so the rest of the file cannot be read")
        yield [Span(splitter.line, b"", problem=problem)]


def _until_damaged(stream: Stream, damage: list[Damaged]) -> Iterator[bytes]:
    try:
        yield from stream
    except Damaged as cause:
        damage.append(cause)
