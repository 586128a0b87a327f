"""Reads a returned file of any kind, and hands each record to the reader of its format."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Final

import msgspec

from stream_app.errors import Failure
from stream_app.export.answers import GUIDE_SHEET
from stream_app.files.archives import MAX_UNPACKED_BYTES, Unpacker
from stream_app.files.items import FileNotice, JsonValue, RisRecord, TableHeader, TableRow, UnreadPart
from stream_app.files.reader import FileReader
from stream_app.files.sources import InputFile
from stream_app.review.imports.asreview import ASReview, is_asreview
from stream_app.review.imports.entries import Defaults, Findings, Timing
from stream_app.review.imports.rayyan import is_rayyan, read_rayyan
from stream_app.review.imports.rows import (
    RETURNED_TABLE,
    NoHeader,
    ReturnedRow,
    column_names,
    row_of_ris,
    row_of_table,
)
from stream_app.review.imports.sheets import Sheet
from stream_app.verdicts.verdict import QUESTIONS, reviewer_key

_WITHOUT_ANSWERS: Final = (f"[{GUIDE_SHEET}]", "customizations_log.csv")  # The second is Rayyan's.
_NOT_THE_TOOLS: Final = "The screening tool only passed it on, so import the sheet that it came from."


def read_returned(
    path: str, defaults: Defaults, encoding: str | None, warn: Callable[[str], None]
) -> Findings:
    """Read a file, or each file or sheet in it. Raises `Failure` if it cannot be read as a whole."""
    found = Findings(InputFile.at(path).name, defaults, warn)
    reading = _ReturnedFile(found, encoding)
    unpacker = Unpacker()
    sources = [
        part
        for part in unpacker.data_files(path)
        if not part.name.endswith(_WITHOUT_ANSWERS) or part.path == path
    ]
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


class _ReturnedFile:
    """Reads the parts of one file, which share a limit on their size."""

    def __init__(self, found: Findings, encoding: str | None) -> None:
        self._found = found
        self._encoding = encoding
        self._bytes_left = MAX_UNPACKED_BYTES

    def read(self, file: InputFile) -> None:
        """Add a part's answers to the findings. Raises `NoHeader` if it has none, or another `Failure`."""
        reader = FileReader(file, self._encoding, RETURNED_TABLE)
        if not reader.first_line and not reader.damage:
            lack = "has no header with a column `key` or `url` and a column named after a question"
            raise NoHeader(f"{file.name} {lack if reader.start.strip() else 'is empty'}.")
        self._take_rows(file.name, self._rows(file, reader))
        self._bytes_left -= reader.text.unpacked_bytes

    def _rows(self, file: InputFile, reader: FileReader) -> Iterator[ReturnedRow]:
        """Yield the rows of a table or of RIS. JSON holds whole verdicts, which are taken at once."""
        found = self._found
        names: list[str] = []
        for items in reader.batches():
            if reader.damage:
                raise Failure(f"{file.name}:{reader.lines_read + 1}: {reader.damage}.")
            if reader.text.unpacked_bytes > self._bytes_left:
                raise Failure(f"{found.name} is over the limit of {MAX_UNPACKED_BYTES // 2**20} MiB.")
            for item in items:
                match item:
                    case TableHeader():
                        names = column_names(file, item)
                    case TableRow():
                        yield row_of_table(file, item, names)
                    case RisRecord():
                        yield row_of_ris(file, item)
                    case JsonValue():
                        self._take_json(f"{file.name}:{item.place}", item.data)
                    case UnreadPart():
                        found.refuse(f"{file.name}:{item.place}", item.problem)
                    case FileNotice():
                        found.warn(f"{file.name}: {item.value}")

    def _take_rows(self, name: str, records: Iterable[ReturnedRow]) -> None:
        found = self._found
        first = len(found.entries)
        sheet = Sheet(name, found)
        asreview = ASReview(name, found)
        is_from_tool = False
        other_answers = Counter[str]()
        for record in records:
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

    def _take_json(self, place: str, data: bytes) -> None:
        try:
            members = msgspec.json.decode(data, type=dict)
        except (ValueError, RecursionError) as error:
            self._found.refuse(place, f"verdict: {error}")
        else:
            self._found.add(place, members, Timing.IN_ORDER if members.get("time") is None else Timing.EXACT)
