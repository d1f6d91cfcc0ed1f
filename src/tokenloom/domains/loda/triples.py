"""The form that LODA's own generators use: a name, a target and a source for every operation."""

import re

import polars as pl

from tokenloom.domains.domain import Form
from tokenloom.domains.loda.syntax import DIRECTIVES, OPERATIONS, Line

_OPERAND = r"(?:\${0,2}-?[0-9]+|<[^\s<>]+>)"
_TRIPLE = rf"(?:{'|'.join(OPERATIONS)})\s+{_OPERAND}\s+{_OPERAND}(?!\S)"
# A run must start a line, so that words in a comment are never taken for an operation.
_RUN_OF_TRIPLES = re.compile(rf"^[^\S\n]*{_TRIPLE}(?:\s+{_TRIPLE})*+[^\S\n]*\n?", re.MULTILINE)


def _respell(texts: pl.Series) -> pl.Series:
    r"""
    >>> _respell(pl.Series(["#offset 1\nlpb $0\nsub $0,1\nlpe\n"])).item()
    'lpb $0 1\nsub $0 1\nlpe 0 0\n'
    """
    return (
        texts.str.replace_all(rf"(?m)^(?:{'|'.join(DIRECTIVES)}) \S+\n", "")
        .str.replace_all(r"(?m)^lpb ([^\s,]+)$", "lpb $1 1")
        .str.replace_all(r"(?m)^(lpe|dbg)$", "$1 0 0")
        .str.replace_all(",", " ", literal=True)
    )


def _restore(text: str) -> str:
    r"""Whatever follows the last whole triple is left, on a line of its own.

    >>> _restore("lpb $0 1 sub $0 1 nop 0 0 lpe 0 0 mov $0")
    'lpb $0\nsub $0,1\nlpe\nmov $0'
    """
    return _RUN_OF_TRIPLES.sub(_regrouped, text)


def _regrouped(run: re.Match[str]) -> str:
    words = run[0].split()
    lines = map(Line, words[::3], words[1::3], words[2::3])
    return "".join(f"{line.code}\n" for line in lines if line.name != "nop")


def _count_directives(texts: pl.Series) -> int:
    return int(texts.str.count_matches(rf"(?im)^\s*(?:{'|'.join(DIRECTIVES)})\s+[-+]?[0-9]").sum())


TRIPLES = Form(
    "Each operation is then spelled as three words, and directives such as `#offset` are dropped.",
    _respell,
    _restore,
    _count_directives,
)
