"""How each disassembler lays out its listing, and the one reader that they share."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tokenloom.domains.assembly.functions import unnamed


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


_ADDRESS = r"[0-9a-f]{1,16}"
# These mnemonics are hexadecimal too; only what follows them tells them from bytes.
_GNU_CODE = (
    r"(?:(?!(?:fadd|dc|ad[dc]b|decb)(?:\t|  +\S))"
    r"(?P<code>[0-9a-f]{2}(?: [0-9a-f]{2})*|[0-9a-f]{4}(?: [0-9a-f]{4})*|[0-9a-f]{8})(?!\S))?"
)
_TEXT = r"[ \t]*+(?P<text>.*)"
_RADARE_MARGIN = r"[-─-╿ \t/|\\:,.`=<>]*+"
_IDA_PLACE = r"[\w.]+:[0-9A-F]{4,16}"
_IDA_DATA = r"(?:d[bwdqt]|DC[BWDQ]|align|ALIGN|public|EXPORT|assume|extrn|org|CODE16|CODE32)\b"

LAYOUTS = (
    Layout(
        "objdump",
        row=rf"[ \t]*+(?P<address>{_ADDRESS}):[ \t][-+|/\\>X \t]*+(?!R_|IMAGE_REL|\w+_RELOC_)"
        + _GNU_CODE
        + _TEXT,
        heading=rf"[ \t]*+{_ADDRESS} <(?P<name>.+)>:[ \t]*$",
        banner=r".*:[ \t]++file format (?P<format>.+)|Disassembly of section (?P<section>.+):",
        furniture=rf"In archive |[ \t]++(?:\.\.\.|{_ADDRESS}: +R_)",
        prints_words=True,
    ),
    Layout(
        "objdump --no-addresses",
        row=rf"\t(?P<address>)(?![\t.]){_GNU_CODE}{_TEXT}",
        heading=r"<(?P<name>.+)>:[ \t]*$",
        banner=r".*:[ \t]++file format (?P<format>.+)|Disassembly of section (?P<section>.+):",
    ),
    Layout(
        "gdb",
        row=rf"(?:=>)?[ \t]*+0x(?P<address>{_ADDRESS})(?: <.*?>)?:[ \t]++{_GNU_CODE}{_TEXT}",
        heading=r"Dump of assembler code (?:for function (?P<name>.+)|from .*):",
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
        row=r"(?:(?P<address>[0-9A-F]{8})  | {9}-)(?P<code>(?:[0-9A-F]{2})+)(?!\S)" + _TEXT,
    ),
    Layout(
        "IDA",
        row=rf"[\w.]+:(?P<address>[0-9A-F]{{4,16}})"
        r"(?: (?P<code>[0-9A-F]{2}(?: [0-9A-F]{2})*+(?:\+|…|\.\.\.)?)(?!\S))?"
        rf"(?:(?:[ ]{{2,}}+|[ ]*\t[ \t]*+)(?!{_IDA_DATA}|\S+[ \t]+(?:=|{_IDA_DATA}))"
        r"(?P<text>[A-Za-z][\w.]*(?:[ \t].*)?)|(?(code)[ \t]*|(?!)))$",
        heading=rf"{_IDA_PLACE}[ \t]++(?P<name>\S+)[ \t]++proc\b",
        end=rf"{_IDA_PLACE}[ \t]++(?:\S+[ \t]++endp\b|; End of function)",
        furniture=_IDA_PLACE,
    ),
    Layout(
        "Ghidra",
        row=r"[ \t]*+(?:(?:[\w.]+:)?(?P<address>[0-9a-f]{8,16}) )?"
        r"(?P<code>[0-9a-f]{2}(?: [0-9a-f]{2})*+(?: ?\.\.\.)?)"
        r"(?(address)  ++(?P<text>[A-Za-z?].*)|[ \t]*$)",
        heading=r"[ \t]*+\* ++(?:THUNK )?FUNCTION +\*\n(?:[ \t]*+\*.*\n)++"
        r"[ \t]*+(?:[^(\n]* )?\**(?P<name>[^\s(]+)\(",
        furniture=r"[ \t]*+(?:\*{9}|LAB_|undefined|.*(?:XREF\[|Stack\[|<RETURN>))",
    ),
)

_STUB_SECTION = re.compile(r"\.i?plt(?:\..*)?|(?:__TEXT,)?__(?:auth_)?stub.*")
_STUB = re.compile(r".*@plt(?:-0x[0-9a-f]+)?")
_LOCAL_LABEL = re.compile(r"\$[adtx](?:\..*|rv.*)?|\.L.*")


def layout_of(text: str) -> Layout | None:
    """The layout that explains most of the text, if it shows itself beyond doubt."""
    best, most = None, 0.0
    for layout in LAYOUTS:
        kinds = [line.lastgroup for line in layout.lines.finditer(text)]
        share = len(kinds) / max(count_lines(text), 1)
        is_titled = "heading" in kinds or "banner" in kinds
        # Without addresses, a row is any indented line.
        is_plain = share > 0.5 and not layout.name.endswith("--no-addresses")
        if "row" in kinds and (is_titled or is_plain) and share > most:
            best, most = layout, share
    return best


def count_lines(text: str) -> int:
    return sum(1 for line in text.split("\n") if line.strip())


def listed_functions(text: str, layout: Layout) -> list[Listed]:
    """The functions of a listing, without the stubs that only jump into other libraries."""
    functions: list[Listed] = []
    rows: list[Row] | None = None
    name = file_format = None
    in_stubs, ranges = False, 0
    for line in layout.lines.finditer(text):
        if line.lastgroup == "row":
            address, code, printed = line.group("address", "code", "text")
            if not printed:
                if rows and code:
                    rows[-1] = rows[-1]._replace(code=f"{rows[-1].code} {code}")
                continue
            row = Row(int(address, 16) if address else None, code or "", printed)
            if rows is None:
                rows = []
                if not in_stubs and not _STUB.fullmatch(name or ""):
                    functions.append(Listed(name or unnamed(row.address or 0), rows, file_format))
            rows.append(row)
            continue
        found = line.groupdict()
        if found["heading"] and not _LOCAL_LABEL.fullmatch(found["name"] or ""):
            name, rows, ranges = found["name"], None, 0
        elif found["end"]:
            name, rows = None, None
        elif found.get("format"):
            file_format, in_stubs = found["format"].strip(), False
        elif found.get("section"):
            name, rows = None, None
            in_stubs = bool(_STUB_SECTION.fullmatch(found["section"]))
        elif found.get("range"):
            ranges += 1
            if ranges == 2:
                name, rows = f"{name}.cold", None
    return functions
