"""Returned files that are read by a team's own guide. All the files here are synthetic."""

import json

import pytest

from stream_app.errors import Failure
from stream_app.export.answers import label_clash, read_answer
from stream_app.export.batches import sheet_columns
from stream_app.guide.model import Guide, Label, Question, Text
from stream_app.review.imports.columns import OF_A_WORK, OF_AN_ANSWER, column_clash
from tests.review.imports.test_reading import Read, as_csv, as_xlsx, as_zip
from tests.support.guides import TEAMS_GUIDE


def labelled(*codes, **texts):
    return Question(
        labels=dict.fromkeys(codes, Label()) | {code: Label(each) for code, each in texts.items()}
    )


GUIDE = Guide(
    3,
    TEAMS_GUIDE.questions
    | {
        "rating": labelled("1", "2", "03", "10", "15"),
        "open_data": labelled("yes", "no", "partly", "not_applicable"),
        "age": labelled(
            young=Text("<18", "Autre"), old=Text(">18", "Autre"), vague=Text("Maybe"), other=Text("Old")
        ),
    },
)


@pytest.fixture
def read(tmp_path):
    def read(content, **defaults):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return Read(tmp_path / "file", guide=GUIDE, **defaults)

    return read


@pytest.mark.parametrize(
    ("question", "cells", "answer"),
    [
        ("replication", ["oui", "1"], True),
        ("setting", ["lab", "LAB", "Laboratory", "laboratoire"], "lab"),
        ("genre", ["Synthèse", "synthese"], "review"),
        ("open_data", ["yes", "Yes"], "yes"),
        ("rating", ["1", "1.0", "1,00"], "1"),
        ("rating", ["03", "3"], "03"),
        ("age", ["old", ">18"], "old"),
        ("age", ["unsure", "?"], "unsure"),
    ],
)
def test_a_label_by_its_code_or_its_text(question, cells, answer):
    assert [read_answer(GUIDE.questions[question], cell) for cell in cells] == [answer] * len(cells)


@pytest.mark.parametrize(
    ("question", "cell", "problem"),
    [
        ("rating", "1.5", "is not a label"),
        ("rating", "-1", "is not a label"),
        ("age", "18", "is not a label"),
        ("age", "Autre", "may mean young or old"),
        ("age", "Old", "may mean old or other"),
        ("age", "maybe", "may mean vague or unsure"),
        ("setting", "feild_site", "Did you mean field_site"),
    ],
)
def test_a_doubtful_label_is_not_guessed(question, cell, problem):
    with pytest.raises(ValueError, match=problem):
        read_answer(GUIDE.questions[question], cell)


@pytest.mark.parametrize("save", [as_csv, as_xlsx])
def test_a_sheet_with_only_the_teams_questions(read, save):
    result = read(save([["key", "Replication?", "Open Data", "rating"], ["W1", "no", "no", 1]]))
    assert result.answers == {"W1": {"replication": False, "open_data": "no", "rating": "1"}}
    assert result.warnings == []


@pytest.mark.parametrize(
    ("heading", "cells", "said", "refused"),
    [
        ("replicaton", ["yes", "no"], "Did you mean replication?", 2),
        ("where", ["lab", "Field site"], "It holds labels of setting", 2),
        ("batch", ["1", "2"], "these columns are not read: 'batch'", 0),
        ("open_data", ["NA", "yes"], "open_data: 'NA' may mean not_applicable", 1),
    ],
)
def test_the_hints_know_the_teams_questions(read, heading, cells, said, refused):
    result = read(as_csv([["key", "sts", heading], ["W1", "no", cells[0]], ["W2", "no", cells[1]]]))
    [warning] = result.warnings
    assert (said in warning, result.found.refused) == (True, refused)


def test_two_columns_for_a_question_of_the_team_are_an_error(read):
    with pytest.raises(Failure, match="two columns are named setting"):
        read("key,setting,Setting\nW1,lab,lab\n")


def test_json_gives_its_own_version_and_is_checked_by_the_guide(read):
    answers = [{"setting": "lab"}, {"setting": "Laboratory"}, {"rating": 1}]
    result = read("\n".join(json.dumps({"id": "W1", "answers": each, "guide": 2}) for each in answers))
    assert [(each.answers, each.guide) for each in result.verdicts] == [({"setting": "lab"}, 2)]
    assert result.found.refused == 2


@pytest.mark.parametrize(
    "content",
    [
        "key,Title,replication\nW1,<i>A</i> title,yes\n",
        "key,title,asreview_label\nW1,A title,1\n",
        as_csv([["key", "title", "notes"], ["W1", "A title", 'RAYYAN-INCLUSION: {"r1"=>"Included"}']]),
        "TY  - JOUR\nAN  - W1\nTI  - A title\nN1  - ASReview_relevant\nER  - \n",
    ],
    ids=["a sheet", "ASReview", "Rayyan", "RIS"],
)
def test_a_verdict_has_the_title_of_its_row(read, content):
    [verdict] = read(content, question="replication").verdicts
    assert (verdict.answers, verdict.title, verdict.guide) == ({"replication": True}, "A title", None)


def test_a_long_title_is_cut_and_an_empty_one_is_unknown(read):
    result = read(f"key,title,sts\nW1,{'a' * 70_000},yes\nW2,,no\n")
    assert [each.title for each in result.verdicts] == ["a" * 1000, None]


def test_each_workbook_gives_its_own_version_of_the_guide(read):
    def workbook(work_id, cell, **options):
        return as_xlsx([["key", "sts"], [work_id, "no"]], Questions=[["column"], [cell]], **options)

    files = {
        "current.xlsx": workbook("W1", "guide version 3"),
        "earlier.xlsx": workbook("W2", "guide version 2", hidden=["Questions"]),
        "without.xlsx": workbook("W3", "sts"),
        "sheet.csv": "key,sts\nW4,no\n",
    }
    result = read(as_zip(files))
    assert [each.guide for each in result.verdicts] == [3, 2, None, None]
    assert result.warnings == [
        "/earlier.xlsx was made under version 2 of the guide, but version 3 is in force."
    ]


def test_no_question_can_be_named_like_another_column():
    ours = [*sheet_columns("xlsx", ["sts"], blind=False), *OF_A_WORK, *OF_AN_ANSWER]
    others = ["work_id", "to_decide", "included", "asreview_label", "x", "retitled", "meta_research"]
    derived = ["setting_verdicts", "setting_status", "settinganswer", "reviewernote"]
    assert [name for name in (*ours, *others, *derived) if not column_clash(name)] == []
    assert column_clash("title") == "sheets have a column of that name"
    assert column_clash("openscience") == "sheets cannot tell it from the question open_science"
    assert [*filter(column_clash, ["replication", "setting", "open_data", "data_source"])] == []


def test_no_label_can_be_one_that_a_sheet_reads_otherwise():
    assert {label_clash(each) for each in ("unsure", "not_sure", "maybe")} == {"sheets read it as unsure"}
    assert {label_clash(each) for each in ("na", "nan", "null")} == {"sheets read it as an empty cell"}
    assert [*filter(label_clash, ["yes", "no", "partly", "0", "none", "not_applicable"])] == []
