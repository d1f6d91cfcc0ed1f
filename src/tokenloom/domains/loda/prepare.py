"""LODA's prepared form, and the form of triples that LODA's own generators use.

Prepared, a program has one operation a line, with no comments, indentation or nops. In triples,
every operation is three words: its name, its target and its source.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import chain, groupby

import polars as pl

from tokenloom.domains.domain import Form, Preparation, Prepared, ProgramSplitter, placeholders
from tokenloom.domains.loda.syntax import (
    CONSTANT,
    DIRECTIVES,
    OPERAND,
    OPERATIONS,
    PRINTED_OPERATION,
    Line,
    LodaSyntaxError,
    read_line,
    split_lines,
)

_PRINTED_LINE = rf"{PRINTED_OPERATION}|lpb {OPERAND}|lpe|(?:{'|'.join(DIRECTIVES)}) {CONSTANT}"
_PRINTED_PROGRAM = rf"\A(?:(?:  )*(?:{_PRINTED_LINE})\n)*\z"
_COMMENTS_AND_BLANK_LINES = r"(?m)^ *(?:;[^\r\n]*)?\n| *;[^\r\n]*"

_OPERAND = r"(?:\${0,2}-?[0-9]+|<[^\s<>]+>)"
_TRIPLE = rf"(?:{'|'.join(OPERATIONS)})\s+{_OPERAND}\s+{_OPERAND}(?!\S)"
# A run must start a line, so that words in a comment are never taken for an operation.
_RUN_OF_TRIPLES = re.compile(rf"^[^\S\n]*{_TRIPLE}(?:\s+{_TRIPLE})*+[^\S\n]*\n?", re.MULTILINE)


# The prepared form


def prepare(text: str, preparation: Preparation) -> Prepared:
    r"""Convert typed text to the prepared form. A line that is not LODA stays as typed.

    >>> prepare("; doubles\n  MUL $0, 2\nadd $0", Preparation())
    Prepared(text='mul $0,2\nadd $0\n', unread={1: '"add $0" needs a source operand.'})
    """
    lines: list[str] = []
    unread = {}
    for line, problem in _prepared_lines(text, preparation):
        if problem:
            unread[len(lines)] = problem
        if line:
            lines.append(line)
    return Prepared("".join(lines), unread)


def prepare_documents(texts: pl.Series, preparation: Preparation) -> pl.DataFrame:
    """Convert many programs to the prepared form.

    Nearly every real program was printed by LODA itself, and only has to lose its comments and
    indentation. The parser reads the others.
    """
    text = pl.col("text")
    is_printed = text.str.contains(_PRINTED_PROGRAM)
    frame = texts.fill_null("").to_frame("text")
    if texts.str.contains(";", literal=True).any():
        frame = frame.select(text.str.replace_all(_COMMENTS_AND_BLANK_LINES, ""))
    if preparation.special_tokens:
        is_printed &= ~pl.lit(texts).str.contains_any(list(preparation.special_tokens))
    frame = frame.select(
        text.str.replace_all("  ", "", literal=True),
        problem=pl.lit(None, pl.String),
        line=pl.lit(None, pl.Int64),
        is_printed=is_printed.fill_null(True),
    )
    others = (~frame["is_printed"]).arg_true()
    if others.is_empty():
        return frame.drop("is_printed")
    parsed = [_prepare_document(program, preparation) for program in texts.gather(others)]
    return pl.DataFrame(
        frame[name].scatter(others, pl.Series(values, dtype=frame[name].dtype))
        for name, values in zip(("text", "problem", "line"), zip(*parsed, strict=True), strict=True)
    )


def _prepare_document(
    text: str, preparation: Preparation
) -> tuple[str | None, str | None, int | None]:
    """Give the prepared text, or else the first problem and its line."""
    lines = []
    for number, (line, problem) in enumerate(_prepared_lines(text, preparation), start=1):
        if problem:
            return None, problem, number
        lines.append(line)
    return "".join(lines), None, None


def _prepared_lines(text: str, preparation: Preparation) -> Iterator[tuple[str, str | None]]:
    return map(_line_preparer(preparation.special_tokens), split_lines(text))


@lru_cache(maxsize=4)
def _line_preparer(special_tokens: tuple[str, ...]) -> Callable[[str], tuple[str, str | None]]:
    """Make a cached function from a typed line to its prepared form and any problem with it."""
    placeholder = placeholders(special_tokens)

    @lru_cache(maxsize=1 << 16)
    def prepare_line(line: str) -> tuple[str, str | None]:
        parts = _before_comment(placeholder.split(line))
        try:
            code = read_line(parts[0]).code if len(parts) == 1 else _tidied(parts)
        except LodaSyntaxError as error:
            return f"{line}\n", str(error)
        return code and f"{code}\n", None

    return prepare_line


def _before_comment(parts: list[str]) -> list[str]:
    """Drop the comment from a line that is split into text and placeholders in turn.

    A semicolon inside a placeholder does not start a comment.
    """
    for index in range(0, len(parts), 2):
        if ";" in parts[index]:
            return [*parts[:index], parts[index].partition(";")[0]]
    return parts


def _tidied(parts: list[str]) -> str:
    """Join a line that holds placeholders, normalizing only its letter case and spacing.

    A placeholder may stand for any part of a line, so the line cannot be parsed.
    """
    parts[0] = parts[0].lstrip()
    parts[-1] = parts[-1].rstrip()
    parts[::2] = [re.sub(" ?, ?", ",", re.sub(r"\s+", " ", part.lower())) for part in parts[::2]]
    return "".join(parts)


# Triples


def _to_triples(texts: pl.Series) -> pl.Series:
    r"""Convert prepared programs to triples, dropping their directives.

    >>> _to_triples(pl.Series(["#offset 1\nlpb $0\nsub $0,1\nlpe\n"])).item()
    'lpb $0 1\nsub $0 1\nlpe 0 0\n'
    """
    return (
        texts.str.replace_all(rf"(?m)^(?:{'|'.join(DIRECTIVES)}) \S+\n", "")
        .str.replace_all(r"(?m)^lpb ([^\s,]+)$", "lpb $1 1")
        .str.replace_all(r"(?m)^(lpe|dbg)$", "$1 0 0")
        .str.replace_all(",", " ", literal=True)
    )


def _from_triples(text: str) -> str:
    r"""Convert triples to prepared text. Words after the last whole triple stay, on a new line.

    >>> _from_triples("lpb $0 1 sub $0 1 nop 0 0 lpe 0 0 mov $0")
    'lpb $0\nsub $0,1\nlpe\nmov $0'
    """
    return _RUN_OF_TRIPLES.sub(_triples_as_lines, text)


def _triples_as_lines(run: re.Match[str]) -> str:
    """Print a run of triples as prepared lines, without its nops."""
    words = run[0].split()
    lines = map(Line, words[::3], words[1::3], words[2::3])
    return "".join(f"{line.code}\n" for line in lines if line.name != "nop")


def _count_directives(texts: pl.Series) -> int:
    return int(texts.str.count_matches(rf"(?im)^\s*(?:{'|'.join(DIRECTIVES)})\s+[-+]?[0-9]").sum())


def _splitter_at_nops(
    encode: Callable[[str], list[int]], unknown_id: int | None
) -> ProgramSplitter | None:
    """Make a splitter that cuts sampled ids at `nop 0 0`, or give `None` if that is unsafe.

    LODA's generators put that operation between programs. Prepared programs hold no nops, so a
    vocabulary usually encodes one as unknown, 0, 0. Of the operations that matter only lpe takes 0
    as its target, so cutting there is safe if lpe is known.
    """
    nop, lpe = encode("nop 0 0"), encode("lpe 0 0")
    return None if unknown_id in nop and unknown_id in lpe else partial(_between_nops, nop=nop)


def _between_nops(ids: list[int], nop: list[int]) -> list[list[int]]:
    """Split ids into the programs between nops.

    A sample of nothing but nops gives one empty program, so that the sample does not vanish.

    >>> _between_nops([3, 0, 0, 5, 6, 7, 3, 0, 0, 3, 0, 0, 5, 6], nop=[3, 0, 0])
    [[5, 6, 7], [5, 6]]
    """
    triples = (ids[start : start + 3] for start in range(0, len(ids), 3))
    stretches = groupby(triples, key=lambda triple: triple == nop)
    return [list(chain(*stretch)) for is_nop, stretch in stretches if not is_nop] or [[]]


TRIPLES = Form(
    name="triples",
    description=(
        "Each operation is then spelled as three words, "
        "and directives such as `#offset` are dropped."
    ),
    to_form=_to_triples,
    from_form=_from_triples,
    tokens_per_line=3,
    drops="directives such as #offset",
    count_dropped=_count_directives,
    program_splitter=_splitter_at_nops,
)
