"""How each disassembler lays out its listing, and the one reader that they share."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from tokenloom.domains.assembly.functions import STUB_SECTION, unnamed


@dataclass(frozen=True)
class Layout:
    """Expressions for the lines of one tool's listing. Any other line is noise."""

    name: str
    row: str
    """An instruction, in the groups `address`, `code` and `text`. With no text, more bytes."""
    heading: str = "(?!)"
    """The start of a function, whose name is the group `name`."""
    banner: str = "(?!)"
    """A line that shows a listing to be this tool's."""
    furniture: str = "(?!)"
    """Noise that is typical of the tool."""
    end: str = "(?!)"
    """The end of a function."""
    prints_words: bool = False
    """Whether a group of several bytes is a little-endian number, and not in memory order."""
    needs_title: bool = False
    """Whether its rows look like those of any other text."""

    @cached_property
    def lines(self) -> re.Pattern[str]:
        kinds = ("heading", "end", "row", "banner", "furniture")
        choices = "|".join(f"(?P<{kind}>{getattr(self, kind)})" for kind in kinds)
        return re.compile(f"^(?:{choices})", re.MULTILINE)


class Row(NamedTuple):
    address: int | None
    code: str
    """The bytes as they are printed. Empty if they are not."""
    text: str


class Listed(NamedTuple):
    """One function of a listing."""

    name: str
    rows: list[Row]
    file_format: str | None


class Listing(NamedTuple):
    functions: list[Listed]
    data_sections: list[str]
    """The names of the sections that were taken for data, and left out."""
    above: str
    """The text before its first line."""
    below: str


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
_COLOUR = re.compile(r"\x1b(?:\[[0-9;]*[mK])?")
_SHOWS_ITSELF_IN = 1 << 16
_STUB = re.compile(r".*@plt(?:-0x[0-9a-f]+)?")
_LOCAL_LABEL = re.compile(r"\$[adtx](?:\..*|rv.*)?|\.L.*")


def plain_text(text: str) -> str:
    """Without a terminal's colours, and with line feeds for line ends."""
    return _COLOUR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def layout_of(text: str) -> Layout | None:
    """The first layout that the start of the text shows beyond doubt."""
    start = text[: text.find("\n", _SHOWS_ITSELF_IN) + 1 or None]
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


def count_lines(text: str) -> int:
    return sum(1 for line in text.split("\n") if line.strip())


def parse_listing(text: str, layout: Layout) -> Listing:
    """The stubs that jump into other libraries are left out. `layout_of` must give the layout."""
    functions: list[Listed] = []
    data_sections = []
    rows: list[Row] | None = None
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
            row = Row(int(address, 16) if address else None, code or "", printed)
            if rows is None:
                rows = []
                if not is_left_out and not _STUB.fullmatch(name or ""):
                    functions.append(Listed(name or unnamed(row.address or 0), rows, file_format))
            rows.append(row)
            continue
        found = line.groupdict()
        if found["heading"] and not _LOCAL_LABEL.fullmatch(found["name"] or ""):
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
