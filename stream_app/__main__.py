import sys


def main() -> None:
    try:
        from stream_app import cli  # The imports take long enough to meet a Ctrl-C.

        cli.main()
    except KeyboardInterrupt:
        sys.exit("Stopped before the end.")


if __name__ == "__main__":
    main()
