"""Reads a returned file of any kind, and passes each record to the reader of its format."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Final

import msgspec

from stream_app.errors import Failure
from stream_app.export.answers import GUIDE_SHEET, GUIDE_VERSION, OUR_SHEETS
from stream_app.files.archives import MAX_UNPACKED_BYTES, Unpacker, is_archive
from stream_app.files.items import FileNotice, JsonValue, RisRecord, TableHeader, TableRow, UnreadPart
from stream_app.files.reader import START_LENGTH, FileReader
from stream_app.files.sources import InputFile
from stream_app.records.references import mentions_id
from stream_app.review.imports.asreview import ASReview, is_asreview
from stream_app.review.imports.entries import Defaults, Findings, Timing
from stream_app.review.imports.rayyan import has_rayyans_decisions, is_rayyan, read_rayyan
from stream_app.review.imports.rows import NoHeader, ReturnedColumns, ReturnedRow, returned_table, row_of_ris
from stream_app.review.imports.sheets import Sheet
from stream_app.verdicts.verdict import reviewer_key

_WITHOUT_ANSWERS: Final = (*OUR_SHEETS, "customizations_log.csv")  # The last is Rayyan's.
_VERSION: Final = re.compile(rf"(?m)^{GUIDE_VERSION} ([1-9][0-9]{{0,8}})\b")
_NOT_THE_TOOLS: Final = "The screening tool only passed it on, so import the sheet that it came from."
_OTHER_FORMATS: Final = {
    "EndNote's tagged format": re.compile(r"(?m)^\ufeff?%0 \w"),
    "EndNote's XML format": re.compile(r"<xml>\s*<records>"),
    "BibTeX format": re.compile(r"(?m)^\ufeff?@[A-Za-z]+ ?\{"),
    "PubMed's format": re.compile(r"(?m)^\ufeff?PMID- "),
}
_NO_HEADER: Final = (
    "has no header with a column `key` or `url` and a column named after a question. "
    "If its header is spread over two rows, put it in one"
)


def read_returned(
    path: str, defaults: Defaults, encoding: str | None, warn: Callable[[str], None]
) -> Findings:
    """Read a file, or each file or sheet in it. Raises `Failure` if it cannot be read as a whole."""
    found = Findings(InputFile.at(path).name, defaults, warn)
    unpacker = Unpacker()
    sources = [InputFile.at(path)]
    versions = {}
    if is_archive(path):
        parts = unpacker.unpack(path)
        versions = _guide_versions(parts, unpacker.hidden_sheets)
        sources = [part for part in parts if part.may_be_data and not part.name.endswith(_WITHOUT_ANSWERS)]
    for sheet in unpacker.hidden_sheets:
        if not sheet.endswith(OUR_SHEETS):
            warn(f"Skipped: {sheet} is hidden.")
    for workbook, version in versions.items():
        if version != defaults.guide.version:
            now = f"version {defaults.guide.version} is in force"
            warn(f"{workbook} was made under version {version} of the guide, but {now}.")
    for sentence in unpacker.unread:
        warn(sentence)
    skipped = []
    answers = Counter[str]()  # By file. A workbook's sheets count together.
    bytes_left = MAX_UNPACKED_BYTES  # The parts share this limit.
    for source in sources:
        reader = FileReader(source, encoding, returned_table(defaults.guide))
        found.guide_version = versions.get(source.workbook or "")
        first = len(found.entries)
        try:
            _take_rows(source.name, _rows(source, reader, found, bytes_left), found)
        except NoHeader as problem:
            skipped.append(problem)
            if mentions_id(reader.start):  # It may hold answers, which no other sheet makes up for.
                answers[source.name] = 0
        bytes_left -= reader.text.unpacked_bytes
        entries = found.entries[first:]
        answers[source.workbook or source.name] += sum(len(each.verdict.answers) for each in entries)
    if skipped and len(skipped) == len(sources):
        raise skipped[0]
    for each in skipped:
        warn(f"Skipped: {each}")
    for name in answers or [found.name]:
        if not answers[name]:
            found.lacks_answers = True
            warn(f"No answer was read from {name}.")
    return found


def _guide_versions(parts: Iterable[InputFile], hidden: Mapping[str, Iterable[str]]) -> dict[str, int]:
    """Read the version of the guide in each workbook that still has it, even on a hidden sheet."""
    ending = f"[{GUIDE_SHEET}]"
    texts = {name: "\n".join(cells) for name, cells in hidden.items() if name.endswith(ending)}
    for part in parts:
        if part.workbook and part.name.endswith(ending):
            with part.open() as file:
                texts[part.name] = file.read(START_LENGTH).decode(errors="replace")
    found = {name.removesuffix(ending): _VERSION.search(text) for name, text in texts.items()}
    return {workbook: int(version[1]) for workbook, version in found.items() if version}


def _rows(file: InputFile, reader: FileReader, found: Findings, max_bytes: int) -> Iterator[ReturnedRow]:
    """Yield the rows of a table or of RIS. JSON holds whole verdicts, which are taken at once."""
    _check_format(file, reader, is_member=file.name != found.name)
    for items in reader.batches():
        if reader.text.unpacked_bytes > max_bytes:
            raise Failure(f"{found.name} is over the limit of {MAX_UNPACKED_BYTES // 2**20} MiB.")
        for item in items:
            match item:
                case TableHeader():
                    columns = ReturnedColumns(file, item, found.defaults.guide)
                case TableRow():  # A header comes before any row.
                    yield columns.row_of(item)
                case RisRecord():
                    yield row_of_ris(file, item)
                case JsonValue():
                    _take_json(f"{file.name}:{item.place}", item.data, found)
                case UnreadPart() if reader.text.damage:
                    raise Failure(
                        f"{file.name}:{item.place.line + item.place.extra_lines}: {reader.text.damage}."
                    )
                case UnreadPart():
                    found.refuse(f"{file.name}:{item.place}", item.problem)
                case FileNotice():
                    found.warn(f"{file.name}: {item.value}")


def _check_format(file: InputFile, reader: FileReader, *, is_member: bool) -> None:
    """Raise `NoHeader` if a file is neither a table, RIS nor JSON."""
    if reader.header or reader.is_ris:
        return
    for name, mark in _OTHER_FORMATS.items():
        if mark.search(reader.start):
            raise NoHeader(f"{file.name} is in {name}. Export the records again as CSV or RIS.")
    if not reader.first_line and not reader.text.damage:
        raise NoHeader(f"{file.name} {_NO_HEADER if reader.start.strip() else 'is empty'}.")
    if not reader.first_line and is_member:
        raise NoHeader(f"{file.name}: {reader.text.damage}.")


def _take_rows(name: str, records: Iterable[ReturnedRow], found: Findings) -> None:
    first = len(found.entries)
    sheet = Sheet(name, found)
    asreview = ASReview(name, found)
    is_from_tool = False
    other_answers = Counter[str]()
    for record in records:
        if is_asreview(record, found.defaults):
            asreview.read(record)
            if has_rayyans_decisions(record):
                other_answers["notes"] += 1
        elif is_rayyan(record):
            read_rayyan(record, found)
        else:
            sheet.read(record)
            continue
        is_from_tool = True
        other_answers.update(name for name in record.cells if name in found.defaults.choices and record[name])
    if is_from_tool:
        asreview.finish()
    else:
        sheet.finish()
    for question, count in other_answers.items():
        if not found.ignores(question):
            found.refuse_column(name, question, _NOT_THE_TOOLS, count)
    people = {reviewer_key(entry.verdict.reviewer) for entry in found.entries[first:]}
    if is_from_tool and found.defaults.final and len(people) > 1:
        raise Failure(f"{name} has the decisions of {len(people)} people. --final would make all rulings.")


def _take_json(place: str, data: bytes, found: Findings) -> None:
    try:
        members = msgspec.json.decode(data, type=dict)
    except (ValueError, RecursionError) as error:
        found.refuse(place, f"verdict: {error}")
    else:
        found.add(place, members, Timing.IN_ORDER if members.get("time") is None else Timing.EXACT)
