"""Answers in a sheet: the words that we write, and the many spellings that people type."""

import contextlib
import functools
import re
from typing import Final

from stream_app.files import cells
from stream_app.guide.model import Question
from stream_app.records.refusal import excerpt
from stream_app.records.vocabulary import UNSURE, Answer
from stream_app.records.words import plain
from stream_app.triage.filters import suggestion

NOTE_COLUMN: Final = "reviewer_note"
GUIDE_SHEET: Final = "Questions"
LISTS_SHEET: Final = "Drop-down lists"
OUR_SHEETS: Final = (f"[{GUIDE_SHEET}]", f"[{LISTS_SHEET}]")
"""How the names of a workbook's sheets without works end, once it is unpacked."""
GUIDE_VERSION: Final = "guide version"
"""With a number after it, this is the first cell below the header of the `GUIDE_SHEET`."""
EMPTY_CELLS: Final = cells.MISSING | {"NULL", "null"}

_UNSURE: Final = frozenset({UNSURE, "notsure", "uncertain", "maybe", "incertain", "peutêtre", "peutetre"})
_INITIALS: Final = {"y": True, "n": False}  # Not o, which may be oui or a zero.
_NOT_OF_A_NAME: Final = re.compile(r"[\W_]+")
_CACHED_TEXTS: Final = 1024


def spelled(answer: Answer | None) -> str:
    """Write an answer, or a teacher's label, for a sheet."""
    return ("yes" if answer else "no") if isinstance(answer, bool) else answer or ""


def squeezed(name: str) -> str:
    """Reduce a name to its letters and digits, so that `Study design?` and `studyDesign` are equal."""
    return _NOT_OF_A_NAME.sub("", name).casefold()


def label_clash(label: str) -> str | None:
    """Say why a sheet could not give this label as an answer, or return None if it can."""
    if squeezed(label) in _UNSURE:
        return f"sheets read it as {UNSURE}"
    return "sheets read it as an empty cell" if squeezed(label) in map(squeezed, EMPTY_CELLS) else None


def read_answer(question: Question, cell: str) -> Answer:
    """Read what someone typed in a cell that is not empty. Raises ValueError."""
    if question.labels:
        return cell if cell in question.answers else _label_in(question, cell)
    if _is_unsure(cell):
        return UNSURE
    word = cell.rstrip(".").lower()
    with contextlib.suppress(ValueError):
        return _INITIALS[word] if word in _INITIALS else cells.boolean(word)
    with contextlib.suppress(ValueError, KeyError):
        return {1.0: True, 0.0: False}[cells.number(word)]
    raise ValueError(f"should be yes, no or {UNSURE}, not {excerpt(cell)}")


def _label_in(question: Question, cell: str) -> str:
    """Find the one label of which a cell spells the code, or has the text in either language."""
    code, text = _spellings(cell)
    meant = [
        name
        for name, label in question.labels.items()
        if code == _spellings(name)[0] or text in (_spellings(label.text.en)[1], _spellings(label.text.fr)[1])
    ]
    meant += [UNSURE] * _is_unsure(cell)
    if len(meant) > 1:
        raise ValueError(f"{excerpt(cell)} may mean {' or '.join(meant)}. Write one of those")
    if not meant:
        raise ValueError(f"{excerpt(cell)} is not a label. {suggestion(cell.lower(), question.labels)}")
    return meant[0]


@functools.lru_cache(_CACHED_TEXTS)
def _spellings(text: str) -> tuple[str | float | None, str]:
    """Give the forms in which text is compared with a label's code, and with its text."""
    words = " ".join(plain(text).split()) or text
    with contextlib.suppress(ValueError):
        return cells.number(text), words  # A spreadsheet may save 1 as 1.0, which is not 10.
    return None if "?" in text else squeezed(text), words


def _is_unsure(cell: str) -> bool:
    return not cell.strip("?") or squeezed(cell) in _UNSURE
