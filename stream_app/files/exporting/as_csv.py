"""Works as CSV for ASReview, Rayyan and spreadsheets."""

from typing import Final

from stream_app.files.csv_rows import csv_line
from stream_app.files.exporting.citation import citation_of
from stream_app.pipeline.routed_work import RoutedWork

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
