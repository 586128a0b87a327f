"""The `metacan-stream` command. Each subcommand is a function that is registered here."""

from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Annotated, Any

import typer

from stream_app.cli import (
    abstracts,
    accuracy,
    admin,
    backup,
    devkit,
    export,
    publish,
    queue,
    reviewers,
    run,
    sample,
    serve,
    show,
    stats,
    tail,
    triage,
    verdicts,
    verdicts_import,
    withdraw,
)
from stream_app.cli.command import as_command
from stream_app.cli.streams import tolerate_lost_messages

cli = typer.Typer(
    help="Route MétaCan records to review, auto-accept or insufficient payload, exactly once, on Kafka.",
    epilog="Settings, such as where Kafka is, are also variables: --data-dir is METACAN_DATA_DIR.",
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
    accuracy.accuracy,
    admin.replay,
    backup.backup,
    backup.restore,
    devkit.generate,
    devkit.broker,
):
    cli.command()(as_command(command))


def _add_group(name: str, summary: str, commands: Mapping[str, Callable[..., Any]]) -> None:
    group = typer.Typer(help=summary, no_args_is_help=True)
    for word, function in commands.items():
        group.command(word)(as_command(function))
    cli.add_typer(group, name=name)


_add_group(
    "policy", "Show the deployment's policy, or change it.", {"show": admin.show, "apply": admin.apply}
)
_add_group("abstracts", "Get works' abstracts from OpenAlex.", {"fetch": abstracts.fetch})
_add_group(
    "verdicts",
    "Bring reviewers' decisions in, or print them.",
    {"import": verdicts_import.import_, "conflicts": verdicts.conflicts, "export": verdicts.export},
)
_add_group(
    "sample",
    "Draw a random sample of works, and follow its review.",
    {"draw": sample.draw, "list": sample.list_samples, "show": sample.show},
)
_add_group(
    "queue",
    "Offer works on the review page.",
    {"open": queue.open_queue, "list": queue.list_queues, "close": queue.close},
)
_add_group(
    "reviewers",
    "Give people their links to the review page.",
    {"add": reviewers.add, "list": reviewers.list_reviewers, "revoke": reviewers.revoke},
)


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
    tolerate_lost_messages()
    cli(prog_name="metacan-stream")
