import json

import pytest
import rispy
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.export.formats import as_csv, as_jsonl, as_ris, csv_header
from stream_app.files.rows import csv_line
from stream_app.policy.model import Policy
from stream_app.records.text import author_names, bare_doi, plain_text
from tests.support.records import ACCEPTED, INSUFFICIENT, SAMPLES
from tests.support.routed import csv_rows, routed, routed_bytes

CITED = {
    "title": "The <i>Study</i> of “Studies”,\nrevisited",
    "abstract": '<p>First, "this".</p><p>Then that.</p>',
    "authors": ["Author, A.", {"display_name": "Author B"}],
    "year": 2015.0,
    "venue": "Science &amp; Society",
    "doi": "https://doi.org/10.5555/(SICI)1:2<i>3.0.CO;2-X",
    "keywords": "Peer review; R&amp;D",
    "lang": "fr",
}


def row_of(work, blind=False):
    [row] = csv_rows((csv_header(blind=blind) + as_csv(work, blind=blind)).decode())
    return row


def test_a_csv_row():
    work = routed("https://openalex.org/W7", **CITED)
    row = row_of(work)
    assert row.pop("notes").startswith(
        "Unvalidated machine labels. Route: review (genre_differs), priority 0.09. Domain: not_metaresearch. "
    )
    assert row == {
        "key": "W7",
        "title": "The Study of “Studies”, revisited",
        "abstract": 'First, "this". Then that.',
        "authors": "Author, A.; Author B",
        "year": "2015",
        "journal": "Science & Society",
        "doi": "10.5555/(SICI)1:2<i>3.0.CO;2-X",
        "url": "https://openalex.org/W7",
        "keywords": "Peer review; R&D",
        "language": "fr",
        "type": "article",
        "route": "review",
        "reasons": "genre_differs",
        "priority": str(work.fields.triage.priority),
        "audit_rate": "",
    }


@pytest.mark.parametrize("blind", [False, True])
def test_the_csv_header_is_what_screening_tools_expect(blind):
    header = csv_header(blind=blind)
    assert header.startswith(b"key,title,abstract,authors,year,journal,doi,url,keywords,language,notes,")
    assert {b"label", b"included", b"record_id"}.isdisjoint(header.strip().split(b","))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " \t=1", "<b>=1</b>", "&#61;1"])
def test_a_cell_that_starts_like_a_formula_stays_text(text):
    row = row_of(routed(title=text, abstract=text, authors=[text], venue=text, keywords=text))
    assert {row[column][0] for column in ("title", "abstract", "authors", "journal", "keywords")} == {"'"}


def test_a_cell_is_cut_to_what_a_spreadsheet_holds():
    assert row_of(routed(abstract="x" * 40_000))["abstract"] == "x" * 31_999 + "…"


def test_a_ris_record():
    [entry] = rispy.loads(as_ris(routed("w7", type="dissertation", **CITED), blind=False).decode())
    genre = SAMPLES["W2143700077"]["prediction"]
    assert entry.pop("notes")[0].endswith(
        f"Genre: {genre['genre_codex']} (Codex) or {genre['genre_gemma']} (Gemma)."
    )
    assert entry == {
        "type_of_reference": "THES",
        "accession_number": "W7",
        "title": "The Study of “Studies”, revisited",
        "authors": ["Author, A.", "Author B"],
        "year": "2015",
        "secondary_title": "Science & Society",
        "abstract": 'First, "this". Then that.',
        "doi": "10.5555/(SICI)1:2<i>3.0.CO;2-X",
        "urls": ["https://openalex.org/W7"],
        "keywords": ["Peer review", "R&D"],
        "language": "fr",
    }


BREAKS = ["\n", "\r", "\x0b", "\x85", "\u2028", "\0", "&#10;", "&amp;#13;", "<br>", " "]
HOSTILE = st.lists(st.sampled_from([*BREAKS, "ER  - ", "TY  - JOUR", '"', ",", "<i>", "x"]), max_size=8)


