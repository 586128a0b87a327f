import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.files.items import MAX_ITEM_LENGTH
from stream_app.files.json_values import JsonSplitter

WORKS = [
    {"id": f"W{n}", "title": 'Brace } and "quote", é [', "list": [{"n": n}, {"m": [1.5]}]} for n in range(4)
]
LINES = [json.dumps(work, ensure_ascii=False) for work in WORKS]

LAYOUTS = {
    "lines": "\n".join(LINES) + "\n",
    "no last line end": "\n".join(LINES),
    "blank lines": "\n" + "\n\n".join(LINES) + "\n \n",
    "joined files": "\n\ufeff".join(LINES),
    "back to back": "".join(LINES),
    "indented": "\n".join(json.dumps(work, indent=2) for work in WORKS),
    "not indented": "\n".join(json.dumps(work, indent=0) for work in WORKS),
    "array": json.dumps(WORKS),
    "indented array": json.dumps(WORKS, indent=4),
    "array of lines": "[\n" + ",\n".join(LINES) + "\n]\n",
    "two arrays": json.dumps(WORKS[:2]) + "\n[]\n" + json.dumps(WORKS[2:]),
}


def split(text, size=10**9):
    splitter = JsonSplitter()
    blocks = (text[at : at + size] for at in range(0, len(text), size))
    return [item for block in blocks for item in splitter.feed(block, final=False)] + splitter.feed(
        "", final=True
    )


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("size", [1, 7, 10**9])
def test_every_layout_gives_the_same_records_however_it_arrives(text, size):
    assert [json.loads(value.data) for value in split(text, size)] == WORKS


@given(st.sets(st.integers(0, 3), min_size=1), st.integers(1, len(LINES[0]) - 1), st.integers(1, 300))
def test_cut_lines_do_not_spoil_their_neighbours(bad, cut, size):
    lines = [line[:cut].rstrip() if number in bad else line for number, line in enumerate(LINES)]
    values = split("\n".join(lines), size)
    assert [(value.place.line, value.data.decode()) for value in values] == list(enumerate(lines, 1))


@pytest.mark.parametrize("size", [1, 10**9])
@pytest.mark.parametrize("broken", [0, 2])
@pytest.mark.parametrize("layout", ["indented", "not indented", "indented array", "array of lines"])
def test_other_json_is_refused_from_its_fault_on(layout, broken, size):
    text = LAYOUTS[layout].replace(f'"W{broken}"', "oops")
    *values, unread = split(text, size)
    line = text[: text.index("oops")].count("\n") + 1
    assert [json.loads(value.data) for value in values] == WORKS[:broken]
    assert unread.problem == (
        f"the JSON is broken on line {line} (Expecting value), so the rest of the file is not read"
    )


@pytest.mark.parametrize("size", [1, 10**9])
def test_a_fault_in_an_array_on_one_line_is_placed_by_its_record(size):
    *values, unread = split(LAYOUTS["array"].replace('"W2"', "oops"), size)
    assert [json.loads(value.data) for value in values] == WORKS[:2]
    assert str(unread.place) == "1 (record 3)"


@pytest.mark.parametrize("size", [1, 10**9])
@pytest.mark.parametrize("stray", ["[INFO] started", "[2026-01-01 10:00] started", "[1, 2]", "]", "# note"])
def test_a_stray_line_is_one_refusal(size, stray):
    lines = [stray, LINES[0], stray, LINES[1]]
    assert [value.data.decode() for value in split("\n".join(lines), size)] == lines


def test_an_array_that_is_cut_between_two_records_is_noticed():
    *values, end = split(f"[{LINES[0]},{LINES[1]},")
    assert [value.data.decode() for value in values] == LINES[:2]
    assert end.problem == "the JSON is cut off inside an array"


def test_reading_goes_on_after_a_line_past_the_limit():
    endless = '{"id":"W9","abstract":"' + "x" * 2 * MAX_ITEM_LENGTH + '"}'
    first, unread, last = split("\n".join([LINES[0], endless, LINES[1]]), 2**20)
    assert (unread.place.line, unread.is_too_long) == (2, True)
    assert [(value.place.line, value.data.decode()) for value in (first, last)] == [
        (1, LINES[0]),
        (3, LINES[1]),
    ]


@pytest.mark.parametrize("size", [1, 10**9])
@pytest.mark.parametrize(
    "bad", ['{"id":"W9","title":"a\n b"}', '{"id":"W9","title":"a\n"}', ' {"id":"W9","x":tru']
)
def test_a_broken_first_line_is_not_taken_for_the_start_of_an_indented_object(size, bad):
    values = split("\n ".join([bad, *LINES]), size)
    assert [value.data.decode() for value in values[-len(LINES) :]] == LINES
