"""The canonical form of assembly: its kinds of word, and how one instruction is rewritten.

Canonical text has an instruction a line, in lower case, with numbers in decimal, no commas, and
single spaces between words. This module also trims padding, masks addresses and finds each word's
role for colouring. Its public regular expressions work in both `re` and Polars.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from tokenloom.domains.domain import ADDRESS, Role, Span, placeholders

NEXT_TOKEN = "[NEXT]"
NEXT = f" {NEXT_TOKEN} "
"""What Undertale writes between two instructions."""

LONGEST_LINE = 20_000
"""The most characters in a line. Demangled names of C++ templates reach a few thousand."""

PREFIX = (
    r"(?:lock|rep(?:n?[ez])?|notrack|bnd|data(?:16|32)|addr(?:16|32)|xacquire|xrelease"
    r"|[cdefgs]s|rex(?:64|\.[wrxb]+)?)"
)
SIZE = r"(?:byte|(?:[dfoqt]|[xyz]mm)?word)"

_X86_REGISTER = (
    r"[re]?(?:[abcd]x|[sd]i|[sb]p|ip)|[re]iz|[abcd][lh]|(?:[sd]i|[sb]p)l|r[0-9]{1,2}[bwdl]?"
    r"|[xyzt]?mm[0-9]{1,2}|[cdefgs]s|st[0-7]?|k[0-7]|[cd]r[0-9]{1,2}"
)
_ARM_REGISTER = (
    r"[xwbhsdqvzp][0-9]{1,2}(?:\.[0-9]*[bhsdq])?|[xw]zr|wsp|lr|pc|fp|sb|sl"
    r"|[acs]psr(?:_[a-z]+)?|fp(?:sc|c|s)r|nzcv|[a-z0-9]+_el[0-3]"
)
_RISCV_REGISTER = r"zero|ra|gp|tp|f?[ast][0-9]{1,2}|f[0-9]{1,2}"
REGISTER = rf"%?(?:{_X86_REGISTER}|{_ARM_REGISTER}|{_RISCV_REGISTER})"

_ARM_CONDITION = r"(?:eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le|al|nv)"
BRANCH = (
    r"(?:(?:call|jmp)[lqw]?|jn?(?:[abgl]e?|[ceopsz])|jp[eo]|j[er]?cxz|loop(?:n?[ez])?|xbegin"
    rf"|b(?:lx?|c?\.)?{_ARM_CONDITION}?(?:\.[nw])?|[ct]bn?z"
    r"|(?:c\.)?(?:j|jal|b(?:eq|ne|lt|le|gt|ge)[uz])|tail)"
)
"""The mnemonics whose last operand can be the address that they go to."""

COMMON_MNEMONIC = (
    rf"(?:{PREFIX} )*(?:c\.)?(?:{BRANCH}|bx|br|blr|jr|jalr|l[adiw]|s[dw]|mv|lui|auipc"
    r"|ret[lqn]?|nop[lw]?|leave|syscall|(?:[fv]?mov|cmov|set|ld[rpmu]|st[rpmu]|cvt)[a-z0-9]{0,6}"
    r"|[fvi]?(?:push|pop|add|sub|mul|div|and|x?or|orr|eor|not|neg|inc|dec|cmp|test|lea|adrp?"
    r"|s[ah][lr]|s[lr]l|ls[lr]|ro[lr]|xchg)[bwlqsi]?)\b"
)
"""Enough mnemonics of each instruction set to tell a few lines of assembly from other text."""

# Stands in for a placeholder while the rest of the instruction is rewritten.
_HOLE = "\0"

# For parsing a statement.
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
      (?: (?<![\w.\])]) - (?=[0-9]) )?            # A minus that is a sign, not a subtraction.
      (?: [0-9]+ (?:\.[0-9]*)? e[-+][0-9]+ (?![\w.])
        | r[nduz]-sae \b
        | %? [\w.]+ )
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

# For masking addresses. Listings without bytes give many addresses by name.
_SYMBOL = r"[a-z_.][a-z0-9_.]*(?: @ [a-z0-9_.]+)?(?: [-+] [0-9]+)?"
_PLACE = rf"(?:-?[0-9]+[bf]?|{_SYMBOL})"
_TAKES_ADDRESS = (
    rf"(?:{PREFIX} )*{BRANCH}(?: short| near)?(?: {REGISTER})*|tbn?z {REGISTER} [0-9]+"
    r"|(?:adrp?|adr\.w|ldr|ldrsw|prfm) [a-z0-9]+"
)
_ENDS_IN_ADDRESS = rf"^(?:{_TAKES_ADDRESS}) {_PLACE}$"
# A word that is quick to look for, an expression that needs it, and the replacement.
_RIP_RELATIVE = (
    (" rel ", rf" rel {_PLACE}", f" rel {ADDRESS}"),
    (" rip ", rf" rip [-+] {_PLACE} \]", f" rip + {ADDRESS} ]"),
    (" rip ", rf"(word|byte|lea [a-z0-9]+) {_PLACE} \[ rip ", f"$1 {ADDRESS} [ rip "),
    (" %rip ", rf" (?:[0-9]+ \+ )?{_PLACE} \( %rip \)", f" {ADDRESS} ( %rip )"),
)

# For finding roles.
_ROLE_OF_GROUP: dict[str | None, Role] = {
    "mnemonic": "mnemonic",
    "register": "register",
    "number": "number",
    "word": "word",
    None: "punctuation",
}
_SPAN = re.compile(
    rf"^(?P<mnemonic>(?:{PREFIX} )*[a-z][\w.]*)"
    rf"|(?P<register>{REGISTER})(?![\w.])"
    rf"|(?P<number>-?[0-9]+(?:\.[0-9]+)?(?:e[-+][0-9]+)?|{ADDRESS})(?![\w.])"
    r"|(?P<word>\S*\w\S*)"
    r"|\S+",
    re.MULTILINE,
)


class Line(NamedTuple):
    """A canonical instruction, or else the line as it was written and what is wrong with it."""

    text: str
    problem: str | None = None


# One instruction


def read_statement(statement: str, special_tokens: tuple[str, ...] = ()) -> Line:
    """Parse one statement to a canonical instruction. A mere comment gives empty text.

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


