from datetime import UTC, datetime

import msgspec
import pytest

from stream_app.cli.report import TableColumn, print_rows


class Harvest(msgspec.Struct):
    name: str
    first: datetime
    works: int
    share: float | None
    flags: list[str]


FIRST = datetime(2027, 3, 1, 9, 0, 4, tzinfo=UTC)
ROWS = [Harvest("=1+1", FIRST, 1200, 0.25, ["a", "b"]), Harvest("[bold]\x1b[2J", FIRST, 7, None, [])]


@pytest.fixture(params=[ROWS, [*map(msgspec.structs.asdict, ROWS)]], ids=["structs", "mappings"])
def printed(request, capsys):
    def printed(*arguments, **options):
        print_rows(request.param, *arguments, **options)
        return capsys.readouterr().out

    return printed


def test_json_lines_have_whole_rows(printed):
    assert msgspec.json.Decoder(Harvest).decode_lines(printed("jsonl", ["name"])) == ROWS


def test_csv_has_the_columns_and_its_text_stays_text(printed):
    assert printed("csv", ["name", "first", "share", "flags"]) == (
        "name,first,share,flags\r\n"
        '\'=1+1,2027-03-01T09:00:04Z,0.25,"a,b"\r\n'
        "[bold] [2J,2027-03-01T09:00:04Z,,\r\n"
    )


def test_a_table_formats_each_type_and_takes_no_text_for_markup(printed):
    header, _, *lines = (
        " ".join(line.split()) for line in printed("table", Harvest.__struct_fields__).splitlines()
    )
    assert header == "Name First Works Share Flags"
    assert lines == ["=1+1 2027-03-01 09:00 1,200 0.250 a, b", "[bold]\ufffd[2J 2027-03-01 09:00 7 –"]


def test_a_table_can_have_columns_of_its_own_and_aligns_numbers(printed):
    header, _, *lines = printed(
        "table", ["name"], table=[TableColumn("share", "Revised", ".0%")]
    ).splitlines()
    assert [header, *lines] == ["Revised", "    25%", "      –"]


@pytest.mark.parametrize(("form", "text"), [("table", "None yet.\n"), ("csv", "name\r\n"), ("jsonl", "")])
def test_no_rows(capsys, form, text):
    print_rows([], form, ["name"], if_empty="None yet.")
    assert capsys.readouterr().out == text
