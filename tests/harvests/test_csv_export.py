"""The CSV export, as spreadsheets and people leave it."""

import csv

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from stream_app.errors import Failure
from stream_app.files.items import MAX_ITEM_LENGTH, FileNotice
from tests.support.files import raw_records_in, records_in, refusals_in, warnings_in
from tests.support.records import work
from tests.support.shapes import csv_row, table

ROWS = [
    csv_row(work("W1", title='Commas, "quotes"; and\ttabs')),
    csv_row(work("W2", title="Deux lignes :\n« l’été »")),
    csv_row(work("W3", prediction=None)),
]
CLEAN = table(ROWS)
HEADER = CLEAN.partition("\n")[0]
IN_FRENCH = {"true": "VRAI", "false": "FAUX"}


def respelled(change):
    return [dict(change(name, cell) for name, cell in row.items()) for row in ROWS]


def french(name, cell):
    return name, cell.replace(".", ",") if name.startswith("score_") else IN_FRENCH.get(cell, cell)


SAVED = {
    "byte order mark": "\ufeff" + table(ROWS, quoting=csv.QUOTE_ALL),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\nW", "\n\n  \n,,,\nW") + ",,\n",
    "title": 'sep=,\n[Draft] "Cohort, by title, year\n\n' + CLEAN,
    "French Excel": table(respelled(french), delimiter=";", lineterminator="\r\n").encode("cp1252"),
    "tabs": table(respelled(french), delimiter="\t"),
    "capitals": table(
        respelled(lambda name, cell: (name.upper(), cell.upper() if cell in IN_FRENCH else cell))
    ),
    "header in words": table(respelled(lambda name, cell: (f" {name.replace('_', ' ').title()} ", cell))),
    "columns reversed": table([dict(reversed(row.items())) for row in ROWS]),
    "data frame": table([{"": n} | row | {"year": "2015.0"} for n, row in enumerate(ROWS)]),
    "empty last column": table([row | {"": ""} for row in ROWS]),
    "joined files": table(ROWS[:1])
    + "\ufeff"
    + table([dict(reversed(r.items())) for r in ROWS[1:]], delimiter=";"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("size", [13, 2**20])
def test_a_file_as_people_save_it_gives_the_bytes_of_a_clean_one(text, size):
    assert [raw.value for raw in raw_records_in(text, size)] == [raw.value for raw in raw_records_in(CLEAN)]


def test_rows_are_placed_by_the_lines_of_the_file():
    assert [str(raw.place) for raw in raw_records_in("Title\n\n" + CLEAN.replace("\n", "\r\n"), 1)] == [
        "4",
        "5-6",
        "7",
    ]


@pytest.mark.parametrize(
    ("column", "cell", "value"),
    [
        ("cited_by", "1,234", 1234),
        ("cited_by", "1.234.000", 1234000),
        ("cited_by", "12\u202f000", 12000),
        ("cited_by", "2,4E+01", 24),
        ("venue", "'@GRH", "@GRH"),
        ("venue", "'Round Midnight", "'Round Midnight"),
        ("venue", "1984", "1984"),
        ("venue", "", None),
        ("has_abstract", "0", False),
        ("abstract", "Added by hand.", "Added by hand."),
    ],
)
def test_cells(column, cell, value):
    [record] = records_in(table([ROWS[0] | {column: cell}]))
    assert record[column] == value


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        (
            "cited_by",
            "12,000",
            "cited_by: may be 12 or 12000, so should be written in digits alone, not '12,000'",
        ),
        ("year", "2015.5", "year: should be a whole number, not '2015.5'"),
        ("score_gpt", "Inf", "score_gpt: should be a number, not 'Inf'"),
        ("score_gpt", "1e999", "score_gpt: should be a number, not '1e999'"),
        ("is_retracted", "maybe", "is_retracted: should be true or false, not 'maybe'"),
        ("prediction_json", '{"model', "prediction_json: should be whole JSON, not '{\"model'"),
        ("labels_json", '[], "id": "W9"', 'labels_json: should be whole JSON, not \'[], "id": "W9"\''),
    ],
)
def test_a_bad_cell_refuses_its_row_alone(column, cell, message):
    text = table([ROWS[0] | {column: cell}, ROWS[2]])
    assert refusals_in(text) == [f"2: invalid_field: {message}"]
    assert [record["id"] for record in records_in(text)] == ["W3"]


@given(st.data(), st.sampled_from([50, 2**20]))
def test_a_row_that_is_cut_anywhere_is_kept_as_it_was_and_spoils_no_other(data, size):
    first = CLEAN.split("\n")[1]
    cut = first[: data.draw(st.integers(1, len(first) - 1))]
    assume(cut != first.partition('"{')[0])  # That is a whole row with no prediction.
    bad, *rest = raw_records_in(CLEAN.replace(first, cut), size)
    assert (bad.place.line, bool(bad.problem)) == (2, True)
    assert bad.value.decode() == cut or bad.problem.message.startswith("prediction_json")
    assert [raw.value for raw in rest] == [raw.value for raw in raw_records_in(CLEAN)[1:]]


def test_json_lines_that_were_joined_on_are_records():
    assert records_in(CLEAN + '{"id": "W4", "year": 2000}\n')[3:] == [{"id": "W4", "year": 2000}]


def test_a_row_with_a_cell_too_many_is_refused():
    assert refusals_in("id,title\nW1,One, two\n") == ["2: not_json: row: has 3 cells, but the header has 2"]


@pytest.mark.parametrize("mark", ["# TRUNCATED: 5 works; see the API", '"# TRUNCATED: a, b"' + "," * 33])
def test_a_truncated_export_is_noticed(mark):
    assert warnings_in(f"{CLEAN}{mark}\n") == [FileNotice.TRUNCATED.value]
    assert len(raw_records_in(f"{CLEAN}{mark}\n")) == len(ROWS)


def test_missing_and_unknown_columns_are_named():
    text = CLEAN.replace("venue", "journal", 1)
    assert raw_records_in(text)[0].shape.lacks == ("venue", "retraction", "screen")
    assert [warning.partition(": ")[2] for warning in warnings_in(text)] == ["'journal'."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("id,", "key,", 1), "no header with a column named id"),
        (CLEAN.removeprefix(HEADER), "no header with a column named id"),
        (CLEAN.replace("topic", "Title", 1), "file:1: two columns are named title"),
    ],
    ids=["no id", "no header", "twice"],
)
def test_an_ambiguous_header_stops_the_file(text, message):
    with pytest.raises(Failure, match=message):
        raw_records_in(text)


def test_rows_below_a_later_ambiguous_header_are_refused():
    text = "id,title\nW1,A\nid,title,Title\nW2,B,C\n"
    assert records_in(text) == [{"id": "W1", "title": "A"}]
    assert refusals_in(text) == ["4: not_json: row: two columns are named title. Delete one."]


def test_a_row_that_has_its_id_is_never_a_header():
    assert records_in("id,lang\nW1,id\nW2,fr\n") == [{"id": "W1", "lang": "id"}, {"id": "W2", "lang": "fr"}]


def test_reading_goes_on_after_a_row_past_the_limit():
    text = f'id,title\nW1,"Open\nW2,{"x" * 3 * MAX_ITEM_LENGTH}\nW3,Short\n'
    raws = raw_records_in(text, 2**20)
    assert [(raw.place.line, raw.problem and raw.problem.code) for raw in raws] == [
        (2, "not_json"),
        (3, "too_large"),
        (4, None),
    ]
