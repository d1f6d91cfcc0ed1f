"""The command line's input and output.

Results go to standard output and notes to standard error. Control characters in users' text are
never passed to a terminal.
"""

import io
import json
import sys
from contextlib import suppress

from tokenloom.errors import TokenloomError, as_flag, worded
from tokenloom.processes import wake_on_ctrl_c

CLOSED_PIPE = 141
"""The exit status that a shell gives a command which `| head` has ended."""


def use_utf8() -> None:
    """Write UTF-8 whatever the locale, since a pipe must carry every character of a corpus."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def result(text: str, *, end: str = "\n") -> None:
    """Print a result: unchanged to a pipe, and with control characters escaped to a terminal."""
    print(_escape_controls(text) if sys.stdout.isatty() else text, end=end)


def result_as_json(value: object) -> None:
    """Print a value as one line of JSON, in ASCII if it goes to a terminal."""
    print(json.dumps(value, ensure_ascii=sys.stdout.isatty()))


def note(*sentences: str) -> None:
    """Print sentences to standard error, with any options in them worded as flags.

    A closed pipe is ignored, so the work goes on after `2>&1 | head`.
    """
    with suppress(BrokenPipeError):
        for sentence in sentences:
            print(_escape_controls(worded(sentence, as_flag)), file=sys.stderr)


def standard_input() -> str:
    """Read all of standard input as UTF-8, with a prompt if it is a terminal."""
    wake_on_ctrl_c()
    if sys.stdin.isatty():
        end = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        note(f"Type or paste it, then press {end} on an empty line.")
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise TokenloomError(f"Standard input is not UTF-8, at byte {error.start:,}.") from error


def _escape_controls(text: str) -> str:
    # Imported late, so that `--help` does not wait for it.
    from tokenloom.views.html import escape_controls

    return escape_controls(text)
