"""Messages, progress and logging on standard error, as text or JSON Lines."""

import json
import logging
import math
import os
import re
import stat
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Final, Literal, Self, TypeVar

from rich import progress
from rich.console import Console

from stream_app.clock import Clock

LogLevel = Literal["debug", "info", "warning"]
LogFormat = Literal["text", "json"]

_console: Final = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

# Control characters, line separators, and the marks that reverse the direction of text.
_UNPRINTABLE: Final = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LEVEL_OF_STYLE: Final[dict[str | None, str]] = {"red": "error", "yellow": "warning"}
_QUIET_SECONDS: Final = 1.0
_REDRAW_SECONDS: Final = 0.1
_LINE_SECONDS: Final = 5.0
_MAX_NAMED: Final = 5

_T = TypeVar("_T")

_as_json = False  # If true, each message is one JSON object on one line, and progress draws no bar.


def say(message: str, style: str | None = None) -> None:
    """Print a message for the user. In JSON, red makes it an error and yellow a warning."""
    if _as_json:
        _write_json(message, _LEVEL_OF_STYLE.get(style, "info"), "stream_app.cli")
    else:
        _console.print(printable(message), style=style)


def printable(text: str) -> str:
    """Replace the characters with which a user's text could move the cursor or recolour the terminal."""
    return _UNPRINTABLE.sub("\ufffd", text)


def tally(counts: Mapping[Any, int], names: Iterable[str]) -> str:
    """List the counts of these names: "1,200 new, 0 known"."""
    return ", ".join(f"{counts[name]:,} {name}" for name in names)


def first_few(items: Sequence[object]) -> str:
    """Name the first few items, with an ellipsis if there are more."""
    return ", ".join(map(str, items[:_MAX_NAMED])) + ", …" * (len(items) > _MAX_NAMED)


def shortened(text: str, length: int) -> str:
    """Cut text to at most `length` characters, ending it with an ellipsis if anything was cut."""
    return text if len(text) <= length else f"{text[: length - 1]}…"


class Progress:
    """A progress bar on a terminal, or an occasional line in a log. Quick work shows neither."""

    def __init__(self, activity: str, *, beside_output: bool = False, at_once: bool = False) -> None:
        """Set `beside_output` for work that prints as it goes, and `at_once` to skip the initial delay.

        With `beside_output`, progress shows only if the output goes to a file. A terminal shows the output
        itself, and the next command of a pipe may be drawing its own progress.
        """
        self._activity = activity
        self._wants_bar = _console.is_terminal and not _as_json
        self._bar: progress.Progress | None = None
        delay = _QUIET_SECONDS if self._wants_bar else _LINE_SECONDS
        self._due = time.monotonic() + (0 if at_once else delay)
        if beside_output and not stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
            self._due = math.inf

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Remove the bar, if one is drawn."""
        if self._bar:
            self._bar.stop()
            self._bar = None

    def track(self, items: Iterable[_T], total: int) -> Iterator[_T]:
        """Yield the items, and report progress as they are taken."""
        for done, item in enumerate(items):
            self.show(done, total)
            yield item

    def show_step(self, step: str, done: int, total: int) -> None:
        """Report the progress of one of several steps."""
        self.show(done, total, step)

    def show(self, done: int, total: int | None, detail: str = "") -> None:
        """Report progress. It is cheap to call often, as it draws only when an update is due."""
        now = time.monotonic()
        if now < self._due:
            return
        self._due = now + (_REDRAW_SECONDS if self._wants_bar else _LINE_SECONDS)
        if not self._wants_bar:
            share = f"{done / total:.0%}" if total else ""
            say(f"{self._activity}: {', '.join(filter(None, (share, detail)))}")
            return
        if self._bar is None:
            self._bar = progress.Progress(
                progress.TextColumn(self._activity),
                progress.BarColumn(bar_width=24),
                progress.TaskProgressColumn(),
                progress.TextColumn("{task.description}", markup=False),
                console=_console,
                transient=True,
                redirect_stdout=False,
            )
            self._bar.add_task("", total=total)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total, description=printable(detail))


def choose_format(form: LogFormat) -> LogFormat:
    """Switch to this format. It runs while options are parsed, so it covers errors in the other options."""
    global _as_json
    _as_json = form == "json"
    if _as_json:  # Also cover what Python itself would print.
        warnings.showwarning = _on_warning
        sys.excepthook = lambda kind, error, trace: _on_uncaught(error)
        sys.unraisablehook = lambda details: _on_uncaught(details.exc_value)
        threading.excepthook = lambda details: _on_uncaught(details.exc_value)
    return form


def set_up_logging(level: LogLevel) -> None:
    """Log our own lines at this level, and the libraries' lines too when debugging."""
    logging.basicConfig(level=logging.ERROR, handlers=[_LogHandler()], force=True)
    logging.getLogger("stream_app").setLevel(level.upper())
    # aiokafka logs every retry, thousands in one outage, and we report what matters of that.
    # It never gets DEBUG, at which it prints its requests, SASL's among them.
    for library in ("aiokafka", "asyncio", "aiohttp"):
        logging.getLogger(library).setLevel(logging.INFO if level == "debug" else logging.CRITICAL + 1)
    # It quotes a malformed header, which can hold a token. A level, unlike `disabled`, reaches our children.
    logging.getLogger("aiohttp.server").setLevel(logging.CRITICAL + 1)


def _log_line(message: str, level: str, logger: str, exception: str | None) -> None:
    if _as_json:
        _write_json(message, level, logger, **({"exception": exception} if exception else {}))
        return
    style = None if level in ("debug", "info") else "yellow" if level == "warning" else "red"
    say(f"{time.strftime('%H:%M:%S')} {'' if level == 'info' else f'{level}: '}{message}", style)
    if exception:
        _console.print("\n".join(map(printable, exception.split("\n"))))


def _write_json(message: str, level: str, logger: str, **more: str) -> None:
    now = Clock().now().isoformat(timespec="milliseconds")
    line = json.dumps({"time": now, "level": level, "logger": logger, "message": message, **more})
    sys.stderr.write(line + "\n")  # In one piece, since other threads may log too.


class _LogHandler(logging.Handler):
    """A logging handler that prints each record as a message, in the chosen format."""

    def emit(self, record: logging.LogRecord) -> None:
        exception = (
            logging.Formatter().formatException(record.exc_info) if record.exc_info else record.exc_text
        )
        _log_line(record.getMessage(), record.levelname.lower(), record.name, exception)


def _on_warning(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
    _log_line(f"{category.__name__}: {message}", "warning", "python", None)


def _on_uncaught(error: BaseException | None) -> None:
    _log_line(f"An uncaught error: {error!r}", "error", "python", "".join(traceback.format_exception(error)))
