"""What a screening tool shows of a work, as plain text."""

import re
from dataclasses import dataclass
from typing import Final

from stream_app.files.exporting.authors import author_names
from stream_app.files.exporting.plain_text import one_line, plain_text
from stream_app.pipeline.routed_work import RoutedWork
from stream_app.records.vocabulary import AXES
from stream_app.triage.result import Triage

_DOI_PREFIX: Final = re.compile(r"^(?:https?://(?:dx\.)?doi\.org/|doi: ?)", re.IGNORECASE)


@dataclass(frozen=True)
class Citation:
    id: str
    title: str
    abstract: str
    authors: list[str]
    year: int | None
    venue: str
    doi: str
    keywords: list[str]
    language: str
    type: str
    notes: str

    @property
    def url(self) -> str:
        """Not the DOI's link: some tools renumber their records, and then this alone holds the id."""
        return f"https://openalex.org/{self.id}"


def citation_of(work: RoutedWork, *, blind: bool) -> Citation:
    fields = work.fields
    return Citation(
        id=work.id,
        title=plain_text(fields.title),
        abstract=plain_text(fields.abstract),
        authors=author_names(fields.authors),
        year=None if fields.year is None else int(fields.year),
        venue=plain_text(fields.venue),
        doi=_DOI_PREFIX.sub("", one_line(fields.doi)),  # Older DOIs have what looks like a tag.
        keywords=list(filter(None, map(str.strip, plain_text(fields.keywords).split(";")))),
        language=one_line(fields.lang),
        type=one_line(fields.type),
        notes="" if blind else one_line(_notes(fields.triage)),
    )


def _notes(triage: Triage) -> str:
    """Tools show a record's notes and drop columns that they do not know."""
    priority = "" if triage.priority is None else f", priority {triage.priority:.2f}"
    parts = [f"Unvalidated machine labels. Route: {triage.route} ({', '.join(triage.reasons)}){priority}"]
    found = triage.disagreement
    agreed = triage.consensus.categories if triage.consensus else None
    heads = {"Agreed categories": agreed, "Contested": found.contested, "Unconfirmed": found.unconfirmed}
    parts += [f"{name}: {', '.join(members)}" for name, members in heads.items() if members]
    for axis in AXES if found.axes else ():
        labels = getattr(found.axes, axis)
        said = labels.codex if labels.agree else f"{labels.codex} (Codex) or {labels.gemma} (Gemma)"
        parts.append(f"{axis.replace('_', ' ').capitalize()}: {said}")
    return f"{'. '.join(parts)}."
