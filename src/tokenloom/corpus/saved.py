"""A saved corpus's folder: a Parquet file for each shard, an index and a manifest."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from tokenloom.corpus.cluster import map_in_order
from tokenloom.corpus.shard import COLUMNS, MESSAGES, Shard, index_of
from tokenloom.errors import TokenloomError
from tokenloom.manifests import CORPUS_MANIFEST, check_format_version
from tokenloom.progress import track

_INDEX_FILE = "ledger.parquet"
_FORMAT_VERSION = 1
DAMAGE = (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError)
"""What reading a damaged saved corpus can raise."""


def write_folder(folder: Path, fields: Mapping[str, object], shards: Sequence[Shard]) -> None:
    """Write a Parquet file for each shard, the index of all documents, and the manifest."""

    def write_shard(number: int) -> None:
        documents = shards[number].load_whole()
        with _shard_file(folder, number).open("wb") as file:
            documents.write_parquet(file, compression_level=1, statistics=False)

    list(track(map_in_order(write_shard, range(len(shards))), "Saving the corpus", len(shards)))
    with (folder / _INDEX_FILE).open("wb") as file:
        index_of(shards).cast({"group": pl.String}).write_parquet(file)
    lengths = [len(shard.index) for shard in shards]
    manifest = {"format_version": _FORMAT_VERSION, **fields, "shards": lengths}
    (folder / CORPUS_MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def read_folder(folder: Path) -> tuple[dict[str, Any], tuple[Shard, ...]]:
    """Read a saved corpus's manifest and index, and make shards that load on demand."""
    manifest = json.loads((folder / CORPUS_MANIFEST).read_text(encoding="utf-8"))
    check_format_version(manifest, _FORMAT_VERSION, folder)
    index = pl.read_parquet((folder / _INDEX_FILE).read_bytes()).cast({"group": pl.Categorical})
    shards, start = [], 0
    for number, length in enumerate(manifest["shards"]):
        load = partial(_read_shard, _shard_file(folder, number).resolve(strict=True))
        shards.append(Shard(index.slice(start, length), load, load))
        start += length
    return manifest, tuple(shards)


def _shard_file(folder: Path, number: int) -> Path:
    return folder / f"shard-{number:05}.parquet"


def _read_shard(path: Path) -> pl.DataFrame:
    try:
        stored = pl.read_parquet(path.read_bytes())
        return stored.select(*COLUMNS, *[MESSAGES] * (MESSAGES in stored))
    except (*DAMAGE, pl.exceptions.PanicException) as error:
        raise damaged(path, error) from error


def damaged(place: Path, error: BaseException) -> TokenloomError:
    return TokenloomError(
        f"is not a saved corpus, or is damaged ({error}). Read the original files again.",
        place=place,
    )
