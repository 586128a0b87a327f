"""The files that `--include`, `--exclude` and `withdraw` read."""

import gzip
import json
import zipfile

import pytest

from stream_app.errors import Failure
from stream_app.export.earlier import ID_COLUMNS, read_earlier_exports
from stream_app.export.formats import as_csv, as_jsonl, as_ris, csv_header
from stream_app.guide.model import default_guide
from stream_app.records.references import Doi
from stream_app.review.imports.rows import returned_table
from tests.support.routed import routed

EARLIER = [routed("W1", title='É; "W8", a title'), routed("w22", abstract="See https://openalex.org/W9 too.")]


def exported(form, blind=False):
    render = {"csv": as_csv, "ris": as_ris, "jsonl": as_jsonl}[form]
    head = csv_header(blind=blind) if form == "csv" else b""
    return (head + b"".join(render(work, blind=blind) for work in EARLIER)).decode()


@pytest.fixture
def read(tmp_path):
    def read(content, encoding=None):
        (tmp_path / "batch").write_bytes(content if isinstance(content, bytes) else content.encode())
        [export] = read_earlier_exports(str(tmp_path / "batch"), encoding)
        return {each[0] if isinstance(each, Doi) else each for each in export.ids}, export.lines_without_id

    return read


SAVINGS = {
    "as written": str.encode,
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "carriage returns": lambda text: text.replace("\r\n", "\n").replace("\n", "\r").encode(),
    "a title above": lambda text: f"Batch of week W9, as sent\n\n{text}\n\n".encode(),
    "joined": lambda text: text.encode("utf-8-sig") * 2,
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("form", ["csv", "ris", "jsonl"])
def test_an_earlier_export_is_read_however_it_was_saved(read, form, saving):
    for blind in (False, True):
        assert read(SAVINGS[saving](exported(form, blind))) == ({"W1", "W22"}, [])


@pytest.mark.parametrize(
    "content",
    [
        'sep=;\nDecision;"KEY";Title\n"two\nlines; W9";W1;W8\n;;\nno; w22 ;x\n',
        "title\tkey\nW8\tW1\nb, c, d\tW22",
        "key,title,url\nrayyan-1,W8,https://openalex.org/W1\nrayyan-2,b,https://doi.org/1 https://openalex.org/W22",
        "Title,Accession Number,Notes\na,W1,\nb,W22,\n",
        ",title,urls\n0,a,['https://openalex.org/W1']\n1,b,['https://openalex.org/W22']\n",
        "1.\nTY  - JOUR\nAN  - rayyan-1\nUR  - https://openalex.org/W1\nER  -\n"
        "2.\nTY  - JOUR\nAN  - W22\nER  -",
        json.dumps([{"id": "W1", "cites": {"id": "W9"}}, {"id": "https://openalex.org/W22"}], indent=2),
        '{"id":"W1","score":NaN}\n{"title":"b","id":"https:\\/\\/openalex.org\\/W22"}\n',
        "W1\nW22\n",
    ],
    ids=[
        "semicolons",
        "tabs",
        "renumbered",
        "from RIS",
        "pandas",
        "renumbered RIS",
        "array",
        "edited",
        "list",
    ],
)
def test_an_export_that_another_tool_rewrote(read, content):
    assert read(content) == ({"W1", "W22"}, [])


def test_records_without_an_id_are_reported_by_line(read):
    assert read('key,title\nW1,"a\nb"\n,c\n') == ({"W1"}, [4])
    assert read("TY  - JOUR\nTI  - a\nER  - \nTY  - JOUR\nAN  - W1\nER  - \n") == ({"W1"}, [1])
    assert read('{"id":"W2\n{"id":"W1"}\n') == ({"W1"}, [1])


@pytest.mark.parametrize(
    ("content", "ids", "lines"),
    [
        ("W1, W2 W3\n", {"W1", "W2", "W3"}, []),
        ("W1,W2\nW3,W4\n", {"W1", "W2", "W3", "W4"}, []),
        ("W1; w2;\n\nW3\tW4\nW5|W1\n", {"W1", "W2", "W3", "W4", "W5"}, []),
        ("id\nW1, W2\nW3\n", {"W1", "W2", "W3"}, []),
        ('"W1" "W2"\n- <openalex.org/W3>.\n\u200bW4\n', {"W1", "W2", "W3", "W4"}, []),
        ("['W1', 'W2']\n", {"W1", "W2"}, []),
        ("# Week 3\nW1, W2\n# W3\n", {"W1", "W2"}, [1, 3]),
        ("W1,Owls,2020\nW2,Eels,https://openalex.org/W2\n", {"W1", "W2"}, []),
        ('["W1","https://openalex.org/W2","10.1/A"]', {"W1", "W2", "10.1/a"}, []),
        ('[\n  "W1",\n  "W2"\n]\n', {"W1", "W2"}, []),
        (
            "10.1/a,10.1/b; W1\ndoi: 10.1/c https://doi.org/10.1/D\n",
            {"W1", *(f"10.1/{x}" for x in "abcd")},
            [],
        ),
        ("DOI\n10.1/(a)1:2<3::b>4.0.co;2-x\n10.1/c,d\n", {"10.1/(a)1:2<3::b>4.0.co;2-x", "10.1/c,d"}, []),
        ("W 1\nW2\n", {"W2"}, [1]),
        ("W1\ntitle;key\na;W2\n", {"W1", "W2"}, []),
    ],
)
def test_a_list_of_ids(read, content, ids, lines):
    assert read(content) == (ids, lines)


@pytest.mark.parametrize("heading", [*ID_COLUMNS, "Work ID", "OpenAlexID"])
def test_lists_and_returned_sheets_have_the_same_columns_of_ids(read, heading):
    assert read(f"title,{heading},genre\nW8,W1,review\n") == ({"W1"}, [])
    assert returned_table(default_guide()).key_columns(["title", heading, "genre"]) == [1]


@pytest.mark.parametrize(
    "content",
    [
        "Key,DOI,Url\nAB12,10.1/a,https://openalex.org/W1\nCD34,10.1/b,\n",
        "title,url\na,W1\nb,https://doi.org/10.1/b\n",
        "TY  - JOUR\nDO  - 10.1/a\nAN  - W1\nER  - \nTY  - JOUR\nDO  - 10.1/b\nER  - \n",
        '{"doi":"10.1/a","work_id":"W1"}\n{"id":"other","doi":"10.1/b"}\n',
    ],
    ids=["column", "link", "RIS", "JSON"],
)
def test_a_doi_names_the_work_of_a_record_with_no_id(read, content):
    assert read(content) == ({"W1", "10.1/b"}, [])


def test_a_doi_is_found_in_a_table_with_no_header(tmp_path):
    (tmp_path / "a.csv").write_text("10.1/a,2020,Owls and eels\n")
    [export] = read_earlier_exports(str(tmp_path / "a.csv"))
    assert ["10.1/a" in doi for doi in export.ids] == [True]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("W1, W2\nW3, a title\n", "line 1 has several ids and line 2 has other text"),
        ("duplicate,kept\nW1,W2\n", "line 2 has several ids and line 1 has other text"),
        ("W1, W2x, W3\n", "line 1 has other text, 'W2x'"),
        ("W1, or W2\n", "may be a list or a table"),
        ("W1,\"['W2', 'W3']\"\n", "may be a list or a table"),
        ('["W1", "W2', "not a whole JSON array"),
        ('["W1", 2]', "not a whole JSON array"),
        ('["W1", "owls"]', "item 2 of the array, 'owls', is no id or DOI"),
    ],
)
def test_a_list_that_could_name_other_works_than_were_meant_is_refused(read, content, message):
    with pytest.raises(Failure, match=message):
        read(content)


