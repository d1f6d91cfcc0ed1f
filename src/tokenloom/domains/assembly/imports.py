"""Finding the imported function that a call or a jump goes to.

A program reaches an import through a *slot*, in the GOT or the IAT, into which the loader writes
the function's address. It reads the slot itself, or calls a *stub* that does. An object file has a
relocation on the call instead, and a listing prints a name.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

import polars as pl

from tokenloom.domains.assembly.functions import CodeBlock, Function, Image, Reference
from tokenloom.domains.assembly.syntax import INDIRECT, PREFIX, TRANSFER, canonical

# Kinds of relocation, by the names that both LIEF and objdump give them.
_TO_A_SLOT = re.compile(r"GOTPCREL|GOT32|GOT_LO12|GOT_LOAD|(?:^|_)GOT$")
_OF_A_BRANCH = re.compile(
    r"CALL|JUMP|JAL|BRANCH|CONDBR|TSTBR|PLT|_PC(?:16|24|32)|REL[12]4|_26$|DISP32|(?:64|386)_REL32"
)
_IMPORT_PREFIX = "__imp_"

MADE_UP_NAME = r"(?:j_|thunk_)?(?:sub|nullsub|loc|locret|def|off|unk|[dq]word|FUN|LAB|DAT|fcn)[_.]"
"""The start of a name that a disassembler makes of an address."""

_SYMBOL = r"[\w.$?@]+"
_MARKS = re.compile(
    rf"""
      < (?!\*ABS) (.+?) @ (?: plt (?:\+0x4)? | got\.plt | got\[plt\] ) > \s*$  # objdump and gdb
    | \#\ [0-9a-f]*\ ?< ([^@]+) @ [A-Z][\w.]* > \s*$                       # A slot, by objdump.
    | (?: \b{_IMPORT_PREFIX} | stub\ for:\ | sym\.imp\. (?:\w+\.dll_)? | \breloc\.
        | <EXTERNAL>:: | \.DLL:: | :got_lo12:
        | \b(?:ds:|cs:(?=[A-Z])) (?=[A-Za-z_]\w*\s*(?:;|$)) (?!{MADE_UP_NAME}) ) ({_SYMBOL})
    | (?<![\w.$]) ([\w.$]+) @GOT (?:PCREL|PAGEOFF)? \b
    """,
    re.VERBOSE,
)
_DECORATION = re.compile(
    r"@PLT(?:\+32768)?$|\((?:PLT|SB)\)$|\s+wrt\s+\.\.plt$|^\"|\"$", re.IGNORECASE
)
_NAME = re.compile(rf"(?!{MADE_UP_NAME}[0-9A-Fa-f]+$)(?:[A-Za-z_?@·][^\s+]*|[A-Za-z_].*[(<].*)")
_BETWEEN_WORDS = re.compile(r"[\s,;#]+")

_X86_SLOT = rf"^(?:{PREFIX} )*(?:call|jmp) [dq]word \[ (?:rel )?([0-9]+) \]$"
_TRANSFER = re.compile(rf"{TRANSFER}\b|ret")
_INDIRECT = re.compile(INDIRECT)
_IDLE_IN_A_STUB = re.compile(r"endbr|bti|hint|nop|autia|add x16 x16 ")
_STUB_BYTES = 24
_FROM_THUMB_TO_ARM = b"\x78\x47"
_LINES_BEFORE_A_CALL = 12

_Step = tuple[int, str, str | None]
"""An instruction's address and text, and the import whose slot a reference says that it loads."""


# What files say


def relocated(
    kind: str, address: int, symbol: str, is_import: bool, target: int | None
) -> Reference | None:
    """Describe a relocation, if it is of a kind that says where a branch goes.

    `target` is the symbol's address, if that is in the same section.
    """
    is_slot = symbol.startswith(_IMPORT_PREFIX) or bool(_TO_A_SLOT.search(kind))
    if not is_slot and not _OF_A_BRANCH.search(kind):
        return None
    # On RISC-V the relocation is on the `auipc` before the jump.
    address += 4 * ("RISCV_CALL" in kind)
    name = symbol.removeprefix(_IMPORT_PREFIX) if is_import else None
    return Reference(address, None if is_slot else target, name, is_slot)


