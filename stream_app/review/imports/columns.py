"""The columns of a sheet that we know, and guesses at what an unknown one was meant to be."""

import difflib
from collections import Counter
from collections.abc import Collection
from typing import Final

from stream_app.export.answers import NOTE_COLUMN, read_answer, squeezed
from stream_app.export.formats import columns_of
from stream_app.records.refusal import MAX_NAME_LENGTH
from stream_app.records.shapes import ROUTE_COLUMNS
from stream_app.records.vocabulary import AXES, HEADS, QUESTIONS, UNSURE, Answer
from stream_app.records.words import plain

# The adjudicator's sheet has these, and no answer is ever read from them.
TO_DECIDE: Final = "to_decide"
THEIR_NOTES: Final = "their_notes"
GIVEN: Final = {question: f"{question}_verdicts" for question in QUESTIONS}

RESULT_PARTS: Final = ("answer", "status", "reviewers", "codex", "gemma")
"""A table of results has a column `QUESTION_PART` for each of these."""

_KNOWN: Final = frozenset(
    {*columns_of(blind=False), *QUESTIONS, *GIVEN.values(), TO_DECIDE, THEIR_NOTES, NOTE_COLUMN}
    | {"id", "work_id", "openalex_id", "reviewer", "note", "synthetic"}
    | {"is_retracted", "has_abstract", *ROUTE_COLUMNS}  # MétaCan's exports have true or false in these.
)
_COMMENTS: Final = ("comment", "remar")  # How headings of free text start, in English and French.
_SIMILAR: Final = 0.75
_MISSPELLED: Final = 0.9
_MOSTLY: Final = 0.8


def is_known(column: str, header: Collection[str]) -> bool:
    """Whether a column is read, or is one that an export wrote."""
    question, _, part = column.rpartition("_")
    return column in _KNOWN or (part in RESULT_PARTS and f"{question}_status" in header)


def similar_question(column: str) -> str | None:
    """The question that a heading resembles, if any."""
    return _closest(column, QUESTIONS, _SIMILAR)


def meant_as(column: str, cells: Counter[str]) -> str | None:
    """Return a hint if a column looks like answers under a wrong heading, and None if it does not."""
    if misspelled := _closest(column, [*QUESTIONS, "reviewer", NOTE_COLUMN], _MISSPELLED):
        return f"Did you mean {misspelled}?"
    if (similar := similar_question(column)) and _answers_in(cells, similar):
        return f"Did you mean {similar}?"
    if column.startswith(_COMMENTS):
        return None
    numbers = {cell for cell in cells if cell.isdigit()}
    is_count = bool(numbers - {"0", "1"}) or cells.keys() == {"1"}  # The latter may number a batch.
    if not is_count and _answers_in(cells, HEADS[0]):
        return "It holds yes or no. If those answer a question, name it after that question."
    axis = next((axis for axis in AXES if len(_answers_in(cells, axis)) > 1), None)
    return axis and f"It holds labels of {axis}, so name it that."


def _closest(column: str, names: Collection[str], cutoff: float) -> str | None:
    spellings = {squeezed(name): name for name in names}
    found = difflib.get_close_matches(
        squeezed(plain(column[:MAX_NAME_LENGTH])), spellings, n=1, cutoff=cutoff
    )
    return spellings[found[0]] if found else None


def _answers_in(cells: Counter[str], question: str) -> set[Answer]:
    """The different answers other than `unsure`, if most of the cells answer this question."""
    answers = set[Answer]()
    allowance = (1 - _MOSTLY) * cells.total()
    for cell, count in cells.items():
        try:
            answers.add(read_answer(question, cell))
        except ValueError:
            allowance -= count
            if allowance < 0:
                return set()
    return answers - {UNSURE}
