"""`read_corpus`: reading files, folders, archives and tables into one corpus.

The files are found and grouped into tasks, which `worker.py` reads. The results are then joined
into a corpus of one domain, and everything else is listed as skipped.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from tokenloom.atomic import AnyPath
from tokenloom.corpus.cluster import map_in_order
from tokenloom.corpus.columns import NESTED, ReadSettings, TableRow, in_batches
from tokenloom.corpus.corpus import Corpus
from tokenloom.corpus.files import File, check_encoding, find_files, printable
from tokenloom.corpus.samples import sample_named
from tokenloom.corpus.shard import SHARD_BYTES
from tokenloom.corpus.tables import FileInfo, ReadResult, read_batches, spill
from tokenloom.corpus.worker import read_files, read_in_a_child
from tokenloom.domains import DEFAULT_DOMAIN, domain_named
from tokenloom.domains.domain import Preparation, Skipped
from tokenloom.errors import Message, Option, TokenloomError
from tokenloom.progress import track

if TYPE_CHECKING:
    import pandas as pd


Source = AnyPath | BinaryIO

_COST_OF_A_FILE = 400
"""The cost of opening a file, in bytes of text, so that a task of tiny files is not too long."""
_MANY_FILES = 10_000
_REASONS_SHOWN = 3

# For telling a corpus's documents from the files that lie beside them.
_PROSE = re.compile(r"\.(?:txt|text|md|rst)$", re.IGNORECASE)
_PAPERWORK = re.compile(
    r"(?:^|/)(?:readme|licen[cs]e|copying|notice|changelog|contributing|authors|cmakelists"
    r"|dataset_infos?\.json)(?:\.(?!csv|tsv|json|ndjson|parquet)\w+)?$",
    re.IGNORECASE,
)
_TABLE = re.compile(r"\.(?:csv|tsv|jsonl?|ndjson|parquet)(?:\.gz)?$", re.IGNORECASE)
_RARE = 10
"""Files that are outnumbered this many times do not make a folder a mixture of domains."""
_OTHER_FILES_FOR_EACH_OF_CODE = 5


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
    """Read files, folders, globs, archives, open files or a pandas table as one corpus.

    Args:
        source: A path, a glob, a file opened with "rb", a sample's name such as "sample/loda", or a
            list of any of these. A pandas DataFrame or Series is read as a table.
        domain: "assembly", "loda" or "text". By default it is recognised from the content.
        column: The column of a table that holds the documents. By default it is the one with a
            usual name, such as "text", or the only one that holds text.
        encoding: The encoding of text files, UTF-8 by default. A byte-order mark overrides it.
        group_column: The column of a table that holds each document's group. By default it is
            "binary" for assembly, and otherwise each file is a group.
        lines: Read each non-blank line of a file as a document. This applies only to plain text.
        architecture: The instruction set of assembly listings that do not state theirs. It also
            picks the slice of a universal Mach-O file.
        mask_addresses: Replace the addresses in assembly with `ADDR`.
        deduplicate: Keep only one of each identical document.
        special_tokens: Strings that preparing leaves exactly as they are.
        executor: Where the files are read, such as a `dask_executor`. By default, on this machine.

    Returns:
        The corpus. Whatever was left out is in its `skipped`, with the place and the reason.

    Raises:
        TokenloomError: If a file that was named cannot be read, the input is past a limit, the
            domain or the column is in doubt, or there are no documents.

    >>> corpus = read_corpus("sample/loda")
    >>> corpus.domain, len(corpus) > 100
    ('loda', True)
    """
    check_encoding(encoding := encoding or "UTF-8")
    preparation = Preparation.of(architecture, mask_addresses, special_tokens)
    settings = ReadSettings(
        domain and domain_named(domain).name, column, group_column, encoding, lines, preparation
    )
    table: Any = source
    if hasattr(source, "iloc"):
        name = str(getattr(source, "name", None) or "table") if table.ndim == 1 else "table"
        corpus = _assemble(
            name,
            spill(read_batches(name, True, in_batches(_rows_of(name, table)), settings)),
            settings,
        )
    else:
        is_one = (
            isinstance(source, str | os.PathLike)
            or hasattr(source, "read")
            or not isinstance(source, Iterable)
        )
        corpus = _read_sources([table] if is_one else list(table), settings, executor)
    return corpus.deduplicated() if deduplicate else corpus


def _read_sources(
    sources: list[Source], settings: ReadSettings, executor: Executor | None
) -> Corpus:
    """Find and read the files of all the sources."""
    if not sources:
        raise TokenloomError("There is nothing to read: no file or folder was named.")
    name = _name_of(sources)
    files, skipped = find_files([file for one in sources for file in _resolved(one)])
    files, paperwork = _without_paperwork(files)
    tasks = list(_tasks(files))
    # Opening small files is mostly Python's own work, which threads make slower.
    work = read_in_a_child if executor is None and len(files) > _MANY_FILES else read_files

    def read(settings: ReadSettings) -> list[ReadResult]:
        done = map_in_order(partial(work, settings), tasks, executor)
        return spill(chain.from_iterable(track(done, "Reading", len(tasks))))

    results = read(settings)
    files_read = [file for result in results for file in result.files]
    if _choose_domain(files_read) == DEFAULT_DOMAIN.name and any(
        file.domain != DEFAULT_DOMAIN.name for file in files_read
    ):
        # Some pages of prose were taken for code, so read everything again as text.
        results = read(replace(settings, domain=DEFAULT_DOMAIN.name))
    return _assemble(name, [ReadResult(skipped=skipped + paperwork), *results], settings)


def _resolved(source: Source) -> Sequence[Source]:
    """Replace a sample's name with its files. Any other source stays as it is."""
    sample = sample_named(source)
    return sample.files() if sample else [source]


