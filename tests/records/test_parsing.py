import codecs
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.records.parsing import parse_record
from stream_app.records.refusal import Refusal
from tests.support.bad_values import BAD, CLEAN
from tests.support.records import encoded, work


def refusal_of(value):
    with pytest.raises(Refusal) as caught:
        parse_record(value if isinstance(value, bytes) else encoded(value))
    return f"{caught.value.code}: {caught.value.message}"


@pytest.mark.parametrize("spelling", ["W123", "w123", "https://openalex.org/W123", " W123\n"])
def test_every_spelling_of_an_id_is_one_work(spelling):
    assert parse_record(encoded({"id": spelling})).id == "W123"


@pytest.mark.parametrize(
    "value",
    [
        pytest.param(codecs.BOM_UTF8 + CLEAN, id="byte order mark"),
        pytest.param(b"  " + CLEAN + b" \r\n\t", id="white space"),
        pytest.param(CLEAN.replace(b',"', b',\r\n  "').replace(b'":', b'": '), id="indented"),
        pytest.param(b"\0\0\0\0\x2a" + CLEAN, id="schema registry"),
        pytest.param(b"\0\0\0\0{" + CLEAN, id="schema id that looks like a brace"),
        pytest.param(b"\0\0\0\x01\n" + codecs.BOM_UTF8 + CLEAN + b"\n", id="all at once"),
        pytest.param(CLEAN[:-1] + b',"triage":{"route":"review","x":["}",{"triage":1}]}}', id="triage last"),
        pytest.param(b'{"triage":null,' + CLEAN[1:], id="triage first"),
        pytest.param(b'{"triage":1,' + CLEAN[1:-1] + b',"tri\\u0061ge":2}', id="triage twice"),
    ],
)
def test_framing_and_an_incoming_triage_leave_the_clean_bytes(value):
    assert parse_record(value).body == CLEAN


def test_unknown_fields_and_number_spellings_survive():
    value = b'{"id":"W1","later":{"triage":[1.10,1e999,12345678901234567890123456]},"title":"NaN Infinity"}'
    assert parse_record(value).body == value


@pytest.mark.parametrize(
    "record",
    [
        pytest.param({"id": "W1"}, id="only an id"),
        pytest.param({"id": "W1", "type": "article", "mine": {"id": 1}}, id="a field and an unknown one"),
        pytest.param(work(__deleted="false", op="c", after=1, specversion="1"), id="an envelope's names"),
        pytest.param({"id": "W1", "year": 1, "score.mine": 1, "labels.0": "a"}, id="dotted names of its own"),
        pytest.param(work(year=None, title=None, prediction=None, direct_labels=None), id="nulls"),
        pytest.param(work(year=2015.0, cited_by=3.0), id="whole floats"),
        pytest.param(work(doi="10.1/" + "x" * 300), id="malformed DOI"),
        pytest.param(
            work(ca_institutions="; ".join(f"Place {n}" for n in range(3000))), id="3,000 institutions"
        ),
        pytest.param(work(screen={"n_in": 1, "opus": {"tier": None}, "gpt": None}), id="empty screeners"),
        pytest.param(work(machine_scores={"score_opus": None}), id="null scores"),
        pytest.param(
            work(prediction={"model_version": "v4", "genre_scores_codex": [1], "domain_scores_gemma": None}),
            id="new model",
        ),
        pytest.param({"id": "W1", "year": 1, "deep": json.loads("[" * 200 + "]" * 200)}, id="200 levels"),
    ],
)
def test_awkward_records_are_valid(record):
    assert json.loads(parse_record(encoded(record)).body) == record


@pytest.mark.parametrize(("value", "expected"), BAD.values(), ids=BAD)
def test_a_refusal_names_the_field_and_the_cause(value, expected):
    assert refusal_of(value).startswith(expected)


def test_a_refusal_does_not_repeat_a_long_value():
    assert len(refusal_of(work(year="9" * 100_000))) < 200


@given(st.data())
def test_damaged_bytes_give_a_record_or_a_refusal_and_both_encode(data):
    start = data.draw(st.integers(0, len(CLEAN)))
    end = start + data.draw(st.integers(0, 12))
    junk = data.draw(
        st.binary(max_size=6) | st.sampled_from([b'"', b"null", b"\\ud800", b"NaN", b"[]", b"{}"])
    )
    try:
        text = parse_record(CLEAN[:start] + junk + CLEAN[end:]).body.decode()
        assert json.loads(text, parse_constant=pytest.fail)["id"]
    except Refusal as refusal:
        text = refusal.message
    assert b"\n" not in text.encode()
