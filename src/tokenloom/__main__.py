"""The `tokenloom` command, and `python -m tokenloom` for when that is not on the path."""

import sys

_EXIT_INTERRUPTED = 130


def main() -> None:
    # The import is inside the `try` because Typer handles Ctrl-C only once a command has started.
    try:
        from tokenloom import cli

        cli.main()
    except KeyboardInterrupt:
        sys.exit(_EXIT_INTERRUPTED)


if __name__ == "__main__":
    main()
