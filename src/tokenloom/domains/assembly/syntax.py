"""The canonical form of assembly: its kinds of word, and how one instruction is rewritten.

Canonical text has an instruction a line, in lower case, with numbers in decimal, no commas, and
single spaces between words. This module's public regular expressions work in both `re` and Polars.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

import polars as pl

from tokenloom.domains.domain import ADDRESS, NUMBER, Role, Span

NEXT_TOKEN = "[NEXT]"
NEXT = f" {NEXT_TOKEN} "
"""What Undertale writes between two instructions."""

HOLE = "\0"
"""Stands in for a word that must stay as it is while the text round it is rewritten."""

LABEL = r"L[0-9]+"
LABEL_END = " :"
"""What follows a label on the line that defines it."""

PREFIX = (
    r"(?:lock|rep(?:n?[ez])?|notrack|bnd|data(?:16|32)|addr(?:16|32)|xacquire|xrelease"
    r"|[cdefgs]s|rex(?:64|\.[wrxb]+)?)"
)
SIZE = r"(?:byte|(?:[dfoqt]|[xyz]mm)?word)"

X86_REGISTER = (
    r"[re]?(?:[abcd]x|[sd]i|[sb]p|ip)|[re]iz|[abcd][lh]|(?:[sd]i|[sb]p)l|r[0-9]{1,2}[bwdl]?"
    r"|[xyzt]?mm[0-9]{1,2}|[cdefgs]s|st[0-7]?|k[0-7]|[cd]r[0-9]{1,2}"
)
_ARM_REGISTER = (
    r"[xwbhsdqvzp][0-9]{1,2}(?:\.[0-9]*[bhsdq])?|[xw]zr|wsp|lr|pc|fp|sb|sl"
    r"|[acs]psr(?:_[a-z]+)?|fp(?:sc|c|s)r|nzcv|[a-z0-9]+_el[0-3]"
)
_RISCV_AND_MIPS_REGISTER = r"zero|ra|gp|tp|at|f?[ast][0-9]{1,2}|f[0-9]{1,2}|fcc[0-7]"
REGISTER = rf"%?(?:{X86_REGISTER}|{_ARM_REGISTER}|{_RISCV_AND_MIPS_REGISTER})"

_ARM_CONDITION = r"(?:eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le|nv)"
CALL = rf"(?:call[lqw]?|blx?{_ARM_CONDITION}?|(?:c\.)?jal|bal|bgezal|bla)"
JUMP = r"(?:jmp[lqw]?|b(?:\.[nw])?|(?:c\.)?j|tail|ba)"
CONDITIONAL = (
    r"(?:jn?(?:[abgl]e?|[ceopsz])|jp[eo]|j[er]?cxz|loop(?:n?[ez])?|xbegin"
    rf"|(?:b(?:c?\.)?|j){_ARM_CONDITION}(?:\.[nw])?|bc?\.al|[ct]bn?z"
    r"|(?:c\.)?b(?:eq|ne|lt|le|gt|ge)(?:u|z?l?|zal)|bc1[tf]l?|bdn?z[tf]?l?|b(?:so|ns|un|nu|cl?))"
)
BRANCH = rf"(?:{CALL}|{JUMP}|{CONDITIONAL})"
"""The mnemonics whose last operand can be the address that they go to."""
INDIRECT = r"(?:bx|bl?r(?:a[ab]z?)?|(?:c\.)?j(?:al)?r)"
"""The mnemonics that go to the address in a register."""
TRANSFER = rf"(?:{PREFIX} )*(?:{BRANCH}|{INDIRECT})"
"""The start of any call, jump or branch, with its prefixes."""

COMMON_MNEMONIC = (
    rf"(?:{PREFIX} )*(?:c\.)?(?:{BRANCH}|{INDIRECT}|l[adiw]|s[dw]|mv|lui|auipc|addiu|lwz|stwu?"
    r"|ret[lqn]?|nop[lw]?|leave|syscall|(?:[fv]?mov|cmov|set|ld[rpmu]|st[rpmu]|cvt)[a-z0-9]{0,6}"
    r"|[fvi]?(?:push|pop|add|sub|mul|div|and|x?or|orr|eor|not|neg|inc|dec|cmp|test|lea|adrp?"
    r"|s[ah][lr]|s[lr]l|ls[lr]|ro[lr]|xchg)[bwlqsi]?)\b"
)
"""Enough mnemonics of each instruction set to tell a few lines of assembly from other text."""

# For rewriting an instruction in the canonical form.
_X86_REWRITES = [
    (clue, re.compile(pattern), replacement)
    for clue, pattern, replacement in (
        ("st(", r"\bst\(([0-7])\)", r"st\1"),
        ("s:", r"(?<![%\w.])([cdefgs]s):\s*\[", r"[\1 + "),
        ("s:", r"(?<![%\w.])([cdefgs]s):([0-9]\w*)(?![\w\[])", r"[\1 + \2]"),
    )
]
_SYNONYMS = {"xword": "tword", "tbyte": "tword"}
# Anywhere but after a size or before a bracket, `ptr` is somebody's variable.
_PTR = re.compile(r" ptr(?:(?<=word ptr|byte ptr)(?: ptr)*(?!\S)|(?: ptr)?(?= \[))")
_WORD = re.compile(
    r"""
      (?: (?<![\w.\])]) (?<![\w.]\$) - (?=[0-9]) )?   # A minus that is a sign, not a subtraction.
      (?: [0-9]+ (?:\.[0-9]*)? e[-+][0-9]+ (?![\w.])
        | r[nduz]-sae \b
        | %? [\w.] [\w.$]* )
    | [^\s,\#]
    """,
    re.VERBOSE,
)
# The lengths are bounded since Python refuses to convert very long integers.
_NUMBER = re.compile(
    r"""
    (?P<sign> -? )
    (?: 0x (?P<hex> [0-9a-f]{1,128} )
      | (?P<suffixed> [0-9][0-9a-f]{0,128} ) h
      | 0b (?P<binary> [01]{1,128} )
      | (?P<decimal> [0-9]{1,128} )
      | (?P<float> [0-9]{1,64} \.[0-9]+ (?:e[-+]?[0-9]{1,2})? ) )
    """,
    re.VERBOSE,
)
_BASES = {"hex": 16, "suffixed": 16, "binary": 2, "decimal": 10}

# The instructions that compilers and linkers pad with.
_PADDING = re.compile(
    rf"""
      (?:{PREFIX}\ )* (?:c\.)? nop [lqw]? (?:\.[nw])? (?:\ .*)?
    | int\ ?3 | udf (?:\.[nw])? (?:\ .*)?
    | xchgw?\ %?ax\ %?ax | mov\ (r[08])\ \1       # How some tools print a nop.
    | lea\ (e\w\w)\ \[\ (?:cs\ \+\ )? \2 (?:\ \+\ eiz (?:\ \*\ 1)?)? (?:\ \+\ 0)? \ \]
    | leal?\ (?:%cs\ :\ )? (?:0\ )? \(\ (%e\w\w) (?:\ %eiz (?:\ 1)?)? \ \)\ \3
    """,
    re.VERBOSE,
)
MAY_BE_PADDING = r"nop|int|udf|xchg|mov r[08] r[08]|leal? (?:e|%cs|0|\()"
"""A quick test that all padding passes. Polars cannot run the exact one."""

# For finding roles.
_ROLE_OF_GROUP: dict[str | None, Role] = {
    "mnemonic": "mnemonic",
    "register": "register",
    "number": "number",
    "label": "label",
    "word": "word",
    None: "punctuation",
}
_SPAN = re.compile(
    rf"^(?P<mnemonic>(?:{PREFIX} )*[a-z][\w.]*)"
    rf"|(?P<register>{REGISTER})(?![\w.])"
    rf"|(?P<number>-?[0-9]+(?:\.[0-9]+)?(?:e[-+][0-9]+)?|{ADDRESS}|{NUMBER})(?![\w.])"
    rf"|(?P<label>{LABEL})(?!\S)"
    r"|(?P<word>\S*\w\S*)"
    r"|\S+",
    re.MULTILINE,
)


def canonical(instruction: str) -> str:
    """Rewrite one instruction, which has no comment or label, in the canonical form.

    >>> canonical("MOV RAX, QWORD PTR fs:[0x28]")
    'mov rax qword [ fs + 40 ]'
    >>> canonical("stp x29, x30, [sp, #-0x20]!")
    'stp x29 x30 [ sp -32 ] !'
    """
    text = instruction.lower()
    for clue, pattern, replacement in _X86_REWRITES:
        if clue in text:
            text = pattern.sub(replacement, text)
    return _PTR.sub("", " ".join(map(_canonical_word, _WORD.findall(text))))


@lru_cache(maxsize=1 << 16)
def _canonical_word(word: str) -> str:
    number = _NUMBER.fullmatch(word)
    if not number:
        return _SYNONYMS.get(word, word)
    kind = str(number.lastgroup)
    value = float(number[kind]) if kind == "float" else int(number[kind], _BASES[kind])
    return f"{number['sign']}{value}"


def is_padding(instruction: str) -> bool:
    """Say whether a canonical instruction is of a kind that aligns the next function."""
    return bool(_PADDING.fullmatch(instruction))


def as_text(instructions: Iterable[str]) -> str:
    """Join instructions into a text, with a line feed after each."""
    return "".join(f"{instruction}\n" for instruction in instructions)


def count_instructions(texts: pl.Series) -> pl.Series:
    r"""Count the lines of each prepared text that are not labels.

    >>> count_instructions(pl.Series(["L0 :\ndec ecx\njne L0\n"])).item()
    2
    """
    lines = texts.str.count_matches("\n", literal=True)
    if not texts.str.contains(":", literal=True).any():
        return lines
    return lines - texts.str.count_matches(f"(?m)^{LABEL}{LABEL_END}\n")


def roles(text: str) -> list[Span]:
    """Find the role of each word of prepared text. A mnemonic's span includes its prefixes.

    >>> [span.role for span in roles("lock inc dword [ rax + 8 ]")]
    ['mnemonic', 'word', 'punctuation', 'register', 'punctuation', 'number', 'punctuation']
    """
    return [Span(*match.span(), _ROLE_OF_GROUP[match.lastgroup]) for match in _SPAN.finditer(text)]
