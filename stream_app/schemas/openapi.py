"""An OpenAPI document for the HTTP routes."""

from typing import Any, Final

import msgspec

from stream_app.records.names import ID_PATTERN
from stream_app.schemas.records import Schema
from stream_app.stats.rows import COLUMNS, FIGURES
from stream_app.triage.result import SCHEMA_VERSION
from stream_app.web import shapes

_SCHEMAS: Final = "#/components/schemas/"
_LOADING: Final = {503: "The tables are still loading."}
_OF_A_TABLE: Final = {400: "A bad parameter, which the message names."} | _LOADING
_OF_A_WORK: Final = {
    400: "That is no id.",
    404: "The work is unknown, or was withdrawn. The message says which.",
    503: "The worker that owns it cannot be asked, or cannot answer yet.",
}
_ID: Final = {
    "name": "id",
    "in": "path",
    "required": True,
    "schema": {"type": "string", "pattern": ID_PATTERN},
    "example": "W3148573243",
}

_ROUTES: Final[dict[str, tuple[str, type, dict[int, str]]]] = {
    "/api/summary": ("summary", shapes.Summary, _LOADING),
    "/api/history": ("history", shapes.History, _LOADING),
    "/api/venues": ("venues", shapes.Page, _OF_A_TABLE),
    "/api/institutions": ("institutions", shapes.Page, _OF_A_TABLE),
    "/api/agreement": ("agreement", shapes.Agreements, _LOADING),
    "/api/works/{id}": ("work", shapes.Decision, _OF_A_WORK),
    "/healthz": ("health", shapes.Healthy, {503: "The worker is stuck. A restore or an outage is not that."}),
    "/readyz": ("readiness", shapes.Ready, {503: "Why the worker is not ready."}),
}


def openapi_document() -> Schema:
    replies = [shapes.Error, *(shape for _, shape, _ in _ROUTES.values())]
    _, schemas = msgspec.json.schema_components(replies, ref_template=_SCHEMAS + "{name}")
    schemas["Page"]["properties"]["rows"]["items"] = {"$ref": _SCHEMAS + "Row"}
    operations = {path: _json_operation(*route) for path, route in _ROUTES.items()} | {
        "/metrics": _text_operation("metrics", "Metrics for Prometheus.", "text/plain"),
        "/": _text_operation("dashboard", "The live dashboard.", "text/html"),
    }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "metacan-stream",
            "version": str(SCHEMA_VERSION),
            "description": "Read-only. Any worker answers for the whole deployment. "
            "The figures count unvalidated machine labels.",
            "license": {"name": "MIT", "identifier": "MIT"},
        },
        "servers": [{"url": "http://127.0.0.1:6066"}],
        "paths": {path: {"get": operation} for path, operation in operations.items()},
        "components": {"schemas": schemas | {"Row": _row()}},
    }


def _json_operation(name: str, shape: type, errors: dict[int, str]) -> Schema:
    parameters: dict[type, list[Schema]] = {shapes.Page: _table_parameters(), shapes.Decision: [_ID]}
    return {
        "operationId": name,
        "summary": shape.__doc__,
        "parameters": parameters.get(shape, []),
        "responses": {
            "200": _response("OK", shape),
            **{str(status): _response(meaning, shapes.Error) for status, meaning in errors.items()},
            "default": _response("403 for a foreign Host on loopback; 500 for a bug.", shapes.Error),
        },
    }


def _response(description: str, shape: type) -> Schema:
    schema = {"$ref": _SCHEMAS + shape.__name__}
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _text_operation(name: str, summary: str, media_type: str) -> Schema:
    found = {"description": "OK", "content": {media_type: {"schema": {"type": "string"}}}}
    return {"operationId": name, "summary": summary, "responses": {"200": found}}


def _table_parameters() -> list[Schema]:
    parameters = []
    for name, field in shapes.TableQuery.model_json_schema()["properties"].items():
        given = field.get("anyOf", [field])[0]  # A parameter is left out, never null.
        schema = {key: value for key, value in given.items() if key not in ("title", "description")}
        parameters.append(
            {"name": name, "in": "query", "description": field["description"], "schema": schema}
        )
    return parameters


def _row() -> Schema:
    count = {"type": "integer", "minimum": 0}
    ratio: dict[str, Any] = {"type": ["number", "null"], "minimum": 0, "maximum": 1}
    return {
        "title": "Row",
        "description": "A venue or an institution. A rate or a mean is null where no work has the value.",
        "type": "object",
        "properties": {
            "name": {"type": ["string", "null"], "description": "Null for the works that have none."},
            **{column: count if isinstance(figure, str) else ratio for column, figure in FIGURES.items()},
        },
        "required": [*COLUMNS],
    }
