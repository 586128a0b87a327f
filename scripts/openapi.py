"""The OpenAPI document of the HTTP routes, generated from the models of their replies."""

from typing import Any, Final

import msgspec

from scripts.verdicts import verdict_schema
from stream_app.accuracy.estimates import Estimates
from stream_app.accuracy.report import Report
from stream_app.catalog.details import Details
from stream_app.guide.model import Guide
from stream_app.harvests.report import HarvestReport
from stream_app.records.vocabulary import AXES
from stream_app.review.page import bodies as review_bodies
from stream_app.stats.rows import COLUMNS, FIGURES
from stream_app.triage.filters import FILTERS
from stream_app.triage.result import SCHEMA_VERSION, Route
from stream_app.web import harvests, queries, replies, samples
from stream_app.web.access import REQUESTS_PER_SECOND
from stream_app.web.review import MAX_BODY_BYTES

Schema = dict[str, Any]

_SCHEMAS: Final = "#/components/schemas/"
_BAD_PARAMETER: Final = {400: "A bad parameter, which the message names."}
_LOADING: Final = {503: "The tables are still loading or, with `Retry-After`, there are too many requests."}
_OF_A_TABLE: Final = _BAD_PARAMETER | _LOADING
_OF_THE_CATALOG: Final = _BAD_PARAMETER | {
    503: "The catalog is being built, is turned off or cannot be read, or the query reached its time limit. "
    "Or, with `Retry-After`, there are too many requests.",
}
_OF_A_WORK: Final = {
    400: "That is neither an id nor a DOI.",
    404: "The work is unknown, or was withdrawn. The message says which.",
    503: "The catalog is turned off, is being built or has not caught up. Or too many requests.",
}
_OF_THE_SAMPLES: Final = _BAD_PARAMETER | {
    503: "Kafka does not answer, or denies us the samples or the reviewed topic. Or too many requests.",
}
_OF_A_SAMPLE: Final = _OF_THE_SAMPLES | {404: "No sample has that name."}
_OF_THE_HARVESTS: Final = _BAD_PARAMETER | {
    503: "The harvests or the dead letters are still loading or cannot be read, or the server has not caught "
    "up with Kafka. Or too many requests.",
}
_OF_A_HARVEST: Final = _OF_THE_HARVESTS | {404: "No harvest has that name."}
_NAME: Final = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
_ID: Final = {
    "name": "id",
    "in": "path",
    "required": True,
    "description": "An id in any spelling, or a DOI.",
    "schema": {"type": "string"},
    "example": "W3148573243",
}

