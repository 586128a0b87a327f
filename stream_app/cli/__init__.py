"""The `metacan-stream` command. Its subcommands are the functions that `jobs.py` lists.

Only the subcommand that is called is imported, so that no command waits for another's libraries.
"""

import functools
import gc
import sys
from collections import UserDict
from typing import TYPE_CHECKING, Annotated, Any, Final

import typer
from typer.core import TyperGroup

from stream_app.cli.help_sections import write_section
from stream_app.cli.jobs import COMMAND_GROUPS, JOBS, PROGRAM
from stream_app.cli.streams import tolerate_lost_messages
from stream_app.errors import STOPPED
from stream_app.runtime.tuning import tune_process

if TYPE_CHECKING:
    from typer._click import Command, Context, HelpFormatter

_COMMANDS: Final = {each.name: each for commands in JOBS.values() for each in commands}


class _Subcommands(UserDict[str, Any]):
    """The commands and groups whose names have this start, by their next word. Each is built at first use."""

    def __init__(self, start: str = "") -> None:
        names = (name.removeprefix(start) for name in _COMMANDS if name.startswith(start))
        words = (name.split()[0] for name in names)
        super().__init__({word: start + word for word in words})

    def __getitem__(self, word: str) -> "Command":
        try:
            return _built(super().__getitem__(word))
        except KeyboardInterrupt:  # During the command's imports. typer would exit without a word.
            sys.exit(STOPPED)


@functools.cache
def _built(name: str) -> "Command":
    if name in COMMAND_GROUPS:
        group = TyperGroup(name=name, help=COMMAND_GROUPS[name], no_args_is_help=True, rich_markup_mode=None)
        group.commands = _Subcommands(f"{name} ")
        return group
    from stream_app.cli.help_pages import with_help_page

    command = with_help_page(_COMMANDS[name])
    gc.freeze()  # What was imported lives until exit, so looking for garbage among it wastes time.
    return command


class _Program(TyperGroup):
    """The program, whose help lists every command under its job."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _Subcommands()

    def format_commands(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        width = max(map(len, _COMMANDS))
        for job, commands in JOBS.items():
            write_section(formatter, job, [(each.name.ljust(width), each.summary) for each in commands])


cli = typer.Typer(
    cls=_Program,
    help="Route MétaCan records to review, auto-accept or insufficient payload, exactly once, on Kafka.",
    epilog=(
        f"`{PROGRAM} COMMAND --help` shows an example and the options.\n\n"
        "Settings are also variables: --data-dir is METACAN_DATA_DIR."
    ),
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They show local variables, passwords among them.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"{PROGRAM} {version(PROGRAM)}")
        raise typer.Exit


@cli.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


def main() -> None:
    """Run the command that `sys.argv` names, and exit with its status."""
    tolerate_lost_messages()
    tune_process()
    cli(prog_name=PROGRAM)
