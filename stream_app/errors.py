"""The errors that a user is told about, and which of them a worker retries."""

import errno
import resource
from typing import Final

STOPPED: Final = "Stopped before the end."


class Failure(Exception):
    """An error that ends a command. Its message names the cause and says what to do."""


class Unavailable(Failure):
    """Kafka did not answer. A command gives up, but a running worker tries again."""


class Denied(Unavailable):
    """Kafka refused our credentials, or they lack a permission. Only a worker that has run before retries."""


def too_many_open_files() -> str:
    """The message for a process that has reached its limit on open files, which sockets count against too."""
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return f"Too many open files: the limit is {limit}. Raise it with `ulimit -n`, or LimitNOFILE in systemd."


def describe_os_error(error: OSError) -> str:
    """The message for an error of the system that ends a command."""
    if error.errno == errno.EMFILE:
        return too_many_open_files()
    return f"{error.filename or 'Input or output failed'}: {error.strerror or error}"


def first_of(error: BaseException) -> BaseException:
    """The first error of a group of errors, however deep, or else the error itself."""
    return first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
