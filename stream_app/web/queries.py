"""The parameters of the table routes."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from stream_app.records.limits import MAX_NAME_LENGTH
from stream_app.records.refusal import excerpt
from stream_app.stats.rows import COLUMNS
from stream_app.web.replies import Problem


class TableQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sort: str = "works"
    """The column to sort by. Nulls come last."""
    order: Literal["asc", "desc"] | None = None
    """By default names ascend and figures descend."""
    q: Annotated[str, Field(max_length=MAX_NAME_LENGTH)] = ""
    """Only names that contain this, in any letter case."""
    limit: Annotated[int, Field(ge=0, le=100_000)] = 50
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0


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
