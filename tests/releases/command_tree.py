"""A script that prints every command, argument and option of `python -m stream_app`, one fact on each line.

`--help` leaves out each option's variable. So this starts the real program, and at the moment when typer
would parse the command line, reads the parser that `--help` is printed from.
"""

import runpy

import typer


def facts_of(command, path):
    """What a caller can rely on in this command and in those below it."""
    yield f"command {path}"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for parameter in command.params:
        is_argument = parameter in arguments
        name = f"argument {arguments.index(parameter) + 1}" if is_argument else " ".join(parameter.opts)
        subject = f"command {path} {name}"
        yield f"{subject}: {'is a switch' if getattr(parameter, 'is_flag', False) else 'takes a value'}"
        if not parameter.required:
            value = " ".join(parameter.default) if isinstance(parameter.default, list) else parameter.default
            default = "" if value is None else f", by default '{value}'"
            yield f"{subject}: is optional{default}"
        if parameter.multiple or parameter.nargs == -1:
            yield f"{subject}: can be repeated"
        if parameter.envvar:
            yield f"{subject}: is also {parameter.envvar}"
        for choice in parameter.type_descriptor.choices or ():
            yield f"{subject}: accepts {getattr(choice, 'value', choice)}"
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from facts_of(subcommand, f"{path} {name}")


def print_facts(app, *_, prog_name, **__):
    print(*facts_of(typer.main.get_command(app), prog_name), sep="\n")


if __name__ == "__main__":
    typer.Typer.__call__ = print_facts
    runpy.run_module("stream_app", run_name="__main__")
