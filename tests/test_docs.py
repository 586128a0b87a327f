"""The reference is current, the manual's links lead somewhere, and its command lines parse."""

import re
import shlex
from collections import Counter
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import typer.main

from scripts import reference
from stream_app.cli import cli
from stream_app.export.answers import label_clash
from stream_app.guide.file import GuideFile
from stream_app.guide.model import default_guide
from stream_app.policy.file import parse_policy
from stream_app.policy.model import Policy
from stream_app.review.imports.columns import column_clash

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
PROGRAM = typer.main.get_command(cli)

CODE_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
CODE_SPAN = re.compile(r"`([^`]*)`")
HEADING = re.compile(r"^#{1,6} +(.+)$", re.MULTILINE)
LINK_TARGET = re.compile(r"\]\(([^)\s]+)[^)]*\)|^\[[^]]+\]: +(\S+)", re.MULTILINE)
COMMAND_LINE = re.compile(r"(?:^|[$|] )metacan-stream (.+)", re.MULTILINE)


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def commands_under(command, path=()):
    """Yield `command` and every command below it, each with the words that call it."""
    yield " ".join(path), command
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from commands_under(subcommand, (*path, name))


COMMANDS = {name: command for name, command in commands_under(PROGRAM) if not hasattr(command, "commands")}


def options_of(command):
    """Every spelling of every option that `command` takes."""
    options = [parameter for parameter in command.params if parameter.param_type_name == "option"]
    return {name for option in options for name in (*option.opts, *option.secondary_opts)}


def prose_of(page):
    """The page without its code blocks, in which `#` starts no heading."""
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def blocks_of(page, *languages):
    return [text for kind, text in CODE_BLOCK.findall(page.read_text(encoding="utf-8")) if kind in languages]


def anchor_of(heading):
    """The anchor that GitHub gives to a heading."""
    text = re.sub(r"\]\([^)]*\)", "", heading)
    return re.sub(r"[^\w -]", "", text.strip().lower()).replace(" ", "-")


def sections_of(page):
    """The text from each heading to the next one, by the heading's anchor."""
    _, *parts = HEADING.split(prose_of(page))
    sections = {}
    seen = Counter()
    for heading, text in zip(parts[::2], parts[1::2], strict=True):
        anchor = anchor_of(heading)
        sections[f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor] = text
        seen[anchor] += 1
    return sections


def links_in(text):
    """The target of each link and image."""
    return [inline or reference for inline, reference in LINK_TARGET.findall(CODE_SPAN.sub("", text))]


def leads_somewhere(link, page):
    """Whether the link's file and anchor exist. Links to other sites are not checked."""
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    if not target.exists():
        return False
    return not url.fragment or target.suffix != ".md" or unquote(url.fragment) in sections_of(target)


def command_lines_in(page):
    """What follows `metacan-stream` in each shell block and code span, up to any pipe or redirection."""
    for text in (*blocks_of(page, "sh", "console"), *CODE_SPAN.findall(prose_of(page))):
        for line in COMMAND_LINE.findall(text.replace("\\\n", " ")):
            words = takewhile(lambda word: word not in ("|", ">"), shlex.split(line, comments=True))
            yield shlex.join(words)


def parse(line):
    """Parse a command line without running it. Raises the error that a user would get."""
    words = shlex.split(line)
    command = PROGRAM
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context("metacan-stream", words)


COMMAND_LINES = sorted({line for page in MANUAL for line in command_lines_in(page)})


def test_the_reference_is_current():
    stored = {path.name: path.read_text(encoding="utf-8") for path in reference.FOLDER.iterdir()}
    assert stored == reference.pages(), "Run `make reference`."


@each_of(PAGES)
def test_relative_links_and_anchors_resolve(page):
    assert [link for link in links_in(prose_of(page)) if not leads_somewhere(link, page)] == []


def test_the_readme_links_to_every_page_and_some_page_shows_every_picture():
    linked = {urlsplit(link).path for link in links_in(prose_of(ROOT / "README.md"))}
    assert {str(page.relative_to(ROOT)) for page in PAGES} - linked == {"README.md"}
    shown = {page.parent / link for page in MANUAL for link in links_in(prose_of(page))}
    assert set((ROOT / "docs").glob("*.png")) <= shown


def test_command_lines_are_found_after_prompts_and_pipes_and_in_prose():
    assert {"generate 5000", "publish -", "verdicts export --each"} <= set(COMMAND_LINES)


def test_every_command_line_parses():
    errors = {}
    for line in COMMAND_LINES:
        try:
            parse(line)
        except Exception as error:
            errors[line] = repr(error)
    assert errors == {}


@pytest.mark.parametrize("line", ["export review --tpo 5", "export nowhere", "sample draw first"])
def test_a_wrong_command_line_does_not_parse(line):
    with pytest.raises(Exception, match=r"--tpo|should be one of|size"):
        parse(line)


@each_of(MANUAL)
def test_the_options_that_the_prose_names_exist(page):
    spans = [span for span in CODE_SPAN.findall(prose_of(page)) if span.startswith("--")]
    existing = set().union(*map(options_of, COMMANDS.values()))
    assert {span.split()[0] for span in spans} <= existing


def test_the_example_of_a_lane_is_a_valid_policy():
    [example] = blocks_of(ROOT / "docs" / "policy.md", "toml")
    assert list(parse_policy(example, "policy.md").lanes) == ["integrity"]


def test_the_example_of_a_guide_can_be_applied():
    [example] = blocks_of(ROOT / "docs" / "reviewers.md", "toml")
    questions = GuideFile(example, "reviewers.md", column_clash, label_clash).applied_to(
        default_guide().questions
    )
    assert [*questions][-2:] == ["preregistered", "setting"]


def test_the_manual_says_what_to_do_about_each_alert():
    alerts = re.findall(r"alert: (\w+)", (ROOT / "monitoring" / "alerts.yml").read_text())
    assert set(re.findall(r"`(Metacan\w+)`", prose_of(ROOT / "docs" / "operations.md"))) == set(alerts)


def test_the_readmes_example_has_the_default_policys_id():
    assert Policy().id in (ROOT / "README.md").read_text(), "Put the default policy's new id into the README."
