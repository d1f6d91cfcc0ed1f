"""Reading one written instruction: its canonical text, where it goes, and what is wrong with it."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from tokenloom.domains.assembly.syntax import (
    BRANCH,
    COMMON_MNEMONIC,
    HOLE,
    INDIRECT,
    PREFIX,
    REGISTER,
    SIZE,
    TRANSFER,
    X86_REGISTER,
    canonical,
    is_padding,
)
from tokenloom.domains.domain import placeholders

LONGEST_LINE = 20_000
"""The most characters in a line. Demangled names of C++ templates reach a few thousand."""

Numbers = tuple[tuple[str, int], ...]
"""A dialect's own ways to write an integer: an expression that groups the digits, and a base."""

_JOINED_PREFIX = re.compile(rf"^(\s*(?:[\w.]+:\s*)?{PREFIX}) ?;(?=\s*\w)")
_QUOTED = re.compile(r"""(?<!\w)(?:"[^"]*"|'[^']')(?!\w)""")
_CHARACTER = re.compile(r"""(?<!\w)(['"])(?!\1)([^\s\0])\1(?!\w)""")
_NAMED_ADDRESS = re.compile(r"(?<=[\s,])(?:0x)?([0-9a-f]+) <(\S.*)>$")
_NAME_ALONE = re.compile(r"(?<=[\s,])<(\S.*)>$")
_KEYWORD = rf"(?:{SIZE}|{PREFIX}|ptr|rel|offset|flat|short|near|[al]s[lr]|[su]xt[bhwx])"
# These two take long to compile, so `re` does that when they are first used.
_FAULTS = (
    (r"^(?![a-z][a-z0-9_.]*[-+]?(?:[\s,\0]|$)|[\0{])", "it does not start with a mnemonic"),
    (r"(?:,|(?<!operator)[-+*:%@]|,\s*\$)$", "an operand is missing"),
    (r"\b0x(?![0-9a-f])", "a number has no digits"),
    (
        rf",\s*{REGISTER}\s+(?!(?:{_KEYWORD}|{REGISTER}|sh[lr]|x?or|and|wrt)\b)\w",
        "words follow a register",
    ),
    (
        rf"^(?!{COMMON_MNEMONIC})[a-z]+"
        rf"(?: (?!(?:{_KEYWORD}|{REGISTER})\b)[a-z']+){{3,}}[.!?]?$",
        "it is a sentence",
    ),
)
_DIRECT_BRANCH = rf"""(?xi)
    (?P<head> (?:{PREFIX}\s+)* (?:(?P<direct>{BRANCH})|{INDIRECT}) (?:[-+]|\ [-+](?=\ ))? \s++
        (?:(?:short|near|far)\s+(?:ptr\s+)?)?
        (?(direct) (?: (?:\$\ ?)? (?:{REGISTER}|\#?(?:0x[0-9a-f]+|[0-9]+))
                       (?:\s*,\s*|\ (?=[\w.$])) )*+ ) )
    (?! [*\[%(] | (?:{SIZE}|rel|[cdefgs]s)\b | \$\ ?(?:[0-9]+|{REGISTER})$ | (?:{X86_REGISTER})$ )
    \#? (?P<symbol> (?(direct) (?:[^\0\[]|\[(?:\]|abi:|clone))++ | [a-z_?@][^\s,\0]*) )
"""
_TAKES_NO_REGISTER = re.compile(r"call|jmp|bl?|j|tail", re.IGNORECASE)
_MIPS_REGISTER_JUMP = re.compile(rf"{TRANSFER} \$ ")
_TRANSFER = re.compile(rf"{TRANSFER}\b")

# For telling instructions from other text.
_COMMON_MNEMONIC = re.compile(COMMON_MNEMONIC)
_WHOLE_INSTRUCTION = re.compile(
    r"(?:rep |repz )?ret[lqn]?(?: [0-9]+)?|nop|leave[lq]?|hlt|ud2|int3|syscall|endbr(?:32|64)|blr"
    r"|int (?:\$ )?[0-9]+|cdqe?|cqo|cltq|cltd|j(?:mp|n?(?:[abgl]e?|[ceopsz])) [0-9]+"
    rf"|{BRANCH} (?:[0-9]{{4,}}|ADDR|NUM|<[A-Z_]+>|\.?[Ll][0-9]+)"
)
_REGISTER = re.compile(REGISTER)
_NAME = re.compile(rf"(?!{_KEYWORD}$)[a-z_]")


class Line(NamedTuple):
    """A canonical instruction, or else the line as it was written and what is wrong with it."""

    text: str
    problem: str | None = None
    head: str | None = None
    """The text of a direct branch up to its target, such as `cbz w0 `."""
    symbol: str = ""
    """The target of a direct branch, as it was written."""


