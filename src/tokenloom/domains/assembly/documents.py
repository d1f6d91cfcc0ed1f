"""From functions to prepared text: decoding, labels, import names and masks.

Every source of assembly ends here, so an option means the same for all of them. A batch of
functions becomes one table with a row for each instruction, and each option rewrites some rows.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import NamedTuple

import polars as pl

from tokenloom.domains.assembly.functions import Function
from tokenloom.domains.assembly.imports import named, with_callees, with_references
from tokenloom.domains.assembly.masking import masked, without_own_addresses
from tokenloom.domains.assembly.statements import unreadable
from tokenloom.domains.assembly.syntax import HOLE, LABEL_END, as_text
from tokenloom.domains.domain import ADDRESS, Document, FileContents, Preparation, Skipped

_BATCH_BYTES = 1 << 18
_BYTES_FOR_A_LINE = 4
_COLUMNS = {
    "function": pl.Int64,
    "address": pl.UInt64,
    "text": pl.String,
    "head": pl.String,
    "target": pl.UInt64,
}
_TEXT, _HEAD = pl.col("text"), pl.col("head")


class FunctionText(NamedTuple):
    """The prepared text of a function, in which a line that is no instruction is a `HOLE`."""

    name: str
    text: str
    problem: str | None = None
    """Why the text is not the whole function."""


def as_documents(
    file: str, functions: Sequence[Function], preparation: Preparation
) -> FileContents:
    """Make a document of each function that can be read, and list the others as skipped."""
    documents, skipped = [], []
    for name, text, problem in prepare_functions(functions, preparation):
        if problem or not text:
            skipped.append(Skipped(f"{file}, {name}", problem or "it holds only padding or data"))
        else:
            documents.append(Document(name, text))
    return FileContents(documents, skipped)


def prepare_functions(
    functions: Sequence[Function], preparation: Preparation
) -> list[FunctionText]:
    """Give each function's prepared text."""
    prepare = partial(_prepare_batch, preparation=preparation)
    batches = list(_batches(functions))
    if len(batches) == 1:
        return prepare(batches[0])
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return list(chain.from_iterable(threads.map(prepare, batches)))


def _batches(functions: Sequence[Function]) -> Iterator[list[Function]]:
    """Group neighbouring functions of one program into batches of about `_BATCH_BYTES`."""
    batch: list[Function] = []
    size = 0
    for function in functions:
        if batch and (size > _BATCH_BYTES or function.image is not batch[0].image):
            yield batch
            batch, size = [], 0
        batch.append(function)
        size += sum(len(block.code) for block in function.blocks)
        size += _BYTES_FOR_A_LINE * len(function.lines)
    if batch:
        yield batch


def _prepare_batch(functions: list[Function], preparation: Preparation) -> list[FunctionText]:
    problems = [
        function.problem
        or next((unreadable(line) for line in function.lines if line.problem), None)
        for function in functions
    ]
    rewrites = preparation.labels or preparation.import_names or preparation.mask_addresses
    if rewrites or any(function.blocks for function in functions):
        decoded, undecodable = _decoded(functions)
        problems = [problem or undecodable.get(index) for index, problem in enumerate(problems)]
        instructions = _rewritten(pl.concat([decoded, _written(functions)]), functions, preparation)
        joined = dict(instructions.group_by("function").agg(_TEXT.str.join("\n") + "\n").rows())
        texts = [joined.get(index, "") for index in range(len(functions))]
    else:
        texts = [
            as_text(HOLE if line.problem else line.text for line in function.lines)
            for function in functions
        ]
    if preparation.mask_addresses or preparation.mask_numbers is not None:
        texts = masked(pl.Series(texts), preparation).to_list()
    return list(map(FunctionText, (function.name for function in functions), texts, problems))


def _decoded(functions: Sequence[Function]) -> tuple[pl.DataFrame, dict[int, str]]:
    """Decode the functions' machine code, and say by its index why a function cannot be."""
    owners = [index for index, function in enumerate(functions) for _ in function.blocks]
    if not owners:
        return pl.DataFrame(schema=_COLUMNS), {}
    # Imported here, so that typed text and listings without bytes do not wait for capstone.
    from tokenloom.domains.assembly.disassemble import decode

    instructions, problems = decode([block for function in functions for block in function.blocks])
    owned = instructions.with_columns(function=pl.Series(owners).gather(instructions["block"]))
    next_to_keep = pl.when(~pl.col("is_padding")).then("function").backward_fill()
    first_problems = {
        owner: why for owner, why in zip(owners[::-1], problems[::-1], strict=True) if why
    }
    return owned.filter(next_to_keep == pl.col("function")).select(*_COLUMNS), first_problems


def _written(functions: Sequence[Function]) -> pl.DataFrame:
    """Make the rows of the functions that are given as text."""
    rows = [
        (index, address, HOLE if line.problem else line.text, line.head, None)
        for index, function in enumerate(functions)
        for address, line in zip(
            function.addresses or range(len(function.lines)), function.lines, strict=False
        )
    ]
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def _rewritten(
    instructions: pl.DataFrame, functions: Sequence[Function], preparation: Preparation
) -> pl.DataFrame:
    """Rewrite the targets of branches, and the program's own addresses, as the preparation asks."""
    image = functions[0].image
    targets = []
    if preparation.labels or preparation.import_names:
        instructions = with_references(instructions, functions)
    if preparation.import_names:
        instructions = with_callees(instructions, image)
        targets.append(named(_HEAD, _TEXT, pl.col("callee")))
    if preparation.labels:
        instructions = _with_labels(instructions)
        targets.append(_HEAD + pl.col("goes_to"))
    if preparation.mask_addresses:
        targets.append(_HEAD + ADDRESS)
        if image.sections:
            own = without_own_addresses(instructions["text"], image.sections)
            instructions = instructions.with_columns(text=own)
    text = instructions["text"].clone()
    if targets:
        has_callee = pl.col("callee").is_not_null() if preparation.import_names else False
        branches = instructions.with_row_index("row").filter(_HEAD.is_not_null() | has_callee)
        text.scatter(branches["row"], branches.select(pl.coalesce(*targets, _TEXT)).to_series())
    if preparation.labels:
        rows = instructions["label"].is_not_null().arg_true()
        text.scatter(
            rows, instructions["label"].gather(rows) + f"{LABEL_END}\n" + text.gather(rows)
        )
    return instructions.select("function", text=text)


def _with_labels(instructions: pl.DataFrame) -> pl.DataFrame:
    """Add a `label` to each instruction that its function branches to, and `goes_to` to those."""
    rows = instructions.select("function", "address", "target").with_row_index("row")
    branches = rows.drop_nulls("target").select("row", "function", address="target")
    place = ["function", "address"]
    labels = (
        rows.filter(pl.col("address").is_in(branches["address"].implode()))
        .join(branches, on=place, how="semi", maintain_order="left")
        # A pseudo-instruction shares its address with the next.
        .unique(place, keep="first", maintain_order=True)
        .select("row", *place, number=pl.int_range(pl.len()).over("function"))
    )
    uses = branches.join(labels.drop("row"), on=place, maintain_order="left")

    def in_rows(numbered: pl.DataFrame) -> pl.Series:
        none = pl.repeat(None, len(rows), dtype=pl.Int64, eager=True)
        return "L" + none.scatter(numbered["row"], numbered["number"]).cast(pl.String)

    return instructions.with_columns(label=in_rows(labels), goes_to=in_rows(uses))