# Each path's operation id, the body of its reply, and its errors by status.
_ROUTES: Final[dict[str, tuple[str, type, dict[int, str]]]] = {
    "/api/summary": ("summary", replies.Summary, _LOADING),
    "/api/history": ("history", replies.History, _LOADING),
    "/api/venues": ("venues", replies.Page, _OF_A_TABLE),
    "/api/institutions": ("institutions", replies.Page, _OF_A_TABLE),
    "/api/agreement": ("agreement", replies.Agreements, _LOADING),
    "/api/works": ("works", replies.Works, _OF_THE_CATALOG),
    "/api/counts": ("counts", replies.Counts, _OF_THE_CATALOG),
    "/api/works/{id}": ("work", Details, _OF_A_WORK),
    "/api/guide": (
        "guide",
        Guide,
        {503: "Kafka does not answer, or denies us the guide. Or too many requests."},
    ),
    "/api/harvests": ("harvests", harvests.HarvestList, _OF_THE_HARVESTS),
    "/api/harvests/{name}": ("harvest", HarvestReport, _OF_A_HARVEST),
    "/api/harvests/{name}/refusals": ("refusals", harvests.Refusals, _OF_A_HARVEST),
    "/api/samples": ("samples", samples.Samples, _OF_THE_SAMPLES),
    "/api/samples/{name}/works": ("sampleWorks", samples.SampleWorks, _OF_A_SAMPLE),
    "/api/samples/{name}/accuracy": ("accuracy", Report, _OF_A_SAMPLE),
    "/api/samples/{name}/estimate": ("estimate", Estimates, _OF_A_SAMPLE | {409: "It has no answers yet."}),
    "/healthz": ("health", replies.Healthy, {503: "A worker is stuck. A restore or an outage is not that."}),
    "/readyz": ("readiness", replies.Ready, {503: "Why the command is not ready."}),
}
_OF_A_VIEWER: Final = {
    401: "The server needs a viewer's token, and it is missing, wrong or revoked.",
    403: "The token is a reviewer's. Or the server needs none, and does not answer to that Host.",
}
_TOKEN_FORM: Final = {"type": "object", "properties": {"access_token": {"type": "string"}}}
_DOWNLOADS: Final = {
    "/api/works": ("csv", "ris", "jsonl"),
    "/api/harvests": ("csv", "jsonl"),
    "/api/harvests/{name}/refusals": ("csv", "jsonl"),
    "/api/samples/{name}/accuracy": ("csv", "jsonl"),
    "/api/samples/{name}/estimate": ("csv", "jsonl"),
}
_OF_A_REVIEWER: Final = {
    400: "A bad body or parameter, which the message names.",
    401: "The token is missing, wrong or revoked.",
    403: "The token is a viewer's. Or only an adjudicator may do it, or the verdict names another reviewer.",
    404: "There is no such task, or it is not open to this reviewer.",
    408: "The body came too slowly.",
    413: f"The body is over {MAX_BODY_BYTES:,} bytes.",
    429: f"The reviewer has made over {REQUESTS_PER_SECOND} requests a second.",
    503: "Kafka or the catalog cannot be used just now. Send the same request again.",
}
# Each path's operation id, the schema of its request if it is a POST, and the body of its reply.
_REVIEW_ROUTES: Final[dict[str, tuple[str, str | None, type]]] = {
    "/api/review": ("reviewOverview", None, review_bodies.Overview),
    "/api/review/next": ("nextWorks", "Asked", review_bodies.Dealt),
    "/api/review/answers": ("earlierAnswers", None, review_bodies.Earlier),
    "/api/verdicts": ("saveVerdict", "OwnVerdict", review_bodies.Saved),
}
_MEANINGS: Final = {
    "works": "All its works.",
    **{route.value: "Its works on that route." for route in Route},
    "review_rate": "`review` divided by `works`.",
    "review_rate_low": "The lower end of the 95% Wilson interval of `review_rate`.",
    "review_rate_high": "The upper end of that interval.",
    **{
        f"{axis}_agreement": "Among the works with a prediction, the share on which the teachers agree."
        for axis in AXES
    },
    "mean_disagreement": "The mean of `triage.disagreement.score`, over the works that have one.",
    "mean_uncertainty": "The mean of `triage.disagreement.uncertainty`, likewise.",
    "mean_spread": "The mean of `triage.disagreement.spread`, likewise.",
    "retracted": "Works that meet the condition of the `retracted` rule.",
    "citations": "The sum of the works' `cited_by`.",
}


def openapi_document() -> Schema:
    """Build the content of `openapi.json`."""
    bodies = [replies.Error, *(body for _, body, _ in _ROUTES.values())]
    bodies += [review_bodies.Asked, review_bodies.Outdated, *(body for *_, body in _REVIEW_ROUTES.values())]
    _, schemas = msgspec.json.schema_components(bodies, ref_template=_SCHEMAS + "{name}")
    for page in ("Page", "Counts"):
        schemas[page]["properties"]["rows"]["items"] = {"$ref": _SCHEMAS + "Row"}
    schemas[_name_of(Details)] = schemas.pop("Details") | {"title": _name_of(Details)}
    operations = {path: _get_operation(path, *route) for path, route in _ROUTES.items()} | {
        "/metrics": _text_operation("metrics", "Metrics for Prometheus.", "text/plain"),
        "/": _text_operation("dashboard", "The live dashboard.", "text/html"),
        "/review": _text_operation("reviewPage", "The review page.", "text/html"),
    }
    paths = {path: {"get": operation} for path, operation in operations.items()}
    for path, forms in _DOWNLOADS.items():
        downloads = {replies.MEDIA_TYPES[form]: {"schema": {"type": "string"}} for form in forms}
        operations[path]["responses"]["200"]["content"] |= downloads
        paths[path]["post"] = _as_form(operations[path])
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "metacan-stream",
            "version": str(SCHEMA_VERSION),
            "description": "Only /api/verdicts writes. "
            "Any server answers for the whole deployment. The figures count unvalidated machine labels.",
            "license": {"name": "MIT", "identifier": "MIT"},
        },
        "servers": [{"url": "http://127.0.0.1:6066"}],
        "paths": paths | {path: _review_path(*route) for path, route in _REVIEW_ROUTES.items()},
        "components": {
            "schemas": schemas | {"Row": _row(), "OwnVerdict": verdict_schema(with_reviewer=False)},
            "securitySchemes": {
                "token": _bearer("A reviewer's token."),
                "viewer": _bearer(
                    "A viewer's token. Needed off loopback or with --public-url, unless --no-auth."
                ),
            },
        },
    }


