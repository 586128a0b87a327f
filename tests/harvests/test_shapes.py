"""Pages and exports give the records that the API would, as far as they carry the facts."""

import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.files.items import FileNotice
from stream_app.harvests.files import FileReading
from stream_app.policy.model import Policy
from stream_app.records.parsing import parse_record, parse_stored
from stream_app.stats.rows import facts_of
from stream_app.triage.rules import triage_record
from tests.support.files import raw_records_in, records_in, refusals_in, warnings_in
from tests.support.records import SAMPLES, encoded, triage_of, work
from tests.support.shapes import (
    cohort_row,
    csv_row,
    csv_row_as_json,
    export_row,
    flattened,
    list_row,
    page,
    table,
)

LABELS = [{"model": model, "categories": [name]} for model, name in (("a", "sts"), ("b", "open_science"))]
WORKS = [
    *SAMPLES.values(),
    work("W1", title='A "results":[{ line\nbreak; é, 日本', venue="Science &amp; Society", year=None),
    work("W2", prediction=None, machine_scores=None),
    work("W3", direct_labels=LABELS, is_retracted=True),
]
IDS = [each["id"] for each in WORKS]
COHORT, EXPORT = ([row(each) for each in WORKS] for row in (cohort_row, export_row))

SHAPES = {
    "cohort page": page(COHORT),
    "indented, meta last": page(COHORT, meta_last=True, indent=2),
    "a page on each line": f"{page(COHORT[:3])}\n{page([])}\n{page(COHORT[3:])}\n",
    "pages back to back": page(COHORT[:3], meta_last=True) + page(COHORT[3:]),
    "array of pages": f"[{page(COHORT[:3])},{page(COHORT[3:], meta_last=True)}]",
    "cohort rows as lines": "\n".join(map(json.dumps, COHORT)) + "\n",
    "JSON export": page(EXPORT),
    "export rows as an array": json.dumps(EXPORT),
    "page of full records": page(WORKS),
    "CSV export": table([csv_row(each) for each in WORKS]),
}


def outcome(value):
    record = parse_record(value)
    triage = triage_record(record, Policy())
    return record.id, record.work.title, triage, facts_of(record, triage)


