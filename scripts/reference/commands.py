"""The pages of commands and filters, from the same declarations as `--help`."""

import inspect
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Final, NamedTuple

import typer.main

from scripts.reference.markdown import code, listing, table
from stream_app.cli import cli
from stream_app.cli.jobs import PROGRAM
from stream_app.cli.options import DEFAULT_CACHE_DIR, DEFAULT_DATA_DIR
from stream_app.policy.model import Lane
from stream_app.triage.filters import FILTERS

_FILTER_FLAGS: Final = {f"--{name.replace('_', '-')}" for name in (*FILTERS, "include", "exclude")}
# These defaults depend on who runs the command, and the page must not.
_USER_FOLDERS: Final = {DEFAULT_DATA_DIR: "~/.local/share", DEFAULT_CACHE_DIR: "~/.cache"}


class Parameter(NamedTuple):
    """An argument or an option, as the help shows it."""

    flag: str
    usage: str
    meaning: str
    variable: str | None


def commands_page() -> Iterator[str]:
    """Describe every command. The options that most of them share are listed once."""
    commands = dict(_commands_under(typer.main.get_command(cli)))
    parameters = {name: _parameters(command) for name, command in commands.items()}
    uses = Counter(each for own in parameters.values() for each in own)
    settings = [each for each, count in uses.items() if each.variable and count > len(commands) / 2]
    groups = {"the [filters](filters.md)": _filters(), "the [shared settings](#shared-settings)": settings}

    yield "# Commands"
    yield table(
        ["command", "what it does"],
        (
            [f"[`{name}`](#{name.replace(' ', '-')})", command.get_short_help_str(limit=200)]
            for name, command in commands.items()
        ),
    )
    for name, command in commands.items():
        taken = {}
        for link, group in groups.items():
            match [each.flag for each in group if each not in parameters[name]]:
                case []:
                    taken[link] = group
                case ["--prefix"]:
                    taken[f"{link}, except `--prefix`"] = group
        shared = {each for group in taken.values() for each in group}
        yield f"## `{name}`"
        yield listing(
            "text", " ".join([PROGRAM, name, *command.collect_usage_pieces(typer.Context(command))])
        )
        yield inspect.cleandoc(command.help)
        if command.epilog:
            yield listing("sh", command.epilog)
        yield _parameter_table(each for each in parameters[name] if each not in shared)
        if taken:
            yield f"It takes {' and '.join(taken)}."
    yield "## Shared settings"
    yield _parameter_table(settings)


def filters_page() -> Iterator[str]:
    """List the filters, and say which of them a lane can use."""
    yield "# Filters"
    yield "[Choosing works](../exploring.md#choosing-works) explains how filters combine and match."
    rows = []
    for each in _filters():
        key = each.flag.removeprefix("--").replace("-", "_")
        rows.append([code(each.usage), each.meaning, code(key) if key in Lane.model_fields else ""])
    yield table(["option", "meaning", "key in a lane"], rows)


def _commands_under(group: Any, *words: str) -> Iterator[tuple[str, Any]]:
    for word, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands_under(command, *words, word)
        else:
            yield " ".join([*words, word]), command


def _filters() -> list[Parameter]:
    export = dict(_commands_under(typer.main.get_command(cli)))["export"]
    return [each for each in _parameters(export) if each.flag in _FILTER_FLAGS]


def _parameters(command: Any) -> list[Parameter]:
    context = typer.Context(command)
    parameters = []
    for parameter in command.params:
        if record := parameter.get_help_record(context):
            usage, meaning = record
            if parameter.param_type_name == "argument" and "|" not in usage.partition(" ")[2]:
                usage = usage.partition(" ")[0]  # Keep its choices, but not its Python type.
            for folder, portable in _USER_FOLDERS.items():
                meaning = meaning.replace(str(folder), f"{portable}/{PROGRAM}")
            parameters.append(Parameter(parameter.opts[0], usage, meaning, parameter.envvar))
    return parameters


def _parameter_table(parameters: Iterable[Parameter]) -> str:
    rows = (
        [code(each.usage), f"{each.meaning} [variable: `{each.variable}`]" if each.variable else each.meaning]
        for each in parameters
    )
    return table(["argument or option", "meaning"], rows)
