"""What the HTTP routes take and give. The server and the OpenAPI document are both built on these."""

from typing import Annotated, Final, Literal

from msgspec import Meta, Struct
from pydantic import BaseModel, ConfigDict, Field

from stream_app.records.refusal import MAX_NAME_LENGTH
from stream_app.stats.pace import Point
from stream_app.stats.rows import COLUMNS, Row
from stream_app.stats.totals import Agreement
from stream_app.triage.result import Route, Share

Age = Annotated[float, Meta(ge=0, description="All that was committed this many seconds ago is counted.")]

_SORT: Final = "A column. A rate or a mean ranks by its 95% interval, with the smallest rows and nulls last."


class TableQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sort: Annotated[str, Field(description=_SORT, json_schema_extra={"enum": [*COLUMNS]})] = "works"
    order: Annotated[
        Literal["asc", "desc"] | None, Field(description="By default names ascend and figures descend.")
    ] = None
    q: Annotated[
        str, Field(max_length=MAX_NAME_LENGTH, description="Part of a name. Case and accents do not count.")
    ] = ""
    limit: Annotated[int, Field(ge=0, le=100_000, description="The most rows to give.")] = 50
    offset: Annotated[int, Field(ge=0, le=10**9, description="The rows to pass over.")] = 0


class Worker(Struct):
    """The worker that answered."""

    ready: bool
    problem: Annotated[str | None, Meta(description="Why it is not ready.")]
    partitions: list[int]


class Summary(Struct):
    """The totals of the whole deployment."""

    works: int
    review: int
    auto_accept: int
    insufficient_payload: int
    dead_letters: int
    stale: Annotated[int, Meta(description="Versions that came after a newer one, and were dropped.")]
    reasons: Annotated[dict[str, int], Meta(description="Works. One can have several reasons.")]
    warnings: dict[str, int]
    model_versions: dict[str, int]
    dead_letter_codes: dict[str, int]
    lag: Annotated[int, Meta(description="Offsets of input and forwarding that are not counted yet.")]
    rate: Annotated[
        float | None, Meta(description="Input messages handled a second, over 10 s. Null until known.")
    ]
    catch_up_seconds: Annotated[float | None, Meta(description="0 with no lag; null if it is not shrinking.")]
    prefix: str
    worker: Worker
    age_seconds: Age


class History(Struct):
    """The rate and the lag of the last 10 minutes, as this worker saw them."""

    points: Annotated[list[Point], Meta(description="Oldest first, about one a second.")]
    age_seconds: Age


class Page(Struct):
    """Some rows of a table."""

    total: Annotated[int, Meta(description="The rows that match `q`.")]
    age_seconds: Age
    rows: list[Row]


class Agreements(Struct):
    """How well the teachers agree, by axis."""

    axes: dict[str, Agreement]
    age_seconds: Age


class Decision(Struct):
    """Where a work is now, and why."""

    id: str
    route: Route
    reasons: tuple[str, ...]
    priority: Annotated[Share | None, Meta(description="Null off the review route.")]
    revision: int


class Healthy(Struct):
    """The worker is not stuck."""

    status: Literal["ok"]


class Ready(Struct):
    """The worker is connected and restored, and has loaded the tables."""

    status: Literal["ready"]
    partitions: list[int]


class Error(Struct):
    error: str
