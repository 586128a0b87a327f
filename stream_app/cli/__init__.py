"""The `metacan-stream` command. Each subcommand is a function that is registered here."""

from importlib.metadata import version
from typing import Annotated

import typer

from stream_app.cli import admin, devkit, export, publish, run, serve, show, stats, tail, triage, withdraw
from stream_app.cli.command import as_command

cli = typer.Typer(
    help="Route MétaCan records to review, auto-accept or insufficient payload, exactly once, on Kafka.",
    epilog="Every option is also a variable: --data-dir is METACAN_DATA_DIR.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They show local variables, passwords among them.
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (
    run.run,
    serve.serve,
    publish.publish,
    withdraw.withdraw,
    triage.triage,
    export.export,
    show.show,
    tail.tail,
    stats.stats,
    admin.replay,
    devkit.generate,
    devkit.broker,
):
    cli.command()(as_command(command))

policy_commands = typer.Typer(help="Show the deployment's policy, or change it.", no_args_is_help=True)
policy_commands.command()(as_command(admin.show))
policy_commands.command()(as_command(admin.apply))
cli.add_typer(policy_commands, name="policy")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"metacan-stream {version('metacan-stream')}")
        raise typer.Exit


@cli.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


def main() -> None:
    """Run the command that `sys.argv` names, and exit with its status."""
    cli(prog_name="metacan-stream")
