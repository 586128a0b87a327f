"""Answers in a sheet: the words that we write, and the many spellings that people type."""

import contextlib
import re
from typing import Final

from stream_app.files import cells
from stream_app.records.refusal import excerpt
from stream_app.records.vocabulary import AXES, UNSURE, Answer
from stream_app.triage.filters import suggestion

NOTE_COLUMN: Final = "reviewer_note"
GUIDE_SHEET: Final = "Questions"

_UNSURE: Final = frozenset({UNSURE, "notsure", "uncertain", "maybe", "incertain", "peutêtre", "peutetre"})
_INITIALS: Final = {"y": True, "n": False}  # Not o, which may be oui or a zero.
_NOT_OF_A_NAME: Final = re.compile(r"[\W_]+")


def spelled(answer: Answer | None) -> str:
    """Write an answer, or a teacher's label, for a sheet."""
    return ("yes" if answer else "no") if isinstance(answer, bool) else answer or ""


def squeezed(name: str) -> str:
    """Reduce a name to its letters and digits, so that `Study design?` and `studyDesign` are equal."""
    return _NOT_OF_A_NAME.sub("", name).casefold()


_LABELS: Final = {axis: {squeezed(label): label for label in labels} for axis, labels in AXES.items()}


def read_answer(question: str, cell: str) -> Answer:
    """Read what someone typed in a cell that is not empty. Raises ValueError."""
    if not cell.strip("?") or squeezed(cell) in _UNSURE:
        return UNSURE
    if question in AXES:
        if "?" not in cell and (label := _LABELS[question].get(squeezed(cell))):
            return label
        raise ValueError(f"{excerpt(cell)} is not a label. {suggestion(cell.lower(), AXES[question])}")
    word = cell.rstrip(".").lower()
    with contextlib.suppress(ValueError):
        return _INITIALS[word] if word in _INITIALS else cells.boolean(word)
    with contextlib.suppress(ValueError, KeyError):
        return {1.0: True, 0.0: False}[cells.number(word)]
    raise ValueError(f"should be yes, no or {UNSURE}, not {excerpt(cell)}")
