"""The entry point of the `metacan-stream` command."""

import gc
import sys

from stream_app.errors import Failure


def main() -> None:
    """Run the command. An interruption or a failure during the imports ends it with one line."""
    try:
        gc.disable()  # Imported objects live until exit, so collecting garbage among them wastes time.
        from stream_app import cli

        gc.freeze()
        gc.enable()
        cli.main()
    except KeyboardInterrupt:
        sys.exit("Stopped before the end.")
    except Failure as failure:
        sys.exit(str(failure))


if __name__ == "__main__":
    main()
