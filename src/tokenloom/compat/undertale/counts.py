"""Counts files: how often each word, and each immediate, occurs."""

import codecs
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import orjson
import polars as pl

from tokenloom.atomic import AnyPath
from tokenloom.compat.errors import CompatJSONError, CompatKeyError, CompatValueError
from tokenloom.compat.undertale.dataset import REQUIRED_COLUMNS, Dataset
from tokenloom.compat.undertale.paths import input_path, output_path, write
from tokenloom.corpus.executors import map_in_order
from tokenloom.training.cutting import add_up
from tokenloom.training.undertale import count_words

Tables = tuple[pl.DataFrame, pl.DataFrame]
"""Tables of `text` and `count`: the words, and the immediates."""

_KEYS = ("tokens", "immediates")
_BATCH_ROWS = 2048
_ROWS_BEFORE_ADDING = 2_000_000


def preprocess_tokens(input: AnyPath, output: AnyPath) -> str:
    """Count the words of a dataset. Gives the absolute path of the counts file."""
    source = input_path(input)
    target = output_path(output, [source], suffix=".json")
    batches = Dataset(source).batches(list(REQUIRED_COLUMNS), _BATCH_ROWS)
    texts = (pl.Series(batch["disassembly"]) for batch in batches)
    return _write_total(map_in_order(count_words, texts), target)


def merge_preprocessed_tokens(inputs: Iterable[AnyPath], output: AnyPath) -> str:
    """Add counts files up. A file that is listed twice counts twice."""
    if isinstance(inputs, str):
        raise CompatValueError("inputs must be a list of paths. Put the one path in a list.")
    sources = [input_path(path) for path in inputs]
    return _write_total(map(read_counts, sources), output_path(output, sources, suffix=".json"))


def read_counts(path: Path) -> Tables:
    try:
        saved = orjson.loads(path.read_bytes().removeprefix(codecs.BOM_UTF8))
    except json.JSONDecodeError as error:
        raise CompatJSONError(f"{path} is not JSON: {error.msg}", error.doc, error.pos) from error
    except OSError as error:
        raise CompatJSONError(f"{path} is not a JSON file", "", 0) from error
    for key in _KEYS:
        if not isinstance(saved, dict) or not isinstance(saved.get(key), dict):
            raise CompatKeyError(f'{path} has no "{key}". Make it with preprocess_tokens.')
    try:
        return _table(saved["tokens"]), _table(saved["immediates"])
    except (TypeError, ValueError, OverflowError) as error:
        raise CompatValueError(f"{path} holds something other than words and counts.") from error


def _table(counts: Mapping[str, int]) -> pl.DataFrame:
    if min(counts.values(), default=0) < 0 or "" in counts:
        raise ValueError("not a count of a word")
    columns = {"text": list(counts), "count": list(counts.values())}
    return pl.DataFrame(columns, {"text": pl.String, "count": pl.Int64})


def _write_total(parts: Iterable[Tables], target: Path) -> str:
    piles: list[list[pl.DataFrame]] = [[_table({})] for _ in _KEYS]
    for part in parts:
        for pile, table in zip(piles, part, strict=True):
            pile.append(table)
            # Adding up along the way keeps memory to a few times the distinct words.
            if sum(map(len, pile)) > max(2 * len(pile[0]), _ROWS_BEFORE_ADDING):
                pile[:] = [add_up(pile, in_order=True)]
    totals = (_as_json(add_up(pile, in_order=True)) for pile in piles)
    fields = (f'"{key}": {total}' for key, total in zip(_KEYS, totals, strict=True))
    return write(target, f"{{{', '.join(fields)}}}".encode())


def _as_json(counts: pl.DataFrame) -> str:
    """Real corpora have hundreds of thousands of immediates, for which a dict is slow."""
    quoted = pl.struct("text").struct.json_encode().str.strip_prefix('{"text":').str.head(-1)
    return f"{{{counts.select(pl.format('{}: {}', quoted, 'count').str.join(', ')).item()}}}"
