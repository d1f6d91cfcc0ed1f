"""Telling assembly from other text, and one architecture's prepared text from another's."""

import re
from collections.abc import Sequence
from itertools import islice

import polars as pl

from tokenloom.domains.assembly.dialects import (
    BARE_INSTRUCTIONS,
    count_lines,
    listing_dialect,
    plain_text,
    source_dialect,
)
from tokenloom.domains.assembly.sources import source_parts
from tokenloom.domains.assembly.statements import Line, is_beyond_doubt, is_instruction
from tokenloom.domains.assembly.syntax import COMMON_MNEMONIC, REGISTER

_CHARACTERS_LOOKED_AT = 1 << 13
_LINES_LOOKED_AT = 60
_LISTING_START = re.compile(
    r"\s*(?:In archive |.*:\s+file format [\w-]+(?: \S+)?[ \t]*\n|Dump of assembler code )"
)
_SENTENCE = re.compile(
    r"^[A-Za-z][^\n;#@/]*? [a-z]++ [a-z]++ [a-z]++ [a-z]++ [a-z]++ .*", re.MULTILINE
)
"""A line that starts at the margin and has five words in a row, before any sign of a comment."""
_NUMBERED_OR_INDENTED = re.compile(r"\n(?:[ \t]|[^\n0-9]*+[0-9])")
_ASSEMBLER_DIRECTIVE = re.compile(
    r"^[ \t]*+(?:\.(?:file|text|section|globa?l|p2align|arch|intel_syntax|type|model|code)(?!\S)"
    r"|\S+[ \t]+(?:PROC|ENDP|SEGMENT)\b|section \.\w)",
    re.MULTILINE,
)
_GO_ASSEMBLY = re.compile(r'^(?:TEXT\s.*\(SB\)|#include "(?:textflag|go_asm)\.h")', re.MULTILINE)
# Assembly has no such lines, but a program that holds some in a string or a macro does.
_OTHER_LANGUAGE = re.compile(
    r"""
    ^[ \t]*+
    (?: \#!/ | [rbf]?(?:\"\"\"|\'\'\') | (?:from\ [\w.]+\ )?import\ [\w("*{]
      | (?:pub\ |async\ )?(?:def|fn|func|class|package|use|let|var|const|impl|mod|typedef)\ \w
      | (?:static|void|int|unsigned|extern)\ [\w *]+\( | return\b.*;$ | \} (?:\)?;)?$
      | [^\n;\#@/*]*? (?: \)\ ?\{$ | =\ ?r?(?:\"\"\"|\'\'\'|`) | asm(?:__|!|\ volatile)?\ ?\( ) )
    """,
    re.VERBOSE | re.MULTILINE,
)
_COMMENTED_OUT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_INSTRUCTION_INSIDE = re.compile(
    rf"[0-9a-f]{{4}}\b.*?[ \t|:](?:{COMMON_MNEMONIC})[ \t]++\$?{REGISTER}(?:,|[ \t]*(?:$|\|))",
    re.MULTILINE,
)

# The first that a text shows is its notation. So each needs only to rule out those below it.
_WIDE, _NARROW = r"r(?:[abcd]x|[sd]i|[sb]p|ip|[0-9]+[dwb])\b", r"e(?:[abcd]x|[sd]i|[sb]p)\b"
_NOTATIONS = {
    "x86-64, AT&T syntax": rf"%{_WIDE}|^(?:(?:call|ret)q|endbr64\n.*%)",
    "x86-32, AT&T syntax": rf"\( %{_NARROW}|^(?:push|pop)l? %{_NARROW}",
    "x86-64, Intel syntax": rf" {_WIDE}|\[ rel |^(?:push|pop) r[0-9]+$",
    "x86-32, Intel syntax": rf"\[ {_NARROW}|^(?:push|pop) {_NARROW}",
    "AArch64": r"^\S+ (?:[xw](?:[0-9]{1,2}|zr) [^(\n]*$|v[0-9]+\.[0-9]*[bhsd] )",
    "MIPS": r"^(?:d?(?:addi?u|subu)|move) (?:\$ |(?:[avst][0-9]|at|[sg]p) )|^jr (?:\$ ra|ra\nnop)$",
    "RISC-V": r"^c\.[a-z]+[0-9]*[a-z]* [^$\n]*$|^(?:auipc|addiw?|mv|sext\.w) (?:[ast][0-9]|sp|ra)"
    r"| f?a[0-7]\b.*\nret$",
    "PowerPC": r"^(?:blr|bctrl?)$|^(?:mflr|mtlr|stwu?|lwz|stdu|mr) ",
    "ARM": r"^(?:bx[a-z]* lr|(?:push|pop)\S* \{|(?:ldr|str)\S* \w+ \[ (?:r[0-9]|ip|fp)"
    r"|(?:mov|add|sub|cmp|ldr|str)\S* (?:r[0-7]|ip|lr) )",
}


