"""Reading source: a compiler's output, code written by hand, and instructions that are typed in."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from tokenloom.domains.assembly.dialects import Dialect
from tokenloom.domains.assembly.functions import Function, Reference
from tokenloom.domains.assembly.imports import function_name, marked_import
from tokenloom.domains.assembly.statements import (
    LONGEST_LINE,
    Line,
    is_beyond_doubt,
    outline,
    read_statement,
    with_prefixes_joined,
    without_padding,
)
from tokenloom.domains.assembly.syntax import (
    CALL,
    COMMON_MNEMONIC,
    CONDITIONAL,
    JUMP,
    LABEL,
    LABEL_END,
    NEXT_TOKEN,
    PREFIX,
)
from tokenloom.domains.domain import Preparation, placeholders

_BREAK = re.compile(f" ?{re.escape(NEXT_TOKEN)} ?")
_DEMANGLED_LABEL = re.compile(r"(?P<name>[^\s#;@/][^;]*[^\s,;]):(?:\s+(?:[#;@]|//).*)?\s*")
_LOCAL_LABEL = re.compile(
    r"\|?[.$].*|@[^@]*|@@.*|[0-9]+[bf]?|(?:loc|locret|LAB)_\w+|L\(\w+\)"
    r"|[Ll](?:BB|loh|tmp|func_begin|func_end|CPI|JTI|exception|F[BE]|C)?[0-9][0-9_]*"
)
_NUMBERED_LABEL = re.compile(r"(?P<name>[0-9]+|@)(?P<way>[bfBF])")
_PREPARED_LABEL = re.compile(LABEL)
_DECLARATION = re.compile(
    r"^[ \t]*+(?:\.globa?l|\.weak|\.def|global|public|PUBLIC|\.type(?=.*func))[ \t]++(.*)",
    re.MULTILINE,
)
_CALL = re.compile(rf"(?:{PREFIX} )*{CALL} ")
_CONDITIONAL = re.compile(rf"{CONDITIONAL} ")
_DOES_NOT_GO_ON = re.compile(
    rf"(?:{PREFIX} )*(?:{JUMP}|ret\w*|br|bx|jr|ud2|hlt)\b(?!\.)|blr$|pop .* pc \}}"
)
# `; add one` is a comment: only a branch or a prefix has a plain word as its one operand.
_PLAIN_INSTRUCTION = re.compile(
    rf"(?:{PREFIX}|{CALL}|{JUMP}|(?!loop){CONDITIONAL}) \S+$|{COMMON_MNEMONIC}$"
)


class Label(NamedTuple):
    """A label, or the heading of a function."""

    name: str
    is_heading: bool = False
    is_prepared: bool = False
    """Whether it is spelled as in prepared text."""


class End(NamedTuple):
    """The line that says where a function ends."""


Part = Line | Label | End


def source_functions(text: str, dialect: Dialect, preparation: Preparation) -> list[Function]:
    r"""Split source into functions. Instructions before the first label make one with no name.

    >>> from tokenloom.domains.assembly.dialects import source_dialect
    >>> text = "f:\n.L1: ret  # done\ntable: .long 1\n"
    >>> (function,) = source_functions(text, source_dialect(text), Preparation())
    >>> function.name, function.lines[0].text
    ('f', 'ret')
    """
    parts = list(source_parts(text, dialect, preparation.special_tokens))
    inner = _inner_labels(parts, text)
    groups: list[tuple[str, list[Line | Label]]] = [("", [])]
    is_bounded = False
    for part in parts:
        if isinstance(part, End):
            groups.append(("", []))
            is_bounded = False
            continue
        if isinstance(part, Label) and (
            part.is_heading
            or not (is_bounded or part.name in inner or _LOCAL_LABEL.fullmatch(part.name))
        ):
            groups.append((part.name, []))
            is_bounded = part.is_heading
        groups[-1][1].append(part)
    defined = {part.name for part in parts if isinstance(part, Label)}
    return [
        _function(name, own, defined, preparation)
        for name, own in groups
        if any(isinstance(part, Line) for part in own)
    ]


def source_parts(
    text: str, dialect: Dialect, special_tokens: tuple[str, ...] = ()
) -> Iterator[Part]:
    """Parse source into labels and instructions, without its comments, macros and directives."""
    macros: set[str] = set()

    def without_block(block: re.Match[str]) -> str:
        macros.update(name.lower() for name in block.group("macro", "defined") if name)
        return block[0] if block.lastgroup in ("inert", "unclosed", "unfinished") else " "

    text = re.sub(dialect.blocks, without_block, text, flags=re.VERBOSE | re.MULTILINE)
    if NEXT_TOKEN in text:
        text = _BREAK.sub("\n", text)
    for line in text.split("\n"):
        if len(line) > LONGEST_LINE:
            if not _pattern(dialect.directive).match(line[:LONGEST_LINE].lstrip()):
                yield read_statement(line)
            continue
        for part in _read_line(line, dialect, special_tokens):
            if macros and isinstance(part, Line) and part.text.partition(" ")[0] in macros:
                yield Line(line, "it is a macro, and macros are not expanded")
            else:
                yield part


# One line


@lru_cache(maxsize=1 << 16)
def _read_line(line: str, dialect: Dialect, special_tokens: tuple[str, ...]) -> tuple[Part, ...]:
    # `mov rax, fs:` is half typed, and no demangled name.
    label = _DEMANGLED_LABEL.fullmatch(line) if ":" in line else None
    if label and re.search(r"[(<]|::| for ", label["name"]) and not re.match(dialect.label, line):
        return (Label(label["name"]),)
    parts: list[Part] = []
    for statement in _statements(with_prefixes_joined(line), dialect, special_tokens):
        parts += _read_statement(statement.strip(), dialect, special_tokens)
    problems = (part.problem for part in parts if isinstance(part, Line))
    if problem := next(filter(None, problems), None):
        return (*(part for part in parts if not isinstance(part, Line)), Line(line, problem))
    return tuple(parts)


def _statements(line: str, dialect: Dialect, special_tokens: tuple[str, ...]) -> list[str]:
    """Split a line into its statements, and leave out its comment."""
    separator = dialect.separator
    if dialect.comment_at(line) is None and separator not in line:
        return [line]
    shape = outline(line, special_tokens)
    statements, start = [], 0
    for piece in [shape] if dialect.separates == "never" else shape.split(separator):
        comment = dialect.comment_at(piece)
        statements.append(line[start : start + len(piece)][:comment])
        start += len(piece) + 1
        # Only after an instruction in a row of objdump's does a comment end at a semicolon.
        if comment is not None and (dialect.separates == "always" or not piece.endswith(">")):
            break
    if dialect.separates != "maybe" or not statements[1:]:
        return statements
    return statements[: 1 + _count_joined(statements[0], statements[1:], special_tokens)]


def _count_joined(first: str, others: Sequence[str], special_tokens: tuple[str, ...]) -> int:
    """Count the pieces after a line's first semicolon that are instructions, and not a comment."""
    if not first.strip():
        return 0
    lines = [read_statement(other, (), special_tokens) for other in others]
    are_sure = [
        is_beyond_doubt(line) or bool(_PLAIN_INSTRUCTION.match(line.text)) for line in lines
    ]
    is_comment = first != first.rstrip()
    if len(others) > 1 and are_sure[0] and 2 * sum(are_sure) > len(others):
        # A whole function on one line, which may end in a comment.
        return len(others) - (
            not are_sure[-1] and others[-2] != others[-2].rstrip() and not is_comment
        )
    return 0 if is_comment else len(list(takewhile(bool, are_sure)))


