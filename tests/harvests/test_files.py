"""Encodings, gzip and folders, and what the user is told of them."""

import gzip
import json

import pytest

from stream_app.cli.record_files import read_files
from stream_app.errors import Failure
from tests.support.commands import run
from tests.support.records import work
from tests.support.shapes import csv_row, export_row, page, table

TITLES = ["« Santé\u00a0» et œuvres d’été – 5 €", "Plain"]
WORKS = [work(f"W{number}", title=title) for number, title in enumerate(TITLES)]
LINES = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in WORKS)
FORMS = {"lines": LINES, "export": page(map(export_row, WORKS)), "CSV": table([*map(csv_row, WORKS)])}


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_each_form_in_each_encoding(read, text, encoding, pack):
    titles, said = read(pack(text.encode(encoding)))
    assert titles == TITLES
    assert said.count("read as Windows-1252") == (encoding == "cp1252")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_stray_byte_in_utf8_ends_the_file_and_garbles_nothing(read, encoding):
    titles, said = read(LINES.encode() + LINES.encode(encoding).replace("œ".encode(), b"\xc5"))
    assert titles == [*TITLES, None]
    assert said.startswith("file0:3: not_json: the UTF-8 text is damaged")
    assert "--encoding" in said


@pytest.mark.parametrize(
    ("text", "lines"),
    [(b'{\n "id": "W1",\n "title": "\xff"}', "1-3"), (b'id,title\nW1,"Two\n\xff"', "2-3")],
    ids=["JSON", "CSV"],
)
def test_damage_is_placed_from_the_start_of_its_record_to_its_own_line(read, text, lines):
    assert f"file0:{lines}: not_json: the UTF-8 text is damaged" in read(text, encoding="utf-8")[1]


def test_the_first_accent_of_a_windows_1252_file_may_come_late(read):
    assert read((b" " * 1023 + b"\n") * 2**11 + LINES.encode("cp1252"))[0] == TITLES


@pytest.mark.parametrize("start", [b"\0", b"{\0", b"\0\0\0", b"\0{\0\0", b"\0" * 512])
def test_stray_zeros_do_not_make_a_file_utf16(read, start):
    assert read(start + LINES.encode())[0] == [None, "Plain"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "mac-roman", "gb18030", "utf-16", "utf-32-be"])
@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_a_named_encoding_is_used(read, text, encoding, pack):
    titles, said = read(pack(text.encode(encoding)), encoding=encoding)
    assert titles == TITLES
    assert "Windows-1252" not in said


def test_bytes_that_do_not_fit_a_named_encoding_end_the_file_at_their_line(read):
    text = "id,title\nW1,Plain\nW2,Santé publique\nW3,Unread\n"
    titles, said = read(text.encode("cp1252"), LINES.encode(), encoding="utf-8")
    assert titles == ["Plain", None, *TITLES]
    assert (
        "file0:3: not_json: the UTF-8 text is damaged (invalid continuation byte) or needs another --encoding"
    ) in said
    assert said.count("--encoding") == 1


def test_utf16_that_is_named_needs_its_byte_order(read):
    titles, said = read(LINES.encode("utf-16-be"), encoding="utf-16")
    assert titles == [None]
    assert "--encoding" in said


def test_a_file_in_a_folder_that_does_not_decode_is_a_gap(tmp_path, capsys):
    (tmp_path / "a").write_bytes(LINES.encode())
    (tmp_path / "b").write_bytes(b"\x81 id,title\n")
    assert read_files([str(tmp_path)], None).gaps == 1
    assert "--encoding" in capsys.readouterr().err


def test_a_workbook_is_recognised_whatever_encoding_is_named(read):
    with pytest.raises(Failure, match="a workbook"):
        read(b"PK\x03\x04\x81", encoding="cp1252")


def test_the_encoding_option_of_triage():
    result = run("triage", "-", "--encoding", "Mac Roman", stdin=LINES.encode("mac-roman"))
    assert [record["title"] for record in result.lines()] == TITLES


@pytest.mark.parametrize(
    ("command", "name"),
    [("triage -", "klingon"), ("publish -", "base64"), ("run", ""), ("export review", "rot13")],
)
def test_an_unknown_encoding_is_a_wrong_call(command, name):
    assert "is not a text encoding" in run(*command.split(), "--encoding", name, status=2).err


def test_gzip_members_that_were_joined_and_padded(read):
    assert read(gzip.compress(LINES.encode()) * 2 + b"\0" * 9)[0] == TITLES * 2


def test_gzip_that_unpacks_to_many_blocks(read):
    assert read(gzip.compress((LINES + "\n" * 2**21 + LINES).encode()))[0] == TITLES * 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(LINES.encode())[:-4], "the gzip data is cut off"),
        (gzip.compress(LINES.encode()) + b"more", "the gzip data is damaged"),
        (LINES.encode("utf-16") + b"{", "the UTF-16 text is damaged"),
    ],
    ids=["cut", "damaged", "UTF-16"],
)
def test_damage_ends_its_file_but_not_the_next(read, content, cause):
    titles, said = read(content, LINES.encode())
    assert titles == [*TITLES, None, *TITLES]
    assert said.startswith(f"file0:3: not_json: {cause}")


def test_what_a_shape_lacks_is_said_once(read):
    _, said = read(FORMS["CSV"].encode(), FORMS["CSV"].encode(), LINES.encode())
    [line] = said.splitlines()
    assert line.startswith("file0 is a CSV export, which lacks abstract, retraction and screen.")


def test_a_folder_is_read_in_counting_order_whatever_its_files_are_called(read, tmp_path):
    files = {name: json.dumps({"id": "W1", "title": name}) for name in ("page-10.csv", "page-9", "sub/a.txt")}
    files |= {".git/x.json": LINES, "~$lock.csv": LINES, "README": "Notes.", "book.xlsx": "PK\x03\x04"}
    for name, text in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text(text)
    titles, said = read("in")
    assert titles == ["page-9", "page-10.csv", "sub/a.txt"]
    assert [line.split()[:2] for line in said.splitlines()] == [
        ["Skipped:", "in/README"],
        ["Skipped:", "in/book.xlsx"],
    ]


def test_a_folder_with_no_records_is_a_failure(read, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(Failure, match="has no files of records"):
        read("empty")


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"PK\x03\x04", "a workbook"),
        (gzip.compress(b"a.json".ljust(257, b"\0") + b"ustar\0" + b"\n" + LINES.encode()), "a tar archive"),
        (b"\n<!DOCTYPE html>", "a web page"),
        (b"TY  - JOUR\nAN  - W1\nER  - \n", "is RIS"),
    ],
    ids=["zip", "tar.gz", "HTML", "RIS"],
)
def test_another_format_is_named_before_anything_is_read(tmp_path, content, kind):
    (tmp_path / "works").write_bytes(content)
    with pytest.raises(Failure, match=kind):
        read_files([str(tmp_path / "works")], None)
