"""`read_corpus`: reading files, folders, archives, tables and strings into one corpus.

The files are found and grouped into tasks, which `worker.py` reads. `folders.py` then decides which
of them belong together, and everything else is listed as skipped.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from tokenloom.atomic import AnyPath
from tokenloom.corpus.cluster import map_in_order
from tokenloom.corpus.columns import ReadSettings, quoted
from tokenloom.corpus.corpus import Corpus
from tokenloom.corpus.files import File, find_files, is_saved_corpus, printable
from tokenloom.corpus.folders import (
    GROUPINGS,
    choose_domain,
    files_of,
    require_the_same_column,
    without_leftovers,
)
from tokenloom.corpus.samples import sample_named
from tokenloom.corpus.shard import SHARD_BYTES
from tokenloom.corpus.tables import ROWS_LOOKED_AT, ArrowTable, FirstRows, Row, Table
from tokenloom.corpus.text_tables import row_of
from tokenloom.corpus.unpack import DAMAGE, Member, check_encoding, members
from tokenloom.corpus.worker import (
    FileInfo,
    ReadResult,
    read_files,
    read_in_a_child,
    read_table,
    spill,
    tables_in,
)
from tokenloom.domains import (
    DEFAULT_DOMAIN,
    InapplicableError,
    domain_named,
    refuse_options_of_other_domains,
)
from tokenloom.domains.domain import Preparation, Skipped
from tokenloom.errors import Message, Option, TokenloomError, choose
from tokenloom.progress import track

Source = AnyPath | BinaryIO

_COST_OF_A_FILE = 400
"""The cost of opening a file, in bytes of text, so that a task of tiny files is not too long."""
_MANY_FILES = 10_000
_REASONS_SHOWN = 3

_LOOKS_LIKE_A_PATH = re.compile(r".*\.\w{1,8}|[^\s/\\]*[/\\].*(?<![.!?])")
_FORMATS_WITH = {
    "column": "tables",
    "group_column": "tables",
    "header": "CSV files and sheets",
    "encoding": "text files",
}


def read_corpus(
    source: Source | Iterable[Any],
    *,
    domain: str | None = None,
    column: str | None = None,
    encoding: str | None = None,
    group_column: str | None = None,
    group_by: str = "file",
    header: bool = True,
    lines: bool = False,
    architecture: str | None = None,
    mask_addresses: bool = False,
    labels: bool = False,
    import_names: bool = False,
    mask_numbers: int | None = None,
    deduplicate: bool = False,
    special_tokens: Sequence[str] = (),
    executor: Executor | None = None,
) -> Corpus:
    """Read files, folders, globs, archives, open files, tables or strings as one corpus.

    Args:
        source: A path, a glob, a file opened with "rb", a sample's name such as "sample/loda", or a
            list of any of these. Also a table of pandas, Polars, pyarrow or `datasets`, or any
            iterable of documents or of dicts. Strings that name files, or mostly look as if they
            did, are paths; `Corpus.from_texts` never takes them so. A saved corpus's folder, named
            alone, is opened as it was saved.
        domain: "assembly", "loda" or "text". By default it is recognised from the content.
        column: The column of a table that holds the documents. By default it is the one with a
            usual name, such as "text", or in a typed format the only one that holds strings.
        encoding: The encoding of text files, UTF-8 by default. A byte-order mark overrides it.
        group_column: The column of a table that holds each document's group. By default it is
            "binary" for assembly, and otherwise each file is a group.
        group_by: What makes a group if no column does: each "file", each top "folder", or each
            file "ending".
        header: Whether a CSV or a sheet has one. If not, its columns are "1", "2" and so on.
        lines: Read each non-blank line of a file as a document. A table's rows stay whole.
        architecture: The instruction set of assembly listings that do not state theirs. It also
            picks the slice of a universal Mach-O file.
        mask_addresses: Replace the addresses in assembly with `ADDR`.
        labels: In assembly, write a branch within a function as `je L1`, and mark its target.
        import_names: In assembly, write a call to an imported function as `call malloc`.
        mask_numbers: In assembly, replace integers beyond this, of either sign, with `NUM`.
        deduplicate: Keep only one of each identical document.
        special_tokens: Strings that preparing leaves exactly as they are.
        executor: Where the files are read, such as a `dask_executor`. By default, on this machine.

    Returns:
        The corpus. Whatever could not be used is in its `skipped`, with the place and the reason.

    Raises:
        TokenloomError: If a table, an archive or a file that was named cannot be read, the input
            is past a limit, the domain or the column is in doubt, an option cannot apply, or there
            are no documents.

    >>> corpus = read_corpus("sample/loda")
    >>> corpus.domain, len(corpus) > 100
    ('loda', True)
    """
    check_encoding(encoding := encoding or ReadSettings.encoding)
    choose(GROUPINGS, group_by, "way to group files")
    settings = ReadSettings(
        domain=domain and domain_named(domain).name,
        column=column,
        group_column=group_column,
        header=header,
        encoding=encoding,
        lines=lines,
        preparation=Preparation.of(
            architecture,
            mask_addresses,
            special_tokens,
            labels=labels,
            import_names=import_names,
            mask_numbers=mask_numbers,
        ),
    )
    found = _table_or_sources(source, settings)
    if isinstance(found, Table):
        corpus = _assemble(found.name, spill(read_table(found, explicit=True)), settings, group_by)
    elif saved := _saved_corpus_among(found):
        corpus = _as_asked(Corpus.load(saved), settings, group_by)
    else:
        results = _read_sources(found, settings, executor)
        corpus = _assemble(_name_of(found), results, settings, group_by)
    return corpus.deduplicated() if deduplicate else corpus


def first_rows(
    paths: Source | Iterable[Any],
    *,
    encoding: str | None = None,
    rows: int = 8,
    header: bool = True,
) -> FirstRows | None:
    """Give the top of the first table among the sources, from which to choose a column.

    Args:
        paths: As the `source` of `read_corpus`.
        encoding: The encoding of text files.
        rows: The most rows to give, header and titles included.
        header: As for `read_corpus`. It decides only the `columns`.

    Returns:
        The table's `name`, `rows` and `columns`, or `None` if there is no table that can be opened.

    >>> first_rows([{"id": 1, "title": "Warp", "body": "Weft"}]).columns
    ['title', 'body']
    """
    check_encoding(encoding := encoding or ReadSettings.encoding)
    settings = ReadSettings(encoding=encoding, header=header)
    found = _table_or_sources(paths, settings)
    if isinstance(found, Table):
        return found.first_rows(rows)
    for file in _files_of(found)[0]:
        for member in members(file):
            with suppress(TokenloomError, *DAMAGE):
                tables = tables_in(member, settings) if isinstance(member, Member) else None
                for table in tables or ():
                    if isinstance(table, Table) and (first := table.first_rows(rows)).columns:
                        return first
    return None


# The kinds of source


def _table_or_sources(source: Any, settings: ReadSettings) -> Table | list[Source]:
    """Make a table of data that is in memory, and a list of anything that stands for files."""
    if hasattr(source, "iloc"):
        name = str(source.name or "table") if source.ndim == 1 else "table"
        return Table(name, _pandas_rows(name, source), settings)
    if isinstance(source, Mapping):
        raise TokenloomError(
            f"A corpus is one table, and this has {quoted([*map(str, source)])}. Give one of them."
        )
    # A `datasets.Dataset` that has no transform, which Arrow's batches would pass by.
    if hasattr(source, "with_format") and getattr(source, "format", {}).get("type", "") is None:
        batches = partial(source.with_format("arrow").iter, batch_size=1000)
        return ArrowTable("dataset", batches, settings)
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns"):
        import pyarrow as pa  # Slow to import.

        return ArrowTable("table", pa.table(source).to_batches, settings)
    if (
        isinstance(source, str | bytes)
        or hasattr(source, "read")
        or not isinstance(source, Iterable)
    ):
        return [source]
    items = (item.as_py() if hasattr(item, "as_py") else item for item in source)
    first = list(islice(items, ROWS_LOOKED_AT))
    if _are_paths(first, is_a_list=isinstance(source, list | tuple | set)):
        return [*first, *items]
    numbered = enumerate(chain(first, items), start=1)
    return Table("texts", (row_of(f"document {n}", item) for n, item in numbered), settings)


def _are_paths(first: Sequence[object], *, is_a_list: bool) -> bool:
    """Say whether the first items of an iterable stand for files, and not for documents.

    A mistyped path must be an error, so a list that could well be of paths is taken to be.
    """
    if not first or any(isinstance(item, os.PathLike) or hasattr(item, "read") for item in first):
        return True
    names = [item for item in first if isinstance(item, str) and "\n" not in item]
    found = {name for name in names if sample_named(name) or os.path.exists(name)}  # noqa: PTH110
    likely = [name for name in names if name in found or _LOOKS_LIKE_A_PATH.fullmatch(name)]
    if 2 * len(likely) >= len(first) or not is_a_list or len(names) < len(first):
        return 2 * len(likely) >= len(first)
    if len(names) == 1 or any(name.strip("./") for name in found):
        return True
    if all(name.isascii() and " " not in name for name in names):
        raise TokenloomError(
            f'There is no file or folder "{names[0]}". For documents, use Corpus.from_texts.'
        )
    return False


def _pandas_rows(name: str, table: Any) -> Iterator[Row]:
    frame = table.to_frame(name) if table.ndim == 1 else table
    columns = [str(column) for column in frame.columns]
    for label, *cells in frame.astype(object).where(frame.notna(), None).itertuples():
        plain = (cell.tolist() if hasattr(cell, "tolist") else cell for cell in cells)
        yield Row(f"{name}, row {label}", dict(zip(columns, plain, strict=True)))


def _files_of(sources: list[Source]) -> tuple[list[File], list[Skipped]]:
    if not sources:
        raise TokenloomError("There is nothing to read: no file or folder was named.")
    samples = map(sample_named, sources)
    paths = (
        sample.files() if sample else [one] for one, sample in zip(sources, samples, strict=True)
    )
    return find_files(list(chain.from_iterable(paths)))


def _read_sources(
    sources: list[Source], settings: ReadSettings, executor: Executor | None
) -> list[ReadResult]:
    """Find and read the files of all the sources."""
    files, skipped = _files_of(sources)
    tasks = list(_tasks(files))
    # Opening small files is mostly Python's own work, which threads make slower.
    work = read_in_a_child if executor is None and len(files) > _MANY_FILES else read_files

    def read(settings: ReadSettings) -> list[ReadResult]:
        done = map_in_order(partial(work, settings), tasks, executor)
        results = spill(chain.from_iterable(track(done, "Reading", len(tasks))))
        return without_leftovers([ReadResult(skipped=skipped), *results], settings)

    results = read(settings)
    has_code = any(file.domain != DEFAULT_DOMAIN.name for file in files_of(results))
    if has_code and choose_domain(files_of(results)) == DEFAULT_DOMAIN.name:
        # A few of the files were taken for code, so read everything again as text.
        return read(replace(settings, domain=DEFAULT_DOMAIN.name))
    return results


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


# A saved corpus


def _saved_corpus_among(sources: list[Source]) -> AnyPath | None:
    """Give the source if there is only one, and it is the folder of a saved corpus."""
    only = sources[0] if len(sources) == 1 else None
    return only if isinstance(only, str | os.PathLike) and is_saved_corpus(only) else None


def _as_asked(saved: Corpus, settings: ReadSettings, group_by: str) -> Corpus:
    """Add any special tokens to a saved corpus, and refuse options that it was not read with."""
    asked, unset = settings.preparation, Preparation()
    is_refused = {
        keyword: getattr(settings, keyword) != getattr(ReadSettings, keyword)
        for keyword in (*_FORMATS_WITH, "lines")
    }
    is_refused |= {
        keyword: value not in (getattr(unset, keyword), getattr(saved.preparation, keyword))
        for keyword, value in vars(replace(asked, special_tokens=())).items()
    }
    is_refused |= {
        "group_by": group_by != "file",
        "domain": settings.domain not in (None, saved.domain),
    }
    if keyword := next(filter(is_refused.get, is_refused), None):
        raise InapplicableError(
            Option(keyword),
            f" cannot change {saved.name}, which is a saved corpus. Leave it out, or read the "
            "original files.",
        )
    saved.check_special_tokens(asked.special_tokens)
    special = tuple(dict.fromkeys([*saved.preparation.special_tokens, *asked.special_tokens]))
    return replace(saved, preparation=replace(saved.preparation, special_tokens=special))


# Joining the results


def _assemble(
    name: str, results: Sequence[ReadResult], settings: ReadSettings, group_by: str
) -> Corpus:
    """Join the workers' results into a corpus of one domain, skipping files of any other."""
    files = files_of(results)
    domain = settings.domain or choose_domain(files)
    shards = [result.shard for result in results if result.shard and result.domain == domain]
    skipped = [entry for result in results for entry in result.skipped]
    skipped += [
        Skipped(file.name, f"It is {file.domain}, not {domain}.")
        for file in files
        if file.domain != domain
    ]
    if not shards:
        reasons = [Message(f" {place}: ", reason) for place, reason in skipped[:_REASONS_SHOWN]]
        raise TokenloomError(f"There is nothing to train on: {name} holds no documents.", *reasons)
    files = [file for file in files if file.domain == domain]
    require_the_same_column(files, settings)
    _refuse_idle_options(name, domain, files, settings)
    if group_by != "file":
        names = [file.name for file in files]
        groups = dict(zip(names, GROUPINGS[group_by](names), strict=True))
        if not any(group in groups for shard in shards for group in shard.index["group"].unique()):
            raise InapplicableError(
                Option("group_by", group_by),
                f" groups files, and a column gives the groups of {name}. Leave one out.",
            )
        shards = [shard.regrouped(groups) for shard in shards]
    notes = tuple(dict.fromkeys(note for result in results for note in result.notes))
    return Corpus(name, domain, tuple(shards), settings.preparation, skipped, notes)


def _refuse_idle_options(
    name: str, domain: str, files: Sequence[FileInfo], settings: ReadSettings
) -> None:
    """Raise if an option was given that applies to none of the files."""
    refuse_options_of_other_domains(domain_named(domain), settings.preparation, f"{name} is")
    if settings.lines and not domain_named(domain).is_prose:
        raise InapplicableError(
            Option("lines", True),
            f" is for text, and {name} is {domain}. Leave it out, or add ",
            Option("domain", DEFAULT_DOMAIN.name),
            ".",
        )
    applied = {option for file in files for option in file.options}
    for keyword, formats in _FORMATS_WITH.items():
        value = getattr(settings, keyword)
        is_given = str(value or None).upper() != str(getattr(ReadSettings, keyword)).upper()
        if is_given and keyword not in applied:
            raise InapplicableError(
                Option(keyword, value),
                f" is for {formats}, and {name} has none. Leave it out, or give each file its "
                "usual ending.",
            )
