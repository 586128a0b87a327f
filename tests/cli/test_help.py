import re
import shlex

import pytest

from stream_app.cli.help_pages import SHARED_OPTIONS
from stream_app.cli.jobs import JOBS
from tests.support.commands import every_command, run

COMMANDS = dict(every_command())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_that_parses(name):
    start = f"metacan-stream {name}"
    example = COMMANDS[name].epilog
    assert example.startswith(start)
    arguments = shlex.split(example.removeprefix(start).partition(">")[0])
    assert COMMANDS[name].make_context(name, arguments).args == []


def test_the_program_lists_every_command_under_its_job():
    page = run("--help").out
    assert re.findall(r"^(\w[\w ]*):$", page, re.MULTILINE) == ["Options", *JOBS]
    sections = {section.partition(":")[0]: section for section in page.split("\n\n")}
    job_of = {command.name: job for job, commands in JOBS.items() for command in commands}
    for name in COMMANDS:
        assert f"\n  {name}  " in sections[job_of[name]]


@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [
        ("--help", {"aiokafka", "pydantic", "rich"}),
        ("--version", {"aiokafka", "rich"}),
        ("stats --help", {"faust", "aiohttp", "scipy", "pyarrow", "openpyxl", "stream_app.cli.run"}),
    ],
)
def test_a_command_imports_only_what_it_needs(arguments, unneeded):
    imports = run(*arguments.split(), env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    imported = {line.split()[-1] for line in imports.splitlines()}
    assert "typer" in imported
    assert not imported & unneeded


def test_a_mistyped_command_gets_a_suggestion():
    assert "Did you mean 'stats'" in run("stat", status=2).err
    assert "Did you mean 'draw'?" in run("sample", "drew", status=2).err


@pytest.mark.parametrize("name", COMMANDS)
def test_a_page_starts_with_its_example_and_names_every_option(name):
    page = run(*name.split(), "--help").out
    assert page.split("\n\n")[1] == f"Example:\n  {COMMANDS[name].epilog}"
    flags = {each.opts[0] for each in COMMANDS[name].params if each.param_type_name == "option"}
    assert flags <= {*page.split()}


@pytest.mark.parametrize("width", [80, 120])
@pytest.mark.parametrize("flag", ["--help", "--help-all"])
def test_pages_fit_the_terminal(width, flag):
    for name, command in COMMANDS.items():
        context = command.make_context(name, [], resilient_parsing=True, terminal_width=width)
        context.meta["metacan.help_all"] = flag == "--help-all"
        assert max(map(len, context.get_help().splitlines())) <= width, name


def test_shared_options_are_only_named():
    page = run("sample", "draw", "--help").out
    own = ["--size", "--for", "--strata", "--allocation", "--ask", "--reviewers", "--seed", "--dry-run"]
    assert re.findall(r"^  (--[\w-]+)", page, re.MULTILINE) == own
    assert re.search(r"^  Connection +--broker --prefix --compression$", page, re.MULTILINE)


def test_help_all_explains_shared_options_and_gives_their_variables():
    page = run("sample", "draw", "--help-all").out
    assert re.search(r"^Filters:\n  --\w+ \w+ +Only works", page, re.MULTILINE)
    assert re.search(r"^  --broker HOST:PORT.* Your Kafka.*METACAN_BROKER", page, re.MULTILINE)


def test_an_option_has_the_title_of_its_group_unless_the_command_declares_it_too():
    def titles(name):
        return {each.opts[0]: each.rich_help_panel for each in COMMANDS[name].params}

    assert (titles("export")["--search"], titles("stats")["--search"]) == ("Filters", None)
    assert {*titles("export").values(), *titles("run").values()} == {None, *SHARED_OPTIONS.values()}


def test_a_command_offers_only_its_own_formats():
    assert "--format <csv|xlsx>" in run("verdicts", "conflicts", "--help").out
    assert "'csv', 'xlsx'" in run("verdicts", "conflicts", "--format", "ris", status=2).err
