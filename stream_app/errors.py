"""The errors that a user is told about, and which of them a worker retries."""

import resource


class Failure(Exception):
    """An error that no retry can mend. Its message names the cause and says what to do."""


class Unavailable(Failure):
    """The exception to that: Kafka did not answer. A command gives up, but a running worker tries again."""


class Denied(Unavailable):
    """Kafka refused our credentials, or they lack a permission. Only a worker that has run before retries."""


def too_many_open_files() -> str:
    """The message for a process that has reached its limit on open files, which sockets count against too."""
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return f"Too many open files: the limit is {limit}. Raise it with `ulimit -n`, or LimitNOFILE in systemd."
