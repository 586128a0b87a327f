"""Workbooks and zip archives."""

import gzip
import io
import struct
import sys
import zipfile
from datetime import datetime

import openpyxl
import pytest

from stream_app.errors import Failure
from stream_app.export.earlier import read_earlier_exports
from stream_app.files import archives, workbooks
from tests.support.commands import run
from tests.support.files import edited, merged, strict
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


def test_a_workbook_in_strict_open_xml_is_read(read):
    assert read(strict(workbook(Works=[["id", "title"], ["W1", "Strict"]])))[0] == ["Strict"]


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


def test_each_kind_of_cell_keeps_its_text_wherever_the_table_starts(read):
    cells = [2015, 0.5, True, datetime(2020, 1, 2), "#NAME?", "a_x005F_x000D_"]
    rows = [["id", "title", "year"], *(["W1", cell, 2015] for cell in cells), ["W2", "Bad", "soon"]]
    titles, said = read(workbook(Works=[[], [None, "Two\nlines"], *([None, *row] for row in rows)]))
    assert titles == ["2015", "0.5", "True", "2020-01-02 00:00:00", "#NAME?", "a_x000D_", None]
    assert "file0[Works]:10: invalid_field: year" in said


def test_a_merged_cell_counts_for_each_row_but_a_work_takes_only_one(read):
    rows = [
        ["Cohort"],
        ["id", "title", "year"],
        ["W1", "Same"],
        ["W2", "Hidden by the merge"],
        [],
        ["W3", "Own"],
        [None, None, 2015],
    ]
    titles, said = read(merged(workbook(Works=rows), "A1:C1", "B3:B5", "A4:A5", "A6:A7"))
    assert titles == ["Same", "Same", "Own", None]
    assert "file0[Works]:7: not_json: row: its id is merged with that of row 6" in said


def with_one_text_in_many_cells(length, cells):
    book = workbook(Works=[["id"]])
    row = "<row>" + '<c t="s"><v>0</v></c>' * cells + "</row>"
    book = io.BytesIO(edited(book, {"</sheetData>": f"{row}</sheetData>"}))
    with zipfile.ZipFile(book, "a") as archive:
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * length}</t></si></sst>")
    return book.getvalue()


def with_a_cell_at(place):
    row = f'<row><c r="{place}"><v>1</v></c></row></sheetData>'
    return edited(workbook(Works=[["id"], ["W1"]]), {"</sheetData>": row})


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits a process's memory.")
@pytest.mark.parametrize(
    "content",
    [with_a_cell_at("XFD1048576"), with_a_cell_at("Z1048576"), with_one_text_in_many_cells(30_000, 10_000)],
    ids=["last cell", "last row", "one text"],
)
def test_a_small_workbook_that_needs_too_much_memory_is_refused(read, monkeypatch, content):
    monkeypatch.setattr(workbooks, "MAX_MEMORY_BYTES", 2**27)
    with pytest.raises(Failure, match="more than the limit of 128 MiB of memory"):
        read(content)


def with_understated_sheet():
    book = workbook(Works=[["id"], *[["W1"]] * 100])
    sheet = zipfile.ZipFile(io.BytesIO(book)).getinfo("xl/worksheets/sheet1.xml")
    sizes = struct.Struct("<II")
    return book.replace(sizes.pack(sheet.compress_size, sheet.file_size), sizes.pack(sheet.compress_size, 99))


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
        (with_one_text_in_many_cells(30_000, 40), "over the limit of 1 MiB"),
        (merged(workbook(Works=[["id", "x" * 30_000], *[["W1"]] * 40]), "B1:B41"), "over the limit of 1 MiB"),
        (with_understated_sheet(), "larger than its declared"),
        (with_a_cell_at("A99999999999"), "row number overflow. Save it again"),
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
        "one text merged over many rows",
        "larger than declared",
        "impossible row",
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
        zipped({"book.xls": strict(book), "b.csv": "key\nW2\n", "log.csv": "when\nnow\n"})
    )
    assert [export.ids for export in read_earlier_exports(str(tmp_path / "all"))] == [{"W1"}, {"W2"}]