def marked_import(printed: str) -> str | None:
    """Find the name that a tool or a compiler marks as an import in the text of an instruction.

    >>> marked_import("call 1030 <puts@plt>"), marked_import("call QWORD PTR __imp_Sleep")
    ('puts', 'Sleep')
    """
    marked = _MARKS.search(printed)
    return next(filter(None, marked.groups())) if marked else None


def function_name(symbol: str) -> str | None:
    """Give the name in a branch's target, or `None` if that is a number or an expression.

    >>> function_name("puts@PLT"), function_name("main+8"), function_name("puts @ plt")
    ('puts', None, None)
    """
    name = _DECORATION.sub("", symbol)
    is_spaced_out = " " in name and name == canonical(name)
    return name if _NAME.fullmatch(name) and not is_spaced_out else None


# Following references, slots and stubs


def with_references(instructions: pl.DataFrame, functions: Sequence[Function]) -> pl.DataFrame:
    """Put each reference's `target` on its instruction, and add the columns `callee` and `loaded`.

    They name the import that an instruction goes to, and the one whose slot it loads.
    """
    schema = {
        "function": pl.Int64,
        "address": pl.UInt64,
        "stated": pl.UInt64,
        "name": pl.String,
        "is_slot": pl.Boolean,
    }
    rows = [
        (index, *each) for index, function in enumerate(functions) for each in function.references
    ]
    if not rows:
        return instructions.with_columns(
            callee=pl.lit(None, pl.String), loaded=pl.lit(None, pl.String)
        )
    numbered = instructions.with_row_index("row")
    references = (
        pl.DataFrame(rows, schema, orient="row")
        .sort("address", maintain_order=True)
        .join_asof(
            numbered.select("function", "address", "row").sort("address"),
            on="address",
            by="function",
            check_sortedness=False,
        )
        .unique("row", keep="last")
        .drop("function", "address")
    )
    text, is_slot = pl.col("text"), pl.col("is_slot")
    # A plain relocation on `call [ ... ]` names a variable that holds some function's address.
    is_named = text.str.contains(rf"^{TRANSFER}\b") & (
        is_slot | pl.col("head").is_not_null() | ~text.str.contains(r"[\[*]")
    )
    return numbered.join(references, on="row", how="left", maintain_order="left").select(
        *instructions.drop("target").columns,
        target=pl.when(is_slot.is_null() | pl.col("head").is_null())
        .then("target")
        .otherwise("stated"),
        callee=pl.when(is_named).then("name"),
        loaded=pl.when(is_slot).then("name"),
    )


def with_callees(instructions: pl.DataFrame, image: Image) -> pl.DataFrame:
    """Fill in `callee` for the instructions that reach an import through a slot or a stub."""
    if not (image.slots or image.stubs or instructions["loaded"].count()):
        return instructions
    reached = _reached_through_registers(instructions, image)
    addresses = {row: found for row, found in reached.items() if isinstance(found, int)}
    targets = instructions["target"].drop_nulls().unique()
    near = [
        targets.filter(targets.is_between(at, at + len(code))) for at, code, _ in image.stub_code
    ]
    stubs = _stubs_at(set(addresses.values()).union(*near), image)
    names = {
        row: stubs.get(found) if isinstance(found, int) else found for row, found in reached.items()
    }
    # The other lines are null here, which costs the search nothing.
    reads_memory = pl.when(
        pl.col("text").str.contains_any(["call ", "jmp "]) & pl.col("head").is_null()
    )
    slot = reads_memory.then("text").str.extract(_X86_SLOT).cast(pl.UInt64, strict=False)
    found = [(pl.col("target"), stubs), (slot, image.slots), (pl.int_range(pl.len()), names)]
    callees = [
        key.replace_strict(dict(table), default=None, return_dtype=pl.String)
        for key, table in found
        if table
    ]
    return instructions.with_columns(callee=pl.coalesce("callee", *callees))


def named(head: pl.Expr, text: pl.Expr, callee: pl.Expr) -> pl.Expr:
    """Build the expression for an instruction with the name of its callee as its operand."""
    mnemonic = pl.when(callee.is_not_null()).then(text).str.replace("^jalr zero ", "jr ")
    # A demangled name has spaces and commas, but must stay one word.
    word = callee.str.replace_all(_BETWEEN_WORDS.pattern, "_")
    return pl.coalesce(head, mnemonic.str.extract(rf"^((?:{PREFIX} )*\S+ )")) + word