def test_an_export_of_no_works_excludes_none(read):
    assert read(b"") == read(csv_header(blind=False)) == (set(), [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title,year\na,2020\n", "names no work"),
        ("key,title\nrayyan-1,a\n", "names no work"),
        ('key,title\nW1,a\nW2,"open\nW3,c\n', "batch:3: a quotation mark"),
        ("a,W1\ntitle,key\nu,W2\n", "batch:1: the row is above the header"),
        (b"PK\x03\x04\x14\x00", "cannot be read as a zip archive or a workbook"),
        (gzip.compress(b"key\nW1\n" * 100)[:-12], "cut off"),
        ('[{"id":"W1"},{"id":"W22"},', "batch:1: the JSON is cut off"),
        ('[\n{"id":"W1"},\n{"id":W2},\n{"id":"W3"}]', "batch:3: the JSON is broken"),
    ],
    ids=[
        "no id column",
        "no ids",
        "open quote",
        "sorted",
        "cut workbook",
        "cut gzip",
        "cut array",
        "broken array",
    ],
)
def test_a_file_that_would_let_works_come_again_is_refused(read, content, message):
    with pytest.raises(Failure, match=message):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        exported("jsonl")[:-100],
        exported("ris")[:-30],
        "key,title,year\r\nW1,a,2020\r\nW2",
        "id,title\nW1,a\n# TRUNCATED: 5 more works\n",
        '{"meta": {"truncated": true}, "results": [{"id": "W1"}]}',
    ],
    ids=["JSON Lines", "RIS", "CSV", "marked CSV", "marked JSON"],
)
def test_a_file_that_is_cut_off_is_refused(read, content):
    with pytest.raises(Failure, match="batch is cut off, so it names only some of its works"):
        read(content)


def test_a_named_encoding_is_used_and_must_fit(read):
    assert read(exported("csv").encode("utf-32-be"), "utf-32-be") == ({"W1", "W22"}, [])
    with pytest.raises(Failure, match=r"the UTF-8 text is damaged \(invalid continuation byte\).*--encoding"):
        read(exported("csv").encode("cp1252"), "utf-8")


@pytest.mark.parametrize(
    ("name", "content", "more"),
    [
        ("ids.md", b"W3\n", {"W3"}),
        ("b.db", b"\x81\x00\xfe\x8d" * 50, set()),
        ("b.html", b"<html>", set()),
        ("b.xls", b"\xd0\xcf\x11\xe0", set()),
    ],
)
def test_every_file_of_an_archive_is_read_if_it_can_be(tmp_path, name, content, more):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "key\nW1\n")
        archive.writestr(name, content)
    exports = read_earlier_exports(str(tmp_path / "a.zip"))
    assert {each for export in exports for each in export.ids} == {"W1", *more}


def test_a_file_of_an_archive_whose_ids_are_not_read_is_reported(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "key\nW1\n")
        archive.writestr("b.csv", "title,work\nOwls,W2\n")
        archive.writestr("c.txt", "Thank you.\n")
    exports = read_earlier_exports(str(tmp_path / "a.zip"))
    assert [(export.ids, export.lines_without_id) for export in exports] == [({"W1"}, []), (set(), [1, 2])]


def test_a_row_with_no_id_is_not_taken_for_a_header_with_another_separator(tmp_path):
    (tmp_path / "a.csv").write_text("key,keywords\nW1,a\n,lock; key; door\nW2,b\n")
    [export] = read_earlier_exports(str(tmp_path / "a.csv"))
    assert (export.ids, export.lines_without_id) == ({"W1", "W2"}, [3])
