"""The public surface of a release, as sentences that each state one thing that a program can rely on.

Nearly all of it is observed from a running deployment. Only the HTTP parameters and the fields of an input
record, which no reply lists, come from `schemas/`, and each parameter is then tried on the worker.
"""

import csv
import json
import tomllib
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.releases import answers
from tests.releases.topics import own_settings
from tests.support import commands
from tests.support.monitoring import scrape
from tests.support.records import ACCEPTED, INSUFFICIENT, SAMPLE_LINES, encoded, work
from tests.support.recount import ROUTES
from tests.support.waiting import until

SURFACES = Path(__file__).parent / "surfaces"

_JSON_TYPES = {str: "text", bool: "boolean", int: "number", float: "number", list: "list", dict: "object"}
_NULL_AT_TIMES = ("rate", "catch_up_seconds")
_FOLDERS = {"XDG_DATA_HOME": "/XDG_DATA_HOME", "XDG_CACHE_HOME": "/XDG_CACHE_HOME"}


async def surface_of(site):
    """Put an empty deployment to work, and return the set of all that it offers."""
    worker = await _with_every_kind_of_message(site)
    facts = {*_commands(site), *_topics(site), *_input_fields(site), *_metrics(worker)}
    for finding in (_messages(site), _routes(site, worker), _outputs(site), _tailed(site)):
        facts |= {fact async for fact in finding}
    return {fact.replace(site.prefix, "PREFIX") for fact in facts}


async def _with_every_kind_of_message(site):
    """Start a worker, and give it what brings out each optional field, header and dead-letter code."""
    site.data_dir.mkdir(exist_ok=True)
    (policy := site.data_dir / "audit.toml").write_text("[audit]\nrate = 0.5\n")
    worker = await site.start_worker("--policy", policy).ready(site.partitions)
    await site.command("publish", "-", stdin=b"\n".join([*SAMPLE_LINES, b'{"year": 1}']), status=1)
    await site.send(
        *(work(f"W{number}", abstract="A synthetic abstract.") for number in range(1, 9)),
        work("W1", like=INSUFFICIENT),
        {"key": "W2", "value": None},
        work("W10", year="soon"),
        work("W11", prediction={"consensus_categories": ["metaresearch"]}),
        {"key": "W12", "value": encoded(work("W12", padding="x" * 3_000_000))},
        {"key": b"\xff", "value": b"\xff", "headers": [("binary", b"\xff")]},
        {"key": "no id", "value": None},
        **{"compression.type": "gzip", "message.max.bytes": 4_000_000},
    )
    await worker.caught_up()
    return worker


def _commands(site):
    script = (*site.python, "-P", Path(__file__).with_name("command_tree.py"))
    return commands.run(program=script, env=_FOLDERS).out.replace("/XDG_", "$XDG_").splitlines()


def _topics(site):
    for group in site.admin.client.list_consumer_groups().result().valid:
        if group.group_id == site.prefix:
            yield f"group {group.group_id}"
    # The others are internal, so a release may tune them. The stored format's tests hold their names.
    for name in (site.input, *map(site.topic, (*ROUTES, "dead_letter"))):
        for setting, value in own_settings(site, name).items():
            yield f"topic {name}: is created with {setting}={value}"


def _input_fields(site):
    schema = json.loads((site.source / "schemas" / "work.schema.json").read_bytes())
    for field in _schema_fields(schema, schema["$defs"]):
        yield f"input record: has {field}"


