"""A corpus on disk: a Parquet file for each shard, their ledger, and a manifest."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from tokenloom.corpus.executors import map_in_order
from tokenloom.corpus.shard import COLUMNS, Shard, ledger_of
from tokenloom.errors import TokenloomError
from tokenloom.progress import track

MANIFEST = "corpus.json"
_LEDGER = "ledger.parquet"
_FORMAT_VERSION = 1

DAMAGE = (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError)


def write(folder: Path, facts: Mapping[str, object], shards: Sequence[Shard]) -> None:
    def write_shard(number: int) -> None:
        documents = shards[number].load()
        with _shard_file(folder, number).open("wb") as file:
            documents.write_parquet(file, compression_level=1, statistics=False)

    list(track(map_in_order(write_shard, range(len(shards))), "Saving the corpus", len(shards)))
    with (folder / _LEDGER).open("wb") as file:
        ledger_of(shards).cast({"group": pl.String}).write_parquet(file)
    lengths = [len(shard.ledger) for shard in shards]
    manifest = {"format_version": _FORMAT_VERSION, **facts, "shards": lengths}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def read(folder: Path) -> tuple[dict[str, Any], tuple[Shard, ...]]:
    manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    if manifest["format_version"] > _FORMAT_VERSION:
        raise TokenloomError(f"{folder} was saved by a newer tokenloom. Upgrade to open it.")
    ledger = pl.read_parquet((folder / _LEDGER).read_bytes()).cast({"group": pl.Categorical})
    shards, start = [], 0
    for number, length in enumerate(manifest["shards"]):
        load = partial(_read_shard, _shard_file(folder, number).resolve(strict=True))
        shards.append(Shard(ledger.slice(start, length), load, load))
        start += length
    return manifest, tuple(shards)


def damaged(place: Path, error: BaseException) -> TokenloomError:
    return TokenloomError(
        f"{place} is not a saved corpus, or is damaged ({error}). Read the original files again."
    )


def _shard_file(folder: Path, number: int) -> Path:
    return folder / f"shard-{number:05}.parquet"


def _read_shard(path: Path) -> pl.DataFrame:
    try:
        return pl.read_parquet(path.read_bytes()).select(*COLUMNS)
    except (*DAMAGE, pl.exceptions.PanicException) as error:
        raise damaged(path, error) from error