@pytest.mark.parametrize("text", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("size", [97, 2**20])
def test_every_shape_gives_the_same_decisions_and_counts(text, size):
    assert [outcome(raw.value) for raw in raw_records_in(text, size)] == [outcome(encoded(w)) for w in WORKS]
    assert warnings_in(text, size) == []


def in_one_frame(rows):
    """A data frame gives every row each column that any row has."""
    blanks = {name: None for row in rows for name in row}
    return [blanks | row for row in rows]


ROWS = {
    "cohort": COHORT,
    "export": EXPORT,
    "CSV export as JSON": [*map(csv_row_as_json, WORKS)],
    **{
        f"{name}, flattened{' with lists' * lists}": in_one_frame([flattened(r, lists=lists) for r in rows])
        for name, rows in {"record": WORKS, "cohort": COHORT, "export": EXPORT}.items()
        for lists in (False, True)
    },
}


@pytest.mark.parametrize("rows", ROWS.values(), ids=ROWS)
def test_a_row_gives_the_same_as_a_message_and_from_a_file(rows):
    expected = [outcome(encoded(each)) for each in WORKS]
    assert [outcome(encoded(row)) for row in rows] == expected
    assert [outcome(raw.value) for raw in raw_records_in(json.dumps(rows))] == expected


@pytest.mark.parametrize("rows", ROWS.values(), ids=ROWS)
def test_a_converted_message_keeps_its_members_and_is_not_converted_again(rows):
    for row in rows:
        record = parse_record(encoded(row))
        given = {name: value for name, value in row.items() if value is not None}
        assert json.loads(record.body).keys() >= row.keys()
        assert {name: value for name, value in json.loads(record.body).items() if name in given} == given
        assert parse_record(record.body) == parse_stored(record.body)
        assert parse_record(record.body).body == record.body
        assert triage_of(json.loads(record.body)) == triage_of(row)


def test_a_row_becomes_a_record_field_by_field():
    full = work(screen={"n_in": 2}, direct_labels=LABELS)
    del full["routes"]["invisible_to_affiliation_only"]
    full["machine_scores"] = {
        name: full["machine_scores"][name] for name in export_row(full) if "score" in name
    }
    full["machine_scores"]["validation_status"] = "unchecked"
    assert records_in(page([cohort_row(full)])) == [full | {"authors": [], "label_agreement": None}]
    exported = {name: full[name] for name in full if name not in ("retraction", "screen")}
    assert records_in(page([export_row(full)])) == [exported | {"label_agreement": None}]
    assert records_in(table([csv_row(full)])) == [exported | {"label_agreement": None}]


def test_a_list_row_keeps_its_screeners():
    [record] = records_in(
        page([list_row(work()) | {"screen": {"n_in": 1, "opus_tier": "T1", "gpt_tier": None}}])
    )
    assert record["screen"] == {"n_in": 1, "opus": {"tier": "T1"}, "gpt": {"tier": None}}


def without(row, name):
    return {key: value for key, value in row.items() if key != name}


@pytest.mark.parametrize(
    ("text", "partial"),
    [
        pytest.param(page([list_row(work())]), True, id="list page"),
        pytest.param(page([without(COHORT[0], "prediction")]), True, id="older cohort page"),
        pytest.param(table([without(csv_row(work()), "prediction_json")]), True, id="no column"),
        pytest.param(page([cohort_row(work(prediction=None))]), False, id="null prediction"),
        pytest.param(table([csv_row(work(prediction=None))]), False, id="empty cell"),
    ],
)
def test_a_shape_is_partial_if_it_cannot_carry_a_prediction(text, partial):
    [raw] = raw_records_in(text)
    assert raw.shape.is_partial == partial


@pytest.mark.parametrize("size", [1, 2**20])
@pytest.mark.parametrize(
    "record",
    [
        {"id": "W1"},
        {"id": "W1", "prediction": None, "notes.mine": 1},
        {"meta": {"truncated": True}, "results": [{"id": "W2"}], "id": "W1"},
        {"id": "W1", "score": 5},
        {"id": "W1", "labels": ["mine"], "score": 12.5},
        {"id": "W1", "labels": ["mine"], "score": 5, "direct_labels": []},
    ],
)
def test_a_record_with_fields_of_its_own_keeps_its_bytes(record, size):
    for text in (json.dumps(record), json.dumps(record, indent=1)):
        assert [(raw.value.decode(), raw.shape) for raw in raw_records_in(text + "\n", size)] == [
            (text, None)
        ]


@pytest.mark.parametrize("meta_last", [False, True])
@pytest.mark.parametrize("size", [97, 2**20])
def test_a_truncated_export_is_noticed(meta_last, size):
    assert warnings_in(page(EXPORT[:2], truncated=True, meta_last=meta_last), size) == [
        FileNotice.TRUNCATED.value
    ]
    assert warnings_in(page(EXPORT[:2], truncated=False, meta_last=meta_last), size) == []


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("size", [97, 2**20])
@pytest.mark.parametrize("damage", ['"title": oops', '"title": "oops', '"title": {'])
@pytest.mark.parametrize("broken", [0, 1])
def test_a_broken_row_ends_its_page(indent, size, damage, broken):
    rows = [row | {"title": "?"} if number == broken else row for number, row in enumerate(EXPORT[:3])]
    text = page(rows, indent=indent, meta_last=True, truncated=True).replace('"title": "?"', damage)
    assert [record["id"] for record in records_in(text, size)] == IDS[:broken]
    [refusal] = refusals_in(text, size)
    assert "not_json: the JSON is broken on line" in refusal
    assert refusal.endswith(f"so the rest of the {'file' if indent else 'line'} is not read")


def test_a_bad_row_on_a_shared_line_is_named_by_its_number():
    [refusal] = refusals_in(page([*EXPORT[:2], EXPORT[2] | {"score_gpt": 7}]))
    assert refusal.startswith("1 (record 3): invalid_field: machine_scores.score_gpt: ")


@given(st.data(), st.booleans(), st.sampled_from([None, 1]), st.integers(1, 80))
def test_a_page_that_is_cut_anywhere_is_refused_in_part(data, meta_last, indent, size):
    whole = page([{"id": f"W{n}", "routes": {}} for n in range(3)], meta_last=meta_last, indent=indent)
    cut = whole[: data.draw(st.integers(1, len(whole) - 1))]
    assert refusals_in(cut, size)
    text = f"{cut}\n{page([{'id': 'W9'}])}\n"
    assert refusals_in(text, size)
    if indent is None:  # A page on each line is JSON Lines.
        assert records_in(text, size)[-1] == {"id": "W9"}


@pytest.mark.parametrize("shape", ["meta first", "meta last", "CSV"])
def test_a_long_export_is_never_held_whole(tmp_path, shape):
    fat = work(keywords="x" * 100_000)
    rows = 300
    text = (
        table([csv_row(fat)] * rows)
        if shape == "CSV"
        else page([export_row(fat)] * rows, meta_last="last" in shape)
    )
    (tmp_path / "export").write_text(text)
    tracemalloc.start()
    try:
        reading = FileReading([str(tmp_path / "export")], None, warn=print, inform=print)
        assert sum(len(batch.records) for batch in reading.batches()) == rows
        assert tracemalloc.get_traced_memory()[1] < len(text) / 2
    finally:
        tracemalloc.stop()
