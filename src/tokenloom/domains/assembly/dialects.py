"""The dialects of assembly text: what each disassembler prints, and what each assembler reads.

A file's dialect is decided once. It fixes what a comment, a directive, a label and a number are,
and where a function starts and ends. `layouts` reads the dialects that have rows, and `sources`
reads the others.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from tokenloom.domains.assembly.statements import Numbers
from tokenloom.domains.assembly.syntax import COMMON_MNEMONIC

_NEVER = "(?!)"
_CHARACTERS_LOOKED_AT = 1 << 16
_CHARACTERS_FOR_A_MARGIN = 1 << 11
_DECORATION = re.compile(r"\x1b(?:\[[0-9;]*[mK])?| \(File Offset: 0x[0-9a-f]+\)")
# `nasm -l` and `as -al` print each line's number, address and bytes to the left of the source.
_MARGIN = re.compile(
    r"^(?: {0,5}[0-9]{1,6} (?:[0-9A-F]{8} .{19}| {28})(?:<[0-9]+> | {5})(?<=^.{40})"
    r"| {0,3}[0-9]{1,6} (?:[0-9a-f?]{4,8} [0-9A-F ]{9}| {13,14})\t"
    r"| *[0-9]+ +(?:[0-9A-F]{8} )?[-0-9A-F\[\]()]* *$|\f?(?:\S+ )?GAS (?:LISTING )?.*page [0-9]+$)",
    re.MULTILINE,
)
_MARGIN_WITH_BYTES = re.compile(r"^ *[0-9]+ [0-9A-Fa-f?]{4,8} [0-9A-F]{2}", re.MULTILINE)

# Numbers. Every dialect has 0x10, 10h and 0b10.
_ALONE = r"(?<![\w.@?])(?<![\w.]\$)"
_OCTAL = ((rf"{_ALONE}0([0-7]{{1,64}})(?![\w.])", 8),)
_SUFFIXED = ((rf"{_ALONE}([01]{{1,64}})[bByY]\b", 2), (rf"{_ALONE}([0-7]{{1,64}})[oOqQ]\b", 8))
_BARE_ADDRESS = ((rf"{_ALONE}([0-9A-F]{{16}}|[0-9A-F]{{8}})\b", 16),)

# Pieces of listings.
_ADDRESS = r"[0-9a-fA-F]{1,16}"
_BYTES = r"[0-9A-F]{2}(?:[ \t][0-9A-F]{2})*+"
# These mnemonics are hexadecimal too; only what follows them tells them from bytes.
_GNU_CODE = (
    r"(?:(?!(?:fadd|dc|ad[dc]b|decb)(?:\t|  +\S)|(?:add[ce]|dcb[af]|b[acf])\s++r?[0-9]++[,x])"
    r"(?P<code>(?i:[0-9a-f]{2}(?: [0-9a-f]{2})*)|[0-9a-f]{4}(?: [0-9a-f]{4})*|[0-9a-f]{8})(?!\S))?"
)
_TEXT = r"[ \t]*+(?P<text>.*)"
_PLAIN_HEADING = r"(?P<name>[^\s:;(][^\s(]*)(?: \(.*\))?:[ \t]*$"
# GNU objdump translates these two lines, but not the names in them.
_OBJDUMP_BANNER = (
    r' *+(?P<file>[^\s"][^\n"]*):(?:[ \t]++file format | {5}(?:[^\W\d]+ ){1,4}(?=\w+-\S+$))'
    r"(?P<format>.+)"
    r"|(?: *+Disassembly of section |(?<=\n\n)(?:[^\W\d]\S* ){1,4}(?=\.[a-zA-Z]))"
    r"(?P<section>\S+?)(?: \S+?)? ?:[ \t]*$"
)
_OBJDUMP_NOISE = r"In archive |[ \t]++\.\.\.[ \t]*$"
_RELOCATION = r"(?:R_|IMAGE_REL|\w+_RELOC_|DISP32|dir32)\w*"
_OBJDUMP_RELOCATION = rf"[ \t]++(?:{_ADDRESS}: +)?{_RELOCATION}.*"
_RADARE_MARGIN = r"[-─-╿ \t/|\\:,.`=<>]*+"
_IDA_PLACE = r"[\w.$]+:[0-9A-F]{4,16}"
_IDA_CODE_PLACE = rf"(?!\.plt){_IDA_PLACE}"
_IDA_DATA = (
    r"(?:(?:d[bwdqt]|DC[BWDQ]|align|ALIGN|public|EXPORT|IMPORT|WEAK|AREA|assume|extrn|org|CODE16"
    r"|CODE32|segment|ends|end|include|unicode|text|xmmword|rva|offset)(?!\S)"
    r"|\.[a-z0-9]|\w+[ \t]+<)"
)
_IDA_LABEL = r"(?:loc|locret|def)_[0-9A-F]+"

# Pieces of source.
_NAME = r"[\w.$@?]++"
_STATEMENT = rf"^[ \t]*+(?:{_NAME}:[ \t]*+)?"
_OPERANDS = rf"{_STATEMENT}[a-z][\w.]*+[ \t][^\n;#@/]*?"
_GNU_DIRECTIVE = (
    rf"\.[a-z_0-9]|{_NAME}\s*+=|{_NAME}\s+\.req\s"
    r"|(?:cfi_\w+|(?:weak|strong)_alias|\w+_hidden_\w+|EXPORT_SYMBOL\w*)\b"
)
_DATA = r"(?:d[bwdqtoyz]|res[bwdqtoyz]|times|incbin)"
# NASM and MASM put a name first, but in `call times` that is a mnemonic.
_NASM_DIRECTIVE = (
    rf"%[a-z]{{2}}|\[[a-z]+\s|(?:{_DATA}|section|segment|global|extern|common|static|bits|use\d\d"
    r"|default|cpu|alignb?|org|absolute|istruc|iend|format|entry|public|extrn|include|end)(?!\S)"
    rf"|(?!{COMMON_MNEMONIC}){_NAME}\s++(?:equ|{_DATA})(?!\S)|at\s.*,\s*{_DATA}\s"
)
_MASM_DATA = r"(?:d[bwdfqt]|dc[bwdq]|(?:s?(?:byte|[dfq]?word)|real\d+)(?!\s+(?:ptr\b|\[)))"
_MASM_DIRECTIVE = (
    rf"\.[a-z0-9]|\S+\s*=|(?:{_MASM_DATA}|(?:sub)?title|subttl|page|assume|option|include(?:lib)?"
    r"|public|ext(?:rn|ern|erndef)|comm|alias|align|even|npad|org|end|local|area|import|export|ttl"
    r"|(?:else)?if(?:n?def|n?b|e)?|else|endif)(?!\S)"
    rf"|(?!{COMMON_MNEMONIC})\S+\s++"
    rf"(?:{_MASM_DATA}|segment|ends|(?:text)?equ|label|proto|group|typedef|record)(?!\S)"
)
# A demangled name can have spaces.
_PROCEDURE = (
    rf"(?!{COMMON_MNEMONIC}[ \t])(?P<name>[^\s;][^\n;]*?(?=[ \t]+PROC\b)|[^\s;]+)"
    r"[ \t]++(?i:proc)(?![^\s;])"
)
_END_OF_PROCEDURE = r"(?:[^\n;]*[ \t])?ENDP\b|[^\s;]+[ \t]++endp\b"
_C_COMMENTS_AND_MACROS = r"""
      ^[ \t]*+ \#[ \t]*define [ \t]+ (?P<defined>\w+) (?:.*\\\n)*.*
    | (?P<inert> (?:^[ \t]*+\#|[\#@][ \t]|;|//).* | "[^"\n]*+" )  # These may hold a lone /*.
    | /\* (?s:.*?) (?:\*/|(?P<unclosed>\Z))
    | ^[ \t]*+ (?:[.%]i?macro|struc)[ \t]+ (?P<macro>[\w.]+)
      (?s:.*?) (?:(?:[.%]endm|endstruc).*|(?P<unfinished>\Z))
"""
_MASM_BLOCKS = r"""(?i:
      ^[ \t]*+ (?P<macro>[^\s;]+) [ \t]+ macro\b .*\n
      (?: [ \t]*+ (?:rept|repeat|irpc?|forc?|while)\b (?s:.*?) \bendm\b.*\n | .*\n )*?
      [ \t]*+ endm\b.*
    | ^[ \t]*+ (?P<defined>[^\s;]+) [ \t]+ (?:struct?|union)\b (?s:.*?)
      ^[ \t]*+ (?P=defined) [ \t]+ ends\b.*
    | ^[ \t]*+ comment [ \t]+ (?P<mark>\S) (?s:.*?) (?P=mark).* )
"""
# Every listing has a line with an address near its start, or one of objdump's headings. Asking
# this first spares other text the work of every dialect.
_MAY_HAVE_ROWS = re.compile(
    r"^(?:[^\w\n]*+(?:[\w.$+-]++[:\[])?(?:0x|[0-9a-fA-F]{4})|[ \t]*+[0-9a-f]++:|<.*>: *\n\t"
    r"| +\S+:[0-9]+\s+0x|.*file format)",
    re.MULTILINE,
)
_ASSEMBLED_BY_GNU = re.compile(r"^[ \t]*+\.(?:text|section|globa?l|type|syntax)\s", re.MULTILINE)
_SEMICOLON_COMMENT = re.compile(r"(?:^|:)[ \t]*+;|[ \t]{2};", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Dialect:
    """Regular expressions for the parts of one tool's text."""

    name: str
    signs: str = _NEVER
    """A line that shows a text to be in this dialect."""
    comment: str = r";|//|\s@\s|\#(?![-+~:.(\w])"
    """The start of a comment. If the match starts earlier, the comment is the group `comment`."""
    directive: str = _NEVER
    """A line or statement that is no instruction, and is known to hold none."""
    label: str = _NEVER
    """A label, whose name is the group `place`."""
    numbers: Numbers = ()
    heading: str = _NEVER
    """The start of a function, whose name is the group `name`."""
    end: str = _NEVER
    """The end of a function."""

    # A disassembler's listing.
    row: str = ""
    """An instruction, in the groups `address`, `code` and `text`.

    A row with no text holds more bytes of the instruction above it.
    """
    relocation: str = _NEVER
    """A line that says what the linker will fill into the instruction above it."""
    prints_words: bool = False
    """Whether a group of several bytes is a number, and not in memory order."""
    prints_names: bool = False
    """Whether a branch shows the name of its target in place of the address."""
    prints_whole_sections: bool = False
    """Whether code that has no symbol is printed as a part of the function before it."""
    has_free_text: bool = False
    """Whether lines of source code or remarks, with no mark, can stand among the rows."""
    needs_title: bool = False
    """Whether a heading or sign is required, because the rows look like any other text."""

    # Source.
    blocks: str = _C_COMMENTS_AND_MACROS
    """Comments and definitions that span lines. A match stays if its last group has a name."""
    separator: str = ";"
    """What stands between two statements on one line."""
    separates: Literal["always", "never", "maybe"] = "maybe"
    """Whether `separator` does so. If "maybe", it starts a comment unless instructions follow."""

    def comment_at(self, line: str) -> int | None:
        """Give the position at which a line's comment starts."""
        found = re.search(self.comment, line)
        return found.start(found.lastgroup or 0) if found else None

    def lines(self, listing: str) -> Iterator[re.Match[str]]:
        """Match each line of a listing. A match's `lastgroup` names its kind, or is "stray"."""
        return self._line.finditer("\n".join(map(str.rstrip, listing.split("\n"))))

    @cached_property
    def _line(self) -> re.Pattern[str]:
        kinds = ("heading", "end", "row", "relocation", "label", "signs", "directive")
        alternatives = "|".join(f"(?P<{kind}>{getattr(self, kind)})" for kind in kinds)
        return re.compile(rf"^(?:{alternatives}|(?P<stray>[^\S\n]*+\S.*))", re.MULTILINE)


BARE_INSTRUCTIONS = Dialect(
    "instructions",
    comment=r"//|/\*|^\s*[\#@]|\#(?![-+~:.(\w])"
    r"|(?:^\s*+\S++\s[^#]*[^,\s\[{#](?<!lsl|lsr|asr|ror)|\bret|\bnop)\s*+(?P<comment>\#)[a-zA-Z_]",
    directive=f"{_GNU_DIRECTIVE}|{_NASM_DIRECTIVE}",
    label=rf'(?P<place>{_NAME}|"[^"]+"|L\(\w+\)|<.+>(?=:\s*$)|L[0-9]+(?= :\s*$)) ?:(?!:)',
    heading=r"(?:(?:\w+_)?ENTRY(?:_\w+)?|SYM_(?:FUNC|CODE)_START\w*|LEAF|NESTED)"
    r"\s*\(\s*(?P<name>[\w.$]+).*\)",
    end=r"(?:(?:\w+_)?END(?:PROC|_\w+)?|SYM_(?:FUNC|CODE)_END\w*)\s*\(",
)
# A demangled name can hold `{lambda()#1}`.
_GNU = replace(
    BARE_INSTRUCTIONS,
    comment=r"\#(?![0-9]+\})|//|/\*",
    directive=_GNU_DIRECTIVE,
    numbers=_OCTAL,
    separates="always",
)

DIALECTS = (
    Dialect(
        "dumpbin",
        signs=r"Dump of file |Microsoft \(R\) COFF",
        row=r"(?: *+(?P<address>[0-9A-F]{16}|[0-9A-F]{8}): (?=\S)(?!.*\t)| {12,}+(?=[0-9A-F ]+$))"
        rf"(?:(?P<code>[0-9A-F]{{8}}|{_BYTES})(?!\S))? *+(?P<text>(?(address)[a-z].*))$",
        label=r"(?P<place>\$\S+):$",
        heading=rf"(?!\$){_PLAIN_HEADING}",
        directive=r"Copyright |File Type: | +Summary$| +[0-9A-F]+ [._a-zA-Z]\S*$"
        rf"| *[0-9A-F]{{8,16}}: {_BYTES}(?:  .*)?$",
        numbers=_BARE_ADDRESS,
        prints_words=True,
        prints_names=True,
    ),
    Dialect(
        "objdump",
        signs=_OBJDUMP_BANNER,
        row=rf"(?![1-9]:[ \t]+[a-z]{{3}})[ \t]*+(?P<address>{_ADDRESS}):[ \t][-+|/\\>X,' \t]*+"
        rf"(?!file format |{_RELOCATION}){_GNU_CODE}{_TEXT}",
        heading=rf"[ \t]*+{_ADDRESS} <(?P<name>.+)>:[ \t]*$",
        relocation=_OBJDUMP_RELOCATION,
        directive=_OBJDUMP_NOISE,
        prints_words=True,
        prints_whole_sections=True,
        has_free_text=True,
    ),
    Dialect(
        "objdump --prefix-addresses",
        signs=_OBJDUMP_BANNER,
        row=rf"(?:0x)?(?P<address>[0-9a-f]{{8,16}}) "
        rf"(?:<.+?> (?![>(])|(?<=^0x.{{9}})|(?<=^0x.{{17}})){_GNU_CODE}{_TEXT}",
        heading=r"(?=[0-9a-f]{8,16} <(?P<name>(?:(?![-+]0x[0-9a-f]+> ).)+?)> (?![>(]))",
        relocation=_OBJDUMP_RELOCATION,
        directive=_OBJDUMP_NOISE,
        prints_words=True,
        prints_whole_sections=True,
        has_free_text=True,
    ),
    Dialect(
        "objdump --no-addresses",
        signs=_OBJDUMP_BANNER,
        row=rf"\t(?P<address>)(?![\t.]){_GNU_CODE}{_TEXT}",
        heading=r"<(?P<name>.+)>:[ \t]*$",
        relocation=_OBJDUMP_RELOCATION,
        directive=_OBJDUMP_NOISE,
        has_free_text=True,
        needs_title=True,
    ),
    Dialect(
        "gdb or lldb",
        signs=r"(?P<range>Address range) 0x|End of assembler dump",
        row=rf"(?:[=-]>)?[ \t]*+(?:[\w.+-]+\[)?0x(?P<address>{_ADDRESS})\]?(?: <.*?>)?:[ \t]++"
        rf"{_GNU_CODE}{_TEXT}",
        heading=r"(?:Dump of assembler code (?:from .*|for function )|[\w.+-]++`)(?P<name>.*):$",
        directive=r"\((?:gdb|lldb)\) |[0-9]+\t",
        prints_words=True,
        has_free_text=True,
    ),
    Dialect(
        "otool",
        signs=r"(?:Contents of )?\(__TEXT,(?P<section>\w+)\) section",
        # llvm-objdump --macho prints the same, with objdump's addresses.
        row=r"(?:(?=(?:[0-9a-f]{8}){1,2}(?:\t| {8}))| *+(?=[0-9a-f]+:\t))"
        rf"(?P<address>{_ADDRESS}):?[ \t]++{_GNU_CODE}{_TEXT}",
        heading=r"(?P<name>[-+]\[.*\]|[^\s:]+):$",
        directive=r"Archive : |.* \(architecture \w+\):$",
        prints_words=True,
        prints_names=True,
    ),
    Dialect(
        "radare2",
        row=rf"{_RADARE_MARGIN}0x(?P<address>{_ADDRESS})  ++"
        r"(?:(?P<code>(?:[0-9a-f]{2})+\.*)(?=  |(?<=\.) ))? *+(?P<text>[a-z.].*)",
        heading=r"[┌╭/] [0-9]+: (?:[^(\n]* )?(?:sym\.|dbg\.)?(?P<name>[^\s(]+) ?\(",
        directive=rf"{_RADARE_MARGIN}(?:;|$|(?:`- )?(?:args|vars|afv)\b)|\[0x{_ADDRESS}\]>",
    ),
    Dialect(
        "ndisasm",
        row=r"(?:(?P<address>[0-9A-F]{8})  | {9}-)(?P<code>(?:[0-9A-F]{2})+)(?=  | ?$)" + _TEXT,
    ),
    Dialect(
        "IDA",
        signs=rf"{_IDA_PLACE}[ \t]++; .*(?:Interactive[ \t]Disassembler|Segment[ \t]type:)",
        row=rf"(?!\.plt)[\w.$]+:(?P<address>[0-9A-F]{{4,16}})"
        rf"(?:[ \t](?P<code>{_BYTES}(?:\+|…|\.\.\.)?)(?!\S))?"
        rf"(?:(?:[ ]{{2}}|[ ]?\t)[ \t]*+"
        rf"(?!{_IDA_DATA}|{_IDA_LABEL}\b|[^\s=]+[ \t]*=|\S+[ \t]+{_IDA_DATA})"
        r"(?P<text>[A-Za-z][\w.]*(?:[ \t].*)?)|(?(code)[ \t]*|(?!)))$",
        # Only on x86 is there a `proc`. Elsewhere the name is the first after the banner.
        heading=rf"(?P<banner>{_IDA_CODE_PLACE}[ \t]++; =+[ \t]S[ \t]U[ \t]B.*\n"
        rf"(?:{_IDA_PLACE}[ \t]*+(?:[;#].*|(?:public|EXPORT|WEAK|\.globl)[ \t].*)?\n)*+)?"
        rf"{_IDA_CODE_PLACE}[ \t]++(?P<name>[^\s:;]+)"
        r"(?:[ \t]++proc\b|(?(banner):?[ \t]*+(?:[;#]|$)|(?!)))",
        end=rf"{_IDA_PLACE}[ \t]++(?:\S+[ \t]++endp\b"
        r"|[;#] (?:End[ \t]of[ \t]function|=+[ \t]S[ \t]U|(?:START|END)[ \t]OF[ \t]FUNCTION))",
        label=rf"{_IDA_PLACE}[ \t]++(?P<place>{_IDA_LABEL}\b|[^\s:;]+(?=:))",
        directive=rf"\.plt[\w.]*:|{_IDA_PLACE}(?:[ \t](?:[0-9A-F?]{{2}}[ \t+…]?)++)?[ \t]*+"
        rf"(?:$|[;#]|(?:\S+[ \t]+)?{_IDA_DATA}|[^\s=]+[ \t]*=)",
        numbers=_SUFFIXED,
        prints_names=True,
    ),
    Dialect(
        "Ghidra",
        row=r"[ \t]*+(?:(?:[\w.]+:)?(?P<address>[0-9a-f]{8,16}) ++)?"
        r"(?P<code>[0-9a-f]{2}(?: ?[0-9a-f]{2})*+(?: ?\.\.\.)?)"
        r"(?(address)  ++(?P<text>[A-Za-z?].*)|[ \t]*$)",
        heading=r"[ \t]*+;?\* ++(?:THUNK )?FUNCTION +\*[ \t]*\n(?:[ \t]*+;?\*.*\n){1,200}+"
        r"[ \t]*+;?(?:[^(\n]* )?\**(?P<name>[^\s(]+)\(",
        label=r"[ \t]{16,}+(?P<place>[A-Za-z_]\S*?):?(?:[ \t]++;?XREF.*|[ \t]*)$",
        directive=r"[ \t]*+(?:;|\*{9}|undefined|.*(?:XREF\[|Stack\[|<RETURN>))",
        prints_names=True,
        has_free_text=True,
        needs_title=True,
    ),
    Dialect(
        "Binary Ninja",
        row=r"(?P<address>[0-9a-f]{8,16})  (?:(?P<code>(?:[0-9a-f]{2})++(?:…|\.\.\.)?)(?= ))?"
        r"(?![0-9a-f]{2}[ -][0-9a-f]{2}\b) *+(?P<text>[a-z][\w.]*(?: .*)?)$",
        heading=r"[0-9a-f]{8,16} {2,4}[a-z]\w*[ *][\w *]*?(?P<name>[^\s(*]+)\((?:[a-z].*|\.\.\.)?\)"
        r"(?: __\w+)*$(?=\n\n)",
        directive=r"[0-9a-f]{8,16} +(?://|(?:[0-9a-f]{2}[ -])+ )",
        comment=r"//|\s\s\{|\s\{(?=__|var_|arg|data_|0x|Frame)",
        prints_names=True,
        needs_title=True,
    ),
    Dialect(
        "MSVC /FAc",
        # The text follows the last of the lines that an instruction's bytes take.
        row=r" ++(?P<address>[0-9a-f]{5,8})[ \t]++"
        r"(?P<code>[0-9a-f]{8}|[0-9a-f]{2}(?:(?: | ?\n[ \t]++)[0-9a-f]{2}(?!\S))*+)[ \t]++"
        r"(?P<text>[A-Za-z].*)",
        heading=_PROCEDURE,
        end=_END_OF_PROCEDURE,
        label=r"(?P<place>[^\s:;]+):",
        directive=rf"[ \t]*+(?:;|(?i:{_MASM_DIRECTIVE})|[0-9a-f]{{2}}(?: [0-9a-f]{{2}})*[ \t]*$)",
        numbers=_SUFFIXED,
        prints_words=True,
        prints_names=True,
        needs_title=True,
    ),
    Dialect(
        "go tool objdump",
        row=rf" +\S+:-?[0-9]+[ \t]++0x(?P<address>{_ADDRESS})[ \t]++(?P<code>[0-9a-f]+){_TEXT}",
        heading=r"TEXT (?P<name>.+)\(SB\)",
        comment=r"//|\[[0-9]+:[0-9]+\]R_",
        prints_words=True,
        prints_names=True,
        has_free_text=True,
    ),
    Dialect(
        "go tool compile -S",
        row=r"[ \t]++0x(?P<address>[0-9a-f]{4,8}) [0-9]+ \(.*?\)(?P<code>)[ \t]++"
        r"(?!TEXT|FUNCDATA|PCDATA)(?P<text>.*)",
        heading=r"(?P<name>\S.*) STEXT ",
        directive=r"[ \t]++(?:0x[0-9a-f]{4,8} |rel [0-9])|\S.* S[A-Z]+ .*size=|# ",
        comment="//",
        prints_names=True,
    ),
    Dialect(
        "a tool that starts each line with an address",
        row=r"[ \t]*+(?P<address>[0-9][0-9A-Fa-f]{5,15}):?[ \t]++"
        r"(?:(?P<code>[0-9A-Fa-f]{2}(?: ?[0-9A-Fa-f]{2})*+)(?:  |\t|[ \t]*$))?"
        r"[ \t]*+(?P<text>[A-Za-z].*|(?(code)$|(?!)))",
        heading=_PLAIN_HEADING,
        directive=r"[ \t]*+(?:;|#|//)",
    ),
    # Source is in the first of these dialects that it shows a sign of.
    replace(
        BARE_INSTRUCTIONS,
        name="MASM",
        signs=rf"^[ \t]*+(?:{_PROCEDURE}"
        r"|(?i:\.model\s|\.code\s*$|includelib\s|\w+[ \t]+segment\b))",
        comment=";",
        directive=_MASM_DIRECTIVE,
        label=rf"(?P<place>{_NAME}(?=:)|\|[^|]+\|(?=\s*$))(?:::?(?!\w+[:(]))?",
        numbers=_SUFFIXED,
        heading=_PROCEDURE,
        end=_END_OF_PROCEDURE,
        blocks=_MASM_BLOCKS,
        separates="never",
    ),
    replace(
        _GNU,
        name="Go's assembler",
        signs=r"^TEXT[ \t].*\(SB\)",
        comment=r"//|/\*|^\s*\#",
        directive=r"(?:FUNCDATA|PCDATA|PCALIGN|DATA|GLOBL|BYTE|WORD|LONG|QUAD|NO_LOCAL_POINTERS"
        r"|GO_ARGS)\b",
        heading=r"TEXT\s+(?P<name>.+?)(?:<\w*>)?\(SB\)",
    ),
    replace(
        BARE_INSTRUCTIONS,
        name="NASM",
        signs=r"(?i:^[ \t]*+(?:\[?(?:section|segment)[ \t]+\.\w|\[?bits[ \t]+[0-9]"
        r"|(?:global|extern)[ \t]+[\w.]+[ \t]*(?:[,:]|$)|%(?:define|macro|include|if)))",
        comment=";",
        numbers=_SUFFIXED,
        separates="never",
    ),
    replace(
        BARE_INSTRUCTIONS,
        name="PalmTree's pairs",
        signs=r"\A(?=(?:[a-z][^\t\n,;#]*\t[a-z][^\t\n,;#]*(?:\n|\Z))+\Z)"
        rf"(?s:.*?)^\w+ [^\t\n]+\t{COMMON_MNEMONIC}",
        separator="\t",
        separates="always",
    ),
    replace(
        _GNU,
        name="GNU as for x86",
        signs=rf"{_OPERANDS}%(?:[re](?:[abcd]x|[sd]i|[sb]p|ip)|[abcd][lhx]|r[0-9]|[xyz]mm)"
        r"|^[ \t]*+\.(?:intel|att)_syntax",
        # Data sets that keep only objdump's last column have lines of leftover bytes.
        directive=rf"{_GNU_DIRECTIVE}|[0-9a-f]{{2}}(?: [0-9a-f]{{2}})*\s*$",
    ),
    replace(
        BARE_INSTRUCTIONS,
        name="Intel syntax",
        signs=rf"(?i:{_OPERANDS}\b(?:[re](?:[abcd]x|[sd]i|[sb]p|ip)|[xyz]mm[0-9]+)\b)",
        comment=_GNU.comment,
        directive=rf"{BARE_INSTRUCTIONS.directive}|[0-9a-f]{{2}}(?: [0-9a-f]{{2}})*\s*$",
    ),
    replace(
        BARE_INSTRUCTIONS,
        name="6502 or 68000 source",
        signs=rf"(?i:{_OPERANDS}\#[$<>%]\w)",
        comment=r"^\*",
        numbers=((r"(?<=\$)(?<!\w\$)([0-9a-fA-F]{1,16})\b", 16),),
    ),
    replace(
        _GNU,
        name="GNU as for AArch64",
        signs=rf"{_STATEMENT}[a-z][\w.]*+[ \t]++[xw][0-9]+,(?!.*\(x)",
        comment=BARE_INSTRUCTIONS.comment,
    ),
    replace(
        _GNU,
        name="GNU as for ARM",
        signs=rf"(?i:{_STATEMENT}(?:\.(?:syntax|thumb|arm|fpu|eabi_attribute)\b|bx[ \t]+lr"
        r"|(?:push|pop)[ \t]*\{|(?:ldr|str)\w*[ \t]+r[0-9]+,)"
        rf"|{_OPERANDS}(?:\br[0-9]+, ?\#|(?:,[^\n@]*|\br[0-9]+|[ \t])[ \t]@))",
        comment=r"(?<!\S)@|@(?!\S)|//|/\*|^\s*\#|\#\s",
    ),
    replace(
        _GNU,
        name="GNU as for SPARC",
        signs=rf"{_OPERANDS}%[goil][0-7]\b",
        comment=r"!|/\*|^\s*\#",
    ),
    replace(
        _GNU,
        name="GNU as for RISC-V, MIPS or PowerPC",
        signs=rf"{_STATEMENT}(?:(?:l[dwi]|s[dw]|addiu?|mv|move)"
        r"[ \t]++\$?(?:[ast][0-9]+|sp|ra|[0-9]+),|mflr\s|blr[ \t]*$)",
    ),
    BARE_INSTRUCTIONS,
)


def listing_dialect(text: str) -> Dialect | None:
    """Find the disassembler that knows the most of a text's first lines, if any knows enough."""
    start = _start_of(text)
    if not _MAY_HAVE_ROWS.search(start):
        return None
    best, most = None, (False, 0)
    for dialect in DIALECTS:
        if not dialect.row:
            continue
        lines = [line for line in dialect.lines(start) if line.lastgroup != "stray"]
        kinds = {line.lastgroup for line in lines}
        share = len(lines) / max(count_lines(start), 1) if lines else 0
        has_rows = any(line["text"] for line in lines)
        is_titled = "signs" in kinds or (
            "heading" in kinds and (dialect.has_free_text or dialect.needs_title)
        )
        # IDA can print thousands of lines before its first instruction.
        fits = (
            (has_rows or ("signs" in kinds and share >= 0.9))
            if is_titled
            else (has_rows and share >= 0.5 and not dialect.needs_title)
        )
        if fits and (score := (is_titled, len(lines))) > most:
            best, most = dialect, score
    return best


def source_dialect(text: str) -> Dialect:
    """Find the assembler that a source is written for. Bare instructions may show none."""
    start = _start_of(text)
    sources = (dialect for dialect in DIALECTS if not dialect.row)
    shown = (dialect for dialect in sources if re.search(dialect.signs, start, re.MULTILINE))
    dialect = next(shown, BARE_INSTRUCTIONS)
    # People write comments after a semicolon whatever the syntax, and so does Apple's clang.
    is_for_gnu = dialect.separator == ";" and dialect.separates == "always"
    if is_for_gnu and (_SEMICOLON_COMMENT.search(start) or not _ASSEMBLED_BY_GNU.search(start)):
        return _UNSURE[dialect]
    return dialect


_UNSURE = {dialect: replace(dialect, separates="maybe") for dialect in DIALECTS}


def plain_text(text: str) -> str:
    """Remove colour codes, file offsets and an assembler's margin, and end lines in line feeds."""
    text = _DECORATION.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # Web pages lay out listings with these.
    start = text[:_CHARACTERS_FOR_A_MARGIN]
    has_margin = 2 * len(_MARGIN.findall(start)) > count_lines(start) > 2
    return (
        _MARGIN.sub("", text) if has_margin and _MARGIN_WITH_BYTES.search(_start_of(text)) else text
    )


def count_lines(text: str) -> int:
    """Count the lines that are not blank."""
    return sum(1 for line in text.split("\n") if line.strip())


def _start_of(text: str) -> str:
    return text[: text.find("\n", _CHARACTERS_LOOKED_AT) + 1 or None]
