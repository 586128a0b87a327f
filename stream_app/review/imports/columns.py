"""The columns of a sheet that we know, and guesses at what an unknown one was meant to be."""

import difflib
import re
from collections import Counter
from collections.abc import Collection
from typing import Final

from stream_app.export.answers import NOTE_COLUMN, read_answer, squeezed
from stream_app.export.earlier import ID_COLUMNS
from stream_app.export.formats import columns_of
from stream_app.guide.model import Guide, Question
from stream_app.labels.rows import FACTS, source_column
from stream_app.records.refusal import MAX_NAME_LENGTH
from stream_app.records.shapes import ROUTE_COLUMNS
from stream_app.records.vocabulary import QUESTIONS, UNSURE, Answer
from stream_app.records.words import plain

# The adjudicator's sheet has these, and no answer is ever read from them.
TO_DECIDE: Final = "to_decide"
THEIR_NOTES: Final = "their_notes"
GIVEN: Final = "_verdicts"  # After the name of a question.

# No column of results is named after a question alone, so that they cannot be imported as someone's answers.
OF_A_WORK: Final = ("key", "title", "year", "doi", "url", "route", "status", "synthetic")
OF_AN_ANSWER: Final = (
    *("key", "title", "reviewer", "final", "question", "answer", "codex", "gemma", "time", "note"),
    *("synthetic", "guide", "excluded", "retitled"),
)
RESULT_PARTS: Final = ("answer", "status", "reviewers", "codex", "gemma")
"""A table of results has a column `QUESTION_PART` for each of these."""

UNNAMED: Final = ("unnamed0", "x", "1", "column1", "")
"""A column with no heading as pandas, R, readr and Excel name it, squeezed."""

_KNOWN: Final = frozenset(
    {*columns_of(blind=False), TO_DECIDE, THEIR_NOTES, NOTE_COLUMN}
    | {"id", "work_id", "openalex_id", "reviewer", "note", "synthetic"}
    | {"is_retracted", "has_abstract", *ROUTE_COLUMNS}  # MétaCan's exports have true or false in these.
)
_OF_ASREVIEW: Final = re.compile("asreview.*|exportednotes.*|included|label|recordid")  # Squeezed.
_COMMENTS: Final = ("comment", "remar")  # How headings of free text start, in English and French.
_SIMILAR: Final = 0.75
_MISSPELLED: Final = 0.9
_MOSTLY: Final = 0.8


def column_clash(name: str) -> str | None:
    """Say why a new question cannot have this name, or return None."""
    key = squeezed(name)
    for other in QUESTIONS:
        if key == squeezed(other):
            return f"sheets cannot tell it from the question {other}"
    if key in map(squeezed, (*_KNOWN, *ID_COLUMNS, *UNNAMED)):
        return "sheets have a column of that name"
    if key in map(squeezed, (*OF_A_WORK, *OF_AN_ANSWER, *FACTS, *map(source_column, QUESTIONS))):
        return "tables of results have a column of that name"
    if _OF_ASREVIEW.fullmatch(key):
        return "ASReview has a column of that name"
    ending = next(filter(key.endswith, (*RESULT_PARTS, squeezed(GIVEN))), None)
    return ending and f"exports add _{ending} to a question's name for a column of their own"


def is_known(column: str, header: Collection[str], guide: Guide) -> bool:
    """Whether a column is read, or is one that an export wrote."""
    if column in _KNOWN or column.removesuffix(GIVEN) in guide.questions:
        return True
    question, _, part = column.rpartition("_")
    return part in RESULT_PARTS and f"{question}_status" in header


def similar_question(column: str, guide: Guide) -> str | None:
    """The question that a heading resembles, if any."""
    return _closest(column, guide.questions, _SIMILAR)


def meant_as(column: str, cells: Counter[str], guide: Guide) -> str | None:
    """Return a hint if a column looks like answers under a wrong heading, and None if it does not."""
    if misspelled := _closest(column, [*guide.questions, "reviewer", NOTE_COLUMN], _MISSPELLED):
        return f"Did you mean {misspelled}?"
    if (similar := similar_question(column, guide)) and _answers_in(cells, guide.questions[similar]):
        return f"Did you mean {similar}?"
    if column.startswith(_COMMENTS):
        return None
    numbers = {cell for cell in cells if cell.isdigit()}
    is_count = bool(numbers - {"0", "1"}) or cells.keys() == {"1"}  # The latter may number a batch.
    if not is_count and _answers_in(cells, Question()):
        return "It holds yes or no. If those answer a question, name it after that question."
    for name, question in guide.questions.items():
        if question.labels and len(_answers_in(cells, question) - numbers) > 1:
            return f"It holds labels of {name}, so name it that."
    return None


def _closest(column: str, names: Collection[str], cutoff: float) -> str | None:
    spellings = {squeezed(name): name for name in names}
    found = difflib.get_close_matches(
        squeezed(plain(column[:MAX_NAME_LENGTH])), spellings, n=1, cutoff=cutoff
    )
    return spellings[found[0]] if found else None


def _answers_in(cells: Counter[str], question: Question) -> set[Answer]:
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
