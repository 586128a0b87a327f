"""Records as R, pandas and Excel save them read like clean ones."""

import json
import math

import pytest

from stream_app.files.items import Place
from stream_app.harvests.raw import RawRecord
from stream_app.records.models import Work
from stream_app.records.parsing import parse_record
from stream_app.records.refusal import Refusal
from tests.support.commands import run
from tests.support.files import raw_records_in, records_in, refusals_in
from tests.support.records import SAMPLES, encoded, work
from tests.support.shapes import cohort_row, csv_row, export_row, flattened, table

LABEL = {"model": "gemma", "categories": ["metaresearch"], "domain": None, "about_ca_topic": False}
WORKS = [
    *(each | {"cited_by": None} for each in SAMPLES.values()),
    work("W1", title='A "quoted", NaN title', venue=None, year=None, direct_labels=[LABEL]),
    work("W2", prediction=None, machine_scores=None, is_retracted=None, ca_institutions=None),
]


def everywhere(change):
    def apply(value):
        if isinstance(value, dict):
            return {name: apply(member) for name, member in value.items()}
        return change(list(map(apply, value)) if isinstance(value, list) else value)

    return apply


def boxed(value):
    if isinstance(value, dict):
        return {name: boxed(member) for name, member in value.items()}
    if isinstance(value, list):
        return [boxed(item) if isinstance(item, dict) else item for item in value]
    return {} if value is None else [value]


SAVINGS = {
    "NaN": everywhere(lambda value: math.nan if value is None else value),
    "NA": everywhere(lambda value: "NA" if value is None else value),
    "{} for null": everywhere(lambda value: {} if value is None else value),
    "a list of one as a scalar": everywhere(lambda v: v[0] if isinstance(v, list) and len(v) == 1 else v),
    "every scalar as a list": boxed,
    "quoted": everywhere(lambda v: str(v) if isinstance(v, int | float) else v),
    "numbers for booleans": everywhere(lambda value: float(value) if isinstance(value, bool) else value),
}


def works_in(text):
    works = (
        Work.model_validate_json(raw.parse().body).model_dump(exclude_none=True)
        for raw in raw_records_in(text)
    )
    return [{name: value for name, value in each.items() if value not in ("", [])} for each in works]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize("shape", [dict, cohort_row, export_row], ids=["full", "cohort", "export"])
@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_json(shape, save):
    rows = list(map(shape, WORKS))
    assert lines(map(save, rows)) != lines(rows)
    assert works_in(lines(map(save, rows))) == works_in(lines(rows))


@pytest.mark.parametrize("missing", ["NA", "NaN", "nan", "<NA>", "#N/A"])
def test_missing_values_in_csv(missing):
    rows = list(map(csv_row, WORKS))
    saved = [{name: cell or missing for name, cell in row.items()} for row in rows]
    assert records_in(table(saved)) == records_in(table(rows))
    assert works_in(lines(saved)) == works_in(table(rows))


@pytest.mark.parametrize("shape", [dict, cohort_row, export_row], ids=["full", "cohort", "export"])
@pytest.mark.parametrize("layout", [dict, flattened], ids=["nested", "flattened"])
def test_a_data_frame_of_json_rows_saved_as_csv(shape, layout):
    rows = list(map(shape, WORKS))
    columns = dict.fromkeys(name for row in rows for name in layout(row))
    assert works_in(table([columns | layout(row) for row in rows])) == works_in(lines(rows))


@pytest.mark.parametrize("row_names", [False, True])
def test_a_table_as_write_table_saves_it(row_names):
    rows = list(map(csv_row, WORKS))
    cells = [list(rows[0]), *([str(n)] * row_names + list(row.values()) for n, row in enumerate(rows, 1))]
    text = "".join("\t".join('"' + cell.replace('"', '\\"') + '"' for cell in row) + "\n" for row in cells)
    assert records_in(text) == records_in(table(rows))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"prediction": {"teacher_disagreement_score": math.nan}}, "prediction.teacher_disagreement_score"),
        ({"prediction": {"candidate_categories": "NA"}}, "prediction.candidate_categories"),
        ({"year": "2014", "cited_by": "many"}, "cited_by"),
        ({"year": [2014, 2015]}, "year"),
        ({"is_retracted": 2}, "is_retracted"),
    ],
    ids=str,
)
def test_what_cannot_be_mended_is_refused_for_its_own_cause(changes, cause):
    [refusal] = refusals_in(lines([work(**changes)]))
    assert refusal.startswith(f"1: invalid_field: {cause}: ")


def test_a_record_keeps_its_bytes_unless_mending_helps():
    sound, bad = b'{"id": "W1", "title": "NA", "x": "7"}', b'{"id": "W1", "year": "soon", "venue": ""}'
    assert RawRecord(Place(1), sound).parse().body == sound
    raw = RawRecord(Place(1), bad)
    with pytest.raises(Refusal):
        raw.parse()
    assert raw.value == bad
    mended = RawRecord(Place(1), b'{"id":"W1","year":"2014","x":"7","y":1.10}').parse()
    assert mended.body == b'{"id":"W1","year":2014,"x":"7","y":1.10}'


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_messages_stay_strict(save):
    with pytest.raises(Refusal):
        parse_record(json.dumps(save(WORKS[-2])).encode())


def test_a_spreadsheets_error_is_a_warning_with_its_line():
    result = run("triage", "-", stdin=encoded(work("W1")) + b"\n" + encoded(work("W2", title="#NAME?")))
    assert [each["triage"]["warnings"] for each in result.lines()] == [[], ["spreadsheet_error"]]
    assert result.err.startswith("standard input:2: warning: title is #NAME?")
