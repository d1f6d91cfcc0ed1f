"""The `tokenloom` command. Each command imports what it needs, so that `--help` is instant."""

import sys

import typer

from tokenloom.cli import commands, dataset_commands
from tokenloom.cli.options import CommandWithChoices
from tokenloom.cli.terminal import note, speak_utf8
from tokenloom.errors import TokenloomError

USER_ERROR = 2

cli = typer.Typer(
    help="A workbench for choosing a tokenizer. With no command, it opens the app.",
    add_completion=False,
    pretty_exceptions_enable=False,
    # Markup would eat the brackets of "[NEXT]", and costs more time than the rest of --help.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (*commands.ALL, *dataset_commands.ALL):
    cli.command(cls=CommandWithChoices)(command)


def main() -> None:
    speak_utf8()
    arguments = sys.argv[1:]
    if arguments == ["--version"]:
        from importlib.metadata import version

        print(f"tokenloom {version('tokenloom')}")
        return
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")):
        arguments.insert(0, "app")
    try:
        cli(arguments, prog_name="tokenloom")
    except (TokenloomError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(USER_ERROR)
    except MemoryError:
        note("Error: There is not enough memory. Work on a part of the corpus with --sample.")
        sys.exit(USER_ERROR)