def _read_statement(code: str, dialect: Dialect, special_tokens: tuple[str, ...]) -> Iterator[Part]:
    is_special = placeholders(special_tokens).match(code) and not code.endswith(">:")
    while not is_special and (label := re.match(dialect.label, code)):
        name = label["place"]
        yield Label(name.strip('<>"'), is_prepared=label[0] == name + LABEL_END)
        code = code[label.end() :].lstrip()
    if not code:
        return
    if not is_special:
        if heading := re.match(dialect.heading, code):
            yield Label(heading["name"], is_heading=True)
            return
        if re.match(dialect.end, code):
            yield End()
            return
        if _pattern(dialect.directive).match(code):
            return
    line = read_statement(code, dialect.numbers, special_tokens)
    if "_" in line.text.partition(" ")[0] and not is_special and not line.problem:
        yield Line(code, "it is a macro, and macros are not expanded")
    elif line.text:
        yield line if line.head else line._replace(symbol=marked_import(code) or "")


@lru_cache
def _pattern(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.IGNORECASE)


# Functions and their labels


def _inner_labels(parts: Sequence[Part], text: str) -> set[str]:
    """Find the labels that are spelled like functions but are only jumped to, such as `loop`."""
    jumped: set[str] = set()
    called: set[str] = set()
    conditional, fallen_into = set(), set()
    previous: Line | None = None
    for part in parts:
        if isinstance(part, Line):
            previous = part
            if part.head:
                (called if _CALL.match(part.head) else jumped).add(part.symbol)
                if _CONDITIONAL.match(part.head):
                    conditional.add(part.symbol)
        elif isinstance(part, Label) and previous and not _DOES_NOT_GO_ON.match(previous.text):
            fallen_into.add(part.name)
    declared = re.findall(r"[\w.$@?]+", " ".join(_DECLARATION.findall(text)))
    first = next((part.name for part in parts[:1] if isinstance(part, Label)), None)
    inner = (conditional | (jumped & fallen_into)) - called - {*declared, first}
    # A compiler gives its inner labels a spelling of their own, so its others are all functions.
    is_compiled = any(re.match(r"\.L|LBB|\$L", symbol) for symbol in jumped)
    return set() if is_compiled else inner


