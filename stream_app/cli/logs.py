"""Logging: our own lines by default, and the libraries' too when debugging."""

import logging
import sys
import threading
import traceback
import warnings
from enum import StrEnum

from stream_app.cli.terminal import log_line, write_json_lines


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        exception = logging.Formatter().formatException(record.exc_info) if record.exc_info else None
        log_line(record.getMessage(), record.levelname.lower(), record.name, exception)


def choose_format(form: LogFormat) -> LogFormat:
    """Called as the options are parsed, so that it covers an error in any of the others' files."""
    write_json_lines(form == LogFormat.JSON)
    if form == LogFormat.JSON:  # What Python itself would print.
        warnings.showwarning = _on_warning
        sys.excepthook = lambda kind, error, trace: _on_uncaught(error)
        sys.unraisablehook = lambda details: _on_uncaught(details.exc_value)
        threading.excepthook = lambda details: _on_uncaught(details.exc_value)
    return form


def _on_warning(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
    log_line(f"{category.__name__}: {message}", "warning", "python", None)


def _on_uncaught(error: BaseException | None) -> None:
    log_line(f"An uncaught error: {error!r}", "error", "python", "".join(traceback.format_exception(error)))


def set_up_logging(level: LogLevel) -> None:
    logging.basicConfig(level=logging.ERROR, handlers=[_Lines()], force=True)
    logging.getLogger("stream_app").setLevel(level.name)
    # aiokafka logs every retry, thousands in one outage, and we report what matters of that.
    # It never gets DEBUG, at which it prints its requests, SASL's among them.
    for library in ("aiokafka", "asyncio", "aiohttp"):
        logging.getLogger(library).setLevel(logging.INFO if level is LogLevel.DEBUG else logging.CRITICAL + 1)