@settings(max_examples=60)
@given(HOSTILE.map("".join))
def test_no_text_ends_a_record_or_a_row(text):
    names = ("title", "abstract", "venue", "doi", "keywords", "lang", "type")
    work = routed(authors=[text], prediction={"genre_codex": f"x{text}"}, **dict.fromkeys(names, text))
    ris = as_ris(work, blind=False).decode()
    assert [(entry["accession_number"], entry["urls"]) for entry in rispy.loads(ris)] == [
        ("W1", ["https://openalex.org/W1"])
    ]
    assert ris.count("ER  -") == 1
    assert ris.splitlines() == ris.split("\r\n")[:-1]
    assert len(as_csv(work, blind=False).decode().splitlines()) == 1
    assert row_of(work)["url"] == "https://openalex.org/W1"


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("Fe(<scp>iii</scp>) in H<sub>2</sub>O", "Fe(iii) in H2O"),
        ("10<sup>−3</sup> mol on the 2<sup>nd</sup> day", "10^−3 mol on the 2nd day"),
        ("&lt;i&gt;E. coli&lt;/i&gt; &amp;amp; friends&#x27; R&D", "E. coli & friends' R&D"),
        ('<mml:math xmlns:mml="http://example.org/m"><mml:mi>x</mml:mi></mml:math> rays', "x rays"),
        ("<jats:title>Aims</jats:title><jats:p>To count.</jats:p>", "Aims To count."),
        ("One<br/>two<BR>three <i>left open", "One two three left open"),
        ("<![CDATA[Kept]]><!-- dropped -->", "Kept"),
        ("p<0.05 where a<b and c>d, in List<T>", "p<0.05 where a<b and c>d, in List<T>"),
        ("Broken \\nLine on $\\nu$ and $\\rho$", "Broken Line on $\\nu$ and $\\rho$"),
        (r"\r{A}: $\lVert x\rVert \nRightarrow y$\r\nRight", r"\r{A}: $\lVert x\rVert \nRightarrow y$ Right"),
        ("Red\x1b[31m\u2028text", "Red [31m text"),
        (None, ""),
    ],
)
def test_markup_becomes_plain_text(text, plain):
    assert plain_text(text) == plain


@pytest.mark.parametrize(
    ("authors", "names"),
    [
        ("Author, A.; B &amp; Co", ["Author, A.", "B & Co"]),
        ([{"name": "A", "position": 1}, {"author": {"display_name": "B"}}], ["A", "B"]),
        ([{"family": "Author", "given": "A."}, {"family": "B"}], ["Author, A.", "B"]),
        ({"name": "A"}, ["A"]),
        ([None, 3, {}, {"name": None}, "", ["x"], "A"], ["A"]),
        (12, []),
    ],
)
def test_authors_are_taken_in_any_likely_shape(authors, names):
    assert author_names(routed(authors=authors).fields.authors) == names


@pytest.mark.parametrize("render", [as_csv, as_ris, as_jsonl])
def test_whatever_the_worker_accepts_can_be_exported(render):
    odd = b'{"id":"W1","year":"soon","year":1999,"authors":[1e999],"fields":1,"title":null}'
    assert b"1999" in render(routed_bytes(odd), blind=True)


@pytest.mark.parametrize("render", [as_csv, as_ris, as_jsonl])
def test_a_blind_record_is_the_same_whatever_the_machine_thought(render):
    facts = {name: SAMPLES[ACCEPTED][name] for name in ("ca_institutions", "funders", "type", "has_abstract")}
    opinions = [
        {},
        {"like": ACCEPTED},
        {"like": ACCEPTED, "policy": Policy(audit={"rate": 1.0})},
        {"like": INSUFFICIENT},
        {"prediction": None, "is_retracted": True},
        {"labels": [{"genre": "review"}], "label_agreement": "split", "a_later_field": "metaresearch"},
    ]
    works = [routed(**CITED, **facts, **opinion) for opinion in opinions]
    assert len({render(work, blind=False) for work in works}) >= 5
    [blind] = {render(work, blind=True) for work in works}
    assert b"Then that." in blind


def test_json_lines_keep_the_record_as_it_came():
    work = routed(**CITED)
    assert as_jsonl(work, blind=False) == work.value + b"\n"
    assert json.loads(as_jsonl(work, blind=True)).items() >= CITED.items()


@pytest.mark.parametrize(
    "written",
    [
        *(
            f"{start}10.1000/a_b"
            for start in ("", "doi.org/", "dx.doi.org/", "www.doi.org/", "DOI: ", "doi ")
        ),
        *(
            f"{start}10.1000/a_b"
            for start in ("HTTP://DOI.ORG/", "https://doi.org/doi:", "urn:doi:", "info:doi/")
        ),
        "https://doi.org/10.1000%2Fa_b?via=list",
    ],
)
def test_a_doi_is_exported_bare(written):
    assert bare_doi(written) == "10.1000/a_b"


def test_no_cell_has_a_control_character():
    assert csv_line(["a\0b\x1b[31m", "\x1b=1+1", 3]) == b"a b [31m,'=1+1,3\r\n"
