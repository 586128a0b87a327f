"""Works as RIS, for screening tools and reference managers."""

from typing import Final

from stream_app.files.exporting.citation import citation_of
from stream_app.pipeline.routed_work import RoutedWork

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
