"""What every command shares: groups of options, signal handling, and how errors become an exit status."""

import asyncio
import copy
import functools
import inspect
import os
import signal
import sys
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Final, NoReturn, get_args

import typer
from aiokafka.errors import KafkaError
from typer.models import OptionInfo

from stream_app.cli.streams import discard, is_unread
from stream_app.cli.terminal import say
from stream_app.errors import Failure, describe_os_error, first_of

_SIGNALS: Final = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def as_command(
    function: Callable[..., Any], titles: Mapping[Callable[..., Any], str], *common: inspect.Parameter
) -> Callable[..., None]:
    """Wrap a function as a typer command. The function may be async, and may return an exit status.

    Each option of a group that `titles` has gets that title as its `rich_help_panel`.
    The `common` parameters are added to the command, and not passed to the function.
    """

    @functools.wraps(function)
    def command(**values: Any) -> None:
        if sys.stdout is None:
            _fail("Standard output is closed. To discard the output, send it to /dev/null.")
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        status = 0
        try:
            result = _call(function, values)
            status = asyncio.run(_until_signalled(result)) if inspect.iscoroutine(result) else result
            sys.stdout.flush()
        except (KeyboardInterrupt, asyncio.CancelledError):
            _fail("Stopped before the end.")
        except Failure as failure:
            _fail(str(failure))
        except (KafkaError, TimeoutError) as error:
            _fail(f"Kafka stopped answering: {str(error) or 'timed out'}")
        except OSError as error:
            if not (isinstance(error, BrokenPipeError) and is_unread(sys.stdout.fileno())):
                _fail(describe_os_error(error))
            discard(sys.stdout.fileno())
        raise typer.Exit(status or 0)

    parameters = [*_flattened(function, titles).values(), *common]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def option(name: str, description: str, **details: Any) -> Any:
    """Declare a typer option. It has no variable, so a stray one cannot change what a command does."""
    return typer.Option(f"--{name}", help=description, **details)


def setting(name: str, description: str, **details: Any) -> Any:
    """Declare an option that says where or how to run. It can also be set by the variable METACAN_<NAME>."""
    variable = f"METACAN_{name.upper().replace('-', '_')}"
    return option(name, description, envvar=variable, show_envvar=False, **details)


def given_options(context: typer.Context, group: Callable[..., Any]) -> list[str]:
    """List the flags of a group that the user gave. The group's options must have no default."""
    names = inspect.signature(group).parameters
    return [
        each.opts[0] for each in context.command.params if each.name in names and context.params[each.name]
    ]


@dataclass(frozen=True)
class Options:
    """An annotation for a group of options. The parameters of `build` become options of the command.

    The annotated parameter receives what `build` returns. A ValueError from `build` is a usage error.
    """

    build: Callable[..., Any]
    lazy: bool = False
    """If true, the parameter receives a function that calls `build`, for options that may not apply."""


def _fail(message: str) -> NoReturn:
    say(message, style="red")
    raise typer.Exit(1)


def _group_of(parameter: inspect.Parameter) -> Options | None:
    metadata = getattr(parameter.annotation, "__metadata__", ())
    return next((each for each in metadata if isinstance(each, Options)), None)


def _flattened(
    function: Callable[..., Any], titles: Mapping[Callable[..., Any], str], title: str | None = None
) -> dict[str, inspect.Parameter]:
    """List a function's parameters, with those of its groups. Where both have a name, its own counts."""
    parameters: dict[str, inspect.Parameter] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if group := _group_of(parameter):
            for each in _flattened(group.build, titles, titles.get(group.build, title)).values():
                parameters.setdefault(each.name, each)
        else:
            annotation = _titled(parameter.annotation, title) if title else parameter.annotation
            parameters[name] = parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=annotation)
    return parameters


@functools.cache
def _titled(annotation: Any, title: str) -> Any:
    kind, *metadata = get_args(annotation)
    metadata = [*map(copy.copy, metadata)]  # Another command may have the same option as one of its own.
    for each in metadata:
        if isinstance(each, OptionInfo):
            each.rich_help_panel = title
    return Annotated[kind, *metadata]


def _call(function: Callable[..., Any], values: dict[str, Any]) -> Any:
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if group := _group_of(parameter):
            build = functools.partial(_build, group, values)
            arguments[name] = build if group.lazy else build()
        else:
            arguments[name] = values[name]
    return function(**arguments)


def _build(group: Options, values: dict[str, Any]) -> Any:
    try:
        return _call(group.build, values)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


async def _until_signalled(work: Coroutine[Any, Any, Any]) -> Any:
    """Run `work` until it ends. A signal cancels it, and a second Ctrl-C exits without waiting for that."""
    task = asyncio.create_task(work)

    def on_signal(number: int) -> None:
        if task.cancelling() and number == signal.SIGINT:
            os._exit(1)
        if not task.cancelling():
            task.cancel()

    for number in _SIGNALS:
        if number == signal.SIGINT or signal.getsignal(number) is not signal.SIG_IGN:  # Respect nohup.
            asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
    try:
        return await task
    except BaseExceptionGroup as errors:
        raise first_of(errors) from errors
