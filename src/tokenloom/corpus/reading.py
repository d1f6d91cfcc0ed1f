"""`read_corpus`: whatever a user has, as one corpus."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from tokenloom.atomic import AnyPath
from tokenloom.corpus.corpus import Corpus
from tokenloom.corpus.executors import map_in_order
from tokenloom.corpus.files.choices import Choices
from tokenloom.corpus.files.contents import read_files
from tokenloom.corpus.files.decoding import check_encoding
from tokenloom.corpus.files.finding import File, find_files, printable
from tokenloom.corpus.files.mixing import one_domain, require_the_same_columns, without_paperwork
from tokenloom.corpus.files.parts import Part, held
from tokenloom.corpus.files.rows import NESTED, Row, in_frames
from tokenloom.corpus.files.tables import read_frames
from tokenloom.corpus.samples import sample_named
from tokenloom.corpus.shard import SHARD_BYTES
from tokenloom.domains import TEXT, domain_named
from tokenloom.domains.domain import Preparation, Skipped
from tokenloom.errors import TokenloomError
from tokenloom.processes import run_isolated
from tokenloom.progress import track

if TYPE_CHECKING:
    import pandas as pd

Source = AnyPath | BinaryIO

_COST_OF_A_FILE = 400
"""In bytes of text, so that a task of tiny files is no longer than any other."""
_MANY_FILES = 10_000
_PATIENCE_SECONDS = 24 * 3600
_REASONS_SHOWN = 3


def read_corpus(
    source: Source | Iterable[Source] | pd.DataFrame | pd.Series[Any],
    *,
    domain: str | None = None,
    column: str | None = None,
    encoding: str | None = None,
    group_column: str | None = None,
    lines: bool = False,
    architecture: str | None = None,
    mask_addresses: bool = False,
    deduplicate: bool = False,
    special_tokens: Sequence[str] = (),
    executor: Executor | None = None,
) -> Corpus:
    """Read files, folders, globs, archives, open files or a pandas table.

    Whatever is left out is in the result's `skipped`, with its place and reason.

    >>> corpus = read_corpus("sample/loda")
    >>> corpus.domain, len(corpus) > 100
    ('loda', True)
    """
    check_encoding(encoding := encoding or "UTF-8")
    special = (special_tokens,) if isinstance(special_tokens, str) else tuple(special_tokens)
    preparation = Preparation(architecture, mask_addresses, special)
    choices = Choices(
        domain and domain_named(domain).name, column, group_column, encoding, lines, preparation
    )
    table: Any = source
    if hasattr(source, "iloc"):
        name = str(getattr(source, "name", None) or "table") if table.ndim == 1 else "table"
        corpus = _assemble(
            name, held(read_frames(name, True, in_frames(_rows_of(name, table)), choices)), choices
        )
    else:
        is_one = (
            isinstance(source, str | os.PathLike)
            or hasattr(source, "read")
            or not isinstance(source, Iterable)
        )
        corpus = _read_sources([table] if is_one else list(table), choices, executor)
    return corpus.deduplicated() if deduplicate else corpus


def _read_sources(sources: list[Source], choices: Choices, executor: Executor | None) -> Corpus:
    if not sources:
        raise TokenloomError("There is nothing to read: no file or folder was named.")
    name = _name_of(sources)
    files, skipped = find_files([file for one in sources for file in _resolved(one)])
    files, papers = without_paperwork(files)
    tasks = list(_tasks(files))
    # Opening small files is mostly Python's own work, which threads make slower.
    work = _read_in_a_child if executor is None and len(files) > _MANY_FILES else read_files

    def read(choices: Choices) -> list[Part]:
        done = map_in_order(partial(work, choices), tasks, executor)
        return held(chain.from_iterable(track(done, "Reading", len(tasks))))

    parts = read(choices)
    seen = [file for part in parts for file in part.seen]
    if one_domain(seen) == TEXT.name and any(file.domain != TEXT.name for file in seen):
        parts = read(replace(choices, domain=TEXT.name))
    return _assemble(name, [Part(skipped=skipped + papers), *parts], choices)


def _read_in_a_child(choices: Choices, files: Sequence[File]) -> list[Part]:
    return run_isolated(partial(read_files, choices, files), seconds=_PATIENCE_SECONDS)


def _resolved(source: Source) -> Sequence[Source]:
    sample = sample_named(source)
    return sample.files() if sample else [source]


def _name_of(sources: Sequence[Source]) -> str:
    first = sources[0]
    if sample_named(first):
        name = str(first)
    else:
        is_path = isinstance(first, str | os.PathLike)
        path = Path(str(first if is_path else getattr(first, "name", "upload"))).absolute()
        # A pattern alone says little, so it keeps its folder.
        name = printable("/".join(Path(os.path.normpath(path)).parts[-1 - ("*" in path.name) :]))
    return name if len(sources) == 1 else f"{name} and {len(sources) - 1:,} more"


def _tasks(files: Sequence[File]) -> Iterator[Sequence[File]]:
    start = size = 0
    for end, file in enumerate(files, start=1):
        size += file.size + _COST_OF_A_FILE
        # A compressed table or a binary gives several times its size in text.
        if size > SHARD_BYTES / 4 or end == len(files):
            yield files[start:end]
            start, size = end, 0


def _rows_of(name: str, table: Any) -> Iterator[Row]:
    frame = table.to_frame(name) if table.ndim == 1 else table
    columns = [str(column) for column in frame.columns]
    for label, *cells in frame.astype(object).where(frame.notna(), None).itertuples():
        yield Row(f"{name}, row {label}", dict(zip(columns, map(_cell, cells), strict=True)))


def _cell(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return NESTED if isinstance(value, Iterable) else str(value)


def _assemble(name: str, parts: Sequence[Part], choices: Choices) -> Corpus:
    seen = [file for part in parts for file in part.seen]
    domain = choices.domain or one_domain(seen)
    shards = tuple(part.shard for part in parts if part.shard and part.domain == domain)
    skipped = [entry for part in parts for entry in part.skipped]
    skipped += [
        Skipped(file.name, f"It is {file.domain}, not {domain}.")
        for file in seen
        if file.domain != domain
    ]
    if not shards:
        reasons = "".join(f" {place}: {reason}" for place, reason in skipped[:_REASONS_SHOWN])
        raise TokenloomError(f"There is nothing to train on: {name} holds no documents.{reasons}")
    require_the_same_columns(seen)
    if (choices.column or choices.group_column) and not any(file.columns for file in seen):
        raise TokenloomError(
            f"A column was named, which is for tables, and {name} holds none. "
            "Leave it out, or give the file the ending .csv, .tsv or .jsonl."
        )
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    return Corpus(name, domain, shards, choices.preparation, skipped, notes)
