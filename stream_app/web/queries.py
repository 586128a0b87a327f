"""The query parameters of the routes, and their parsing. `scripts/openapi.py` documents these models."""

from collections.abc import Collection
from typing import Annotated, Final, Literal, TypeVar

from aiohttp import web
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from stream_app.catalog.snapshot import SORTS
from stream_app.records.refusal import MAX_NAME_LENGTH, excerpt
from stream_app.stats.rows import COLUMNS
from stream_app.triage.filters import COUNTED_BY, FILTERS, BadFilter, Filters, counted_by
from stream_app.web.live_guide import LiveGuide
from stream_app.web.replies import Problem

FILTER_PARAMETERS: Final = {name: each.parameter for name, each in FILTERS.items()}

_SORT: Final = "A column. A rate or a mean ranks by its 95% interval, with the smallest rows and nulls last."

Order = Literal["asc", "desc"] | None
Offset = Annotated[int, Field(ge=0, le=10**9, description="The rows to pass over.")]
Bom = Annotated[bool, Field(description="Starts CSV with a byte order mark, by which Excel knows UTF-8.")]


def among(names: Collection[str]) -> AfterValidator:
    """A validator that takes only these names."""

    def check(text: str) -> str:
        if text not in names:
            raise ValueError(f"should be one of {', '.join(names)}")
        return text

    return AfterValidator(check)


class Query(BaseModel):
    """The base of each route's parameters. An unknown parameter is an error."""

    model_config = ConfigDict(extra="forbid")


class RowsQuery(Query):
    """The parameters that order and page the rows of a stats table."""

    sort: Annotated[str, among(COLUMNS)] = Field(
        "works", description=_SORT, json_schema_extra={"enum": [*COLUMNS]}
    )
    order: Order = Field(None, description="By default names ascend and figures descend.")
    limit: int = Field(50, ge=0, le=100_000, description="The most rows to give.")
    offset: Offset = 0


class TableQuery(RowsQuery):
    """The parameters of `/api/venues` and `/api/institutions`."""

    q: str = Field("", max_length=MAX_NAME_LENGTH, description="Words of a name, in any order and spelling.")


class CountsQuery(RowsQuery):
    """The parameters of `/api/counts`, besides the filters."""

    by: Annotated[str, AfterValidator(counted_by)] = Field(
        description="What to count by.", json_schema_extra={"enum": [*COUNTED_BY]}
    )


class WorksQuery(Query):
    """The parameters of `/api/works`, besides the filters."""

    sort: Annotated[str, among(SORTS)] = Field(
        "priority",
        description="score:HEAD ranks by the evidence for that head. Nulls come last, and ties go by id.",
        json_schema_extra={"enum": [*SORTS]},
    )
    order: Order = Field(None, description="By default ids ascend and the rest descend.")
    limit: int = Field(50, ge=0, le=1000, description="The most rows to give.")
    offset: Offset = 0
    format: Literal["csv", "ris", "jsonl"] | None = Field(
        None, description="Downloads all that match as `export` writes them, whatever `limit` and `offset`."
    )
    bom: Bom = False

    @property
    def descends(self) -> bool:
        """Whether the largest comes first."""
        return self.order == "desc" if self.order else self.sort != "id"


class AnswersQuery(Query):
    """The parameters of `/api/review/answers`."""

    task: str | None = Field(None, description="Only the works of this task.")
    limit: int = Field(20, ge=0, le=50, description="The most works to give.")
    offset: Offset = 0


_Query = TypeVar("_Query", bound=Query)


def parse_query(model: type[_Query], request: web.Request, besides: Collection[str] = ()) -> _Query:
    """Parse a request's parameters, except those that are `besides`. Raises `Problem`."""
    given = {name: request.query[name] for name in request.query if name not in besides}
    try:
        return model.model_validate(given)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        name, *_ = error["loc"]
        if error["type"] == "extra_forbidden":
            known = ", ".join([*model.model_fields, *besides])
            raise Problem(400, f"{excerpt(name)} is not a parameter; there are {known}") from None
        cause = error["msg"].removeprefix("Input ").removeprefix("Value error, ")
        raise Problem(400, f"{name}: {cause}") from None


async def parse_filtered(
    model: type[_Query], request: web.Request, guide: LiveGuide
) -> tuple[_Query, Filters]:
    """Parse a request that takes the filters too. Raises `Problem`."""
    query = parse_query(model, request, FILTER_PARAMETERS.values())
    try:
        filters = Filters(**{name: request.query.getall(p, []) for name, p in FILTER_PARAMETERS.items()})
        await guide.check(filters)
        return query, filters
    except BadFilter as bad:
        raise Problem(400, f"{FILTER_PARAMETERS[bad.name]}: {bad.problem}") from None
