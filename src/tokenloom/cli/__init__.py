"""The `tokenloom` command. Each command imports what it needs, so that `--help` is instant."""

import os
import sys

import typer

from tokenloom.cli import commands
from tokenloom.cli.options import CommandWithChoices, with_shared_flags
from tokenloom.cli.terminal import CLOSED_PIPE, note, use_utf8
from tokenloom.errors import Message, TokenloomError

USER_ERROR = 2
"""The exit status after a mistake that one message explains."""

_TOP_LEVEL_FLAGS = ("-h", "--help", "--version")

cli = typer.Typer(
    help="A workbench for choosing a tokenizer. With no command, it opens the app.",
    add_completion=False,
    pretty_exceptions_enable=False,
    # Markup would eat the brackets of "[NEXT]", and costs more time than the rest of --help.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in commands.ALL:
    cli.command(cls=CommandWithChoices)(with_shared_flags(command))


def main() -> None:
    """Run the command line, and turn any error that a user can cause into one message."""
    use_utf8()
    try:
        _run(sys.argv[1:])
    except BrokenPipeError:
        sys.exit(CLOSED_PIPE)
    except (TokenloomError, OSError) as error:
        note(Message("Error: ", error))
        sys.exit(USER_ERROR)
    except MemoryError:
        note("Error: There is not enough memory. Work on a part of the corpus with --sample.")
        sys.exit(USER_ERROR)


def _run(arguments: list[str]) -> None:
    """Run the command that the arguments name, or the app if they name none."""
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in _TOP_LEVEL_FLAGS):
        arguments.insert(0, "app")
    try:
        if arguments[0] == "--version":
            from importlib.metadata import version

            print(f"tokenloom {version('tokenloom')}")
        else:
            cli(arguments, prog_name="tokenloom")
    finally:
        _flush()


def _flush() -> None:
    """Flush standard output now, so that `main` can handle a closed pipe or a full disk.

    Python would otherwise meet the error as it exits, and print it.
    """
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
