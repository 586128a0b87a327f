"""The entry point of the `metacan-stream` command."""

import io
import sys

from stream_app.errors import STOPPED, Failure


def main() -> None:
    """Run the command. An interruption or a failure during the imports ends it with one line."""
    if sys.stdout and isinstance(sys.stdout.buffer, io.RawIOBase):
        # Under PYTHONUNBUFFERED, a write to a full disk could fall short without an error.
        sys.stdout = open(sys.stdout.fileno(), "w", buffering=1, closefd=False)  # noqa: SIM115
    try:
        from stream_app import cli

        cli.main()
    except KeyboardInterrupt:
        sys.exit(STOPPED)
    except Failure as failure:
        sys.exit(str(failure))


if __name__ == "__main__":
    main()