def _stubs_at(addresses: Iterable[int], image: Image) -> dict[int, str]:
    """Name the import that the stub at each address goes to, where there is one."""
    from tokenloom.domains.assembly.disassemble import decode  # Loads capstone.

    starts, blocks = [], []
    for address in addresses:
        for start, code, architecture in image.stub_code:
            if 0 <= (offset := address - start) < len(code):
                offset += 4 * (
                    architecture.family == "ARM" and code.startswith(_FROM_THUMB_TO_ARM, offset)
                )
                starts.append(address)
                blocks.append(
                    CodeBlock(start + offset, code[offset : offset + _STUB_BYTES], architecture)
                )
    stubs = dict(image.stubs)
    if blocks:
        rows = decode(blocks).instructions.select("block", "address", "text").iter_rows()
        for block, own in groupby(rows, key=lambda row: row[0]):
            name = _destination(
                ((address, text, None) for _, address, text in own), image, is_stub=True
            )
            if isinstance(name, str):
                stubs[starts[block]] = name
    return stubs


def _reached_through_registers(instructions: pl.DataFrame, image: Image) -> dict[int, int | str]:
    """Find where the jumps through a register go, from the straight run of code before each."""
    rows = instructions["text"].str.contains(f"^{INDIRECT} ").arg_true().to_list()
    if not rows:
        return {}
    steps = instructions.select("address", "text", "loaded").rows()
    functions = instructions["function"].to_list()
    entries = set(instructions.select("function", "target").drop_nulls().iter_rows())
    reached = {}
    for row in rows:
        first = row
        while (
            first > max(row - _LINES_BEFORE_A_CALL, 0)
            and functions[first - 1] == functions[row]
            and (functions[row], steps[first][0]) not in entries
            and not _TRANSFER.match(steps[first - 1][1])
        ):
            first -= 1
        if found := _destination(steps[first : row + 1], image, is_stub=False):
            reached[row] = found
    return reached


def _destination(steps: Iterable[_Step], image: Image, *, is_stub: bool) -> int | str | None:
    """Follow the few instructions that build an address, up to the first jump.

    The result is the import or the address that the jump goes to, or `None` if that is unknown.
    A stub does nothing else, so any other instruction rules it out.
    """
    values: dict[str, int | str | None] = {"ebx": image.got}

    def total(base: str, offset: str) -> int | None:
        known = values.get(base)
        return (
            known + int(offset) if isinstance(known, int) and offset.lstrip("-").isdigit() else None
        )

    def slot(base: str, offset: str) -> str | None:
        return image.slots.get(total(base, offset) or -1)

    for address, text, loaded in steps:
        values["pc"] = address + 8
        match text.removeprefix("bnd ").split(" "):
            case ["jmp", _, "[", "rel", place, "]"] | ["jmp", _, "[", place, "]"] if (
                place.isdigit()
            ):
                return image.slots.get(int(place))
            case ["jmp", "dword", "[", "ebx", "+" | "-" as sign, offset, "]"]:
                return slot("ebx", sign.strip("+") + offset)
            case ["adrp", register, page] if page.isdigit():
                values[register] = int(page)
            case ["auipc", register, upper] if upper.isdigit():
                values[register] = address + ((int(upper) ^ 0x80000) - 0x80000 << 12)
            case ["add", "ip", base, amount] if is_stub:
                values["ip"] = total(base, amount)
            case ["add", "ip", base, amount, turn] if is_stub and (amount + turn).isdigit():
                values["ip"] = total(base, str(int(amount) * 0x100000001 >> int(turn) & 0xFFFFFFFF))
            case ["ldr", register, "[", base, offset, *_] | [
                "ld" | "lw",
                register,
                offset,
                "(",
                base,
                ")",
            ]:
                values[register] = loaded or slot(base, "0" if offset == "]" else offset)
                if register == "pc":
                    return values["pc"]
            case ["jalr", _, register, offset] if offset != "0":
                return total(register, offset)
            case ["jalr", _, register, _]:
                return values.get(register)
            case [mnemonic, register, *_] if _INDIRECT.fullmatch(mnemonic):
                return values.get(register)
            case _ if is_stub and _IDLE_IN_A_STUB.match(text):
                pass
            case _ if is_stub:
                return None
            case words:
                for word in words:
                    values.pop(word, None)
                    values.pop(f"x{word[1:]}", None)  # w8 is a half of x8.
    return None
