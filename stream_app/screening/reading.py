"""Reads a returned file of any kind, and describes it so that a later import can recognise it."""

import hashlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Final, NamedTuple

import msgspec

from stream_app.errors import Failure
from stream_app.export.answers import GUIDE_SHEET
from stream_app.ingest.archives import MAX_UNPACKED_BYTES, Source, Unpacker, is_archive
from stream_app.ingest.formats import refuse_other_formats
from stream_app.ingest.raw import MAX_SCAN_BYTES, RawRecord
from stream_app.ingest.sources import is_pipe, text_of
from stream_app.ingest.text import STANDARD_INPUT, Damaged, lines_of, open_file
from stream_app.review.verdicts import QUESTIONS, reviewer_key
from stream_app.screening.asreview import ASReview, is_asreview
from stream_app.screening.entries import Defaults, Findings, Timing
from stream_app.screening.files import NoHeader, Record, records_in
from stream_app.screening.rayyan import is_rayyan, read_rayyan
from stream_app.screening.sheets import Sheet

_WITHOUT_ANSWERS: Final = (f"[{GUIDE_SHEET}]", "customizations_log.csv")  # The second is Rayyan's.
_DIGEST_BYTES: Final = 8
_BLOCK_BYTES: Final = 2**20


class Origin(msgspec.Struct, frozen=True, gc=False):
    """The file that a verdict was imported from. All but `saved` are digests."""

    content: str
    works: str
    path: str | None = None
    """None for a pipe."""
    saved: int = 0
    """When it was last written, in nanoseconds since 1970."""


class Returned(NamedTuple):
    """A file that has been read."""

    origin: Origin
    found: Findings
    is_workbook: bool


def read_returned(
    path: str, defaults: Defaults, encoding: str | None, warn: Callable[[str], None]
) -> Returned:
    """Read a file, or each file or sheet in it. Raises `Failure` if it cannot be read as a whole."""
    name = "standard input" if path == STANDARD_INPUT else path
    reading, unpacker = _Reading(Findings(name, defaults, warn), encoding), Unpacker()
    is_packed = not is_pipe(path) and is_archive(path)
    parts = unpacker.unpack(path) if is_packed else [Source(path, name)]
    for sheet in unpacker.hidden_sheets:
        warn(f"Skipped: {sheet} is hidden.")
    sources, skipped = (
        [part for part in parts if not (is_packed and part.name.endswith(_WITHOUT_ANSWERS))],
        [],
    )
    for source in sources:
        try:
            reading.read(source)
        except NoHeader as problem:
            skipped.append(problem)
    if skipped and len(skipped) == len(sources):
        raise skipped[0]
    for each in skipped:
        warn(f"Skipped: {each}")
    found = reading.found
    if not found.entries and not found.refused:
        warn(f"{name} has no answers.")
    works = _digest(" ".join(sorted(found.works)).encode())
    if is_pipe(path):
        return Returned(Origin(reading.text.hexdigest(), works), found, is_workbook=False)
    with Path(path).open("rb") as file:
        content = hashlib.file_digest(file, _new_digest).hexdigest()
    origin = Origin(content, works, _digest(os.fsencode(Path(path).resolve())), Path(path).stat().st_mtime_ns)
    return Returned(origin, found, is_workbook=any(source.workbook == path for source in sources))


class _Reading:
    """Hands each record of one file to the reader of its kind."""

    def __init__(self, found: Findings, encoding: str | None) -> None:
        self.found, self._encoding = found, encoding
        self.text = _new_digest()
        self._bytes_left = MAX_UNPACKED_BYTES

    def read(self, source: Source) -> None:
        try:
            with open_file(source.path) as file:
                blocks = self._watched(text_of(source, file, _BLOCK_BYTES, self._encoding))
                start = b"".join(itertools.islice(blocks, 2))
                refuse_other_formats(start, source.name)
                lines = lines_of(itertools.chain(filter(None, [start]), blocks), MAX_SCAN_BYTES)
                self._take(source.name, records_in(source, lines))
        except Damaged as damage:
            raise Failure(f"Cannot read {source.name}: {damage}.") from None

    def _watched(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        for block in blocks:
            self._bytes_left -= len(block)
            if self._bytes_left < 0:
                raise Failure(f"{self.found.name} is over the limit of {MAX_UNPACKED_BYTES // 2**20} MiB.")
            self.text.update(block)
            yield block

    def _take(self, name: str, records: Iterable[Record | RawRecord]) -> None:
        found, first = self.found, len(self.found.entries)
        sheet, asreview = Sheet(name, found), ASReview(name, found)
        is_from_tool = has_other_answers = False
        for record in records:
            if isinstance(record, RawRecord):
                self._take_json(f"{name}:{record.place}", record)
                continue
            found.works.update(record.ids)
            if is_asreview(record, found.defaults.question):
                asreview.read(record)
            elif is_rayyan(record):
                read_rayyan(record, found)
            else:
                sheet.read(record)
                continue
            is_from_tool = True
            has_other_answers |= any(record[question] for question in QUESTIONS.keys() & record.cells)
        if is_from_tool:
            asreview.finish()
        else:
            sheet.finish()
        if has_other_answers:  # They were there before the tool's user saw the file, so may be anyone's.
            found.warn(f"{name} is a screening tool's, so the columns named after questions are not read.")
        people = {reviewer_key(entry.verdict.reviewer) for entry in found.entries[first:]}
        if is_from_tool and found.defaults.final and len(people) > 1:
            raise Failure(
                f"{name} has the decisions of {len(people)} people. --final would make all rulings."
            )

    def _take_json(self, place: str, record: RawRecord) -> None:
        if record.problem:
            self.found.refuse(place, record.problem.message)
            return
        try:
            members = msgspec.json.decode(record.value, type=dict)
        except (ValueError, RecursionError) as error:
            self.found.refuse(place, f"verdict: {error}")
        else:
            self.found.add(place, members, Timing.IN_ORDER if members.get("time") is None else Timing.EXACT)


def _new_digest() -> hashlib.blake2b:
    return hashlib.blake2b(digest_size=_DIGEST_BYTES)


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=_DIGEST_BYTES).hexdigest()
