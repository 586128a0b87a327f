"""Workbooks and zip archives."""

import gzip
import io
import zipfile

import openpyxl
import pytest

from stream_app.errors import Failure
from stream_app.export.earlier import read_earlier_exports
from stream_app.files import archives
from tests.support.commands import run
from tests.support.records import SAMPLES
from tests.support.shapes import csv_row, csv_row_as_json, table


def workbook(**sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "Hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def titled(title):
    return f"id,title\nW1,{title}\n".encode()


def test_a_workbook_gives_what_its_csv_gives(tmp_path):
    rows = list(map(csv_row_as_json, SAMPLES.values()))
    (tmp_path / "book").write_bytes(
        workbook(Works=[["Cohort"], [], list(rows[0]), *(list(r.values()) for r in rows)])
    )
    from_csv = run("triage", "-", stdin=table(list(map(csv_row, SAMPLES.values()))).encode()).lines()
    from_book = run("triage", tmp_path / "book").lines()
    assert [(each["id"], each["year"], each["triage"]) for each in from_book] == [
        (each["id"], each["year"], each["triage"]) for each in from_csv
    ]


def test_every_visible_sheet_is_read_and_a_bad_row_is_named_by_its_number(read):
    header = ["id", "title", "year"]
    book = workbook(
        Notes=[["Read me"]],
        Second=[header, ["W1", "Two_x000D_\nlines, é"], [], ["W2", "Bad", "soon"]],
        Hidden=[header, ["W3", "Old"]],
        First=[header, ["W4", 1984, 2015.0]],
    )
    titles, said = read(book, encoding="cp850")
    assert titles == ["Two\nlines, é", None, "1984"]
    assert "Skipped: file0[Notes] holds no records." in said
    assert "file0[Second]:4: invalid_field: year" in said


def test_an_archive_is_read_like_a_folder(read, tmp_path):
    files = {
        "a/page-10.csv": titled("ten"),
        "a/page-9.csv.gz": gzip.compress(titled("nine")),
        "__MACOSX/a/._page-10.csv": titled("hidden"),
        "b.xlsx": workbook(Works=[["id", "title"], ["W1", "sheet"]]),
        "c.zip": zipped({"inner.csv": titled("inner")}),
        f"../{tmp_path}/outside": titled("first"),
    }
    titles, said = read(zipped(files))
    assert titles == ["first", "nine", "ten", "sheet"]
    assert "Skipped: file0/c.zip is a zip archive or a workbook, in a pipe or another archive." in said
    assert not (tmp_path / "outside").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"a.csv": titled("x")})[:-30], "cannot be read as a zip archive"),
        (zipped({"a.csv": titled("x")}, zipfile.ZIP_STORED).replace(b"W1", b"W2"), "Bad CRC"),
        (zipped({"xl/workbook.xml": "<"}), "cannot be read as a zip archive or a workbook"),
        (zipped({"a.csv": titled("x")}, zipfile.ZIP_BZIP2), "not packed with Deflate"),
        (zipped({"mimetype": "application/vnd.oasis.opendocument.spreadsheet"}), "Save it as xlsx or CSV"),
        (zipped({}), "has no files of records"),
        (zipped(dict.fromkeys("abc", b" " * 2**19)), "over the limit of 1 MiB"),
        (zipped(dict.fromkeys(map(str, range(21)), b"")), "the limit of 20 files"),
        (workbook(Works=[["id", "title"], *[["W1", "x" * 30_000]] * 40]), "over the limit of 1 MiB"),
    ],
    ids=[
        "cut",
        "damaged",
        "bad XML",
        "bzip2",
        "ods",
        "empty",
        "large",
        "many files",
        "one text in many cells",
    ],
)
def test_a_bad_archive_is_refused_before_anything_is_read(read, monkeypatch, content, message):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 2**20)
    monkeypatch.setattr(archives, "MAX_MEMBERS", 20)
    with pytest.raises(Failure, match=message):
        read(content)


def test_nothing_unpacked_is_left_behind(tmp_path):
    (tmp_path / "works.zip").write_bytes(zipped({"a.csv": titled("x")}))
    assert len(run("triage", tmp_path / "works.zip", env={"TMPDIR": str(tmp_path)}).lines()) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["works.zip"]


def test_an_earlier_export_in_a_workbook_or_an_archive(tmp_path):
    book = workbook(Help=[["Answer yes or no"]], Batch=[["key", "title"], ["W1", "a"]])
    (tmp_path / "all").write_bytes(
        zipped({"book.xlsx": book, "b.csv": "key\nW2\n", "log.csv": "when\nnow\n"})
    )
    assert [export.ids for export in read_earlier_exports(str(tmp_path / "all"))] == [{"W1"}, {"W2"}]
