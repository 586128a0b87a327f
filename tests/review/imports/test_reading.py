"""Returned files. The tools' files here are synthetic, in the layout that each tool writes."""

import csv
import gzip
import html
import io
import json
import zipfile

import openpyxl
import pytest

from stream_app.errors import Failure
from stream_app.export.answers import read_answer
from stream_app.review.imports import returned_files
from stream_app.review.imports.entries import Defaults
from tests.support.files import merged, strict
from tests.support.guides import TEAMS_GUIDE


class Read:
    def __init__(self, path, reviewer="r1", question="sts", final=False, ignored=(), **more):
        self.warnings = []
        self.found = returned_files.read_returned(
            str(path), Defaults(reviewer, question, final, ignored, **more), None, self.warn
        )
        self.verdicts = [entry.verdict for entry in self.found.entries]
        self.answers = {verdict.id: verdict.answers for verdict in self.verdicts}

    def warn(self, message):
        self.warnings.append(message.rpartition("/file")[2])


@pytest.fixture
def read(tmp_path):
    def read(content, **defaults):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return Read(tmp_path / "file", **defaults)

    return read


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def as_xlsx(rows, hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, each in {**sheets, "Works": rows}.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in each:
            sheet.append(row)
    book.active = len(sheets)
    book.save(out := io.BytesIO())
    return out.getvalue()


def as_zip(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


@pytest.mark.parametrize(
    ("question", "cells", "answer"),
    [
        ("sts", ["yes", "Y", "Oui", "1", "1.0", "1,00", "TRUE", "VRAI", "Yes."], True),
        ("sts", ["no", "n", "NON", "0", "0.0", "False", "FAUX"], False),
        ("sts", ["?", "??", "Unsure", "not sure", "maybe", "peut-être"], "unsure"),
        ("study_design", ["meta_analysis", "Meta-Analysis", "META ANALYSIS"], "meta_analysis"),
        ("genre", ["?", "UNSURE"], "unsure"),
    ],
)
def test_answers_as_people_type_them(question, cells, answer):
    assert [read_answer(TEAMS_GUIDE.questions[question], cell) for cell in cells] == [answer] * len(cells)


@pytest.mark.parametrize(
    ("question", "cell"),
    [
        *(("sts", cell) for cell in ("x", "o", "2", "-1", "yes?", "yes/no", "-", "N/A", "review")),
        *(("genre", cell) for cell in ("review?", "yes", "1", "review, methods")),
    ],
)
def test_a_doubtful_answer_is_not_guessed(question, cell):
    with pytest.raises(ValueError, match=r"should be yes|is not a label"):
        read_answer(TEAMS_GUIDE.questions[question], cell)


SHEET = [
    ["key", "title", "sts", "study_design", "reviewer_note"],
    ["W1", 'A, "b"; c', "yes", "case_report", "à voir\nencore"],
    ["W2", "Not read yet", None, None, None],
    ["W3", "Third", "no", None, None],
]
SAVED = {
    "csv": as_csv(SHEET),
    "xlsx": as_xlsx(SHEET),
    "Strict Open XML": strict(as_xlsx(SHEET)),
    "a merged title, and a header of two rows": merged(
        as_xlsx([["Batch 1"], [*SHEET[0][:2], "Answers"], [None, None, *SHEET[0][2:]], *SHEET[1:], ["End"]]),
        *("A1:E1", "A2:A3", "B2:B3", "C2:E2", "A7:E7"),
    ),
    "semicolons in Windows-1252": ("sep=;\r\n" + as_csv(SHEET, delimiter=";")).encode("cp1252"),
    "decomposed accents": as_csv(SHEET).replace("à", "a\u0300"),
    "tabs in UTF-16": as_csv(SHEET, delimiter="\t").encode("utf-16"),
    "packed": as_zip({"a/sheet.csv": gzip.compress(as_csv(SHEET).encode("utf-8-sig"))}),
    "sorted and reordered": as_csv([row[::-1] for row in (SHEET[0], *SHEET[:0:-1])]),
    "titles above": as_xlsx([["Batch 1"], [], ["key", "done"], *SHEET, [], ["The end"]]),
    "other spellings": as_csv([["ID", "Title", "STS?", "Study\ndesign", "Reviewer note"], *SHEET[1:]]),
    "joined": as_csv(SHEET[:2]) + as_csv(row[::-1] for row in (SHEET[0], *SHEET[2:])),
    "by R": as_csv([SHEET[0], *([n, *(cell or "NA" for cell in row)] for n, row in enumerate(SHEET[1:]))]),
    "booleans and numbers": as_xlsx([SHEET[0], ["W1", 1, True, *SHEET[1][3:]], ["W3", 2, 0]]),
    "notes in `notes`": as_csv([[*SHEET[0][:4], "notes"], *SHEET[1:]]),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_sheet_however_it_was_saved(read, how):
    result = read(SAVED[how])
    assert result.answers == {"W1": {"sts": True, "study_design": "case_report"}, "W3": {"sts": False}}
    assert {verdict.note for verdict in result.verdicts} == {"à voir\nencore", None}
    assert result.found.refused == 0


def test_the_guess_of_windows_1252_is_announced(read):
    [warning] = read(SAVED["semicolons in Windows-1252"]).warnings
    assert "was read as Windows-1252" in warning


def test_pictures_beside_a_sheet_in_an_archive_are_passed_over(read):
    result = read(as_zip({"sheet.csv": as_csv(SHEET), "chart.png": b"\x89PNG\r\n\x1a\n\0\0"}))
    assert ([*result.answers], result.found.refused) == (["W1", "W3"], 0)


def test_a_bad_cell_is_refused_by_its_line_and_spoils_no_other(read):
    rows = [
        ["key", "url", "sts", "genre", "note", "metareserch"],
        ["W1", "", "yes", "reveiw", "two\nlines", "yes"],
        ["", "", "no", "review", "", ""],
        ["W3", "https://openalex.org/W4", "no", "", "", ""],
        ["W5", "", "no", "", "n" * 2001, ""],
        ["W6", "a", "b", "no", "", "", "shifted"],
    ]
    result = read(as_csv(rows))
    assert (result.answers, result.found.refused) == ({"W1": {"sts": True}, "W5": {"sts": False}}, 8)
    assert result.warnings == [
        ":2: genre: 'reveiw' is not a label. Did you mean review?",
        ":4: has no work's id, such as W123, in `key` or `url`",
        ":5: names both W3 and W4. Were only some of the columns sorted?",
        ":6: note: 2,001 characters is over the limit of 2,000",
        ":7: has 7 cells, but the header has 6",
        ": the column 'metareserch' is not read. Did you mean metaresearch? "
        "If it holds nothing to import, give --ignore-column 'metareserch'.",
    ]
    assert read(as_xlsx(rows)).warnings[1].startswith("[Works]:3: ")  # A workbook's places are its rows.


@pytest.mark.parametrize(
    ("heading", "cells", "hint"),
    [
        ("metaresarch", ["x", ""], "Did you mean metaresearch?"),
        ("gnere", ["review", ""], "Did you mean genre?"),
        ("reviwer", ["r2", "r2"], "Did you mean reviewer?"),
        ("Pertinent ?", ["oui", "non"], "It holds yes or no"),
        ("", ["y", "n"], "column C has no heading"),
        ("", ["1", "0"], "column C has no heading"),
        ("kind", ["Review", "empirical"], "It holds labels of genre"),
        ("study_design", ["NA", "case_report"], "may mean not_applicable"),
        ("metaresarch", ["", ""], None),
        ("comments", ["no", ""], None),
        ("batch", ["1", "1"], None),
        ("Méta-recherche", ["1", "1"], "Did you mean metaresearch?"),
        ("metaresearch_notes", ["a long story", ""], None),
        ("has_abstract", ["true", "false"], None),
        ("Full text?", ["yes", "no"], None),
    ],
)
def test_what_looks_like_answers_is_never_passed_over_without_a_refusal(read, heading, cells, hint):
    rows = [["key", "sts", heading], *([f"W{number}", "yes", cell] for number, cell in enumerate(cells, 1))]
    result = read(as_csv(rows), ignored=["full text"])
    assert (len(result.answers), bool(result.found.refused)) == (2, bool(hint))
    assert not hint or hint in result.warnings[0]


def test_a_merged_cell_counts_for_all_that_it_covers(read):
    rows = [
        ["A title\nof two lines"],
        ["reviewer", "key", "sts", "metaresearch", "note"],
        ["r2", "W1", "no"],
        [None, "W2"],
        [None, "W3", "yes"],
        ["r3", None, "no"],
        [None, "W4", None, "yes"],
    ]
    result = read(merged(as_xlsx(rows), "A3:A5", "A6:A1048576", "C3:E4", "B5:B6", "C6:C7"))
    assert [(v.reviewer, v.id, v.answers, v.note) for v in result.verdicts] == [
        ("r2", "W1", {"sts": False, "metaresearch": False}, None),
        ("r2", "W2", {"sts": False, "metaresearch": False}, None),
        ("r2", "W3", {"sts": True}, None),
        ("r3", "W3", {"sts": False}, None),
        ("r3", "W4", {"sts": False, "metaresearch": True}, None),
    ]
    assert result.warnings == []


def test_a_questions_merged_heading_is_refused_only_over_several_filled_columns(read):
    rows = [["key", "sts"], ["W1", "yes"]]
    assert read(merged(as_xlsx(rows), "B1:C1", "B2:C2")).answers == {"W1": {"sts": True}}
    with pytest.raises(Failure, match=":1: the heading sts is merged over several filled columns"):
        read(merged(as_xlsx([*rows, ["W2", "yes", "no"]]), "B1:C1"))


@pytest.mark.parametrize("save", [as_xlsx, lambda rows: as_csv([[*rows[0], "", "", ""], *rows[1:]])])
def test_each_filled_column_with_no_heading_is_named(read, save):
    content = save([["key", "sts"], *([f"W{n}", "yes", n % 2, "ask r2", None] for n in (1, 2, 3))])
    result = read(content)
    assert (len(result.answers), result.found.refused) == (3, 3)
    assert "column C has no heading, and is not read" in result.warnings[0]
    assert "not read: D (no heading)." in result.warnings[1]
    assert read(content, ignored=["C", "d"]).warnings == []


def test_comments_on_cells_and_columns_past_the_limit_are_named_as_not_read(read):
    book = openpyxl.load_workbook(io.BytesIO(as_xlsx(SHEET)))
    book.active["C2"].comment = openpyxl.comments.Comment("Or no?", "r1")
    book.active["XFD2"] = "no"
    book.save(out := io.BytesIO())
    assert read(out.getvalue()).warnings == [
        " has comments on cells, which are not read.",
        "[Works]: only the first 1,000 columns are read.",
    ]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("key,sts\nW1,\n", ""),
        ("key,sts,note\nW1,,Later\n", ""),
        ("key,asreview_label\nW1,\n", ""),
        (as_zip({}), ""),
        (as_zip({"r1.csv": as_csv(SHEET), "r2.csv": as_csv(SHEET[:1])}), "/r2.csv"),
        (as_zip({"r1.csv": as_csv(SHEET), "r2.bib": "@misc{a,\n}"}), "/r2.bib"),
        (as_xlsx(SHEET, Spare=SHEET[:1]), None),
        (as_xlsx(SHEET, Help=[["Read each title."]]), None),
        (as_xlsx(SHEET, More=[["key", "Decision"], ["W7", "yes"]]), "[More]"),
        ('{"id": "W1", "answers": {"sts": null}}', None),
    ],
    ids=[
        *("blank", "notes", "unscreened", "no files", "one blank", "one unread"),
        *("spare sheet", "sheet of prose", "unread sheet", "taken back"),
    ],
)
def test_a_file_that_gives_no_answer_is_named(read, content, name):
    result = read(content)
    assert result.found.lacks_answers == (name is not None)
    assert name is None or result.warnings[-1] == f"{name}."


@pytest.mark.parametrize("save", [as_csv, as_xlsx])
def test_a_row_that_was_sorted_above_the_header_is_refused(read, save):
    result = read(save([["Week W9"], ["W1", "empirical"], ["key", "genre"], ["W2", "review"]]))
    assert (result.answers, result.found.refused) == ({"W2": {"genre": "review"}}, 1)
    assert ":2: the row is above the header" in result.warnings[0]


@pytest.mark.parametrize(
    "content",
    ["key,sts,key,genre\nW1,yes,W2,review\nW3,no,W3,\n", 'key,sts\n"W1, W2",yes\nW3,no\n'],
    ids=["two tables side by side", "two ids in a cell"],
)
def test_a_row_about_two_works_is_refused(read, content):
    result = read(content)
    assert result.answers == {"W3": {"sts": False}}
    assert ":2: names both W1 and W2" in result.warnings[0]


def test_rows_with_no_name_below_a_named_one_are_pointed_out(read):
    sheet = "key,reviewer,sts\nW1,r2,yes\nW2,,no\nW3,,no\n"
    assert read(sheet).warnings == [
        ":3: from here, rows with no name count for 'r1'. If they are by 'r2', put that name in each row."
    ]
    assert read(sheet, reviewer="R2").warnings == []
    with pytest.raises(Failure, match=r":3 does not say whose .* by 'r2', put that name in each row"):
        read(sheet, reviewer=None)


def test_a_column_of_small_counts_is_not_taken_for_answers(read):
    rows = ([f"W{number}", "yes", count] for number, count in enumerate("001007", 1))
    assert read(as_csv([["key", "sts", "citations"], *rows])).found.refused == 0


def test_a_second_sheet_whose_only_question_is_misspelled_is_refused(read):
    assert read(as_xlsx(SHEET, More=[["key", "metaresarch"], ["W8", "y"]])).found.refused == 1


def test_every_visible_sheet_is_read_and_the_others_are_named(read):
    more, old = [["key", "sts"], ["W8", "y"]], [["key", "sts"], ["W9", "y"]]
    result = read(as_xlsx(SHEET, ["Old"], Questions=[["sts"]], More=more, Old=old, Sums=[["total", 3]]))
    assert [*result.answers] == ["W8", "W1", "W3"]
    assert [each.split()[0] for each in result.warnings] == ["[Old]", "[Sums]"]


@pytest.mark.parametrize(
    ("content", "defaults", "problem"),
    [
        ("key,sts\nW1,yes\n", {"reviewer": None}, "Give --reviewer NAME"),
        ("key,asreview_label\nW1,1\n", {"question": None}, "--question metaresearch"),
        ("key,to_decide,sts\nW1,sts,yes\n", {}, "adjudicator's sheet. Import it with --final"),
        ("key,sts,STS\nW1,yes,no\n", {}, ":1: two columns are named sts"),
        ('key,title,sts\nW1,"open,yes\nW2,b,no\n', {}, ":2: a quotation mark"),
        ("key,metaresearh\nW1,yes\n", {}, "no column named after a question"),
        ("title,sts\nA,yes\n", {}, "no header with a column `key`"),
        ("key,Answers,\n,sts,genre\nW1,yes,\n", {}, "spread over two rows"),
        ("%0 Book\n%M W1\n", {}, "EndNote's tagged format. Export the records again as CSV or RIS"),
        ("% Saved\n@book{W1,\n  title =\n  {A}\n}\n".encode("utf-16"), {}, "BibTeX format. Export"),
        ("<?xml version='1.0'?><xml><records>", {}, "EndNote's XML format"),
        ("\nPMID- 1\nTI  - A\n", {}, "PubMed's format"),
        ("\n", {}, "is empty"),
        (b"\xd0\xcf\x11\xe0 old", {}, "Save it as xlsx or CSV"),
        (gzip.compress(b"key,sts\nW1,yes\n", mtime=0)[:-9], {}, "cut off"),
        (b"key,sts\nW1,yes\nW2,\x81\n", {}, ":3: the CP1252 text is damaged .* --encoding"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_whole(read, content, defaults, problem):
    with pytest.raises(Failure, match=problem):
        read(content, **defaults)


def test_a_file_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(returned_files, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(Failure, match="over the limit of 1 MiB"):
        read(gzip.compress(b"key,sts\n" + b"\n" * 2**21))


def test_a_file_that_is_skipped_counts_towards_its_archives_limit(read, monkeypatch):
    monkeypatch.setattr(returned_files, "MAX_UNPACKED_BYTES", 2**20)
    without_answers = gzip.compress(b"key,notes\n" + b"W1,%s\n" % (b"x" * 1000) * 600)
    with pytest.raises(Failure, match="over the limit of 1 MiB"):
        read(as_zip({"a.csv.gz": without_answers, "b.csv.gz": without_answers}))


def test_json_lines_keep_their_members_and_a_bad_line_spoils_no_other(read):
    whole = {"id": "W1", "reviewer": "r2", "answers": {"sts": None}, "final": False, "synthetic": True}
    lines = [whole | {"time": "2026-01-01T01:00+01:00"}, {"id": "W2", "answers": {"sts": True}}]
    result = read("\n".join([*map(json.dumps, lines), '{"id": "W3", "answ', '{"id": "W4"}']), final=True)
    assert [(v.id, v.reviewer, v.final, v.synthetic) for v in result.verdicts] == [
        ("W1", "r2", False, True),
        ("W2", "r1", True, False),
    ]
    assert result.verdicts[0].time.isoformat() == "2026-01-01T00:00:00+00:00"
    assert [each[:12] for each in result.warnings] == [":3: verdict:", ":4: answers:"]


def test_a_reviewers_works_are_counted_once_however_her_name_is_spelled(read):
    found = read("key,reviewer,sts,genre\nW1,r1,yes,\nW1,R1,,review\nW2,R1,no,\nW2,r2,no,\n").found
    assert found.people == {"r1": 2, "r2": 1}


TIME = "2026-01-02 03:04:05"
ASREVIEW = [
    ["", "key", "title", "asreview_group_id", "asreview_label", "asreview_time", "asreview_note"],
    [4, "W4", "Письмо", 3, 1, TIME, "seen"],
    [3, "W3", "手紙", 3, 1, TIME, "seen"],
    [2, "W2", "Unseen", 2, None, None, None],
    [0, "W1", "Alone", 0, 0.0, TIME, None],
]


def through_pandas(rows):
    return as_csv([["", "Unnamed: 0", *rows[0][1:]], *([n, *row] for n, row in enumerate(rows[1:]))])


@pytest.mark.parametrize(
    "save", [as_csv, as_xlsx, through_pandas, lambda rows: as_csv(row[::-1] for row in rows)]
)
def test_asreview_gives_only_the_decisions_that_a_person_made(read, save):
    result = read(save(ASREVIEW))
    assert result.answers == {"W3": {"sts": True}, "W1": {"sts": False}}
    assert (result.verdicts[0].note, str(result.verdicts[0].time)) == ("seen", f"{TIME}+00:00")
    assert (result.found.copied, result.found.refused) == (1, 0)
    assert result.warnings[0].endswith(":2: W4 is left out. ASReview copied its decision from W3.")


def as_asreview_ris(rows):
    labels = {1: "relevant", 0: "irrelevant", None: "not_seen"}
    return "".join(
        f"{n}.\nTY  - JOUR\nN1  - ASReview_{labels[label]}\nN1  - asreview_group_id: {group}\n"
        f"N1  - asreview_time: {json.dumps(time)}\nAN  - {key}\nER  - \n\n"
        for n, (_, key, _, group, label, time, _) in enumerate(rows[1:], 1)
    )


@pytest.mark.parametrize(
    ("content", "taken"),
    [
        (as_asreview_ris(ASREVIEW), ["W1"]),
        (as_csv(row[1:] for row in ASREVIEW), ["W1"]),
        (as_csv(row[:3] + row[4:] for row in ASREVIEW), ["W1"]),  # No groups.
        (as_csv(row for row in ASREVIEW if row[1] != "W3"), ["W1"]),
        (as_csv([ASREVIEW[0], *([n, *row[1:]] for n, row in enumerate(ASREVIEW[1:], 3))]), []),  # Renumbered.
    ],
)
def test_none_of_a_group_is_taken_if_the_file_cannot_tell_which_was_read(read, content, taken):
    result = read(content)
    assert [*result.answers] == taken
    assert "does not tell which work was read" in result.warnings[0]


SAVED_NOTES = {
    "by the tool": "\nN1  - ".join,
    "EndNote": "\r".join,
    "after a line like a tag": lambda notes: "\n".join(["Mine", "NB - read it", *notes]),
    "Zotero": lambda notes: "\nN1  - ".join(f"<p>{note}</p>" for note in notes),
    "edited in Zotero": lambda notes: '<div a="8"><p>' + "<br/>".join(map(html.escape, notes)) + "</p></div>",
}


def with_notes(how, **notes):
    return "".join(f"TY  - JOUR\nN1  - {SAVED_NOTES[how](v)}\nAN  - {k}\nER  - \n" for k, v in notes.items())


@pytest.mark.parametrize("how", SAVED_NOTES)
def test_decisions_in_notes_however_a_reference_manager_saved_them(read, how):
    note = "a<b, c\nd>e"
    first = [f"asreview_note: {json.dumps(note)}", "Mine", "ASReview_relevant"]
    asreview = read(with_notes(how, W1=first, W2=["ASReview_irrelevant", "Ask"], W3=["ASReview_not_seen"]))
    first = ["Mine", f'USER-NOTES: {{"r1"=>[{json.dumps(note)}]}} | RAYYAN-INCLUSION: {{"r1"=>"Included"}}']
    rayyan = read(with_notes(how, W1=first, W2=['Mine; RAYYAN-INCLUSION: {"r1"=>"Excluded"}', "Ask"]))
    for result in (asreview, rayyan):
        assert result.answers == {"W1": {"sts": True}, "W2": {"sts": False}}
        assert (result.verdicts[0].note, result.warnings) == (note, [])


@pytest.mark.parametrize(
    ("notes", "problem"),
    [
        (["ASReview_relevant", "ASReview_irrelevant"], "has both"),
        (["It was ASReview_relevant"], "a line of its own"),
        (["ASReview_not_seen", 'RAYYAN-INCLUSION: {"r1"=>"Included"}'], "'notes' is not read"),
    ],
)
def test_a_doubtful_decision_in_notes_is_refused(read, notes, problem):
    result = read(with_notes("EndNote", W1=notes, W2=["ASReview_irrelevant"]))
    assert ([*result.answers], result.found.refused) == (["W2"], 1)
    assert problem in result.warnings[0]


def test_asreviews_export_of_only_the_relevant_records_lacks_the_rejections(read):
    result = read(as_csv(ASREVIEW[:3]))
    assert (result.answers, result.found.refused) == ({"W3": {"sts": True}}, 1)
    assert "Export all records" in result.warnings[-1]


def test_older_asreview_and_its_accounts(read):
    first = read("record_id,key,genre,included,exported_notes_1\n0,W1,review,1,a\n1,W2,,-1,\n2,W3,,0,\n")
    assert (first.answers, first.verdicts[0].note) == ({"W1": {"sts": True}, "W3": {"sts": False}}, "a")
    assert ("column 'genre' is not read" in first.warnings[0], first.found.refused) == (True, 1)
    named = read("accession_number,asreview_label,asreview_time,asreview_user_name\nW1,1,01/02/26 03:04,r7\n")
    assert (named.verdicts[0].reviewer, named.found.entries[0].timing.has_time) == ("r7", False)


RAYYAN = {
    "W1": ' Ours. | RAYYAN-INCLUSION: {"r1"=>"Included", "ré \\"2\\""=>"Maybe"} | RAYYAN-LABELS: a,b',
    "W2": 'USER-NOTES: {"r1"=>["a => \\#{b}", "| RAYYAN-INCLUSION: {}"]}'
    ' | RAYYAN-INCLUSION: {"r1" => "Excluded"}',
    "W3": "Nobody has decided.",
    "W4": 'RAYYAN-INCLUSION: {"r1"=>"Incl',
}
RAYYAN_CSV = as_csv(
    [
        ["key", "url", "notes"],
        *([f"rayyan-{k[1]}", f"https://openalex.org/{k}", v] for k, v in RAYYAN.items()),
    ]
)
RAYYAN_RIS = "".join(
    f"TY  - JOUR\nAN  - rayyan-{k[1]}\nUR  - https://openalex.org/{k}\nN1  - {v}\nER  -\n"
    for k, v in RAYYAN.items()
)


@pytest.mark.parametrize(
    "content",
    [
        RAYYAN_CSV,
        RAYYAN_RIS,
        as_zip({"articles.csv": RAYYAN_CSV, "customizations_log.csv": "key,value\na,0"}),
    ],
    ids=["csv", "ris", "zip"],
)
def test_rayyan_gives_each_reviewers_decision(read, content):
    result = read(content, reviewer=None)
    assert [(v.id, v.reviewer, v.answers["sts"], v.note) for v in result.verdicts] == [
        ("W1", "r1", True, None),
        ("W1", 'ré "2"', "unsure", None),
        ("W2", "r1", False, "a => #{b}\n| RAYYAN-INCLUSION: {}"),
    ]
    assert [each.partition(" ")[2] for each in result.warnings] == ["RAYYAN-INCLUSION is damaged or cut off"]
    with pytest.raises(Failure, match="decisions of 2 people"):
        read(content, final=True)
