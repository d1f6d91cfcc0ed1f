"""A file's bytes as text, with line feeds for line ends. Nothing is guessed or replaced."""

import codecs
import io
from collections.abc import Iterable, Iterator

import webencodings

from tokenloom.corpus import limits
from tokenloom.corpus.files.unpacking import Member
from tokenloom.errors import TokenloomError


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise TokenloomError(
            f'There is no encoding "{encoding}". Give a name such as windows-1252 or shift_jis.'
        ) from None


def decoded(
    name: str, blocks: Iterable[bytes], encoding: str, *, final: bool = True
) -> Iterator[str]:
    """A byte-order mark wins over `encoding`. Unless `final`, the last character may be cut off."""
    decoder = webencodings.IncrementalDecoder(
        webencodings.Encoding(encoding, codecs.lookup(encoding)), "strict"
    )
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        for block in blocks:
            yield line_ends.decode(decoder.decode(block))
        if final:
            yield line_ends.decode(decoder.decode(b"", final=True), final=True)
    except UnicodeError as error:
        raise TokenloomError(
            f"{name} is not {encoding} text. If it is text, name its encoding, "
            "as in --encoding windows-1252."
        ) from error


def lines_of(member: Member, encoding: str) -> Iterator[str]:
    """Each with its line feed. `str.splitlines` would also cut at U+2028 and the like."""
    unfinished: list[str] = []
    for text in decoded(member.name, member.blocks(), encoding):
        finished, line_feed, rest = text.rpartition("\n")
        if line_feed:
            yield from io.StringIO("".join([*unfinished, finished, line_feed]))
            unfinished.clear()
        unfinished.append(rest)
        if sum(map(len, unfinished)) > limits.DOCUMENT_BYTES:
            raise limits.LimitError(
                f"{member.name} has a line of over {limits.megabytes(limits.DOCUMENT_BYTES)}, "
                "the limit for one document. Divide it."
            )
    if last := "".join(unfinished):
        yield last
