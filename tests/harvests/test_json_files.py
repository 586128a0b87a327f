import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.harvests.json_files import JsonSplitter, json_records
from stream_app.harvests.raw import BLOCK_BYTES, MAX_SCAN_BYTES

WORKS = [
    {"id": f"W{n}", "title": 'Brace } and "quote", é [', "list": [{"n": n}, {"m": [1.5]}]} for n in range(4)
]
LINES = [json.dumps(work, ensure_ascii=False) for work in WORKS]

LAYOUTS = {
    "lines": "\n".join(LINES) + "\n",
    "no last line end": "\n".join(LINES),
    "CRLF and blank lines": "\r\n" + "\r\n\r\n".join(LINES) + "\r\n \r\n",
    "CR": "\r".join(LINES),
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
    splitter, text = JsonSplitter(), text.encode()
    raws = [
        raw for at in range(0, len(text), size) for raw in splitter.feed(text[at : at + size], final=False)
    ]
    return raws + splitter.feed(b"", final=True)


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("size", [1, 7, 10**9])
def test_every_layout_gives_the_same_records_however_it_arrives(text, size):
    assert [json.loads(raw.value) for raw in split(text, size)] == WORKS


@given(st.integers(1, len(LINES[1]) - 1), st.integers(1, len(LINES[2]) - 1), st.integers(1, 300))
def test_cut_lines_do_not_spoil_their_neighbours(first_cut, second_cut, size):
    lines = [LINES[0], LINES[1][:first_cut].rstrip(), LINES[2][:second_cut].rstrip(), "12 monkeys", LINES[3]]
    raws = split("\n".join(lines), size)
    assert [(raw.line, raw.value.decode()) for raw in raws] == list(enumerate(lines, 1))


@pytest.mark.parametrize("size", [1, 10**9])
def test_a_broken_record_in_an_indented_array_is_one_refusal(size):
    raws = split(LAYOUTS["indented array"].replace('"W1"', "W1"), size)
    assert [raw.line for raw in raws] == [2, 16, 30, 44]
    assert [json.loads(raws[n].value) for n in (0, 2, 3)] == [WORKS[0], *WORKS[2:]]


@pytest.mark.parametrize("size", [1, 10**9])
@pytest.mark.parametrize("broken", [0, 1, 2])
def test_a_broken_record_in_an_array_whose_braces_share_lines(size, broken):
    records = [f'{{\n  "id" : "W{n}",\n  "list" : [ {{\n    "n" : 1\n  }}, {{ }} ]\n}}' for n in range(3)]
    records[broken] = records[broken].replace('"W', "W")
    raws = split(f"[ {', '.join(records)} ]\n", size)
    assert [raw.value.decode() for raw in raws] == records
    assert [raw.place for raw in raws] == ["1-6", "6-11", "11-16"]


@pytest.mark.parametrize("size", [1, 10**9])
@pytest.mark.parametrize("stray", ["[INFO] started", "[2026-01-01 10:00] started", "[1, 2]", "]", "# note"])
def test_a_stray_line_is_one_refusal(size, stray):
    lines = [stray, LINES[0], stray, LINES[1]]
    assert [raw.value.decode() for raw in split("\n".join(lines), size)] == lines


def test_an_array_that_is_cut_between_two_records_is_noticed():
    *records, end = split(f"[{LINES[0]},{LINES[1]},")
    assert [raw.value.decode() for raw in records] == LINES[:2]
    assert end.problem.message == "the file ends inside an array"


def test_reading_goes_on_after_a_record_past_the_limit():
    endless = '{"id":"W9","abstract":"' + "x" * 2 * MAX_SCAN_BYTES + '"}'
    raws = split("\n".join([LINES[0], endless, LINES[1]]), 2**20)
    assert [(raw.line, raw.problem and raw.problem.code) for raw in raws] == [
        (1, None),
        (2, "too_large"),
        (3, None),
    ]


def test_short_lines_are_gathered_into_blocks_and_a_record_may_span_two():
    works = [{"id": f"W{n}", "list": [0] * 1000} for n in range(300)]
    text = io.StringIO(json.dumps(works, indent=2))
    records = json_records(text)
    first = next(records)
    assert BLOCK_BYTES <= text.tell() < len(text.getvalue())
    assert [json.loads(raw.value) for raw in (first, *records)] == works
