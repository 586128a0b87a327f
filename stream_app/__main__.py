"""The entry point of the `metacan-stream` command."""

import sys

from stream_app.errors import Failure


def main() -> None:
    """Run the command. An interruption or a failure during the imports ends it with one line."""
    try:
        from stream_app import cli

        cli.main()
    except KeyboardInterrupt:
        sys.exit("Stopped before the end.")
    except Failure as failure:
        sys.exit(str(failure))


if __name__ == "__main__":
    main()
