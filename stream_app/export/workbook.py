"""The layout of a workbook in which reviewers answer questions about works."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import BinaryIO, Final
from urllib.parse import quote

from stream_app.export.answers import GUIDE_SHEET, NOTE_COLUMN, spelled
from stream_app.files.rows import AnyRow
from stream_app.files.workbook_writer import DropDown, SheetColumn, Style, WorkbookWriter
from stream_app.guide.model import default_guide
from stream_app.records.vocabulary import QUESTIONS, UNSURE
from stream_app.verdicts.verdict import MAX_NOTE_LENGTH

_WIDTHS: Final = {
    "key": 16,
    "title": 45,
    "abstract": 80,
    "year": 8,
    "journal": 34,
    "doi": 36,
    "url": 38,
    "keywords": 70,
    "language": 8,
    "notes": 90,
    "type": 16,
    "genre": 14,
}
_USUAL_WIDTH: Final = 26
_LONG_LISTS: Final = ("authors", "keywords")
_GUIDE_WIDTHS: Final = {"column": 26, "answer": 28, "meaning": 150}
_NOT_LISTED: Final = f"That is not in the list. The sheet {GUIDE_SHEET} explains the answers."
_ADVICE: Final = (
    "Choose an answer from the list in each shaded cell. An empty cell is no answer.",
    f"Choose {UNSURE} if you have read the work and cannot tell.",
    f"A remark of up to {MAX_NOTE_LENGTH:,} characters can go in the column {NOTE_COLUMN}.",
    "You can sort and filter the rows, and add columns. Keep the column key, and the names in the header.",
)


@contextlib.contextmanager
def workbook_writer(out: BinaryIO, columns: Sequence[str]) -> Iterator[Callable[[AnyRow], object]]:
    """Yield the function that adds a row. A second sheet explains the questions among the columns."""
    with contextlib.closing(WorkbookWriter("Works", [*map(_column, columns)])) as workbook:
        yield workbook.add
        questions = [name for name in columns if name in QUESTIONS]
        if questions and workbook.rows:
            workbook.add_sheet(GUIDE_SHEET, _GUIDE_WIDTHS, _guide(questions))
        workbook.save(out)


def _column(name: str) -> SheetColumn:
    header_width = len(name) + 5  # With the button for filtering.
    width = max(header_width, _WIDTHS.get(name, _USUAL_WIDTH))
    if name in QUESTIONS:
        wording = default_guide().questions[name]
        answers = DropDown([*map(spelled, QUESTIONS[name])], wording.text.en, _NOT_LISTED)
        return SheetColumn(name, width if wording.labels else header_width, is_input=True, drop_down=answers)
    link_of = _doi_link if name == "doi" else str if name == "url" else None
    return SheetColumn(name, width, name not in _LONG_LISTS, link_of, is_input=name == NOTE_COLUMN)


def _doi_link(doi: str) -> str | None:
    return f"https://doi.org/{quote(doi)}" if doi.startswith("10.") else None


def _guide(questions: Iterable[str]) -> Iterator[tuple[Style, Sequence[str | None]]]:
    for advice in _ADVICE:
        yield "fact", (None, None, advice)
    for question in questions:
        wording = default_guide().questions[question]
        title, meaning = wording.text.en, wording.help.en
        labels = {code: each.help.en for code, each in wording.labels.items()}
        yield "fact", ()
        yield "header", (question, None, title)
        yield "fact", (None, None if labels else spelled(True), meaning)
        for label, text in labels.items():
            yield "fact", (None, label, text)