def read_statement(
    statement: str, numbers: Numbers = (), special_tokens: tuple[str, ...] = ()
) -> Line:
    """Parse one statement, which has no label or comment, to a canonical instruction.

    >>> read_statement("jle 11e8 <sum_squares+0x28>")
    Line(text='jle 4584', problem=None, head='jle ', symbol='0x11e8')
    >>> read_statement("mov rax, [rbp-").problem
    'a bracket is not closed'
    """
    if len(statement) > LONGEST_LINE:
        return Line(statement, f"it is longer than {LONGEST_LINE:,} characters")
    if HOLE in statement:
        return Line(statement, "it holds a character that cannot be printed")
    # The annotation goes first, since a name such as <MD5> would pass for a placeholder.
    code = statement.strip()
    if code.endswith(">"):
        code = _NAMED_ADDRESS.sub(r"0x\1", code)
    placeholder = placeholders(special_tokens)
    kept = placeholder.findall(code)
    code = placeholder.sub(HOLE, code) if kept else code
    code = _NAME_ALONE.sub(r"\1", _CHARACTER.sub(lambda quoted: str(ord(quoted[2])), code))
    for pattern, base in numbers:
        code = re.sub(pattern, partial(_in_decimal, base), code)
    text = canonical(code)
    if problem := _problem(code, text):
        return Line(statement, problem)
    if kept:
        return Line(_filled(text, kept))
    if (branch := re.fullmatch(_DIRECT_BRANCH, code)) and (
        not _REGISTER.fullmatch(branch["symbol"].lower())
        or _TAKES_NO_REGISTER.fullmatch(branch["direct"] or "")
    ):
        return Line(text, None, f"{canonical(branch['head'])} ", branch["symbol"])
    return Line(text)


def annotation(printed: str) -> str | None:
    """Give the name that a disassembler prints after the address at the end of an instruction."""
    named = _NAMED_ADDRESS.search(printed)
    return named[2] if named else None


def outline(line: str, special_tokens: tuple[str, ...] = ()) -> str:
    """Blot out the parts of a line in which nothing is a comment or a separator.

    The result is as long as the line, so positions in it are positions in the line.

    >>> outline("cmp al, ';' ; <A>")
    'cmp al, xxx ; xxx'
    """
    for pattern in (placeholders(special_tokens), _QUOTED):
        line = pattern.sub(lambda found: "x" * len(found[0]), line)
    return line


def with_prefixes_joined(line: str) -> str:
    """Remove the semicolon from `rep; movsb`, which is one instruction."""
    return _JOINED_PREFIX.sub(r"\1 ", line) if ";" in line else line


def without_padding(lines: Sequence[Line], has_delay_slots: bool = False) -> Sequence[Line]:
    """Drop from the end of a function the filler that aligns the next one."""
    end = len(lines)
    while end and is_padding(lines[end - 1].text):
        end -= 1
    jump = _TRANSFER if has_delay_slots else _MIPS_REGISTER_JUMP
    return lines[: end + bool(end and jump.match(lines[end - 1].text))]


def unreadable(line: Line) -> str:
    """Word the reason why a line is not an instruction."""
    return f'"{line.text.strip()[:60]}" is no instruction: {line.problem}'


def _in_decimal(base: int, number: re.Match[str]) -> str:
    return str(int(number[1], base))


def _problem(code: str, text: str) -> str | None:
    """Say what is wrong with an instruction, given as written (`code`) and canonical (`text`)."""
    for opening, closing in ("[]", "()", "{}"):
        if unclosed := code.count(opening) - code.count(closing):
            return "a bracket is not closed" if unclosed > 0 else "a bracket is not opened"
    if not text.replace(HOLE, "").isprintable():
        return "it holds a character that cannot be printed"
    return next(
        (reason for fault, reason in _FAULTS if re.search(fault, code, re.IGNORECASE)), None
    )


def _filled(text: str, words: Iterable[str]) -> str:
    """Put the placeholder words back into the holes in `text`."""
    first, *others = text.split(HOLE)
    return first + "".join(word + other for word, other in zip(words, others, strict=True))


# Telling instructions from other text


def is_instruction(line: Line) -> bool:
    """Say whether a line, half typed or not, is more likely an instruction than anything else."""
    return bool(_COMMON_MNEMONIC.match(line.text.strip().lower())) or is_beyond_doubt(line, 1)


def is_beyond_doubt(line: Line, least_registers: int = 2) -> bool:
    """Say whether a line is surely an instruction, by its mnemonic and its registers."""
    if line.problem:
        return False
    if _WHOLE_INSTRUCTION.fullmatch(line.text):
        return True
    operands = line.text.split(" ")[1:]
    registers = sum(bool(_REGISTER.fullmatch(word)) for word in operands if word != "at")
    names = sum(bool(_NAME.match(word)) and not _REGISTER.fullmatch(word) for word in operands)
    if _COMMON_MNEMONIC.match(line.text):
        least_registers = 1
    return registers >= least_registers and names <= min(registers, 2) and "=" not in operands
