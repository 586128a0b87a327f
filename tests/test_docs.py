"""The docs list every command and option, and their links lead somewhere."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import typer.main

from stream_app.cli import cli
from stream_app.policy.model import Policy

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS_PAGE = ROOT / "docs" / "commands.md"
COMMON_SECTION = "what-all-commands-have-in-common"

CODE_BLOCK = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)
CODE_SPAN = re.compile(r"`[^`]*`")
HEADING = re.compile(r"^#{1,6} +(.+)$", re.MULTILINE)
LINK_TARGET = re.compile(r"\]\(([^)\s]+)[^)]*\)|^\[[^]]+\]: +(\S+)", re.MULTILINE)
FIRST_CELL = re.compile(r"^\|([^|]*)\|", re.MULTILINE)
OPTION = re.compile(r"`(--?[\w-]+)")


def commands_under(command, path=()):
    """Yield `command` and every command below it, each with the words that call it."""
    yield " ".join(path), command
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from commands_under(subcommand, (*path, name))


def options_of(command):
    """Every spelling of every option that `command` takes."""
    options = [parameter for parameter in command.params if parameter.param_type_name == "option"]
    return {name for option in options for name in (*option.opts, *option.secondary_opts)}


def prose_of(page):
    """The page without its code blocks, in which `#` starts no heading."""
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchor_of(heading):
    """The anchor that GitHub gives to a heading."""
    text = re.sub(r"\]\([^)]*\)", "", heading)
    return re.sub(r"[^\w -]", "", text.strip().lower()).replace(" ", "-")


def sections_of(page):
    """The text from each heading to the next one, by the heading's anchor."""
    _, *parts = HEADING.split(prose_of(page))
    sections, seen = {}, Counter()
    for heading, text in zip(parts[::2], parts[1::2], strict=True):
        anchor = anchor_of(heading)
        sections[f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor] = text
        seen[anchor] += 1
    return sections


def links_in(text):
    """The target of each link and image."""
    return [inline or reference for inline, reference in LINK_TARGET.findall(CODE_SPAN.sub("", text))]


def options_listed_in(section):
    """The options that have a row in the section's tables. A passing mention does not count."""
    return {option for cell in FIRST_CELL.findall(section) for option in OPTION.findall(cell)}


def leads_somewhere(link, page):
    """Whether the link's file and anchor exist. Links to other sites are not checked."""
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    if not target.exists():
        return False
    return not url.fragment or target.suffix != ".md" or unquote(url.fragment) in sections_of(target)


PROGRAM = typer.main.get_command(cli)
# A group such as `policy` needs a section of its own only if it has options.
COMMANDS = {
    name: command
    for name, command in commands_under(PROGRAM)
    if name and (options_of(command) or not hasattr(command, "commands"))
}


def test_the_walk_finds_nested_commands_and_shared_options():
    assert {"--once", "--broker"} <= options_of(COMMANDS["run"])
    assert "policy apply" in COMMANDS


def test_the_options_of_the_program_itself_are_documented():
    listed = options_listed_in(sections_of(COMMANDS_PAGE)[COMMON_SECTION])
    assert options_of(PROGRAM) | set(PROGRAM.context_settings["help_option_names"]) <= listed


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_and_its_options_are_documented(name):
    """An option has a row in the command's section, or in a shared section that this section links to."""
    sections = sections_of(COMMANDS_PAGE)
    assert anchor_of(name) in sections, f"docs/commands.md needs the heading ## `{name}`"
    own = sections[anchor_of(name)]

    linked = {link.removeprefix("#") for link in links_in(own)} & sections.keys()
    shared = [sections[anchor] for anchor in linked - set(map(anchor_of, COMMANDS))]
    missing = options_of(COMMANDS[name]).difference(*map(options_listed_in, [own, *shared]))
    assert not missing, f"docs/commands.md needs rows for these options of `{name}`: {sorted(missing)}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_and_anchors_resolve(page):
    assert [link for link in links_in(prose_of(page)) if not leads_somewhere(link, page)] == []


@pytest.mark.parametrize("page", ["README.md", "docs/policy.md"])
def test_the_example_of_a_policy_id_is_the_default_policys(page):
    assert Policy().id in (ROOT / page).read_text(), f"Put the default policy's new id into {page}."
