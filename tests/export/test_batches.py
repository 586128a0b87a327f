import codecs
import io
import zipfile

import openpyxl
import pytest

from stream_app.errors import Failure
from stream_app.export.batches import write_batch, write_table
from stream_app.export.earlier import read_earlier_exports
from stream_app.export.formats import as_csv, csv_header
from stream_app.files import workbook_writer
from stream_app.guide.model import Guide, Label, Question, Text, default_guide
from stream_app.records.vocabulary import QUESTIONS
from tests.support.guides import TEAMS_GUIDE
from tests.support.routed import routed


async def written(works, form="xlsx", questions=("metaresearch", "genre"), blind=False, guide=None):
    await write_batch(out := io.BytesIO(), works, form, questions, guide or default_guide(), blind=blind)
    return out


async def test_a_csv_file_with_questions_has_them_last_and_is_marked_as_utf_8(tmp_path):
    header, row = csv_header(blind=True), as_csv(work := routed(), blind=True)
    assert (await written([work], "csv", (), blind=True)).getvalue() == header + row
    asked = (await written([work], "csv", blind=True)).getvalue()
    assert asked == codecs.BOM_UTF8 + header[:-2] + b",metaresearch,genre\r\n" + row[:-2] + b",,\r\n"
    (tmp_path / "batch.csv").write_bytes(
        asked.replace(b"https://openalex.org/W", b"")
    )  # Only `key` has the id.
    [read] = read_earlier_exports(str(tmp_path / "batch.csv"))
    assert [*read.ids] == [work.id]


async def test_a_workbook_asks_and_explains_every_question():
    book = openpyxl.load_workbook(await written([routed("W7", doi="10.1/a<b>#c")], questions=[*QUESTIONS]))
    sheet = book["Works"]
    row = {top.value: cell for top, cell in zip(*sheet.rows, strict=True)}
    assert [*row][:18] == ["key", "title", "abstract", *QUESTIONS, "reviewer_note"]
    assert (sheet.freeze_panes, row["title"].alignment.wrap_text) == ("C2", True)
    assert row["url"].hyperlink.target == "https://openalex.org/W7"
    assert row["doi"].hyperlink.target == "https://doi.org/10.1/a%3Cb%3E%23c"
    lists = {
        name: each.formula1
        for name, cell in row.items()
        for each in sheet.data_validations.dataValidation
        if cell.coordinate in each.sqref and cell.value is None
    }
    assert [*lists] == [*QUESTIONS]
    assert lists["sts"] == '"yes,no,unsure"'
    assert lists["genre"].startswith('"empirical,review,')
    assert max(map(len, lists.values())) <= 255  # Excel's limit for a list.
    explained = {cell for cells in book["Questions"].values for cell in cells}
    for question in default_guide().questions.values():
        for language in ("en", "fr"):
            texts = [getattr(each, language) for each in (question.text, question.help)]
            labels = question.labels.values()
            texts += (f"{getattr(each.text, language)}\n{getattr(each.help, language)}" for each in labels)
            assert {*texts, *question.labels} <= explained


async def test_a_csv_file_with_only_a_question_of_the_team_is_marked_as_utf_8():
    text = (await written([routed()], "csv", ["setting"], guide=TEAMS_GUIDE)).getvalue()
    assert text.startswith(codecs.BOM_UTF8)
    assert b",setting\r\n" in text


async def test_a_workbook_has_the_teams_guide_as_text_in_both_languages():
    asked = ["metaresearch", "replication", "setting"]
    book = openpyxl.load_workbook(await written([routed()], questions=asked, guide=TEAMS_GUIDE))
    assert book.sheetnames == ["Works", "Questions"]
    assert book["Questions"]["A2"].value == "guide version 2"
    assert {cell.data_type for row in book["Questions"] for cell in row if cell.value} == {"s"}
    assert [row for row in book["Questions"].values if any(row)][-6:] == [
        ("metaresearch", None, "Is it metaresearch?", "Est-ce de la métarecherche?"),
        (None, "yes / no", TEAMS_GUIDE.questions["metaresearch"].help.en, "Étudie la recherche."),
        ("replication", None, "Does it repeat an earlier study?", "Does it repeat an earlier study?"),
        ("setting", None, "Where was it done?", "Où a-t-elle été menée?"),
        (None, "lab", "Laboratory\nIndoors.", "Laboratoire\nÀ l’intérieur."),
        (None, "field_site", "Field site", "Field site"),
    ]
    assert [(each.formula1, each.prompt) for each in book["Works"].data_validations.dataValidation][1:] == [
        ('"yes,no,unsure"', "Does it repeat an earlier study?"),
        ('"lab,field_site,unsure"', "Where was it done?\nOù a-t-elle été menée?"),
    ]


