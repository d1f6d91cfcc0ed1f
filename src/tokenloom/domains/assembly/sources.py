"""Assembly with no addresses: compiler output, Compiler Explorer's, or bare instructions."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tokenloom.domains.assembly.statements import (
    LONGEST_LINE,
    Line,
    read_statement,
    verbatim_words,
    without_comment,
)
from tokenloom.domains.assembly.words import BRANCH

_BLOCK = re.compile(r"^[ \t]*+(?:/\*(?:[^*]|\*(?!/))*+(?:\*/|\Z))", re.MULTILINE)
_BREAK = re.compile(r" ?\[NEXT\] ?")
# A semicolon that touches one instruction and precedes another separates them, as in GNU as.
_SEPARATOR = re.compile(
    rf"(?<=[\w\])]);(?= ?(?:{BRANCH}|mov\w*|push|pop|add|sub|xor|lea|cmp|ret|nop|leave|syscall)"
    r"(?: [^ ,;]+(?:,[^;]*)?)?(?:;|$))"
)
_LABEL = re.compile(r"\s*+(?P<name>[\w.$@?]++|\"[^\"]+\"):(?!:)")
_DEMANGLED_LABEL = re.compile(r"(?P<name>[^\s#;@/].*[^\s,]):(?:\s+(?:[#;@]|//).*)?\s*")
_PROCEDURE = re.compile(r"(?P<name>\S.*?)\s+(?:PROC|proc)\b")
_LOCAL_LABEL = re.compile(
    r"[.$@].*|[0-9]+|(?:loc|locret|LAB)_\w+"
    r"|[Ll](?:BB|loh|tmp|func_begin|func_end|CPI|JTI|exception|F[BE]|C)?[0-9][0-9_]*"
)
_DIRECTIVE = re.compile(
    r"""
    \s*+
    (?: \.[a-z_0-9] | %[a-z]{2,}\s | \[(?:bits|org|section)\s
      | (?: section | segment | global | public | extern | extrn | bits | default | align | org
          | include | includelib | end | times | d[bwdq] | res[bwdq] ) (?:\s|$)
      | [\w.$@?]++ \s*+ =
      | [\w.$@?]++ \s++ (?: equ | d[bwdq] | res[bwdq] | times | segment | ends ) (?:\s|$)
      | \S.*\sendp\b )
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Written(NamedTuple):
    """One function of a source, or the instructions before its first label."""

    name: str | None
    lines: list[Line]


class SourceLine(NamedTuple):
    label: str | None
    is_directive: bool
    instructions: tuple[Line, ...]


def written_functions(text: str, special_tokens: tuple[str, ...]) -> list[Written]:
    r"""A function starts at each label that is not local and has instructions after it.

    >>> written_functions("f:\n.L1: ret  # done\ntable: .long 1\n", ())
    [Written(name='f', lines=[Line(text='ret', problem=None)])]
    """
    functions = [Written(None, [])]
    for label, _, instructions in source_lines(text, special_tokens):
        if label and not _LOCAL_LABEL.fullmatch(label):
            functions.append(Written(label, []))
        functions[-1].lines.extend(instructions)
    return [function for function in functions if function.lines]


def source_lines(text: str, special_tokens: tuple[str, ...] = ()) -> Iterator[SourceLine]:
    for line in _BREAK.sub("\n", _BLOCK.sub("", text)).split("\n"):
        if len(line) > LONGEST_LINE and not _DIRECTIVE.match(line):
            yield SourceLine(None, False, (read_statement(line),))
        else:
            yield _read_line(line[:LONGEST_LINE], special_tokens)


@lru_cache(maxsize=1 << 16)
def _read_line(line: str, special_tokens: tuple[str, ...]) -> SourceLine:
    label = None
    if not verbatim_words(special_tokens).match(line.lstrip()):
        label = _LABEL.match(line) or _demangled_label(line) or _procedure(line)
        if label and label.re is not _LABEL:
            return SourceLine(label["name"], False, ())
        if _DIRECTIVE.match(line, label.end() if label else 0):
            return SourceLine(label and label["name"], True, ())
    statements = line[label.end() :] if label else line
    parts = _SEPARATOR.split(statements) if without_comment(statements) else [statements]
    lines = [read_statement(part, special_tokens) for part in parts]
    if problem := next((read.problem for read in lines if read.problem), None):
        return SourceLine(None, False, (Line(line, problem),))
    return SourceLine(label and label["name"], False, tuple(read for read in lines if read.text))


def _demangled_label(line: str) -> re.Match[str] | None:
    label = _DEMANGLED_LABEL.fullmatch(line)
    # `mov rax, fs:` is half typed, and `ret ; see:` has a comment.
    is_name = label and re.search(r"[(<]|::| for ", label["name"]) and ";" not in label["name"]
    return label if is_name else None


def _procedure(line: str) -> re.Match[str] | None:
    code = line.partition(";")[0]
    return _PROCEDURE.match(code) if " PROC" in code or re.match(r"\S+\s+proc n", code) else None