def without_comment(statement: str) -> str:
    """Strip a statement of its comment, in the syntax of any assembler."""
    code = _JOINED_PREFIX.sub(r"\1 ", statement.strip())
    comment = _COMMENT.search(code)
    if not comment or (comment[0] == "@" and _SPACED_SYMBOL.fullmatch(code)):
        return code
    return code[: comment.start()].rstrip()


def without_annotation(code: str) -> str:
    """Drop the name that a disassembler prints after an address, which is always hexadecimal."""
    return _NAMED_ADDRESS.sub(r"0x\1", code) if code.endswith(">") else code


def _problem(code: str, text: str) -> str | None:
    """Say what is wrong with an instruction, given as written (`code`) and canonical (`text`)."""
    for opening, closing in ("[]", "()", "{}"):
        if unclosed := code.count(opening) - code.count(closing):
            return "a bracket is not closed" if unclosed > 0 else "a bracket is not opened"
    if not text.replace(_HOLE, "").isprintable():
        return "it holds a character that cannot be printed"
    return next((reason for fault, reason in _FAULTS if fault.search(code)), None)


def _filled(text: str, words: Iterable[str]) -> str:
    """Put the placeholder words back into the holes in `text`."""
    first, *others = text.split(_HOLE)
    # Words are left over if the comment held some.
    return first + "".join(word + other for word, other in zip(words, others, strict=False))


@lru_cache(maxsize=1 << 16)
def _canonical_word(word: str) -> str:
    number = _NUMBER.fullmatch(word)
    if not number:
        return _SYNONYMS.get(word, word)
    kind = str(number.lastgroup)
    value = float(number[kind]) if kind == "float" else int(number[kind], _BASES[kind])
    return f"{number['sign']}{value}"


# Whole prepared texts


def as_text(instructions: Iterable[str]) -> str:
    """Join instructions into a text, with a line feed after each."""
    return "".join(f"{instruction}\n" for instruction in instructions)


def without_padding(text: str) -> str:
    r"""Drop from a function's prepared text the filler that aligns the next function.

    >>> without_padding("nop\nret\nint3\nnop word [ rax + rax ]\n")
    'nop\nret\n'
    """
    end = len(text)
    while end:
        start = text.rfind("\n", 0, end - 1) + 1
        if not _PADDING.fullmatch(text, start, end - 1):
            break
        end = start
    return text[:end]


def masked(texts: pl.Series, special_tokens: tuple[str, ...] = ()) -> pl.Series:
    r"""Replace the branch targets and rip-relative addresses in prepared texts with `ADDR`.

    >>> masked(pl.Series(["lea rdi [ rel 8192 ]\ncall 4352\nadd eax 4352\n"])).item()
    'lea rdi [ rel ADDR ]\ncall ADDR\nadd eax 4352\n'
    """
    line = pl.element()
    no_address = "|".join([REGISTER, *map(pl.escape_regex, special_tokens)])
    # The other lines are null here, which costs the next two searches nothing.
    branch = pl.when(line.str.contains(_ENDS_IN_ADDRESS)).then(line)
    direct = pl.when(~branch.str.contains(f" (?:{no_address})$")).then(line)
    replaced = pl.coalesce(direct.str.replace(f" {_PLACE}$", f" {ADDRESS}"), line)
    texts = texts.str.split("\n").list.eval(replaced).list.join("\n")
    for clue, pattern, replacement in _RIP_RELATIVE:
        if texts.str.contains(clue, literal=True).any():
            texts = texts.str.replace_all(pattern, replacement)
    return texts


def roles(text: str) -> list[Span]:
    """Find the role of each word of prepared text. A mnemonic's span includes its prefixes.

    >>> [span.role for span in roles("lock inc dword [ rax + 8 ]")]
    ['mnemonic', 'word', 'punctuation', 'register', 'punctuation', 'number', 'punctuation']
    """
    return [Span(*match.span(), _ROLE_OF_GROUP[match.lastgroup]) for match in _SPAN.finditer(text)]