def _function(
    name: str, parts: Sequence[Line | Label], defined: set[str], preparation: Preparation
) -> Function:
    """Make a function of its labels and lines, with a reference for each branch."""
    lines = [part for part in parts if isinstance(part, Line)]
    labels = [part for part in parts if isinstance(part, Label)]
    # Like `ADDR`, the labels of prepared text stay whatever the preparation is.
    has_labels = preparation.labels or any(label.is_prepared for label in labels)
    if not (has_labels or preparation.import_names):
        # Bare instructions are no function, so a nop at their end is meant.
        return Function(name, lines=without_padding(lines) if name else lines)
    goals = {line.symbol for line in lines if line.head}
    is_labelled = has_labels and all(
        label.is_prepared or not (label.name in goals or label.name.isdigit()) for label in labels
    )
    lines, places = [], defaultdict(list)
    for part in parts:
        if isinstance(part, Line):
            stays = is_labelled and _PREPARED_LABEL.fullmatch(part.symbol) and part.head
            lines.append(Line(f"{part.head}{part.symbol}") if stays else part)
        elif is_labelled and part.is_prepared:
            # It may be a part of a function, or several, so its labels keep their numbers.
            lines.append(Line(part.name + LABEL_END))
        else:
            places[part.name].append(len(lines))
    references = [
        _reference(index, line, places, defined) for index, line in enumerate(lines) if line.symbol
    ]
    return Function(name, lines=without_padding(lines) if name else lines, references=references)


def _reference(
    index: int, line: Line, places: dict[str, list[int]], defined: set[str]
) -> Reference:
    """Say where the branch or the load at `index` goes: to a line of its function, or an import."""
    symbol = line.symbol
    if symbol in (".", "$"):
        return Reference(index, index)
    if numbered := _NUMBERED_LABEL.fullmatch(symbol):
        found = places.get(numbered["name"].replace("@", "@@"), [])
        if numbered["way"] in "bB":
            return Reference(index, max((place for place in found if place <= index), default=None))
        return Reference(index, min((place for place in found if place > index), default=None))
    name = function_name(symbol)
    found = places.get(symbol) or places.get(name or "", [])
    if line.head and not found and symbol not in defined and not _CALL.match(line.head):
        # MASM pays no heed to case.
        found = next((at for label, at in places.items() if label.lower() == symbol.lower()), [])
    if line.head and found:
        return Reference(index, found[0] if len(found) == 1 else _in_scope(found, index, places))
    is_import = name and not (name in defined or _LOCAL_LABEL.fullmatch(name))
    return Reference(index, None, name if is_import else None, is_slot=not line.head)


def _in_scope(found: list[int], index: int, places: dict[str, list[int]]) -> int | None:
    """Choose among labels of one name. In NASM, `.again` belongs to the plain label above it."""
    plain = sorted(at for label, own in places.items() if not label.startswith(".") for at in own)
    return next((at for at in found if bisect(plain, at) == bisect(plain, index)), None)
