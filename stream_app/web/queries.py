"""The parameters of the table routes."""

from collections.abc import Mapping

from pydantic import ValidationError

from stream_app.records.refusal import excerpt
from stream_app.stats.rows import COLUMNS
from stream_app.views.shapes import TableQuery
from stream_app.web.replies import Problem


def parse_table_query(parameters: Mapping[str, str]) -> TableQuery:
    try:
        query = TableQuery.model_validate(dict(parameters))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        if error["type"] == "extra_forbidden":
            known = ", ".join(TableQuery.model_fields)
            raise Problem(400, f"{excerpt(error['loc'][0])} is not a parameter; there are {known}") from None
        raise Problem(400, f"{error['loc'][0]}: {error['msg'].removeprefix('Input ')}") from None
    if query.sort not in COLUMNS:
        raise Problem(400, f"sort: should be one of {', '.join(COLUMNS)}")
    return query
