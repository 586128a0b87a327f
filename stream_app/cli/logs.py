"""Logging: our own lines by default, and the libraries' too when debugging."""

import logging
import time
from enum import StrEnum

from stream_app.cli.terminal import messages, say


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        style = (
            "red" if record.levelno > logging.WARNING else "yellow" if record.levelno > logging.INFO else None
        )
        say(
            f"{time.strftime('%H:%M:%S', time.localtime(record.created))} {level}{record.getMessage()}", style
        )
        if record.exc_info:
            messages.print(logging.Formatter().formatException(record.exc_info))


def set_up_logging(level: LogLevel) -> None:
    logging.basicConfig(level=logging.ERROR, handlers=[_Lines()], force=True)
    logging.getLogger("stream_app").setLevel(level.name)
    # aiokafka logs every retry, thousands in one outage, and we report what matters of that.
    # It never gets DEBUG, at which it prints its requests, SASL's among them.
    for library in ("aiokafka", "asyncio", "aiohttp"):
        logging.getLogger(library).setLevel(logging.INFO if level is LogLevel.DEBUG else logging.CRITICAL + 1)
