"""Formats works as JSON Lines, CSV or RIS.

A blind export leaves out the machine's labels and reasons, so that they cannot sway a reviewer.
"""

from collections.abc import Callable
from typing import Any, Final

from stream_app.files.rows import csv_line, json_line
from stream_app.records.abstracts import SOURCE
from stream_app.records.text import author_names, bare_doi, listed, one_line, plain_text
from stream_app.records.vocabulary import AXES
from stream_app.routing.routed import RoutedWork, members_of
from stream_app.triage.result import Triage

NOTES_START: Final = "Unvalidated machine labels"

# Blind JSON lists what to keep, and not what to drop: a field that we do not know may well hold a label.
_BIBLIOGRAPHIC: Final = (
    *("id", "synthetic", "doi", "title", "authors", "year", "lang", "type", "venue"),
    *("ca_institutions", "funders", "keywords", "has_abstract", "abstract", "abstract_source"),
)
# ASReview takes `label`, `included` and `record_id` for its own, so no column may have those names.
_CITATION_COLUMNS: Final = "key,title,abstract,authors,year,journal,doi,url,keywords,language,notes,type"
_TRIAGE_COLUMNS: Final = "route,reasons,priority,audit_rate"
_RIS_TYPES: Final = {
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


def renderer(form: str) -> Callable[..., bytes]:
    """Return the function that formats one work in this format."""
    return {"jsonl": as_jsonl, "csv": as_csv, "ris": as_ris}[form]


def as_jsonl(work: RoutedWork, *, blind: bool) -> bytes:
    """Format a work as a line of JSON: the routed record itself, or only its bibliographic members."""
    is_fetched = work.fetched_abstract and work.fields.abstract is work.fetched_abstract
    if not blind and not is_fetched:
        return work.value + b"\n"
    members: dict[str, object] = {**members_of(work.value)}
    if is_fetched:
        members |= {"abstract": work.fetched_abstract, "abstract_source": SOURCE}
    kept = {name: members[name] for name in _BIBLIOGRAPHIC if name in members} if blind else members
    return json_line(kept)


def columns_of(*, blind: bool) -> list[str]:
    """Name the columns of a table of works."""
    return (_CITATION_COLUMNS if blind else f"{_CITATION_COLUMNS},{_TRIAGE_COLUMNS}").split(",")


def cells_of(work: RoutedWork, *, blind: bool) -> dict[str, object]:
    """Return a work's row in a sheet, by column."""
    cells = _citation(work, blind=blind)
    cells |= {"authors": "; ".join(cells["authors"]), "keywords": "; ".join(cells["keywords"])}
    if not blind:
        triage = work.fields.triage
        values = triage.route, "; ".join(triage.reasons), triage.priority, triage.audit_rate or None
        cells.update(zip(_TRIAGE_COLUMNS.split(","), values, strict=True))
    return cells


def csv_header(*, blind: bool) -> bytes:
    """Format the header that goes above the rows of `as_csv`."""
    return csv_line(columns_of(blind=blind))


def as_csv(work: RoutedWork, *, blind: bool) -> bytes:
    """Format a work as a row of CSV, for ASReview, Rayyan and spreadsheets."""
    return csv_line(cells_of(work, blind=blind).values())


def as_ris(work: RoutedWork, *, blind: bool) -> bytes:
    """Format a work as RIS. Each value is one line with single spaces, so none can hold a tag."""
    cited = _citation(work, blind=blind)
    tags = [
        ("TY", _RIS_TYPES.get(cited["type"], "GEN")),
        ("AN", work.id),
        ("TI", cited["title"]),
        *(("AU", author) for author in cited["authors"]),
        ("PY", cited["year"]),
        ("T2", cited["journal"]),
        ("AB", cited["abstract"]),
        ("DO", cited["doi"]),
        ("UR", cited["url"]),
        *(("KW", keyword) for keyword in cited["keywords"]),
        ("LA", cited["language"]),
        ("N1", cited["notes"]),
    ]
    return ("".join(f"{tag}  - {value}\r\n" for tag, value in tags if value) + "ER  - \r\n\r\n").encode()


def _citation(work: RoutedWork, *, blind: bool) -> dict[str, Any]:
    """Return what a screening tool shows of a work, as plain text, in the order of `_CITATION_COLUMNS`."""
    fields = work.fields
    return {
        "key": work.id,
        "title": plain_text(fields.title),
        "abstract": plain_text(fields.abstract),
        "authors": author_names(fields.authors),
        "year": None if fields.year is None else int(fields.year),
        "journal": plain_text(fields.venue),
        "doi": bare_doi(fields.doi),
        # Not the DOI's link: some tools renumber their records, and then only the URL holds the id.
        "url": url_of(work.id),
        "keywords": listed(fields.keywords),
        "language": one_line(fields.lang),
        "notes": "" if blind else one_line(_notes(fields.triage)),
        "type": one_line(fields.type),
    }


def url_of(work_id: str) -> str:
    """A work's address at OpenAlex."""
    return f"https://openalex.org/{work_id}"


def _notes(triage: Triage) -> str:
    """Describe the triage in a note, since tools show notes but drop columns that they do not know."""
    priority = "" if triage.priority is None else f", priority {triage.priority:.2f}"
    parts = [f"{NOTES_START}. Route: {triage.route} ({', '.join(triage.reasons)}){priority}"]
    found = triage.disagreement
    agreed = triage.consensus.categories if triage.consensus else None
    heads = {"Agreed categories": agreed, "Contested": found.contested, "Unconfirmed": found.unconfirmed}
    parts += [f"{name}: {', '.join(members)}" for name, members in heads.items() if members]
    for axis in AXES if found.axes else ():
        labels = getattr(found.axes, axis)
        said = labels.codex if labels.agree else f"{labels.codex} (Codex) or {labels.gemma} (Gemma)"
        parts.append(f"{axis.replace('_', ' ').capitalize()}: {said}")
    return f"{'. '.join(parts)}."
