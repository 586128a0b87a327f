"""Reads the notes in which screening tools keep decisions, also after a reference manager has saved them.

EndNote joins a record's notes into one of several lines, and Zotero turns each into HTML.
"""

import contextlib
import html
import json
import re
from typing import Final, NamedTuple

from stream_app.files.items import RisRecord

_LABELS: Final = {"ASReview_relevant": "1", "ASReview_irrelevant": "0", "ASReview_not_seen": ""}
_DECISION: Final = re.compile("ASReview_(?:ir)?relevant")
_PART_START: Final = re.compile(r"^[ \t]*+(?=ASReview_|asreview_\w+:)", re.MULTILINE)
_FIELD: Final = re.compile(r"(asreview_\w+):\s*(.*)", re.DOTALL)
_HTML_START: Final = re.compile(r"\s*<(?:p|div|h[1-6])[\s>]")
# Only the tags of a note's editor, since Zotero does not escape the `<` of a note that it imports.
_TAG: Final = re.compile(
    r"</?(?:(?P<block>p|div|br|li|ul|ol|h[1-6]|pre|blockquote)|span|a|b|i|u|em|strong|code)"
    r'(?:\s++[\w-]++="[^"<>]*+")*+\s*+/?>'
)
_decode_first: Final = json.JSONDecoder(strict=False).raw_decode


class RisNotes(NamedTuple):
    """What the notes of a RIS record hold."""

    label: str | None
    """ASReview's label as its CSV has it, or None if the record is not ASReview's."""
    fields: dict[str, str]
    """ASReview's other columns."""
    text: str
    problem: str | None
    """Why the label cannot be trusted."""


def read_ris_notes(record: RisRecord) -> RisNotes:
    """Take ASReview's label and fields out of a record's notes. Each of them starts a line."""
    labels = set()
    fields = {}
    texts = []
    for part in (part for note in _notes_of(record) for part in _PART_START.split(note)):
        first_line, _, rest = part.partition("\n")
        if first_line.strip() in _LABELS:
            labels.add(_LABELS[first_line.strip()])
        elif field := _FIELD.fullmatch(part):
            fields[field[1]], rest = _value_of(field[2])
        else:
            rest = part
        texts.append(rest.strip())
    text = "\n".join(filter(None, texts))
    if labels >= {"0", "1"}:
        return RisNotes("", fields, text, "has both ASReview_relevant and ASReview_irrelevant. Delete one")
    if not any(labels) and "RAYYAN-" not in text and (mentioned := _DECISION.search(text)):
        return RisNotes("", fields, text, f"has {mentioned[0]} among other text. Give it a line of its own")
    return RisNotes(max(labels, default=None), fields, text, None)


def without_html(note: str) -> str:
    """Turn a note in HTML into text, with a line for each paragraph. Any other note stays as it is."""
    if not _HTML_START.match(note):
        return note
    text = _TAG.sub(lambda tag: "\n" if tag["block"] else "", note)
    return html.unescape(text).replace("\u00a0", " ")


def _notes_of(record: RisRecord) -> list[str]:
    """List the notes, and any other value with a decision: a note's line such as `NB - …` reads as a tag."""
    values = ((tag, without_html(value)) for tag, values in record.tags.items() for value in values)
    return [text for tag, text in values if tag == "N1" or "RAYYAN-" in text or _PART_START.search(text)]


def _value_of(text: str) -> tuple[str, str]:
    """Split a field's value, which is JSON unless it was edited, from the lines that follow it."""
    with contextlib.suppress(ValueError, RecursionError):
        value, end = _decode_first(text)
        if not text[end:].partition("\n")[0].strip():
            return "" if value is None else str(value).encode(errors="replace").decode(), text[end:]
    return text.strip(), ""
