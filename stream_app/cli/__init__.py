"""The `metacan-stream` command. Its subcommands are the functions that `jobs.py` lists."""

from importlib.metadata import version
from typing import Annotated

import typer

from stream_app.cli.command import as_command
from stream_app.cli.help_pages import SHARED_OPTIONS, CommandPage, ProgramPage, help_all_option
from stream_app.cli.jobs import COMMAND_GROUPS, JOBS, PROGRAM
from stream_app.cli.terminal import tolerate_lost_messages
from stream_app.runtime.tuning import tune_process

cli = typer.Typer(
    cls=ProgramPage,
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


def _add_commands() -> None:
    groups = {"": cli}
    for name, summary in COMMAND_GROUPS.items():
        groups[name] = typer.Typer(help=summary, no_args_is_help=True)
        cli.add_typer(groups[name], name=name)
    for job, commands in JOBS.items():
        for each in commands:
            group, _, word = each.name.rpartition(" ")
            add = groups[group].command(
                word, cls=CommandPage, short_help=each.summary, epilog=each.example, rich_help_panel=job
            )
            add(as_command(each.function, SHARED_OPTIONS, help_all_option))


_add_commands()


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"{PROGRAM} {version('metacan-stream')}")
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
