"""Deciding which of the files that were read belong in the corpus, and how they are grouped.

A folder is a dataset (tables, with paperwork and scripts beside them), a tree of source code
(perhaps with some tables for its tests), code of one domain, or just documents.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath

import polars as pl

from tokenloom.corpus.columns import ReadSettings, key_of
from tokenloom.corpus.files import HIDDEN, OURS, PAPERWORK, PROSE, SCRIPT, SOURCE, matches
from tokenloom.corpus.worker import FileInfo, ReadResult
from tokenloom.domains import DEFAULT_DOMAIN, domain_named
from tokenloom.domains.domain import Skipped
from tokenloom.errors import Message, Option, TokenloomError

_RARE = 10
"""Files that are outnumbered this many times do not make a folder a mixture."""
_OTHER_FILES_FOR_EACH_OF_CODE = 5


def files_of(results: Sequence[ReadResult]) -> list[FileInfo]:
    return [file for result in results for file in result.files]


def without_leftovers(results: list[ReadResult], settings: ReadSettings) -> list[ReadResult]:
    """Leave out our own outputs and what only accompanies the data. Raise for unreadable data."""
    names = {file.name for file in files_of(results)} | {one.table for one in results if one.table}
    if patterns := [pattern for result in results for pattern in result.ours]:
        patterns += [f"{pattern}/*" for pattern in patterns]
        results = _without(results, {name for name in names if matches(name, patterns)}, OURS)

    files = files_of(results)
    tables = {result.table for result in results if result.table}
    sources = sum(not file.column and bool(SOURCE.search(file.name)) for file in files)
    is_asked_for = settings.column or any(file.column and file.explicit for file in files)
    if tables and sources > 2 * len(tables) and not is_asked_for:
        text = sum(one.shard.bytes for one in results if one.shard and not one.table)
        rows = sum(one.shard.bytes for one in results if one.shard and one.table)
        if sources >= _RARE * len(tables) or (rows and text > rows):
            return _without(results, tables, "It is data among source code. Name it to read it.")
    if failure := next((result.failure for result in results if result.failure), None):
        if any(not (file.column or PAPERWORK.search(file.name)) for file in files):
            reason = Message(failure.reason, " To leave it out, name the other files by a pattern.")
            raise TokenloomError(reason, place=failure.place, line=failure.line)
        raise failure

    found = [file for file in files if not (file.column or file.explicit)]
    paperwork = {file.name for file in found if PAPERWORK.search(file.name)}
    if tables:
        scripts = {one.name for one in found if SOURCE.search(one.name) or SCRIPT.search(one.name)}
        return _without(results, paperwork | scripts, "It only accompanies the tables.")
    unread = (entry for one in results for entry in one.skipped if entry[1] not in (OURS, HIDDEN))
    if len(paperwork) == len(files) and any(unread):
        return _without(results, paperwork, "It only describes the other files.")
    return results


def _without(results: list[ReadResult], names: set[str], reason: str) -> list[ReadResult]:
    """Take the files or tables with these names out of the results, and list them as skipped."""

    def kept() -> Iterator[ReadResult]:
        for result in results:
            if result.table not in names:
                shard = result.shard
                if shard and not result.table:
                    shard = shard.where(~shard.index["group"].cast(pl.String).is_in(list(names)))
                files = [file for file in result.files if file.name not in names]
                yield result._replace(
                    shard=shard if shard and len(shard.index) else None, files=files
                )
        yield ReadResult(skipped=[Skipped(name, reason) for name in sorted(names)])

    return list(kept()) if names else results


def require_the_same_column(files: Sequence[FileInfo], settings: ReadSettings) -> None:
    """Raise if a table's column was taken as its only strings, and another table has another."""
    first = {key_of(file.column): file for file in reversed(files) if file.column}
    unusual = first.keys() - set(settings.text_names(first))
    if unusual and len(first) > 1:
        odd = first.pop(min(unusual))
        other = next(iter(first.values()))
        raise TokenloomError(
            f'The text seems to be in "{other.column}" in {other.name}, but in "{odd.column}" in '
            f"{odd.name}. Name only the tables that belong together, or choose one with ",
            Option("column"),
            ".",
        )


# The domain


def choose_domain(files: Sequence[FileInfo]) -> str:
    """Choose the corpus's domain from those of its files, or raise if they are a real mixture."""
    found: dict[str, list[FileInfo]] = defaultdict(list)
    for file in files:
        found[file.domain].append(file)
    code = [domain for domain in found if domain != DEFAULT_DOMAIN.name]
    texts = found.get(DEFAULT_DOMAIN.name, [])
    if _are_incidental([file for domain in code for file in found[domain]], texts):
        return DEFAULT_DOMAIN.name
    if len(code) == 1 and _only_accompany(texts, found[code[0]]):
        return code[0]
    kinds = "; ".join(
        f"{domain} in {same[0].name}" + (f" and {len(same) - 1:,} more" if len(same) > 1 else "")
        for domain, same in sorted(found.items())
    )
    raise TokenloomError(
        f"The files are of more than one domain: {kinds}. Name only those of one domain, ",
        Message("or choose it with ", Option("domain"), "."),
    )


def _are_incidental(code: Sequence[FileInfo], texts: Sequence[FileInfo]) -> bool:
    """Say whether the files of code are just rare examples among prose, or rare among sources."""
    are_pages = all(PROSE.search(file.name) for file in code)
    others = texts if are_pages else [file for file in texts if SOURCE.search(file.name)]
    return len(code) * _RARE <= len(others) and not any(file.explicit for file in code)


def _only_accompany(texts: Sequence[FileInfo], code: Sequence[FileInfo]) -> bool:
    """Say whether the text files are just the READMEs and scripts beside the code."""
    if any(file.explicit for file in texts):
        return False
    if any(domain_named(file.domain).is_in_collection(file.name) for file in code):
        return True
    others = [file for file in texts if not PAPERWORK.search(file.name)]
    rivals = [
        one for one in others if one.column or PROSE.search(one.name) or SOURCE.search(one.name)
    ]
    return (
        len(rivals) * _RARE <= len(code)
        and len(others) <= len(code) * _OTHER_FILES_FOR_EACH_OF_CODE
    )


# Groups


def _top_folders(names: Sequence[str]) -> list[str]:
    """Give each file's first folder below the one that all share, or "." for a file in that.

    >>> _top_folders(["a.zip/src/x/y.c", "a.zip/docs/z.md", "a.zip/README"])
    ['src', 'docs', '.']
    """
    folders = [name.split("/")[:-1] for name in names]
    shared = len(os.path.commonprefix(folders))  # noqa: RUF071 (these are lists of parts)
    return [parts[shared] if parts[shared:] else "." for parts in folders]


def _endings(names: Sequence[str]) -> list[str]:
    return [path.suffix.lower() or path.name for path in map(PurePosixPath, names)]


GROUPINGS: dict[str, Callable[[Sequence[str]], list[str]]] = {
    "file": list,
    "folder": _top_folders,
    "ending": _endings,
}
"""The values of `group_by`. Each turns the names of all files into those of their groups."""