def _schema_fields(schema, definitions, within=""):
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    for name, member in schema.get("properties", {}).items():
        yield within + name
        yield from _schema_fields(member, definitions, f"{within}{name}.")
    for part in [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        yield from _schema_fields(part, definitions, within)


def _metrics(worker):
    for family in text_string_to_metric_families(scrape(worker)):
        for sample in family.samples:
            if sample.name.startswith("metacan_"):
                labels = ",".join(f"{name}={value}" for name, value in sorted(sample.labels.items()))
                yield f"metric {sample.name}{{{labels}}}: is a {family.type}"


async def _messages(site):
    for destination, messages in (await site.read(*ROUTES, "dead_letter")).items():
        for message in messages:
            if destination == "dead_letter":
                kind = "dead letter"
                yield f"{kind}: has the code {message.header('metacan.error.code')}"
            elif message.value is None:
                kind = "tombstone"
                yield f"{kind}: can say moved-to {message.header('metacan.moved-to')}"
            else:
                kind = "routed record"
                for fact in _fields(kind, {"triage": json.loads(message.value)["triage"]}):
                    yield fact
            for name, _ in message.headers:
                if name.startswith("metacan."):
                    yield f"{kind}: has the header {name}"


async def _routes(site, worker):
    async def has_history():
        return (await worker.get("/api/history"))[1]["points"]

    async def has_no_catalog_to_wait_for():
        return (await worker.get("/api/works"))[0] != 503

    await until(has_history, "a point of history")
    await until(has_no_catalog_to_wait_for, "the catalog")
    document = json.loads((site.source / "schemas" / "openapi.json").read_bytes())
    for route, operations in document["paths"].items():
        if "get" not in operations or "{" in route.replace("/api/works/{id}", ""):
            continue  # Such a route needs a request of its own here before a release's list can have it.
        if "application/json" not in operations["get"]["responses"]["200"]["content"]:
            with commands.NO_PROXY.open(f"http://127.0.0.1:{worker.port}{route}", timeout=60) as reply:
                yield f"route GET {route} {reply.status}: is {reply.headers.get_content_type()}"
        else:
            status, body = await worker.get(route.replace("{id}", ACCEPTED))
            for fact in _fields(f"route GET {route} {status}", body):
                yield fact
        for parameter in operations["get"].get("parameters", ()):
            if parameter["in"] == "query":
                async for fact in _parameter(worker, route, parameter["name"], parameter["schema"]):
                    yield fact
    for path in ("/api/works/W2", "/api/works/nothing", "/api/venues?limit=-1"):
        status, body = await worker.get(path)
        for fact in _fields(f"route GET {path} {status}", body):
            yield fact


async def _parameter(worker, route, name, schema):
    if "default" in schema:
        yield f"route GET {route}: has {name}={schema['default']} by default"
    for value in schema.get("enum") or [schema.get("default", "")]:
        if (await worker.get(f"{route}?{name}={value}"))[0] == 200:
            yield f"route GET {route}: accepts {name}={value}"


async def _outputs(site):
    # The routes share their columns, and a routed record's fields are already known from its topic.
    names = [name for name in answers.COMMANDS if "auto_accept" not in name and "insufficient" not in name]
    names.remove("export-review.jsonl")
    for name, text in (await answers.printed(site, names)).items():
        subject = "output of " + " ".join(answers.COMMANDS[name])
        if name.endswith(".csv"):
            facts = [f"{subject}: has the column {each}" for each in next(csv.reader(text.splitlines()))]
        elif name.endswith(".ris"):
            facts = [f"{subject}: has the tag {line[:2]}" for line in text.splitlines() if line[2:5] == "  -"]
        elif name.endswith(".toml"):
            facts = _fields("policy file", tomllib.loads(text))
        else:
            facts = _fields(subject, *answers.parsed(name, text))
        for fact in facts:
            yield fact


async def _tailed(site):
    """What `tail` prints for a work that has left a route."""
    routes = await site.read(*ROUTES)
    route = next(route for route in ROUTES if any(message.value is None for message in routes[route]))
    tail = commands.Process("tail", route, "--from-start", *site.flags, program=site.program)
    site.processes.append(tail)
    await tail.says("}\n", times=len(routes[route]))
    events = [json.loads(line) for line in tail.log.split("\n") if line.startswith("{")]
    for fact in _fields("output of tail", *(event for event in events if "triage" not in event)):
        yield fact


def _fields(subject, *documents, within=""):
    """Each member of these JSON objects at any depth, and its type where it is not null."""
    for document in documents:
        for name, value in document.items():
            yield f"{subject}: has {within}{name}"
            if value is not None and name not in _NULL_AT_TIMES:
                yield f"{subject}: has {within}{name} as {_JSON_TYPES[type(value)]}"
            objects = [each for each in (value if isinstance(value, list) else [value]) if type(each) is dict]
            yield from _fields(subject, *objects, within=f"{within}{name}.")
