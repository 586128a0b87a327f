"""A worker's replies as the OpenAPI document and Prometheus see them."""

import json
import os
import re
import shutil
import subprocess

import pytest
from jsonschema import Draft202012Validator
from prometheus_client.parser import text_string_to_metric_families

from tests.support.commands import NO_PROXY
from tests.support.records import ROOT

OPENAPI = json.loads((ROOT / "schemas" / "openapi.json").read_text())


async def documented(worker, path):
    """The status and the body, which must be what the document gives for that route and status."""
    status, body = await worker.get(path)
    route = re.sub("(?<=^/api/works/).*", "{id}", path.partition("?")[0])
    route = re.sub("^(/api/(samples|harvests))/[^/]*", r"\1/{name}", route)
    response = OPENAPI["paths"][route]["get"]["responses"][str(status)]
    schema = response["content"]["application/json"]["schema"]
    Draft202012Validator(schema | {"components": OPENAPI["components"]}).validate(body)
    return status, body


def scrape(worker):
    with NO_PROXY.open(f"http://127.0.0.1:{worker.port}/metrics", timeout=60) as response:
        return response.read().decode()


def series_of(text):
    """Values by name and label values, the prefix aside."""
    return {
        (sample.name, *(value for label, value in sample.labels.items() if label != "prefix")): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def promtool(*arguments, stdin=""):
    if shutil.which("promtool") is None:
        (pytest.fail if os.environ.get("METACAN_REQUIRE_TOOLS") else pytest.skip)("promtool is not installed")
    done = subprocess.run(["promtool", *arguments], input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
