"""Sizes past which input is refused, so that no file can exhaust the machine."""

from tokenloom.errors import Message, Option, TokenloomError

DOCUMENT_BYTES = 256_000_000
WHOLE_FILE_BYTES = 1_000_000_000
"""The limit for files that cannot be read a piece at a time: binaries, listings and JSON."""
EXPANSION = 200
"""How many times its own size a compressed file may hold, past `FREE_EXPANSION_BYTES`."""
FREE_EXPANSION_BYTES = 256_000_000
NESTING = 4
"""The most layers of archive and compression. A `.tar.gz` has two."""

DIVIDE_OR_READ_LINES = Message(
    "Divide it, or read each line as a document with ", Option("lines", True), "."
)


class LimitError(TokenloomError):
    """Input is past a limit."""


def megabytes(size: int) -> str:
    return f"{size // 1_000_000:,} MB"


def check_expansion(name: str, packed: float, unpacked: int) -> None:
    """Refuse a compressed file that unpacks to far more than its own size."""
    if unpacked > max(FREE_EXPANSION_BYTES, EXPANSION * packed):
        raise LimitError(
            f"expands to over {megabytes(FREE_EXPANSION_BYTES)} and over {EXPANSION} times "
            "its size, which is the limit. If that is intended, store it uncompressed.",
            place=name,
        )
