"""What every command shares: options, signal handling, and how errors become an exit status."""

import asyncio
import contextlib
import functools
import inspect
import os
import signal
import sys
from collections.abc import Callable, Coroutine, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Final, NoReturn, get_args

import typer
from aiokafka.errors import KafkaError

from stream_app.cli.streams import discard, is_unread
from stream_app.cli.terminal import say
from stream_app.errors import STOPPED, Failure, Unavailable, describe_os_error, first_of

_SIGNALS: Final = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_METAVARS: Final = {int: "N", int | None: "N", Path | None: "FILE", str | None: "TEXT"}

_Function = Callable[..., Any]


class Option:
    """An annotation that makes a parameter an option. No variable can set it, not even a stray one."""

    def __init__(self, description: str, *, name: str | None = None, **details: Any) -> None:
        """The flag is the parameter's name, unless `name` gives another. The `details` go to typer."""
        self._description = description
        self._name = name
        self._details = details

    @functools.cache  # noqa: B019 (an option lives as long as the process, and many commands share it)
    def for_typer(self, parameter: str, kind: Any, title: str | None) -> Any:
        """Return the annotation that typer needs for a parameter of this name and type."""
        name = self._name or parameter
        details: dict[str, Any] = {"metavar": _METAVARS.get(kind), **self._details}
        declared = typer.Option(
            f"--{name.replace('_', '-')}",
            help=self._description,
            envvar=f"METACAN_{name.upper()}" if isinstance(self, Setting) else None,
            show_envvar=False,
            case_sensitive=False,
            rich_help_panel=title,
            **details,
        )
        return Annotated[kind, declared]


class Setting(Option):
    """An option that says where or how to run. It can also be set by the variable METACAN_<NAME>."""


@dataclass(frozen=True)
class OptionGroup:
    """An annotation for a group of options. The parameters of `build` become options of the command.

    The annotated parameter receives what `build` returns. A ValueError from `build` is a usage error.
    """

    build: _Function
    lazy: bool = False
    """If true, the parameter receives a function that calls `build`, for options that may not apply."""


@contextlib.contextmanager
def usage_errors(prefix: str = "") -> Iterator[None]:
    """Turn a ValueError into a usage error. This also works as a decorator, for an option's callback."""
    try:
        yield
    except ValueError as problem:
        raise typer.BadParameter(f"{prefix}{problem}") from None


@contextlib.contextmanager
def if_interrupted(advice: str) -> Iterator[None]:
    """Say how to finish the block's work, if a signal or an outage cuts it short."""
    try:
        yield
    except* (asyncio.CancelledError, Unavailable):
        say(advice, "yellow")
        raise


def as_command(
    function: _Function, titles: Mapping[_Function, str], common: _Function
) -> Callable[..., None]:
    """Wrap a function as a typer command. The function may be async, and may return an exit status.

    Each option of a group that `titles` has gets that title as its `rich_help_panel`.
    The options of `common` are added to the command, and not passed to the function.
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
            _fail(STOPPED)
        except Failure as failure:
            _fail(str(failure))
        except (KafkaError, TimeoutError) as error:
            _fail(f"Kafka stopped answering: {str(error) or 'timed out'}")
        except OSError as error:
            if not (isinstance(error, BrokenPipeError) and is_unread(sys.stdout.fileno())):
                _fail(describe_os_error(error))
            discard(sys.stdout.fileno())
        raise typer.Exit(status or 0)

    parameters = [*_flattened(function, titles).values(), *_flattened(common, titles).values()]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _fail(message: str) -> NoReturn:
    say(message, style="red")
    raise typer.Exit(1)


def _declaration(parameter: inspect.Parameter) -> object:
    return getattr(parameter.annotation, "__metadata__", [None])[0]


def _flattened(
    function: _Function, titles: Mapping[_Function, str], title: str | None = None
) -> dict[str, inspect.Parameter]:
    """List a function's parameters, with those of its groups. Its own wins if a group has the same name."""
    parameters: dict[str, inspect.Parameter] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        match _declaration(parameter):
            case OptionGroup(build):
                for each in _flattened(build, titles, titles.get(build, title)).values():
                    parameters.setdefault(each.name, each)
            case Option() as option:
                annotation = option.for_typer(name, get_args(parameter.annotation)[0], title)
                parameters[name] = parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=annotation)
            case _:
                parameters[name] = parameter
    return parameters


def _call(function: _Function, values: dict[str, Any]) -> Any:
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        group = _declaration(parameter)
        if isinstance(group, OptionGroup):
            build = functools.partial(usage_errors()(_call), group.build, values)
            arguments[name] = build if group.lazy else build()
        else:
            arguments[name] = values[name]
    return function(**arguments)


async def _until_signalled(work: Coroutine[Any, Any, Any]) -> Any:
    """Run `work` until it ends. A signal cancels it, and a second Ctrl-C exits without waiting for that."""
    task = asyncio.create_task(work)

    def on_signal(number: int) -> None:
        if not task.cancelling():
            task.cancel()
        elif number == signal.SIGINT:
            os._exit(1)

    for number in _SIGNALS:
        if number == signal.SIGINT or signal.getsignal(number) is not signal.SIG_IGN:  # Respect nohup.
            asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
    try:
        return await task
    except BaseExceptionGroup as errors:
        raise first_of(errors) from errors
