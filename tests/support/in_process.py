"""The real command, run inside the test's own process. That spares the start of an interpreter."""

import asyncio
import contextlib
import functools
import logging
import os
import subprocess
import sys
import tempfile
import threading
from unittest import mock

_WITHOUT_KAFKA = ("triage", "generate")
_ONLY_PRINT = {"-h", "--help", "--help-all", "--version"}
_NEVER_END = ("run", "serve", "broker", "tail")


def is_safe(arguments, status):
    """Whether the command needs no Kafka, and can borrow this process's streams, signals and logging."""
    if threading.current_thread() is not threading.main_thread():
        return False
    if any(each.startswith(("--log-format", "--verdicts-for")) for each in arguments):
        return False
    if not arguments or arguments[0] in _WITHOUT_KAFKA or _ONLY_PRINT.intersection(arguments):
        return True
    return status == 2 and arguments[0] not in _NEVER_END and not _is_in_event_loop()


@functools.cache
def program():
    """The tree of commands that typer builds."""
    import typer.main

    from stream_app.cli import cli

    return typer.main.get_command(cli)


def run(arguments, stdin, environment):
    """Returns what `subprocess.run` would. Standard input is a real pipe."""
    from stream_app.cli import terminal

    with (
        tempfile.TemporaryFile("w+", encoding="utf-8") as out,
        tempfile.TemporaryFile("w+", encoding="utf-8") as err,
        mock.patch.multiple(sys, stdout=out, stderr=err),
        mock.patch.dict(os.environ, environment, clear=True),
        mock.patch.object(terminal._console, "_color_system", None),  # With -s, it has found a terminal.
        _piped(stdin),
        _logging_restored(),
    ):
        try:
            program().main(arguments, prog_name="metacan-stream")
        except SystemExit as end:
            status = end.code or 0
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(arguments, status, out.buffer.read(), err.buffer.read())


def _is_in_event_loop():
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False


@contextlib.contextmanager
def _piped(content):
    def feed():
        with contextlib.suppress(BrokenPipeError), os.fdopen(writing, "wb") as pipe:
            pipe.write(content)

    before = os.dup(0)
    reading, writing = os.pipe()
    os.dup2(reading, 0)
    os.close(reading)
    threading.Thread(target=feed, daemon=True).start()
    try:
        with open(0, closefd=False) as stdin, mock.patch.object(sys, "stdin", stdin):
            yield
    finally:
        os.dup2(before, 0)
        os.close(before)


@contextlib.contextmanager
def _logging_restored():
    def loggers():
        named = logging.root.manager.loggerDict.values()
        return [logging.root, *(each for each in named if isinstance(each, logging.Logger))]

    levels = {logger: logger.level for logger in loggers()}
    try:
        with mock.patch.object(logging.root, "handlers", []):
            yield
    finally:
        for logger in loggers():
            logger.setLevel(levels.get(logger, logging.NOTSET))