def recognises(text: str) -> bool:
    r"""Say whether a text is the start of a listing or of assembly source, or a few instructions.

    Assembly that cannot be read counts too, so that it is refused and not taken for prose.

    >>> recognises("push rbp\nmov rbp, rsp\n"), recognises("Push the door, then move on.")
    (True, False)
    """
    start = plain_text(text[:_CHARACTERS_LOOKED_AT])
    if _LISTING_START.match(start):
        return True
    # This settles most prose at a small part of the cost of what follows.
    has_many_sentences = 4 * sum(map(len, _SENTENCE.findall(start))) > len(start)
    if has_many_sentences and "/*" not in start and not _ASSEMBLER_DIRECTIVE.search(start):
        return False
    total = count_lines(start)
    # Trying every dialect on every page of prose would be most of the time spent on reading it.
    may_be_listing = 2 * len(_NUMBERED_OR_INDENTED.findall(f"\n{start}")) > total
    if may_be_listing and (dialect := listing_dialect(start)):
        lines = [line for line in dialect.lines(start) if line.lastgroup != "stray"]
        rows = [line for line in lines if line.lastgroup == "row" and line["text"]]
        known = sum(max(count_lines(line[0]), 1) for line in lines)
        has_bytes = all(row["code"] for row in rows) and any(line["heading"] for line in lines)
        above = lines[0].string[: lines[0].start()]
        return (
            known > 0.7 * total
            and not (_is_other_language(above) or above.count("/*") > above.count("*/"))
            and (not rows or has_bytes or _is_source("\n".join(row["text"] for row in rows)))
        )
    if _is_source(start):
        return not _is_other_language(start)
    return (
        may_be_listing
        and len(_INSTRUCTION_INSIDE.findall(start.lower())) > max(total / 3, 2)
        and not _is_other_language(start)
    )


def notations(texts: pl.Series) -> pl.Series:
    r"""Name the architecture and syntax of each prepared text, or give null if it does not show.

    >>> notations(pl.Series(["push %rbp\n", "mov w0 1\nret\n", "xor eax eax\nret\n"])).to_list()
    ['x86-64, AT&T syntax', 'AArch64', None]
    """
    start = pl.first().str.head(_CHARACTERS_LOOKED_AT)
    shown = (
        pl.when(start.str.contains(f"(?m){signs}")).then(pl.lit(name))
        for name, signs in _NOTATIONS.items()
    )
    return texts.cast(pl.String).to_frame().select(notation=pl.coalesce(shown)).to_series()


def architecture_of(names: Sequence[str]) -> str | None:
    """Name the one architecture of some notations. Many, such as ARM, leave the mode in doubt.

    >>> architecture_of(["x86-64, AT&T syntax", "x86-64, Intel syntax"]), architecture_of(["ARM"])
    ('x86-64', None)
    """
    found = {name.partition(",")[0].lower() for name in names}
    return found.pop() if len(found) == 1 and found <= {"x86-64", "x86-32", "aarch64"} else None


def _is_other_language(text: str) -> bool:
    return bool(_OTHER_LANGUAGE.search(_COMMENTED_OUT.sub("", text)))


def _is_source(text: str) -> bool:
    """Say whether enough of a text's first lines are instructions for it to be source."""
    if _GO_ASSEMBLY.search(text):
        return True
    directives = len(_ASSEMBLER_DIRECTIVE.findall(text))
    if not directives and _is_prose(text):
        return False
    parts = source_parts(text, source_dialect(text))
    lines = list(islice((part for part in parts if isinstance(part, Line)), _LINES_LOOKED_AT))
    if not lines:
        return directives >= 2
    # With directives to go by, the instructions can be those of any processor.
    if directives >= 2 and sum(not line.problem for line in lines) >= 0.75 * len(lines):
        return True
    foreign = sum(bool(line.problem) or not is_instruction(line) for line in lines)
    return sum(map(is_beyond_doubt, lines)) >= 0.4 * len(lines) and foreign <= 0.25 * len(lines)


def _is_prose(text: str) -> bool:
    """Rule out most other text by its first few lines, before the work of finding a dialect."""
    lines = (part for part in source_parts(text, BARE_INSTRUCTIONS) if isinstance(part, Line))
    foreign = 0
    for total, line in enumerate(islice(lines, 12), start=1):
        foreign += not is_instruction(line)
        if foreign > 4 + total / 2:
            return True
    return False