async def test_the_largest_question_keeps_to_excels_limits_and_loses_no_help():
    labels = [f"{number:040}" for number in range(30)]
    help_ = Text("=a word " * 500, "-ligne\n" * 570)
    question = Question(Text("😀" * 300, "é\0" * 150), help_, dict.fromkeys(labels, Label()))
    book = openpyxl.load_workbook(await written([routed()], questions=["q"], guide=Guide(2, {"q": question})))
    [drop_down] = book["Works"].data_validations.dataValidation
    assert len(drop_down.prompt.encode("utf-16-le")) <= 2 * 255
    assert len(drop_down.error) <= 224
    assert [line[0] for line in drop_down.prompt.split("\n")] == ["😀", "é"]
    title, cells = drop_down.formula1.split("!")
    lists = book[title.strip("'")]
    assert ([cell.value for cell in lists[cells][0]], lists.sheet_state) == ([*labels, "unsure"], "hidden")
    sheet = book["Questions"]
    rows = [*sheet.iter_rows(min_row=9, max_row=sheet.max_row - len(labels))]
    assert " ".join(row[2].value or "" for row in rows).split() == help_.en.split()
    assert "\n".join(row[3].value for row in rows) == help_.fr
    for row in rows:
        assert 15 * len(row[3].value.splitlines()) <= sheet.row_dimensions[row[3].row].height < 409


async def test_a_work_that_the_guide_gives_as_an_example_is_not_one_of_the_batch(tmp_path):
    guide = Guide(2, {"q": Question(help=Text("As in:\nhttps://openalex.org/W77"))})
    file = tmp_path / "batch.xlsx"
    file.write_bytes((await written([routed("W1")], questions=["q"], guide=guide)).getvalue())
    assert [each.ids for each in read_earlier_exports(str(file))] == [{"W1"}]


async def test_a_blind_workbook_holds_nothing_of_the_triage():
    async def text(blind):
        archive = zipfile.ZipFile(await written([routed()], questions=["sts"], blind=blind))
        return b"".join(map(archive.read, archive.namelist()))

    secrets, blind, open_ = (
        (b"genre_differs", b"priority", b"Codex", b"Gemma"),
        await text(True),
        await text(False),
    )
    assert [(word in open_, word in blind) for word in secrets] == [(True, False)] * len(secrets)


async def test_any_text_stays_text_that_excel_can_hold():
    texts = {
        "=1+1": "=1+1",
        "#N/A": "#N/A",
        "a\x00b\ufffe\nc": "a b \nc",
        "_x0041_": "_x005F_x0041_",  # Which Excel shows as it was given.
        "😀" * 20_000: "😀" * 16_383 + "…",
    }
    await write_table(out := io.BytesIO(), ({"title": text} for text in texts), "xlsx", ["title"])
    [[_, *cells]] = openpyxl.load_workbook(out).active.columns
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in texts.values()]


async def test_links_and_rows_stop_at_excels_limits(monkeypatch):
    monkeypatch.setattr(workbook_writer, "MAX_LINKS", 3)
    monkeypatch.setattr(workbook_writer, "MAX_ROWS", 2)
    sheet = openpyxl.load_workbook(await written([routed("W1"), routed("W2")])).active
    assert sum(bool(cell.hyperlink) for cells in sheet.rows for cell in cells) == 3
    with pytest.raises(Failure, match="at most 2 rows"):
        await written([routed()] * 3)


@pytest.mark.parametrize("ids", [{"W1", "W2"}, set()])
async def test_a_workbook_can_be_excluded_from_the_next_batch(tmp_path, ids):
    (file := tmp_path / "batch.xlsx").write_bytes((await written(map(routed, ids))).getvalue())
    assert [(each.ids, each.lines_without_id) for each in read_earlier_exports(str(file))] == [(ids, [])]
