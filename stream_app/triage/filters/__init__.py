"""The filter language, in which lanes, commands and HTTP requests say which works they want.

`definitions` has one entry for each filter, `kinds` and `questions` parse and compare their values, and
`matching` tests works against the filters that someone gave.
"""

from stream_app.triage.filters.definitions import COUNTED_BY, FILTERS, FROM_VERDICTS, Origin, counted_by
from stream_app.triage.filters.kinds import one_of, sample_name, suggestion
from stream_app.triage.filters.matching import BadFilter, Filters, Wanted

__all__ = [
    "COUNTED_BY",
    "FILTERS",
    "FROM_VERDICTS",
    "BadFilter",
    "Filters",
    "Origin",
    "Wanted",
    "counted_by",
    "one_of",
    "sample_name",
    "suggestion",
]
