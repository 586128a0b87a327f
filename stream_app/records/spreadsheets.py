"""Noticing text that a spreadsheet has replaced with an error, as it does to a title that starts with "-"."""

from operator import attrgetter
from typing import Final

from stream_app.records.models import Work

_FIELDS: Final = ("title", "abstract", "venue", "ca_institutions", "funders", "keywords", "doi")
_texts: Final = attrgetter(*_FIELDS)
# Excel's and Google's in English, French, German and Spanish, and LibreOffice's for a broken formula.
_ERRORS: Final = frozenset(
    {
        *("#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NULL!", "#N/A", "#SPILL!", "#ERROR!"),
        *("#NOM?", "#VALEUR!", "#NOMBRE!", "#NUL!", "#WERT!", "#BEZUG!", "#¿NOMBRE?", "#¡VALOR!"),
        *(f"Err:{number}" for number in range(501, 541)),
    }
)


def spoiled_fields(work: Work) -> list[tuple[str, str]]:
    """Return the name and the text of each field that holds only a spreadsheet's error."""
    texts = _texts(work)
    if _ERRORS.isdisjoint(texts):
        return []
    return [(field, text) for field, text in zip(_FIELDS, texts, strict=True) if text in _ERRORS]
