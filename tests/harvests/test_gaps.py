"""Records that are known or likely to be missing from a command's files make its status 1."""

import bz2
import gzip

import pytest

from stream_app.cli.record_files import read_files, status_of
from tests.harvests.test_archives import workbook

RECORD = b'{"id": "W1"}\n'


def status_for(folder):
    (folder / "whole.jsonl").write_bytes(RECORD)
    reading = read_files([str(folder)], None)
    assert [record.id for batch in reading.batches() for _, record in reading.validate(batch)][-1] == "W1"
    return status_of(reading)


@pytest.mark.parametrize(
    ("name", "content", "status"),
    [
        ("cut.csv", b"id,title\nW2,A\n# TRUNCATED: more\n", 1),
        ("cut.json", b'{"meta": {"truncated": true}, "results": [{"id": "W2"}]}', 1),
        ("page.jsonl.bz2", bz2.compress(RECORD), 1),
        ("book.xlsx", b"PK\x03\x04", 1),
        ("export.csv", b"<!DOCTYPE html><p>Bad gateway", 1),
        ("renamed.csv", b"work,name\nW2,A\n", 1),
        ("records.ris.gz", gzip.compress(b"TY  - JOUR\nAN  - W2\nER  - \n"), 1),
        ("frame.feather", b"ARROW1\0\0", 1),
        ("long.txt", b"A long preface.\n" * 5000 + RECORD, 1),
        ("README.txt", b"W2 was left out on purpose.", 0),
        ("SHA256SUMS", b"0a1b  whole.jsonl\n", 0),
        ("chart.png", b"\x89PNG\r\n\x1a\n\0\0", 0),
        ("notes.docx", b"PK\x03\x04", 0),
        ("notes", b"", 0),
        ("empty.csv", b"", 1),
        ("page.json", b"Internal Server Error", 1),
        ("readme_works.jsonl.bz2", bz2.compress(RECORD), 1),
        ("old.xlsx", workbook(Works=[["id"], ["W2"]], Hidden=[["id"], ["W3"]]), 1),
        ("lists.xlsx", workbook(Works=[["id"], ["W2"]], Hidden=[["yes"], ["no"]]), 0),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_status_says_whether_records_may_be_missing(tmp_path, capsys, name, content, status):
    (tmp_path / name).write_bytes(content)
    assert status_for(tmp_path) == status
    said = capsys.readouterr().err
    assert name in said
    assert ("Records may be missing, because of 1 truncated or skipped file" in said) == bool(status)


@pytest.mark.parametrize(("target", "status"), [("in/january", 0), ("in/.store", 1), ("elsewhere", 1)])
def test_a_link_to_a_folder_counts_unless_that_folder_is_read_anyway(tmp_path, target, status):
    (tmp_path / "in").mkdir()
    (tmp_path / target).mkdir()
    (tmp_path / "in" / "latest").symlink_to(tmp_path / target)
    assert status_for(tmp_path / "in") == status
