"""The documents in `schemas/`, generated from the models. `make schemas` writes them."""

import json

from stream_app.schemas.asyncapi import asyncapi_document
from stream_app.schemas.openapi import openapi_document
from stream_app.schemas.records import routed_work_schema, work_schema


def documents() -> dict[str, str]:
    """Each file's text, by name."""
    contents = {
        "work.schema.json": work_schema(),
        "routed-work.schema.json": routed_work_schema(),
        "asyncapi.json": asyncapi_document(),
        "openapi.json": openapi_document(),
    }
    return {
        name: json.dumps(content, indent=2, ensure_ascii=False) + "\n" for name, content in contents.items()
    }
