"""Reads a returned file of any kind, and hands each record to the reader of its format."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Final

import msgspec

from stream_app.errors import Failure
from stream_app.export.answers import GUIDE_SHEET
from stream_app.files.archives import MAX_UNPACKED_BYTES, Source, Unpacker, is_archive
from stream_app.files.text import STANDARD_INPUT, Damaged, lines_of, open_file
from stream_app.harvests.formats import refuse_other_formats
from stream_app.harvests.raw import BLOCK_BYTES, MAX_SCAN_BYTES, RawRecord
from stream_app.harvests.sources import is_pipe, text_of
from stream_app.review.imports.asreview import ASReview, is_asreview
from stream_app.review.imports.entries import Defaults, Findings, Timing
from stream_app.review.imports.files import NoHeader, Record, records_in
from stream_app.review.imports.rayyan import is_rayyan, read_rayyan
from stream_app.review.imports.sheets import Sheet
from stream_app.verdicts.verdict import QUESTIONS, reviewer_key

_WITHOUT_ANSWERS: Final = (f"[{GUIDE_SHEET}]", "customizations_log.csv")  # The second is Rayyan's.
_NOT_THE_TOOLS: Final = "The screening tool only passed it on, so import the sheet that it came from."


def read_returned(
    path: str, defaults: Defaults, encoding: str | None, warn: Callable[[str], None]
) -> Findings:
    """Read a file, or each file or sheet in it. Raises `Failure` if it cannot be read as a whole."""
    found = Findings("standard input" if path == STANDARD_INPUT else path, defaults, warn)
    reading, unpacker = _Reading(found, encoding), Unpacker()
    sources = [Source(path, found.name)]
    if not is_pipe(path) and is_archive(path):
        sources = [part for part in unpacker.unpack(path) if not part.name.endswith(_WITHOUT_ANSWERS)]
    for sheet in unpacker.hidden_sheets:
        warn(f"Skipped: {sheet} is hidden.")
    skipped = []
    for source in sources:
        try:
            reading.read(source)
        except NoHeader as problem:
            skipped.append(problem)
    if skipped and len(skipped) == len(sources):
        raise skipped[0]
    for each in skipped:
        warn(f"Skipped: {each}")
    if not found.entries and not found.refused:
        warn(f"{found.name} has no answers.")
    return found


class _Reading:
    """One reading of a file, whose parts share a limit on their size."""

    def __init__(self, found: Findings, encoding: str | None) -> None:
        self._found, self._encoding = found, encoding
        self._bytes_left = MAX_UNPACKED_BYTES

    def read(self, source: Source) -> None:
        try:
            with open_file(source.path) as file:
                blocks = self._limited(text_of(source, file, BLOCK_BYTES, self._encoding))
                start = b"".join(itertools.islice(blocks, 2))
                refuse_other_formats(start, source.name)
                lines = lines_of(itertools.chain(filter(None, [start]), blocks), MAX_SCAN_BYTES)
                self._take(source.name, records_in(source, lines))
        except Damaged as damage:
            raise Failure(f"Cannot read {source.name}: {damage}.") from None

    def _limited(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        for block in blocks:
            self._bytes_left -= len(block)
            if self._bytes_left < 0:
                raise Failure(f"{self._found.name} is over the limit of {MAX_UNPACKED_BYTES // 2**20} MiB.")
            yield block

    def _take(self, name: str, records: Iterable[Record | RawRecord]) -> None:
        found, first = self._found, len(self._found.entries)
        sheet, asreview = Sheet(name, found), ASReview(name, found)
        is_from_tool = False
        other_answers = Counter[str]()
        for record in records:
            if isinstance(record, RawRecord):
                self._take_json(f"{name}:{record.place}", record)
                continue
            if is_asreview(record, found.defaults.question):
                asreview.read(record)
            elif is_rayyan(record):
                read_rayyan(record, found)
            else:
                sheet.read(record)
                continue
            is_from_tool = True
            other_answers.update(name for name in record.cells if name in QUESTIONS and record[name])
        if is_from_tool:
            asreview.finish()
        else:
            sheet.finish()
        for question, count in other_answers.items():
            if not found.ignores(question):
                found.refuse_column(name, question, _NOT_THE_TOOLS, count)
        people = {reviewer_key(entry.verdict.reviewer) for entry in found.entries[first:]}
        if is_from_tool and found.defaults.final and len(people) > 1:
            raise Failure(
                f"{name} has the decisions of {len(people)} people. --final would make all rulings."
            )

    def _take_json(self, place: str, record: RawRecord) -> None:
        if record.problem:
            self._found.refuse(place, record.problem.message)
            return
        try:
            members = msgspec.json.decode(record.value, type=dict)
        except (ValueError, RecursionError) as error:
            self._found.refuse(place, f"verdict: {error}")
        else:
            self._found.add(place, members, Timing.IN_ORDER if members.get("time") is None else Timing.EXACT)
