"""One instruction as a person or a tool wrote it, with its comment and its annotations."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from tokenloom.domains.assembly.canonical import canonical
from tokenloom.domains.assembly.words import PREFIX, REGISTER
from tokenloom.domains.placeholders import placeholders

LONGEST_LINE = 20_000
"""In characters. The demangled names of C++ templates reach a few thousand."""

# It stands in for a placeholder while the rest is respelled.
_HOLE = "\0"

_COMMENT = re.compile(
    r"""
      ; | // | /\*
    | ^\# | \#(?![-+~:.(\w\0])                    # On ARM, `#` also starts an immediate.
    | (?<![,\s\[{]) (?<!lsl|lsr|asr|ror|svc|brk) \s*+ \#(?=[a-zA-Z_])
    | (?<!\S) @
    """,
    re.VERBOSE,
)
# Canonical text spaces out `puts@plt`, which makes it look like the start of an ARM comment.
_SPACED_SYMBOL = re.compile(rf"[^,\tA-Z@]* (?!(?:{REGISTER}|-?[0-9]+|[\]}}!]) @)\S+ @ [^,A-Z;#]*")
_JOINED_PREFIX = re.compile(rf"^({PREFIX}) ?;(?=\s*\w)")
_CHARACTER = re.compile(r"""(?<!\w)(['"])(?!\1)([^\s\0])\1(?!\w)""")
_NAMED_ADDRESS = re.compile(r"(?<=[\s,])(?:0x)?([0-9a-f]+) <\S.*>$")
_NAME_ALONE = re.compile(r"(?<=[\s,])<(\S.*)>$")

_FAULTS = [
    (re.compile(pattern, re.IGNORECASE), reason)
    for pattern, reason in (
        (r"^(?![a-z][a-z0-9_.]*(?:[\s,\0]|$)|[\0{])", "it does not start with a mnemonic"),
        (r"(?:,|(?<!operator)[-+*:%$@])$", "an operand is missing"),
        (r"\b0x(?![0-9a-f])", "a number has no digits"),
    )
]


class Line(NamedTuple):
    """A canonical instruction, or else the line as it was written and what is wrong with it."""

    text: str
    problem: str | None = None


def read_statement(statement: str, special_tokens: tuple[str, ...] = ()) -> Line:
    """The instruction in a statement. Its text is empty if there is only a comment.

    >>> read_statement("jle 11e8 <sum_squares+0x28>  # taken").text
    'jle 4584'
    >>> read_statement("mov rax, [rbp-")
    Line(text='mov rax, [rbp-', problem='a bracket is not closed')
    """
    if len(statement) > LONGEST_LINE:
        return Line(statement, f"it is longer than {LONGEST_LINE:,} characters")
    if _HOLE in statement:
        return Line(statement, "it holds a character that cannot be printed")
    placeholder = placeholders(special_tokens)
    code = _CHARACTER.sub(lambda quoted: str(ord(quoted[2])), placeholder.sub(_HOLE, statement))
    code = without_comment(code)
    if not code:
        return Line("")
    code = _NAME_ALONE.sub(r"\1", without_annotation(code))
    text = canonical(code)
    if problem := _problem(code, text):
        return Line(statement, problem)
    return Line(_filled(text, placeholder.findall(statement)) if _HOLE in text else text)


def without_comment(statement: str) -> str:
    code = _JOINED_PREFIX.sub(r"\1 ", statement.strip())
    comment = _COMMENT.search(code)
    if not comment or (comment[0] == "@" and _SPACED_SYMBOL.fullmatch(code)):
        return code
    return code[: comment.start()].rstrip()


def without_annotation(code: str) -> str:
    """Drop the name that a disassembler prints after an address, which is always hexadecimal."""
    return _NAMED_ADDRESS.sub(r"0x\1", code) if code.endswith(">") else code


def _problem(code: str, text: str) -> str | None:
    for opening, closing in ("[]", "()", "{}"):
        if unclosed := code.count(opening) - code.count(closing):
            return "a bracket is not closed" if unclosed > 0 else "a bracket is not opened"
    if not text.replace(_HOLE, "").isprintable():
        return "it holds a character that cannot be printed"
    return next((reason for fault, reason in _FAULTS if fault.search(code)), None)


def _filled(text: str, words: Iterable[str]) -> str:
    first, *others = text.split(_HOLE)
    # Words are left over if the comment held some.
    return first + "".join(word + other for word, other in zip(words, others, strict=False))
