"""The layout of a workbook in which reviewers answer questions about works."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, Final
from urllib.parse import quote

from stream_app.export.answers import GUIDE_SHEET, GUIDE_VERSION, LISTS_SHEET, NOTE_COLUMN, spelled
from stream_app.files.rows import AnyRow
from stream_app.files.workbook_writer import DropDown, SheetColumn, Style, WorkbookWriter
from stream_app.guide.model import Guide, Question, Text
from stream_app.records.vocabulary import UNSURE
from stream_app.triage.wording import words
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
_GUIDE_WIDTHS: Final = {"column / colonne": 28, "answer / réponse": 28, "English": 64, "Français": 64}
_NOT_LISTED: Final = (
    f"That is not in the list. The sheet {GUIDE_SHEET} explains the answers.\n"
    f"Cette réponse n’est pas dans la liste. La feuille {GUIDE_SHEET} explique les réponses."
)
_KEEP_THIS: Final = (
    "Keep this sheet. It tells which version of the guide you followed.",
    "Gardez cette feuille. Elle indique quelle version du guide vous avez suivie.",
)
_ADVICE: Final = (
    (
        "Choose an answer from the list in each shaded cell. An empty cell is no answer.",
        "Choisissez une réponse dans la liste de chaque cellule colorée, où yes signifie oui et no, non. "
        "Une cellule vide n’est pas une réponse.",
    ),
    (
        f"Choose {UNSURE} if you have read the work and cannot tell.",
        f"Choisissez {UNSURE} (incertain) si vous avez lu la publication et ne pouvez pas trancher.",
    ),
    (
        f"A remark of up to {MAX_NOTE_LENGTH:,} characters can go in the column {NOTE_COLUMN}.",
        f"La colonne {NOTE_COLUMN} peut recevoir une remarque d’au plus {MAX_NOTE_LENGTH} caractères.",
    ),
    (
        "You can sort and filter the rows, and add columns. Keep the columns key and title, and the names in "
        "the header.",
        "Vous pouvez trier et filtrer les lignes, et ajouter des colonnes. Gardez les colonnes key et title, "
        "et les noms de l’en-tête.",
    ),
)


@contextlib.contextmanager
def workbook_writer(
    out: BinaryIO, columns: Sequence[str], guide: Guide | None
) -> Iterator[Callable[[AnyRow], object]]:
    """Yield the function that adds a row. A second sheet has the guide to the questions among the columns."""
    asked = {name: guide.questions[name] for name in columns if guide and name in guide.questions}
    layout = [_column(name, asked.get(name)) for name in columns]
    with contextlib.closing(WorkbookWriter("Works", layout)) as workbook:
        yield workbook.add
        if guide and asked and workbook.rows:
            workbook.add_sheet(GUIDE_SHEET, _GUIDE_WIDTHS, _guide_rows(Guide(guide.version, asked)))
        workbook.save(out, LISTS_SHEET)


def _column(name: str, question: Question | None) -> SheetColumn:
    header_width = len(name) + 5  # With the button for filtering.
    width = max(header_width, _WIDTHS.get(name, _USUAL_WIDTH))
    if question:
        prompts = [*dict.fromkeys(_both(question.text, words(name)))]
        answers = DropDown([*map(spelled, question.answers)], prompts, _NOT_LISTED)
        width = max(width, *map(len, question.labels)) if question.labels else header_width
        return SheetColumn(name, width, is_input=True, drop_down=answers)
    link_of = _doi_link if name == "doi" else str if name == "url" else None
    return SheetColumn(name, width, name not in _LONG_LISTS, link_of, is_input=name == NOTE_COLUMN)


def _doi_link(doi: str) -> str | None:
    return f"https://doi.org/{quote(doi)}" if doi.startswith("10.") else None


def _guide_rows(guide: Guide) -> Iterator[tuple[Style, Sequence[str]]]:
    """Lay the guide out with both languages side by side, since we do not know who will read it."""
    yield "fact", (f"{GUIDE_VERSION} {guide.version}", "", *_KEEP_THIS)
    for advice in _ADVICE:
        yield "fact", ("", "", *advice)
    for name, question in guide.questions.items():
        yield "fact", ()
        yield "header", (name, "", *_both(question.text, words(name)))
        if any(helps := _both(question.help)):
            yield "fact", ("", "" if question.labels else "yes / no", *helps)
        for code, label in question.labels.items():
            parts = zip(_both(label.text, words(code)), _both(label.help), strict=True)
            yield "fact", ("", code, *("\n".join(filter(None, each)) for each in parts))


def _both(text: Text, fallback: str = "") -> tuple[str, str]:
    """Give a text in English and in French. Each stands in for the other."""
    return text.en or text.fr or fallback, text.fr or text.en or fallback
