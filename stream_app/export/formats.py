"""What a screening tool shows of a work, as plain text."""

import re
from dataclasses import dataclass
from typing import Final

import msgspec

from stream_app.export.text import csv_line, one_line, plain_text
from stream_app.pipeline.route import RoutedWork, members_of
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


# Authors' names. The field is not part of the contract, so any likely shape is taken.

_NAME_KEYS = ("name", "display_name", "author_name", "full_name", "literal", "author", "raw_author_name")


def author_names(authors: msgspec.Raw) -> list[str]:
    """From names joined with ";", or a list of names or of objects. Anything else gives none."""
    try:
        found = msgspec.json.decode(authors)
    except msgspec.DecodeError:  # A number too large to read.
        return []
    if isinstance(found, str):
        found = plain_text(found).split(";")
    return list(filter(None, map(_name_of, found if isinstance(found, list) else [found])))


def _name_of(author: object) -> str:
    if not isinstance(author, dict):
        return plain_text(author) if isinstance(author, str) else ""
    whole = next(filter(None, (_name_of(author.get(key)) for key in _NAME_KEYS)), None)
    return whole or ", ".join(filter(None, (_name_of(author.get(key)) for key in ("family", "given"))))


# Works as JSON Lines.

# What to keep, and not what to drop: a field that we do not know may well hold a label.
_BIBLIOGRAPHIC: Final = (
    *("id", "synthetic", "doi", "title", "authors", "year", "lang", "type", "venue"),
    *("ca_institutions", "funders", "keywords", "has_abstract", "abstract", "abstract_source"),
)


def as_jsonl(work: RoutedWork, *, blind: bool) -> bytes:
    if not blind:
        return work.value + b"\n"
    members = members_of(work.value)
    return msgspec.json.encode({name: members[name] for name in _BIBLIOGRAPHIC if name in members}) + b"\n"


# Works as CSV for ASReview, Rayyan and spreadsheets.

# ASReview takes `label`, `included` and `record_id` for its own, so no column may have those names.
_CITATION: Final = "key,title,abstract,authors,year,journal,doi,url,keywords,language,notes,type"
_TRIAGE: Final = "route,reasons,priority,audit_rate"


def csv_header(*, blind: bool) -> bytes:
    return csv_line((_CITATION if blind else f"{_CITATION},{_TRIAGE}").split(",")).encode()


def as_csv(work: RoutedWork, *, blind: bool) -> bytes:
    cited, triage = citation_of(work, blind=blind), work.fields.triage
    cells: list[object] = [
        cited.id,
        cited.title,
        cited.abstract,
        "; ".join(cited.authors),
        cited.year,
        cited.venue,
        cited.doi,
        cited.url,
        "; ".join(cited.keywords),
        cited.language,
        cited.notes,
        cited.type,
    ]
    if not blind:
        cells += [triage.route, "; ".join(triage.reasons), triage.priority, triage.audit_rate]
    return csv_line(cells).encode()


# Works as RIS, for screening tools and reference managers.

_KIND_OF_TYPE: Final = {
    **dict.fromkeys(("article", "review", "letter", "editorial", "erratum", "retraction"), "JOUR"),
    "book": "BOOK",
    "book-chapter": "CHAP",
    "dataset": "DATA",
    "dissertation": "THES",
    "preprint": "UNPB",
    "reference-entry": "ENCYC",
    "report": "RPRT",
    "standard": "STAND",
}


def as_ris(work: RoutedWork, *, blind: bool) -> bytes:
    """Each value is one line with single spaces, so none can hold a tag such as `ER  - `."""
    cited = citation_of(work, blind=blind)
    tags = [
        ("TY", _KIND_OF_TYPE.get(cited.type, "GEN")),
        ("AN", cited.id),
        ("TI", cited.title),
        *(("AU", author) for author in cited.authors),
        ("PY", cited.year),
        ("T2", cited.venue),
        ("AB", cited.abstract),
        ("DO", cited.doi),
        ("UR", cited.url),
        *(("KW", keyword) for keyword in cited.keywords),
        ("LA", cited.language),
        ("N1", cited.notes),
    ]
    return ("".join(f"{tag}  - {value}\r\n" for tag, value in tags if value) + "ER  - \r\n\r\n").encode()
