import gzip
import json
from types import SimpleNamespace

import pytest

from stream_app.cli.export import _filters
from stream_app.errors import Failure
from stream_app.export.earlier import read_earlier_export
from stream_app.export.formats import as_csv, as_jsonl, as_ris, csv_header
from stream_app.export.selection import Selection, highest_priorities, shuffled
from stream_app.policy.model import Policy
from tests.support.records import ACCEPTED, BOTH_DIFFER, DESIGN_DIFFERS
from tests.support.routed import routed

WORKS = [
    routed("W1", year=2010, venue="Science &amp;  Society", ca_institutions="R &amp; D; Université A"),
    routed("W2", like=DESIGN_DIFFERS, year=2015.0, venue="Science & Society", ca_institutions=""),
    routed("W3", like=BOTH_DIFFER, year=None, venue=None, ca_institutions="Université A, Campus B"),
]


async def stream(items):
    for item in items:
        yield item


async def ids_of(works):
    return [work.id async for work in works]


@pytest.mark.parametrize(
    ("options", "admitted"),
    [
        ({}, "W1 W2 W3"),
        ({"reason": ["genre-differs"]}, "W1 W3"),
        ({"reason": ["retracted", "study_design_differs"]}, "W2 W3"),
        ({"venue": [" Science &amp;amp; Society"]}, "W1 W2"),
        ({"venue": ["science & society", "Science"]}, ""),
        ({"venue": [""]}, "W3"),
        ({"institution": ["Universite\u0301 A"]}, "W1"),
        ({"institution": ["R & D", ""]}, "W1 W2"),
        ({"year": ["2015"]}, "W2"),
        ({"year": ["2010-2015"]}, "W1 W2"),
        ({"year": ["2011-"]}, "W2"),
        ({"year": ["-2014", "2020"]}, "W1"),
        ({"venue": ["Science & Society"], "reason": ["genre_differs"]}, "W1"),
    ],
    ids=str,
)
def test_filters(options, admitted):
    filters = _filters(**options)
    assert [work.id for work in WORKS if filters.admit(work)] == admitted.split()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reason": ["genre_differ"]}, r"Did you mean genre_differs\?"),
        ({"reason": ["zzz"]}, "The reasons are .*audit_sample"),
        ({"year": ["2020-2015"]}, r"Did you mean 2015-2020\?"),
        *(({"year": [text]}, "should be like 2020") for text in ("", "-", "20", "20152020", "2015-20")),
    ],
    ids=str,
)
def test_a_mistyped_filter_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        _filters(**options)


def test_a_name_that_no_work_has_is_noticed_whatever_the_other_filters_drop():
    filters = _filters(venue=["science & society", "Nowhere"], institution=["R & D"], year=["1900"])
    assert not any(map(filters.admit, WORKS))
    assert filters.venues.unmatched() == {"Nowhere": None, "science & society": "Science & Society"}
    assert filters.institutions.unmatched() == {}


async def test_a_selection_accounts_for_every_message():
    values = [*(work.value for work in WORKS), b"not JSON", b'{"id":"W4"}']
    selection = Selection(_filters(reason=["genre_differs"]), {"W3", "W2"})
    assert await ids_of(selection.of(stream(SimpleNamespace(value=value) for value in values))) == ["W1"]
    assert (selection.picked, selection.filtered_out, selection.excluded, selection.foreign) == (1, 1, 1, 2)


async def test_ties_go_by_the_number_in_the_id_in_whatever_order_they_come():
    works = [routed("W10"), routed("W9"), routed("W11"), routed("W500", like=BOTH_DIFFER)]
    for order in (works, works[::-1]):
        assert await ids_of(highest_priorities(stream(order), 3)) == ["W500", "W9", "W10"]


async def test_a_shuffle_shows_neither_the_incoming_order_nor_the_audit_sample():
    audit = Policy(audit={"rate": 0.5})
    works = [routed(f"W{number}", like=ACCEPTED, policy=audit) for number in range(250)]
    order = await ids_of(shuffled(stream(works)))
    assert sorted(order) == sorted(work.id for work in works)
    assert order == await ids_of(shuffled(stream(works[::-1])))
    drawn = {work.id for work in works if work.fields.triage.audit_rate}
    assert 40 < len(drawn.intersection(order[:125])) < 85
    assert 40 < len({work.id for work in works[:125]}.intersection(order[:125])) < 85


EARLIER = [routed("W1", title='É; "W8", a title'), routed("w22", abstract="See https://openalex.org/W9 too.")]


def exported(form, blind=False):
    render = {"csv": as_csv, "ris": as_ris, "jsonl": as_jsonl}[form]
    head = csv_header(blind=blind) if form == "csv" else b""
    return (head + b"".join(render(work, blind=blind) for work in EARLIER)).decode()


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "batch").write_bytes(content if isinstance(content, bytes) else content.encode())
        export = read_earlier_export(str(tmp_path / "batch"))
        return export.ids, export.lines_without_id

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
        "1.\nTY  - JOUR\nAN  - rayyan-1\nUR  - https://openalex.org/W1\nER  -\n2.\nTY  - JOUR\nAN  - W22",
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
    assert read('{"id":"W1"}\n{"id":"W2') == ({"W1"}, [2])


def test_an_export_of_no_works_excludes_none(read):
    assert read(b"") == read(csv_header(blind=False)) == (set(), [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title,year\na,2020\n", "names no work"),
        ("key,title\nrayyan-1,a\n", "names no work"),
        ('key,title\nW1,a\nW2,"open\nW3,c\n', "batch:3: a quotation mark"),
        (b"PK\x03\x04\x14\x00", "Save the sheet as CSV"),
        (gzip.compress(b"key\nW1\n" * 100)[:-12], "cut off"),
    ],
    ids=["no id column", "no ids", "open quote", "workbook", "cut gzip"],
)
def test_a_file_that_would_let_works_come_again_is_refused(read, content, message):
    with pytest.raises(Failure, match=message):
        read(content)
