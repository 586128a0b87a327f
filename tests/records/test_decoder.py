"""The fast decoder may decline any record, but must never give another result than the pydantic models."""

import json
import math
from typing import Annotated

import msgspec
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.devkit.synthetic import synthetic_works
from stream_app.policy.model import Policy
from stream_app.records import decoder, parsing
from stream_app.records.decoder import decode_ordinary
from stream_app.records.models import RecordModel
from stream_app.records.refusal import Refusal
from stream_app.triage.rules import enrich, triage_record
from tests.support.bad_values import BAD, CLEAN
from tests.support.records import SAMPLE_LINES, SAMPLES, encoded

POLICY = Policy()
HOLE = "<hole>"
VALUES = [
    *b'null true false 0 -0 -0.0 1 -1 1.0 0.5 2015 2015.0 2015.5 1e3 1E-400 1e999 01 1. .5 +1 "1" ""'.split(),
    *b'NaN Infinity -Infinity "NaN" [] {} [[]] [null] [0.5] ["sts"] {"id":1} [1,] "high" "\\x"'.split(),
    *(b"%d" % number for number in (2**31 - 1, 2**31, -(2**31), 2**53 + 1, 2**63, 2**64, 10**30, 10**400)),
    *(b"0.1234567890123456789012345", b"1.0000000000000001", b"1.0000000000000002", b"5e-324"),
    *(b"9" * digits for digits in (4300, 4301, 9000)),
    *(b"0." + b"3" * 5000, b"1e" + b"0" * 5000),
    *(
        rb'"\ud800"',
        rb'"\udc00\ud800"',
        rb'"\ud83d\ude00"',
        rb'"\ud800\u0041"',
        rb'"\u0000"',
        b'"\t"',
        b'"\x7f"',
    ),
    *(b'"\xe9"', b'"\xed\xa0\x80"', b'"\xc0\x80"', b'"\xf4\x90\x80\x80"', b'{"\xff":1}', rb'{"\udc00":1}'),
    *(b'"%b"' % (letter.encode() * length) for letter in "aé😀" for length in (100, 101, 200, 201)),
    *(b"[" * depth + b"]" * depth for depth in (150, 199, 200, 201, 5000)),
    *(b"[%b]" % b",".join([b"0.5"] * length) for length in (100, 101, 1000, 1001)),
]
NAMES = ["mine", "id", "year", "triage", "__deleted", "deleted", "prediction", "model_version", "confidence"]


def fields_of(value):
    """With each number's type and sign, since 1, 1.0 and True are equal."""
    if isinstance(value, pydantic.BaseModel):
        return {name: fields_of(field) for name, field in value}
    if isinstance(value, msgspec.Struct):
        return {name: fields_of(field) for name, field in msgspec.structs.asdict(value).items()}
    return list(map(fields_of, value)) if isinstance(value, list) else repr(value)


def result_of(value):
    try:
        record = parsing.parse_record(value)
    except Refusal as refusal:
        return refusal.code, refusal.message
    return fields_of(record), enrich(record, triage_record(record, POLICY)), record.lacks("prediction")


def check_both_paths_agree(value):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parsing, "decode_ordinary", lambda _: None)
        expected = result_of(value)
    assert result_of(value) == expected


def places_in(value):
    """Each container with one of its keys."""
    keys = value if isinstance(value, dict) else range(min(len(value), 1)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places_in(value[key])


def test_ordinary_records_take_the_fast_path():
    ordinary = [*SAMPLE_LINES, *map(encoded, synthetic_works(300))]
    assert [value for value in ordinary if decode_ordinary(value) is None] == []
    for value in ordinary:
        check_both_paths_agree(value)


@pytest.mark.parametrize("value", [value for value, _ in BAD.values()], ids=BAD)
def test_both_paths_refuse_in_the_same_words(value):
    check_both_paths_agree(value if isinstance(value, bytes) else encoded(value))


def test_both_paths_agree_on_each_awkward_value_in_each_kind_of_field():
    record = json.loads(CLEAN) | {"mine": [1], "screen": {"n_in": 1, "weight": 1.5, "gpt": {"confidence": 1}}}
    tried = {"mine", "id", "year", "title", "n_in", "weight", "confidence", "is_retracted", "routes", 0}
    tried |= {"genre_codex", "score_spread", "candidate_categories", "genre_scores_codex", "direct_labels"}
    for container, key in [place for place in places_in(record) if place[1] in tried]:
        before, container[key] = container[key], HOLE
        text, container[key] = encoded(record), before
        for value in VALUES:
            check_both_paths_agree(text.replace(encoded(HOLE), value))


@settings(max_examples=400)
@given(st.sampled_from(list(SAMPLES)), st.data())
def test_both_paths_agree_on_mutated_records(work_id, data):
    record = json.loads(encoded(SAMPLES[work_id]))
    container, key = data.draw(st.sampled_from(list(places_in(record))))
    numbers = st.floats(0, 1) | st.floats() | st.integers()
    value = data.draw(st.sampled_from(VALUES) | (numbers | st.text(max_size=5)).map(encoded))
    change = data.draw(st.sampled_from(["replace", "remove", "add", "repeat"]))
    if change == "remove" or (change != "replace" and isinstance(container, list)):
        del container[key]
    elif change == "replace":
        container[key] = HOLE
    else:  # A member that is given twice, before or after its namesake.
        members = list(container.items())
        members.insert(data.draw(st.integers(0, len(members))), ("<name>", HOLE))
        container.clear()
        container.update(members)
    name = key if change == "repeat" else data.draw(st.sampled_from(NAMES))
    check_both_paths_agree(encoded(record).replace(encoded(HOLE), value).replace(b'"<name>"', encoded(name)))


@given(st.integers(0, len(CLEAN)), st.integers(0, 6), st.binary(max_size=4))
def test_both_paths_agree_on_damaged_bytes(start, length, junk):
    check_both_paths_agree(CLEAN[:start] + junk + CLEAN[start + length :])


@pytest.mark.parametrize(
    "kind",
    [
        Annotated[int, pydantic.Field(multiple_of=2)],
        Annotated[int, pydantic.Field(gt=1)],
        Annotated[int, pydantic.AfterValidator(math.sqrt)],
        Annotated[int, pydantic.BeforeValidator(str)],
    ],
)
def test_a_check_that_the_decoder_does_not_know_is_left_to_pydantic(kind):
    model = pydantic.create_model("Later", __base__=RecordModel, number=(kind | None, None))
    derived = decoder.struct_for(model)
    assert msgspec.json.decode(b"{}", type=derived).number is None
    with pytest.raises(msgspec.ValidationError):
        msgspec.json.decode(b'{"number":1}', type=derived)