def _name_of(sources: Sequence[Source]) -> str:
    """Name a corpus after its first source."""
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
    """Group consecutive files into tasks of about equal work."""
    start = size = 0
    for end, file in enumerate(files, start=1):
        size += file.size + _COST_OF_A_FILE
        # A compressed table or a binary gives several times its size in text.
        if size > SHARD_BYTES / 4 or end == len(files):
            yield files[start:end]
            start, size = end, 0


def _rows_of(name: str, table: Any) -> Iterator[TableRow]:
    """Yield the rows of a pandas DataFrame or Series."""
    frame = table.to_frame(name) if table.ndim == 1 else table
    columns = [str(column) for column in frame.columns]
    for label, *cells in frame.astype(object).where(frame.notna(), None).itertuples():
        yield TableRow(f"{name}, row {label}", dict(zip(columns, map(_cell, cells), strict=True)))


def _cell(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return NESTED if isinstance(value, Iterable) else str(value)


def _assemble(name: str, results: Sequence[ReadResult], settings: ReadSettings) -> Corpus:
    """Join the workers' results into a corpus of one domain, skipping files of any other."""
    files_read = [file for result in results for file in result.files]
    domain = settings.domain or _choose_domain(files_read)
    shards = tuple(result.shard for result in results if result.shard and result.domain == domain)
    skipped = [entry for result in results for entry in result.skipped]
    skipped += [
        Skipped(file.name, f"It is {file.domain}, not {domain}.")
        for file in files_read
        if file.domain != domain
    ]
    if not shards:
        reasons = [Message(f" {place}: ", reason) for place, reason in skipped[:_REASONS_SHOWN]]
        raise TokenloomError(f"There is nothing to train on: {name} holds no documents.", *reasons)
    _require_the_same_columns(files_read)
    if (settings.column or settings.group_column) and not any(file.columns for file in files_read):
        raise TokenloomError(
            f"A column was named, which is for tables, and {name} holds none. "
            "Leave it out, or give the file the ending .csv, .tsv or .jsonl."
        )
    notes = tuple(dict.fromkeys(note for result in results for note in result.notes))
    return Corpus(name, domain, shards, settings.preparation, skipped, notes)


# Deciding which files belong in the corpus


def _without_paperwork(files: list[File]) -> tuple[list[File], list[Skipped]]:
    """Leave out READMEs, licences and the like if they lie beside tables, as in a dataset."""
    paperwork = {file.name for file in files if not file.explicit and _PAPERWORK.search(file.name)}
    others = [file for file in files if file.name not in paperwork]
    if not paperwork or not any(_TABLE.search(file.name) for file in others):
        return files, []
    return others, [Skipped(name, "It describes the data beside it.") for name in sorted(paperwork)]


def _require_the_same_columns(files: Sequence[FileInfo]) -> None:
    """Raise if two tables with the same header were given different columns of text."""
    first: dict[tuple[str, ...], tuple[str, str]] = {}
    for file in files:
        if file.columns:
            name, text = first.setdefault(file.columns.header, (file.name, file.columns.text))
            if text != file.columns.text:
                raise TokenloomError(
                    f'The text seems to be in "{text}" in {name}, but in "{file.columns.text}" in '
                    f"{file.name}. Choose one with ",
                    Option("column"),
                    ".",
                )


def _choose_domain(files: Sequence[FileInfo]) -> str:
    """Choose the corpus's domain from those of its files, or raise if they are a real mixture."""
    found: dict[str, list[FileInfo]] = defaultdict(list)
    for file in files:
        found[file.domain].append(file)
    code = [domain for domain in found if domain != DEFAULT_DOMAIN.name]
    texts = found.get(DEFAULT_DOMAIN.name, [])
    if _only_quote_code([file for domain in code for file in found[domain]], texts):
        return DEFAULT_DOMAIN.name
    if len(code) == 1 and _only_accompany(texts, found[code[0]]):
        return code[0]
    kinds = "; ".join(
        f"{domain} in {same[0].name}" + (f" and {len(same) - 1:,} more" if len(same) > 1 else "")
        for domain, same in sorted(found.items())
    )
    raise TokenloomError(
        f"The files are of more than one domain: {kinds}. Name only those of one domain, "
        "or choose it with ",
        Option("domain"),
        ".",
    )


def _only_quote_code(code: Sequence[FileInfo], texts: Sequence[FileInfo]) -> bool:
    """Say whether the files of code are just rare pages of prose that hold only an example."""
    are_pages = all(_PROSE.search(file.name) and not file.explicit for file in code)
    return are_pages and len(code) * _RARE <= len(texts)


def _only_accompany(texts: Sequence[FileInfo], code: Sequence[FileInfo]) -> bool:
    """Say whether the text files are just the READMEs, scripts and sources beside the code."""
    if any(file.explicit for file in texts):
        return False
    if any(domain_named(file.domain).is_in_collection(file.name) for file in code):
        return True
    others = [file for file in texts if not _PAPERWORK.search(file.name)]
    prose = [file for file in others if file.columns or _PROSE.search(file.name)]
    return (
        len(prose) * _RARE <= len(code) and len(others) <= len(code) * _OTHER_FILES_FOR_EACH_OF_CODE
    )
