"""The one spelling of an instruction, whichever tool printed it."""

import re
from collections.abc import Iterable
from functools import lru_cache

from tokenloom.domains.assembly.words import PREFIX

_X86_SPELLINGS = [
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


def canonical(instruction: str) -> str:
    """Respell one instruction that has no comment or label.

    >>> canonical("MOV RAX, QWORD PTR fs:[0x28]")
    'mov rax qword [ fs + 40 ]'
    >>> canonical("stp x29, x30, [sp, #-0x20]!")
    'stp x29 x30 [ sp -32 ] !'
    """
    text = instruction.lower()
    for clue, pattern, replacement in _X86_SPELLINGS:
        if clue in text:
            text = pattern.sub(replacement, text)
    return _PTR.sub("", " ".join(map(_spelling, _WORD.findall(text))))


@lru_cache(maxsize=1 << 16)
def _spelling(word: str) -> str:
    number = _NUMBER.fullmatch(word)
    if not number:
        return _SYNONYMS.get(word, word)
    kind = str(number.lastgroup)
    value = float(number[kind]) if kind == "float" else int(number[kind], _BASES[kind])
    return f"{number['sign']}{value}"


def without_padding(text: str) -> str:
    r"""A function's prepared text without the filler that aligns the next function.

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


def as_text(instructions: Iterable[str]) -> str:
    return "".join(f"{instruction}\n" for instruction in instructions)
