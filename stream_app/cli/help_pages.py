"""A command's page of `--help`: an example, and then its options."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, Final

import typer
from typer.core import TyperCommand

from stream_app.cli import options
from stream_app.cli.command import Option, as_command
from stream_app.cli.filters import parse_filters
from stream_app.cli.help_sections import write_section
from stream_app.cli.jobs import Command

if TYPE_CHECKING:
    from typer import _click
    from typer._click import Context, HelpFormatter, Parameter

# The groups of options that many commands share, by the function that declares them.
SHARED_OPTIONS: Final[Mapping[Callable[..., Any], str]] = {
    parse_filters: "Filters",
    options.connection_options: "Connection",
    options.security_options: "Security",
    options.local_options: "Local Kafka",
    options.NewTopics: "New topics",
    options.log_options: "Logging",
}

_IN_FULL: Final = "metacan.help_all"  # A key of the context's `meta`.


def with_help_page(command: Command) -> "_click.Command":
    """Import a command's function, and build the command from it."""
    function = as_command(resolve_name(f"{__package__}.{command.function}"), SHARED_OPTIONS, _help_all_option)
    single = typer.Typer(add_completion=False, rich_markup_mode=None)
    word = command.name.split()[-1]
    single.command(word, cls=_CommandPage, short_help=command.summary, epilog=command.example)(function)
    return typer.main.get_command(single)


class _CommandPage(TyperCommand):
    """A command, whose help starts with the example in its `epilog` and only names the shared options."""

    def format_help(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        """Write the page."""
        summary, _, remarks = (self.help or "").partition("\n\n")
        formatter.write_text(summary)
        formatter.write(f"\nExample:\n  {self.epilog}\n\n")  # Not wrapped, so that it can be pasted.
        if remarks:
            formatter.write_text(remarks)
            formatter.write_paragraph()
        self.format_usage(ctx, formatter)
        sections: dict[str, list[Parameter]] = {
            title: [] for title in ("Arguments", "Options", *SHARED_OPTIONS.values())
        }
        for each in self.params:
            own = "Arguments" if each.param_type_name == "argument" else "Options"
            if not getattr(each, "hidden", False):
                sections[getattr(each, "rich_help_panel", None) or own].append(each)
        in_short = []
        for title, parameters in sections.items():
            if parameters and title in SHARED_OPTIONS.values() and not ctx.meta.get(_IN_FULL):
                in_short.append((title, " ".join(each.opts[0] for each in parameters)))
            elif parameters:
                write_section(formatter, title, [_described(each, ctx) for each in parameters])
        if in_short:
            write_section(formatter, "Shared options, which --help-all explains", in_short)


def _print_full_help(context: typer.Context, wanted: bool) -> None:
    if wanted:
        context.meta[_IN_FULL] = True
        print(context.get_help())
        raise typer.Exit


def _help_all_option(
    help_all: Annotated[bool, Option("", callback=_print_full_help, is_eager=True, hidden=True)] = False,
) -> None:
    """Declare `--help-all`, which every command has."""


def _described(parameter: "Parameter", context: "Context") -> tuple[str, str]:
    term, text = parameter.get_help_record(context) or ("", "")
    if parameter.param_type_name == "argument" and "|" not in term.partition(" ")[2]:
        term = term.partition(" ")[0]  # Its choices tell a user something, but its Python type does not.
    return term, f"{text} [{parameter.envvar}]" if parameter.envvar else text
