"""Reads Rayyan's decisions. It appends those of all reviewers to a record's notes, in Ruby's notation."""

import contextlib
import json
import re
from typing import Final

from stream_app.records.refusal import excerpt
from stream_app.records.vocabulary import UNSURE, Answer
from stream_app.review.imports.entries import Findings
from stream_app.review.imports.notes import without_html
from stream_app.review.imports.rows import ReturnedRow

_DECISIONS: Final[dict[str, Answer]] = {"included": True, "excluded": False, "maybe": UNSURE}
_INCLUSION: Final = "RAYYAN-INCLUSION"
_NOTES: Final = "USER-NOTES"
_START: Final = re.compile(rf"\b({_INCLUSION}|{_NOTES}):\s*")
_TOKEN: Final = re.compile(r'"(?:[^"\\]++|\\.)*+"?|=>', re.DOTALL)
_ESCAPE: Final = re.compile(r"\\.", re.DOTALL)
_NOT_IN_JSON: Final = {r"\#": "#", r"\e": " ", r"\a": " ", r"\v": " "}
_decode_first: Final = json.JSONDecoder(strict=False).raw_decode


def is_rayyan(record: ReturnedRow) -> bool:
    """Whether Rayyan wrote a record."""
    return record["key"].startswith("rayyan-") or "RAYYAN-" in record.cells.get("notes", "")


def has_rayyans_decisions(record: ReturnedRow) -> bool:
    """Whether a record's notes have decisions that were made in Rayyan."""
    return _INCLUSION in record["notes"]


def read_rayyan(record: ReturnedRow, found: Findings) -> None:
    """Take each reviewer's decision and notes."""
    try:
        parts = _parts_of(without_html(record["notes"]))
        if not parts and not record.problem:
            return
        work_id = record.work_id
    except ValueError as problem:
        found.refuse(record.place, str(problem))
        return
    decisions = parts.get(_INCLUSION, {})
    notes = parts.get(_NOTES, {})
    for reviewer in decisions | notes:
        answers = {}
        answer = _DECISIONS.get(str(decisions.get(reviewer)).lower())
        if answer is not None:
            answers[found.question] = answer
        elif reviewer in decisions:
            found.refuse(record.place, f"{excerpt(decisions[reviewer])} is not Included, Excluded or Maybe")
        note = notes.get(reviewer) or []
        text = "\n".join(map(str, note if isinstance(note, list) else [note]))
        text = text.encode(errors="replace").decode()
        found.add_cells(record.place, work_id, record["title"], reviewer, answers, text)


def _parts_of(notes: str) -> dict[str, dict[str, object]]:
    """Read the decisions and the users' notes, each by reviewer. Raises ValueError."""
    parts: dict[str, dict[str, object]] = {}
    while start := _START.search(notes):
        if start[1] in parts:
            raise ValueError(f"has {start[1]} twice, as when an export was imported into Rayyan again")
        # What follows is searched only after this part, so a note that quotes a decision is none.
        text = _TOKEN.sub(_as_json, notes[start.end() :])
        value = None
        with contextlib.suppress(ValueError, RecursionError):
            value, end = _decode_first(text)
        if not isinstance(value, dict):
            raise ValueError(f"{start[1]} is damaged or cut off")
        parts[start[1]] = value
        notes = text[end:]
    return parts


def _as_json(token: re.Match[str]) -> str:
    if token[0] == "=>":
        return ":"
    return _ESCAPE.sub(lambda found: _NOT_IN_JSON.get(found[0], found[0]), token[0])
