"""The kinds of word in canonical text, as expressions that both `re` and Polars accept."""

import re

from tokenloom.domains.domain import Role, Span
from tokenloom.domains.placeholders import ADDRESS

NEXT_TOKEN = "[NEXT]"
NEXT = f" {NEXT_TOKEN} "
"""Undertale's spelling of the break between two instructions."""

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
"""Enough of each instruction set to tell a few lines of it from other text."""

_ROLES: dict[str | None, Role] = {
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


def roles(text: str) -> list[Span]:
    """What each word of prepared text is. A mnemonic's span takes in its prefixes.

    >>> [span.role for span in roles("lock inc dword [ rax + 8 ]")]
    ['mnemonic', 'word', 'punctuation', 'register', 'punctuation', 'number', 'punctuation']
    """
    return [Span(*match.span(), _ROLES[match.lastgroup]) for match in _SPAN.finditer(text)]
