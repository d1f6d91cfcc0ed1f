"""Parsing assembly text: disassemblers' listings, and assembler or compiler source.

Each disassembler has a `Layout` of regular expressions, and `parse_listing` reads them all. Text
that fits no layout is read as source by `source_functions`. `recognises` uses both to say whether a
text is assembly at all.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import NamedTuple

from tokenloom.domains.assembly.functions import STUB_SECTION, unnamed
from tokenloom.domains.assembly.syntax import (
    BRANCH,
    COMMON_MNEMONIC,
    LONGEST_LINE,
    NEXT_TOKEN,
    PREFIX,
    REGISTER,
    SIZE,
    Line,
    read_statement,
    without_comment,
)
from tokenloom.domains.domain import placeholders

# Pieces of the layouts' expressions.
_ADDRESS = r"[0-9a-fA-F]{1,16}"
# These mnemonics are hexadecimal too; only what follows them tells them from bytes.
_GNU_CODE = (
    r"(?:(?!(?:fadd|dc|ad[dc]b|decb)(?:\t|  +\S))"
    r"(?P<code>(?i:[0-9a-f]{2}(?: [0-9a-f]{2})*)|[0-9a-f]{4}(?: [0-9a-f]{4})*|[0-9a-f]{8})(?!\S))?"
)
_TEXT = r"[ \t]*+(?P<text>.*)"
_NUMBERED_LABEL = r"[1-9]:[ \t]+[a-z]{3}"
_JUMP_ARROWS = r"[-+|/\\>X,' \t]*+"
_RELOCATION = r"R_|IMAGE_REL|\w+_RELOC_"
_OBJDUMP_BANNER = (
    r' *+[^\s"][^\n"]*:[ \t]++file format (?P<format>.+)'
    r"| *+Disassembly of section (?P<section>.+):"
)
_RADARE_MARGIN = r"[-─-╿ \t/|\\:,.`=<>]*+"
_IDA_PLACE = r"[\w.]+:[0-9A-F]{4,16}"
_IDA_DATA = r"(?:d[bwdqt]|DC[BWDQ]|align|ALIGN|public|EXPORT|assume|extrn|org|CODE16|CODE32)\b"

# For parsing listings.
_COLOUR = re.compile(r"\x1b(?:\[[0-9;]*[mK])?")
_CHARACTERS_FOR_A_LAYOUT = 1 << 16
_STUB = re.compile(r".*@plt(?:-0x[0-9a-f]+)?")
_LISTED_LOCAL_LABEL = re.compile(r"\$[adtx](?:\..*|rv.*)?|\.L.*")
# `objdump -D` also prints the tables and constants of a file as if they were instructions.
_DATA_SECTION = re.compile(
    r"""
    \. (?: interp | note | gnu | hash | dyn(?:sym|str|amic) | rel[ar]? | got
         | (?:s?ro|[prxiets])?data[12]? | [ts]?bss | eh_frame(?:_hdr)? | gcc_except_table
         | (?:preinit|init|fini)_array | comment | (?:gnu_)?debug\w* | ARM | rsrc | reloc
         | tm_clone_table )
    (?: [.$] (?!linkonce\.t) .* )?
    """,
    re.VERBOSE,
)

# For parsing source.
_COMMENT_OR_MACRO = re.compile(
    r"""
      (?P<inert> (?:^[ \t]*+\#|[\#@][ \t]|;|//).* | "[^"\n]*+" )  # These may hold a lone /*.
    | /\* (?s:.*?) (?:\*/|(?P<unclosed>\Z))
    | ^[ \t]*+ [.%]macro\s (?s:.*?) (?:[.%]endm.*|(?P<unfinished>\Z))
    """,
    re.VERBOSE | re.MULTILINE,
)
_BREAK = re.compile(f" ?{re.escape(NEXT_TOKEN)} ?")
# A semicolon that touches one instruction and precedes another separates them, as in GNU as.
# But `; add one` is a comment: only a branch has a plain word as its one operand.
_SEPARATOR = re.compile(
    rf"(?<=[\w\])])(?<!rep)(?<!lock);(?= ?{COMMON_MNEMONIC}(?: [^ ,;]+(?:,[^;]*)?)?(?:;|$))"
    rf"(?! ?(?!{PREFIX} |(?!loop){BRANCH} )[a-z]+ (?!{REGISTER}$)[a-z]+$)"
)
_LABEL = re.compile(r"\s*+(?P<name>[\w.$@?]++|\"[^\"]+\"):(?!:)")
_DEMANGLED_LABEL = re.compile(r"(?P<name>[^\s#;@/].*[^\s,]):(?:\s+(?:[#;@]|//).*)?\s*")
_PROCEDURE = re.compile(r"(?P<name>\S(?:.*?\S)??)\s++(?:PROC|proc)\b")
_LOCAL_LABEL = re.compile(
    r"[.$@].*|[0-9]+|(?:loc|locret|LAB)_\w+"
    r"|[Ll](?:BB|loh|tmp|func_begin|func_end|CPI|JTI|exception|F[BE]|C)?[0-9][0-9_]*"
)
_DIRECTIVE = re.compile(
    r"""
    \s*+
    (?: \.[a-z_0-9] | %[a-z]{2,}\s | \[(?:bits|org|section)\s
      | (?: section | segment | global | public | extern | extrn | bits | default | align | org
          | include | includelib | end | times | d[bwdq] | res[bwdq] ) (?:\s|$)
      | [\w.$@?]++ \s*+ = )
    """,
    re.VERBOSE | re.IGNORECASE,
)
# NASM and MASM put a name first, but in `call times` that is a mnemonic.
_DEFINITION = re.compile(
    rf"\s*+(?!{COMMON_MNEMONIC})[\w.$@?]++\s++(?:equ|d[bwdq]|res[bwdq]|times|segment|ends)(?!\S)"
    r"|\S.*\s(?-i:ENDP)\b|\S+\s+endp\b",
    re.IGNORECASE,
)

# For recognising assembly.
_CHARACTERS_LOOKED_AT = 1 << 13
_LINES_LOOKED_AT = 60
_LISTING_START = re.compile(r"\s*(?:In archive |.*:\s+file format \S|Dump of assembler code )")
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


class ListingRow(NamedTuple):
    """One instruction of a listing."""

    address: int | None
    code: str
    """The instruction's bytes in hexadecimal, as printed. Empty if the listing omits them."""
    text: str


class ListedFunction(NamedTuple):
    """One function of a listing."""

    name: str
    rows: list[ListingRow]
    file_format: str | None


class Listing(NamedTuple):
    """A parsed listing, and the text round it."""

    functions: list[ListedFunction]
    data_sections: list[str]
    """The names of the sections that were taken for data, and left out."""
    above: str
    """The text before the listing's first line."""
    below: str
    """The text after the listing's last line."""


class SourceFunction(NamedTuple):
    """One function of a source, or the instructions before its first label."""

    name: str | None
    lines: list[Line]


class SourceLine(NamedTuple):
    """The label and the instructions on one line of source."""

    label: str | None
    instructions: tuple[Line, ...]


@dataclass(frozen=True)
class Layout:
    """Regular expressions for the lines of one tool's listing. Any other line is noise."""

    name: str
    row: str
    """An instruction, in the groups `address`, `code` and `text`.

    A row with no text holds more bytes of the instruction above it.
    """
    heading: str = "(?!)"
    """The start of a function, whose name is the group `name`."""
    banner: str = "(?!)"
    """A line that shows a listing to be this tool's."""
    furniture: str = "(?!)"
    """Noise that is typical of the tool, and so counts as evidence for this layout."""
    end: str = "(?!)"
    """The end of a function."""
    prints_words: bool = False
    """Whether a group of several bytes is a little-endian number, and not in memory order."""
    needs_title: bool = False
    """Whether a heading or banner is required, because the rows look like any other text."""

    @cached_property
    def lines(self) -> re.Pattern[str]:
        """One expression for every kind of line. A match's `lastgroup` names its kind."""
        kinds = ("heading", "end", "row", "banner", "furniture")
        alternatives = "|".join(f"(?P<{kind}>{getattr(self, kind)})" for kind in kinds)
        return re.compile(f"^(?:{alternatives})", re.MULTILINE)


LAYOUTS = (
    Layout(
        "objdump",
        row=rf"(?!{_NUMBERED_LABEL})[ \t]*+(?P<address>{_ADDRESS}):[ \t]{_JUMP_ARROWS}"
        rf"(?!file format |{_RELOCATION}){_GNU_CODE}{_TEXT}",
        heading=rf"[ \t]*+{_ADDRESS} <(?P<name>.+)>:[ \t]*$",
        banner=_OBJDUMP_BANNER,
        furniture=rf"In archive |[ \t]++(?:\.\.\.|{_ADDRESS}: +R_)",
        prints_words=True,
    ),
    Layout(
        "objdump --no-addresses",
        row=rf"\t(?P<address>)(?![\t.]){_GNU_CODE}{_TEXT}",
        heading=r"<(?P<name>.+)>:[ \t]*$",
        banner=_OBJDUMP_BANNER,
        needs_title=True,
    ),
    Layout(
        "gdb and lldb",
        row=rf"(?:[=-]>)?[ \t]*+0x(?P<address>{_ADDRESS})(?: <.*?>)?:[ \t]++{_GNU_CODE}{_TEXT}",
        heading=r"(?:Dump of assembler code (?:from .*|for function )|[\w.+-]++`)(?P<name>.*):$",
        banner=r"(?P<range>Address range) 0x|End of assembler dump",
        furniture=r"\(gdb\) |[0-9]+\t",
        prints_words=True,
    ),
    Layout(
        "radare2",
        row=rf"{_RADARE_MARGIN}0x(?P<address>{_ADDRESS})  ++"
        r"(?:(?P<code>(?:[0-9a-f]{2})+\.*)(?=  |(?<=\.) ))? *+(?P<text>[a-z.].*)",
        heading=r"[┌╭/] [0-9]+: (?:[^(\n]* )?(?:sym\.|dbg\.)?(?P<name>[^\s(]+) ?\(",
        furniture=rf"{_RADARE_MARGIN};|\.\.$|\[0x{_ADDRESS}\]>",
    ),
    Layout(
        "ndisasm",
        row=r"(?:(?P<address>[0-9A-F]{8})  | {9}-)(?P<code>(?:[0-9A-F]{2})+)(?=  | ?$)" + _TEXT,
    ),
    Layout(
        "IDA",
        row=rf"[\w.]+:(?P<address>[0-9A-F]{{4,16}})"
        r"(?: (?P<code>[0-9A-F]{2}(?: [0-9A-F]{2})*+(?:\+|…|\.\.\.)?)(?!\S))?"
        rf"(?:(?:[ ]{{2,}}+|[ ]*\t[ \t]*+)(?!{_IDA_DATA}|\S+[ \t]+(?:=|{_IDA_DATA}))"
        r"(?P<text>[A-Za-z][\w.]*(?:[ \t].*)?)|(?(code)[ \t]*|(?!)))$",
        heading=rf"{_IDA_PLACE}[ \t]++(?P<name>\S+)[ \t]++proc\b",
        end=rf"{_IDA_PLACE}[ \t]++(?:\S+[ \t]++endp\b|; End of function|; =+ S U B R)",
        banner=rf"{_IDA_PLACE} ++; .*(?:Interactive Disassembler|Segment type:)",
        furniture=_IDA_PLACE,
    ),
    Layout(
        "Ghidra",
        row=r"[ \t]*+(?:(?:[\w.]+:)?(?P<address>[0-9a-f]{8,16}) )?"
        r"(?P<code>[0-9a-f]{2}(?: [0-9a-f]{2})*+(?: ?\.\.\.)?)"
        r"(?(address)  ++(?P<text>[A-Za-z?].*)|[ \t]*$)",
        heading=r"[ \t]*+\* ++(?:THUNK )?FUNCTION +\*\n(?:[ \t]*+\*.*\n){1,200}+"
        r"[ \t]*+(?:[^(\n]* )?\**(?P<name>[^\s(]+)\(",
        furniture=r"[ \t]*+(?:\*{9}|LAB_|undefined|.*(?:XREF\[|Stack\[|<RETURN>))",
    ),
    Layout(
        "any other tool that starts each line with an address",
        row=r"[ \t]*+(?P<address>[0-9][0-9A-Fa-f]{5,15}):?[ \t]++"
        r"(?:(?P<code>[0-9A-Fa-f]{2}(?: ?[0-9A-Fa-f]{2})*+)(?:  |\t|[ \t]*$))?"
        r"[ \t]*+(?P<text>[A-Za-z].*|(?(code)$|(?!)))",
    ),
)


# Disassemblers' listings


def layout_of(text: str) -> Layout | None:
    """Find the first layout that the start of the text clearly matches, if any."""
    start = text[: text.find("\n", _CHARACTERS_FOR_A_LAYOUT) + 1 or None]
    total = count_lines(start)
    for layout in LAYOUTS:
        lines = list(layout.lines.finditer(start))
        kinds = {line.lastgroup for line in lines}
        has_rows = any(line["text"] for line in lines)
        is_titled = "heading" in kinds or "banner" in kinds
        # IDA can print thousands of lines before its first instruction.
        if is_titled and (has_rows or len(lines) >= 0.9 * total):
            return layout
        if has_rows and len(lines) >= total / 2 and not layout.needs_title:
            return layout
    return None


def parse_listing(text: str, layout: Layout) -> Listing:
    """Split a listing into functions, leaving out the stubs that jump into other libraries.

    `layout` must be the one that `layout_of` gives for this text.
    """
    functions: list[ListedFunction] = []
    data_sections = []
    rows: list[ListingRow] | None = None
    name = file_format = None
    is_left_out, ranges = False, 0
    lines = layout.lines.finditer(text)
    first = line = next(lines)
    for line in chain([first], lines):
        if line.lastgroup == "row":
            address, code, printed = line.group("address", "code", "text")
            if not printed:
                if rows and code:
                    rows[-1] = rows[-1]._replace(code=f"{rows[-1].code} {code}")
                continue
            row = ListingRow(int(address, 16) if address else None, code or "", printed)
            if rows is None:
                rows = []
                if not is_left_out and not _STUB.fullmatch(name or ""):
                    functions.append(
                        ListedFunction(name or unnamed(row.address or 0), rows, file_format)
                    )
            rows.append(row)
            continue
        found = line.groupdict()
        if found["heading"] and not _LISTED_LOCAL_LABEL.fullmatch(found["name"] or ""):
            name, rows, ranges = found["name"], None, 0
        elif found["end"]:
            name, rows = None, None
        elif found.get("format"):
            file_format, is_left_out = found["format"].strip(), False
        elif found.get("section"):
            name, rows = None, None
            is_left_out = bool(STUB_SECTION.fullmatch(found["section"]))
            if file_format != "binary" and _DATA_SECTION.fullmatch(found["section"]):
                data_sections.append(found["section"])
                is_left_out = True
        elif found.get("range"):
            ranges += 1
            if ranges == 2:
                name, rows = f"{name}.cold", None
    below = text[line.end() :].partition("\n")[2]
    return Listing(functions, data_sections, text[: first.start()], below)


def plain_text(text: str) -> str:
    """Remove a terminal's colour codes, and turn every line end into a line feed."""
    return _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def count_lines(text: str) -> int:
    """Count the lines that are not blank."""
    return sum(1 for line in text.split("\n") if line.strip())


# Assembler and compiler source


def source_functions(text: str, special_tokens: tuple[str, ...]) -> list[SourceFunction]:
    r"""Split source into functions: one at each non-local label with instructions after it.

    >>> source_functions("f:\n.L1: ret  # done\ntable: .long 1\n", ())
    [SourceFunction(name='f', lines=[Line(text='ret', problem=None)])]
    """
    functions = [SourceFunction(None, [])]
    for label, instructions in source_lines(text, special_tokens):
        if label and not _LOCAL_LABEL.fullmatch(label):
            functions.append(SourceFunction(label, []))
        functions[-1].lines.extend(instructions)
    return [function for function in functions if function.lines]


def source_lines(text: str, special_tokens: tuple[str, ...] = ()) -> Iterator[SourceLine]:
    """Parse source line by line, without its comments, macro definitions and directives."""
    if "/*" in text or "macro" in text:
        text = _COMMENT_OR_MACRO.sub(lambda block: block[0] if block.lastgroup else " ", text)
    if NEXT_TOKEN in text:
        text = _BREAK.sub("\n", text)
    for line in text.split("\n"):
        if len(line) <= LONGEST_LINE:
            yield _read_line(line, special_tokens)
        elif not _DIRECTIVE.match(line[:LONGEST_LINE]):
            yield SourceLine(None, (read_statement(line),))


@lru_cache(maxsize=1 << 16)
def _read_line(line: str, special_tokens: tuple[str, ...]) -> SourceLine:
    name, code = None, line
    if not placeholders(special_tokens).match(line.lstrip()):
        if label := _LABEL.match(line):
            name, code = label["name"], line[label.end() :]
        elif label := _demangled_label(line) or _procedure(line):
            return SourceLine(label["name"], ())
        if _DIRECTIVE.match(code) or _DEFINITION.match(code):
            return SourceLine(name, ())
    statements = _SEPARATOR.split(code) if ";" in code and without_comment(code) else [code]
    lines = [read_statement(statement, special_tokens) for statement in statements]
    if problem := next((read.problem for read in lines if read.problem), None):
        return SourceLine(None, (Line(line, problem),))
    return SourceLine(name, tuple(read for read in lines if read.text))


def _demangled_label(line: str) -> re.Match[str] | None:
    """Match a label that is a demangled name, such as `sum(int, int):`."""
    label = _DEMANGLED_LABEL.fullmatch(line)
    # `mov rax, fs:` is half typed, and `ret ; see:` has a comment.
    is_name = label and re.search(r"[(<]|::| for ", label["name"]) and ";" not in label["name"]
    return label if is_name else None


def _procedure(line: str) -> re.Match[str] | None:
    """Match the start of a procedure in MASM's or IDA's syntax, such as `main PROC`."""
    code = line.partition(";")[0]
    return _PROCEDURE.match(code) if " PROC" in code or re.match(r"\S+\s+proc n", code) else None


# Telling assembly from other text


def recognises(text: str) -> bool:
    r"""Say whether a text is the start of a listing, or a few instructions.

    >>> recognises("push rbp\nmov rbp, rsp\n"), recognises("Push the door, then move on.")
    (True, False)
    """
    start = plain_text(text[:_CHARACTERS_LOOKED_AT])
    starts_as_listing, total = bool(_LISTING_START.match(start)), count_lines(start)
    # Trying every layout on every page of prose would be most of the time spent on reading it.
    may_be_listing = (
        starts_as_listing or 2 * len(_NUMBERED_OR_INDENTED.findall(f"\n{start}")) > total
    )
    if not (may_be_listing and (layout := layout_of(start))):
        return _is_source(start)
    lines = list(layout.lines.finditer(start))
    rows = [line["text"] for line in lines if line.lastgroup == "row" and line["text"]]
    return starts_as_listing or (
        len(lines) > 0.7 * total and (not rows or _is_source("\n".join(rows)))
    )


def is_instruction(line: Line) -> bool:
    """Say whether a line, half typed or not, is more likely an instruction than anything else."""
    return bool(_COMMON_MNEMONIC.match(line.text.strip().lower())) or _is_beyond_doubt(line, 1)


def _is_source(text: str) -> bool:
    """Say whether enough of a text's first lines are instructions for it to be source."""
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


def _is_beyond_doubt(line: Line, least_registers: int = 2) -> bool:
    """Say whether a line is surely an instruction, by its mnemonic and its registers."""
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
