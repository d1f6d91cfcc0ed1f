"""Assembly with no addresses: compiler output, Compiler Explorer's, or bare instructions."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tokenloom.domains.assembly.statements import (
    LONGEST_LINE,
    Line,
    read_statement,
    without_comment,
)
from tokenloom.domains.assembly.words import BRANCH, COMMON_MNEMONIC, NEXT_TOKEN, PREFIX, REGISTER
from tokenloom.domains.placeholders import placeholders

_BLOCK = re.compile(
    r"""
      (?P<inert> (?:^[ \t]*+\#|[\#@][ \t]|;|//).* | "[^"\n]*+" )  # These may hold a lone /*.
    | /\* (?s:.*?) (?:\*/|(?P<unclosed>\Z))
    | ^[ \t]*+ [.%]macro\s (?s:.*?) (?:[.%]endm.*|(?P<unfinished>\Z))
    """,
    re.VERBOSE | re.MULTILINE,
)
_BREAK = re.compile(f" ?{re.escape(NEXT_TOKEN)} ?")
# A semicolon that touches one instruction and precedes another separates them, as in GNU as.
# But `; add one` is a comment: only a branch has a plain word as its one operand.
_SEPARATOR = re.compile(
    rf"(?<=[\w\])])(?<!rep)(?<!lock);(?= ?{COMMON_MNEMONIC}(?: [^ ,;]+(?:,[^;]*)?)?(?:;|$))"
    rf"(?! ?(?!{PREFIX} |(?!loop){BRANCH} )[a-z]+ (?!{REGISTER}$)[a-z]+$)"
)
_LABEL = re.compile(r"\s*+(?P<name>[\w.$@?]++|\"[^\"]+\"):(?!:)")
_DEMANGLED_LABEL = re.compile(r"(?P<name>[^\s#;@/].*[^\s,]):(?:\s+(?:[#;@]|//).*)?\s*")
_PROCEDURE = re.compile(r"(?P<name>\S(?:.*?\S)??)\s++(?:PROC|proc)\b")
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
      | [\w.$@?]++ \s*+ = )
    """,
    re.VERBOSE | re.IGNORECASE,
)
# NASM and MASM put a name first, but in `call times` that is a mnemonic.
_DEFINITION = re.compile(
    rf"\s*+(?!{COMMON_MNEMONIC})[\w.$@?]++\s++(?:equ|d[bwdq]|res[bwdq]|times|segment|ends)(?!\S)"
    r"|\S.*\s(?-i:ENDP)\b|\S+\s+endp\b",
    re.IGNORECASE,
)


class Written(NamedTuple):
    """One function of a source, or the instructions before its first label."""

    name: str | None
    lines: list[Line]


class SourceLine(NamedTuple):
    label: str | None
    instructions: tuple[Line, ...]


def written_functions(text: str, special_tokens: tuple[str, ...]) -> list[Written]:
    r"""A function starts at each label that is not local and has instructions after it.

    >>> written_functions("f:\n.L1: ret  # done\ntable: .long 1\n", ())
    [Written(name='f', lines=[Line(text='ret', problem=None)])]
    """
    functions = [Written(None, [])]
    for label, instructions in source_lines(text, special_tokens):
        if label and not _LOCAL_LABEL.fullmatch(label):
            functions.append(Written(label, []))
        functions[-1].lines.extend(instructions)
    return [function for function in functions if function.lines]


def source_lines(text: str, special_tokens: tuple[str, ...] = ()) -> Iterator[SourceLine]:
    if "/*" in text or "macro" in text:
        text = _BLOCK.sub(lambda block: block[0] if block.lastgroup else " ", text)
    if NEXT_TOKEN in text:
        text = _BREAK.sub("\n", text)
    for line in text.split("\n"):
        if len(line) <= LONGEST_LINE:
            yield _read_line(line, special_tokens)
        elif not _DIRECTIVE.match(line[:LONGEST_LINE]):
            yield SourceLine(None, (read_statement(line),))


@lru_cache(maxsize=1 << 16)
def _read_line(line: str, special_tokens: tuple[str, ...]) -> SourceLine:
    name, code = None, line
    if not placeholders(special_tokens).match(line.lstrip()):
        if label := _LABEL.match(line):
            name, code = label["name"], line[label.end() :]
        elif label := _demangled_label(line) or _procedure(line):
            return SourceLine(label["name"], ())
        if _DIRECTIVE.match(code) or _DEFINITION.match(code):
            return SourceLine(name, ())
    statements = _SEPARATOR.split(code) if ";" in code and without_comment(code) else [code]
    lines = [read_statement(statement, special_tokens) for statement in statements]
    if problem := next((read.problem for read in lines if read.problem), None):
        return SourceLine(None, (Line(line, problem),))
    return SourceLine(name, tuple(read for read in lines if read.text))


def _demangled_label(line: str) -> re.Match[str] | None:
    label = _DEMANGLED_LABEL.fullmatch(line)
    # `mov rax, fs:` is half typed, and `ret ; see:` has a comment.
    is_name = label and re.search(r"[(<]|::| for ", label["name"]) and ";" not in label["name"]
    return label if is_name else None


def _procedure(line: str) -> re.Match[str] | None:
    code = line.partition(";")[0]
    return _PROCEDURE.match(code) if " PROC" in code or re.match(r"\S+\s+proc n", code) else None
