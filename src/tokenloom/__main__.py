"""The `tokenloom` command, and `python -m tokenloom` for when that is not on the path."""

import sys

_INTERRUPTED = 130


def main() -> None:
    # Typer answers Ctrl-C only once it has been imported and has started a command.
    try:
        from tokenloom import cli

        cli.main()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


if __name__ == "__main__":
    main()
