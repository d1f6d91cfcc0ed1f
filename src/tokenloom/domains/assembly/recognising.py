"""Telling assembly from prose, from other languages, and from pages that only quote some."""

import re

from tokenloom.domains.assembly.layouts import count_lines
from tokenloom.domains.assembly.listings import find_layout, plain_text
from tokenloom.domains.assembly.sources import source_lines
from tokenloom.domains.assembly.statements import Line
from tokenloom.domains.assembly.words import BRANCH, PREFIX, REGISTER, SIZE

_LOOKED_AT = 1 << 14
_OPENING = re.compile(r"\s*(?:In archive |.*:\s+file format \S|Dump of assembler code )")
_ASSEMBLER_DIRECTIVE = re.compile(
    r"^\s*\.(?:file|text|section|globa?l|p2align|arch|intel_syntax)(?!\S)", re.MULTILINE
)
_COMMON_MNEMONIC = re.compile(
    rf"(?:{PREFIX} )*(?:c\.)?(?:{BRANCH}|bx|br|blr|jr|jalr|l[adiw]|s[dw]|mv|lui|auipc"
    r"|(?:v?mov|cmov|set|ld[rpmu]|st[rpmu]|cvt)[a-z0-9]{0,6}"
    r"|[fvi]?(?:push|pop|add|sub|mul|div|and|x?or|orr|eor|not|neg|inc|dec|cmp|test|lea|adrp?"
    r"|s[ah][lr]|s[lr]l|ls[lr]|ro[lr]|xchg)[bwlqsi]?)(?![a-z0-9])"
)
_WHOLE_INSTRUCTION = re.compile(
    r"(?:rep |repz )?ret[lqn]?(?: [0-9]+)?|nop|leave[lq]?|hlt|ud2|int3|syscall|endbr(?:32|64)"
    rf"|int (?:\$ )?[0-9]+|cdqe?|cqo|cltq|cltd|{BRANCH} (?:[0-9]{{4,}}|ADDR)|j[a-z]+ [0-9]+"
)
_REGISTER = re.compile(REGISTER)
_NAME = re.compile(rf"(?!(?:{SIZE}|{PREFIX}|rel|offset|flat|short|[al]s[lr]|[su]xt[bhwx])$)[a-z_]")


def recognises(text: str) -> bool:
    r"""Whether this is the start of a listing, or a few instructions.

    >>> recognises("push rbp\nmov rbp, rsp\n"), recognises("Push the door, then move on.")
    (True, False)
    """
    start = plain_text(text[:_LOOKED_AT])
    if layout := find_layout(start):
        lines = list(layout.lines.finditer(start))
        rows = [line["text"] for line in lines if line.lastgroup == "row" and line["text"]]
        is_listing = bool(_OPENING.match(start)) or len(lines) > 0.7 * count_lines(start)
        return is_listing and (bool(_OPENING.match(start)) or _is_source("\n".join(rows)))
    return _is_source(start)


def _is_source(text: str) -> bool:
    lines = [line for source in source_lines(text) for line in source.instructions]
    if len(text) >= _LOOKED_AT:
        lines = lines[:-1]
    if not lines:
        return len(_ASSEMBLER_DIRECTIVE.findall(text)) >= 2
    sure = sum(map(_is_beyond_doubt, lines))
    foreign = sum(not is_instruction(line) or bool(line.problem) for line in lines)
    return sure >= 0.4 * len(lines) and foreign <= 0.25 * len(lines)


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