def _bearer(description: str) -> Schema:
    return {"type": "http", "scheme": "bearer", "description": description}


def _get_operation(path: str, name: str, body: type, errors: dict[int, str]) -> Schema:
    if not path.startswith("/api/"):
        return _json_operation(name, body, errors)
    return _json_operation(name, body, errors | _OF_A_VIEWER) | {"security": [{"viewer": []}, {}]}


def _as_form(operation: Schema) -> Schema:
    return operation | {
        "operationId": f"{operation['operationId']}ByForm",
        "summary": "The same as GET, with the viewer's token in a form. Browsers download in this way.",
        "requestBody": {"content": {"application/x-www-form-urlencoded": {"schema": _TOKEN_FORM}}},
    }


def _review_path(name: str, request: str | None, body: type) -> Schema:
    operation: Schema = _json_operation(name, body, _OF_A_REVIEWER) | {"security": [{"token": []}]}
    if request:
        content = {"application/json": {"schema": {"$ref": _SCHEMAS + request}}}
        operation["requestBody"] = {"required": True, "content": content}
    if body is review_bodies.Saved:
        operation["responses"]["409"] = _response("A ruling's `seen` is out of date.", review_bodies.Outdated)
    return {"post" if request else "get": operation}


def _json_operation(name: str, body: type, errors: dict[int, str]) -> Schema:
    parameters: dict[type, list[Schema]] = {
        replies.Page: _parameters(queries.TableQuery),
        replies.Works: _parameters(queries.WorksQuery) + _filters(),
        replies.Counts: _parameters(queries.CountsQuery) + _filters(),
        Details: [_ID],
        harvests.HarvestList: _parameters(harvests.HarvestsQuery),
        HarvestReport: [_NAME],
        harvests.Refusals: [_NAME, *_parameters(harvests.RefusalsQuery)],
        review_bodies.Earlier: _parameters(queries.AnswersQuery),
        samples.SampleWorks: [_NAME, *_parameters(samples.SampleWorksQuery)],
        Report: [_NAME, *_parameters(samples.AccuracyQuery)],
        Estimates: [_NAME, *_parameters(samples.EstimateQuery)],
    }
    return {
        "operationId": name,
        "summary": body.__doc__,
        "parameters": parameters.get(body, []),
        "responses": {
            "200": _response("OK", body),
            **{str(status): _response(meaning, replies.Error) for status, meaning in errors.items()},
            "default": _response("403 for a foreign Host; 500 for a bug.", replies.Error),
        },
    }


def _name_of(body: type) -> str:
    """The name of a body's schema. Generated clients depend on it, so it need not be the class's."""
    return "Decision" if body is Details else body.__name__


def _response(description: str, body: type) -> Schema:
    schema = {"$ref": _SCHEMAS + _name_of(body)}
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _text_operation(name: str, summary: str, media_type: str) -> Schema:
    found = {"description": "OK", "content": {media_type: {"schema": {"type": "string"}}}}
    return {"operationId": name, "summary": summary, "responses": {"200": found}}


def _parameters(model: type[queries.Query]) -> list[Schema]:
    parameters = []
    for name, field in model.model_json_schema()["properties"].items():
        given = field.get("anyOf", [field])[0]  # A parameter is left out, never null.
        schema = {key: value for key, value in given.items() if key not in ("title", "description")}
        parameter = {"name": name, "in": "query", "description": field["description"], "schema": schema}
        parameters.append(parameter | ({"required": True} if model.model_fields[name].is_required() else {}))
    return parameters


def _filters() -> list[Schema]:
    return [
        {
            "name": parameter,
            "in": "query",
            "description": f"Only works {FILTERS[name].keeps}. Repeat it for several values.",
            "schema": {"type": "array", "items": {"type": "string"}},
            "explode": True,
        }
        for name, parameter in queries.FILTER_PARAMETERS.items()
    ]


def _row() -> Schema:
    count = {"type": "integer", "minimum": 0}
    ratio: dict[str, Any] = {"type": ["number", "null"], "minimum": 0, "maximum": 1}
    return {
        "title": "Row",
        "description": "The works of one name or value. A rate or a mean is null where no work has one.",
        "type": "object",
        "properties": {
            "name": {"type": ["string", "null"], "description": "Null for the works that have none."},
            **{
                column: (count if isinstance(figure, str) else ratio) | {"description": _MEANINGS[column]}
                for column, figure in FIGURES.items()
            },
        },
        "required": [*COLUMNS],
    }
