import json

import openapi_spec_validator
import pytest
from jsonschema import Draft202012Validator

from scripts.schemas import documents
from stream_app.guide.model import default_guide
from stream_app.records.vocabulary import AXES, HEADS
from stream_app.triage import meanings
from stream_app.triage.result import WarningCode
from stream_app.triage.rules import ROUTE_OF_REASON
from tests.support.monitoring import OPENAPI
from tests.support.records import ROOT, SAMPLES, triage_of, work


def validator(name):
    schema = json.loads((ROOT / "schemas" / name).read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_files_are_what_the_models_give():
    on_disk = {path.name: path.read_text() for path in (ROOT / "schemas").iterdir()}
    assert on_disk == documents(), "run `make reference`"


def test_the_openapi_document_is_valid():
    openapi_spec_validator.validate(OPENAPI)


@pytest.mark.parametrize("name", [name for name in documents() if name.endswith(".schema.json")])
def test_the_examples_are_valid(name):
    check = validator(name)
    assert [check.is_valid(example) for example in check.schema["examples"]] == [True]


def test_the_input_schema_takes_the_samples_and_refuses_what_the_worker_refuses():
    check = validator("work.schema.json")
    assert all(map(check.is_valid, [*SAMPLES.values(), {"id": "https://openalex.org/W1", "new": 1}]))
    refused = [{}, {"id": "A1"}, work(year="2015"), work(prediction={"teacher_disagreement_score": 2})]
    assert not any(map(check.is_valid, refused))


def test_the_routed_schema_needs_a_whole_triage():
    check, triage = validator("routed-work.schema.json"), triage_of(work())
    assert check.is_valid(work(triage=triage))
    assert not check.is_valid(work())
    assert not check.is_valid(work(triage=triage | {"route": "include"}))
    assert not check.is_valid(
        work(triage={name: value for name, value in triage.items() if name != "reasons"})
    )


def test_everything_known_has_its_meaning_in_the_schema():
    assert [*meanings.REASONS] == [*ROUTE_OF_REASON]
    assert {*meanings.WARNINGS} == {*WarningCode}
    questions = default_guide().questions
    heads = {head: questions[head].help.en for head in HEADS}
    labels = [{label: questions[axis].labels[label].help.en for label in AXES[axis]} for axis in AXES]
    text = json.dumps(validator("routed-work.schema.json").schema, ensure_ascii=False)
    for known in (meanings.REASONS, meanings.WARNINGS, heads, *labels):
        assert [name for name, meaning in known.items() if not meaning or meaning not in text] == []


def test_the_routed_schema_admits_what_a_later_release_adds_and_what_the_first_left_out():
    check, triage = validator("routed-work.schema.json"), triage_of(work())
    later = {
        "reasons": ["new_rule"],
        "warnings": ["new_warning"],
        "votes": triage["votes"] | {"new_head": {"codex": None, "gemma": True}},
        "consensus": triage["consensus"] | {"categories": ["new_head"], "genre": "new_genre"},
    }
    assert check.is_valid(work(triage=triage | later))
    assert check.is_valid(work(triage={name: triage[name] for name in triage.keys() - {"votes", "lanes"}}))
    assert not check.is_valid(work(triage=triage | {"reasons": [1]}))
    assert not check.is_valid(work(triage=triage | {"votes": {"sts": {"codex": "no", "gemma": True}}}))
