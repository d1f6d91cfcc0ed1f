"""Telling assembly from prose, from other languages, and from pages that only quote some."""

import re
from itertools import islice

from tokenloom.domains.assembly.layouts import count_lines, layout_of, plain_text
from tokenloom.domains.assembly.sources import source_lines
from tokenloom.domains.assembly.statements import Line
from tokenloom.domains.assembly.words import BRANCH, COMMON_MNEMONIC, PREFIX, REGISTER, SIZE

_LOOKED_AT = 1 << 13
_LINES_LOOKED_AT = 60
_OPENING = re.compile(r"\s*(?:In archive |.*:\s+file format \S|Dump of assembler code )")
_NUMBERED_OR_INDENTED = re.compile(r"\n(?:[ \t]|[^\n0-9]*+[0-9])")
_ASSEMBLER_DIRECTIVE = re.compile(
    r"^\s*\.(?:file|text|section|globa?l|p2align|arch|intel_syntax)(?!\S)", re.MULTILINE
)
_COMMON_MNEMONIC = re.compile(COMMON_MNEMONIC)
_WHOLE_INSTRUCTION = re.compile(
    r"(?:rep |repz )?ret[lqn]?(?: [0-9]+)?|nop|leave[lq]?|hlt|ud2|int3|syscall|endbr(?:32|64)"
    r"|int (?:\$ )?[0-9]+|cdqe?|cqo|cltq|cltd|j(?:mp|n?(?:[abgl]e?|[ceopsz])) [0-9]+"
    rf"|{BRANCH} (?:[0-9]{{4,}}|ADDR|<[A-Z_]+>)"
)
_REGISTER = re.compile(REGISTER)
_NAME = re.compile(rf"(?!(?:{SIZE}|{PREFIX}|rel|offset|flat|short|[al]s[lr]|[su]xt[bhwx])$)[a-z_]")


def recognises(text: str) -> bool:
    r"""Whether this is the start of a listing, or a few instructions.

    >>> recognises("push rbp\nmov rbp, rsp\n"), recognises("Push the door, then move on.")
    (True, False)
    """
    start = plain_text(text[:_LOOKED_AT])
    is_opened, total = bool(_OPENING.match(start)), count_lines(start)
    # Trying every layout on every page of prose would be most of the time spent on reading it.
    may_be_listing = is_opened or 2 * len(_NUMBERED_OR_INDENTED.findall(f"\n{start}")) > total
    if not (may_be_listing and (layout := layout_of(start))):
        return _is_source(start)
    lines = list(layout.lines.finditer(start))
    rows = [line["text"] for line in lines if line.lastgroup == "row" and line["text"]]
    return is_opened or (len(lines) > 0.7 * total and (not rows or _is_source("\n".join(rows))))


def _is_source(text: str) -> bool:
    lines = (line for source in source_lines(text) for line in source.instructions)
    total = sure = foreign = 0
    for total, line in enumerate(islice(lines, _LINES_LOOKED_AT), start=1):
        sure += _is_beyond_doubt(line)
        foreign += bool(line.problem) or not is_instruction(line)
        if foreign > 4 + total / 2:
            return False
    if not total:
        return len(_ASSEMBLER_DIRECTIVE.findall(text)) >= 2
    return sure >= 0.4 * total and foreign <= 0.25 * total


def is_instruction(line: Line) -> bool:
    """Whether a line, half typed or not, is more likely an instruction than anything else."""
    return bool(_COMMON_MNEMONIC.match(line.text.strip().lower())) or _is_beyond_doubt(line, 1)


def _is_beyond_doubt(line: Line, least_registers: int = 2) -> bool:
    if line.problem:
        return False
    if _WHOLE_INSTRUCTION.fullmatch(line.text):
        return True
    operands = line.text.split(" ")[1:]
    registers = sum(bool(_REGISTER.fullmatch(word)) for word in operands)
    names = sum(bool(_NAME.match(word)) and not _REGISTER.fullmatch(word) for word in operands)
    if _COMMON_MNEMONIC.match(line.text):
        least_registers = 1
    return registers >= least_registers and names <= min(registers, 2) and "=" not in operands
