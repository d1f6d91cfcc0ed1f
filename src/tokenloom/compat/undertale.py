"""Undertale's `undertale.models.tokenizer`: count, merge, train and tokenize, file to file.

A dataset is Parquet with the columns `id`, `name` and `disassembly`. A counts file is JSON that
counts the immediates (integers) apart from all other words. Every step replaces an older output.
"""

import codecs
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq

from tokenloom.atomic import AnyPath, new_file
from tokenloom.compat import (
    CompatFileNotFoundError,
    CompatJSONError,
    CompatKeyError,
    CompatOverflowError,
    CompatValueError,
)
from tokenloom.corpus.cluster import map_in_order
from tokenloom.datasets.rows import padded
from tokenloom.errors import TokenloomError
from tokenloom.progress import reported_to, stage
from tokenloom.tokenizer.backends.huggingface import Engine, compile_json
from tokenloom.tokenizer.formats.format import read_text
from tokenloom.tokenizer.formats.huggingface import as_classic, read_spec
from tokenloom.tokenizer.formats.undertale import FIRST_TOKENS, SEQUENCE_LENGTH, drop_in_file
from tokenloom.tokenizer.ids import Ids
from tokenloom.tokenizer.pipeline import Pipeline
from tokenloom.tokenizer.spec import Spec, as_json
from tokenloom.training.counting import RunningTotal
from tokenloom.training.undertale import count_words, train_from_counts

__all__ = [
    "SPECIAL_TOKENS",
    "TOKEN_CLASSIFY",
    "TOKEN_MASK",
    "TOKEN_NEXT",
    "TOKEN_PAD",
    "TOKEN_SEPARATOR",
    "TOKEN_UNKNOWN",
    "PathDoesNotExist",
    "SchemaError",
    "load",
    "merge_preprocessed_tokens",
    "preprocess_tokens",
    "save",
    "tokenize",
    "train_tokenizer",
]

SPECIAL_TOKENS = list(FIRST_TOKENS)
TOKEN_PAD, TOKEN_UNKNOWN, TOKEN_SEPARATOR, TOKEN_CLASSIFY, TOKEN_MASK, TOKEN_NEXT = FIRST_TOKENS

Tables = tuple[pl.DataFrame, pl.DataFrame]
"""The counts of words and of immediates, each a table of `text` and `count`."""

_REQUIRED_COLUMNS = ("id", "name", "disassembly")
_ADDED_COLUMNS = ("tokens", "mask")
_COUNTS_KEYS = ("tokens", "immediates")
_COUNTING_BATCH_ROWS = 2048
_BATCH_ROWS = 1024
_CHARACTERS_PER_TOKEN = 5
"""A high guess at a token's length, for cutting texts before encoding. It only affects speed."""

_log = logging.getLogger("tokenloom.compat.undertale")


class PathDoesNotExist(TokenloomError):  # noqa: N818 (Undertale's name)
    """An input file or folder does not exist."""


class SchemaError(TokenloomError):
    """A dataset lacks a column, or has the wrong thing in one."""


class NotParquetError(TokenloomError, pa.ArrowInvalid):  # type: ignore[misc]
    """A dataset cannot be read as Parquet."""


class LoadedTokenizer:
    """tokenizers 1.0's encoder, kept with its JSON text so that it can be saved and pickled."""

    def __init__(self, text: str, encoder: Any) -> None:
        self._text = text
        self._encoder = encoder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._encoder, name)

    def __reduce__(self) -> tuple[object, ...]:
        return _from_text, (self._text,)

    def to_str(self, pretty: bool = True) -> str:
        return self._text


# Undertale's functions


def preprocess_tokens(input: AnyPath, output: AnyPath) -> str:
    """Count the words and the immediates in a dataset's `disassembly` column.

    Args:
        input: The dataset: a Parquet file, or a folder of them.
        output: The counts file to write. Its ending is set to `.json`.

    Returns:
        The absolute path of the counts file.

    Raises:
        PathDoesNotExist: If `input` does not exist.
        SchemaError: If `id`, `name` or `disassembly` is missing or does not hold text in every row.
    """
    source = _input_path(input)
    target = _output_path(output, [source], suffix=".json")
    batches = _Dataset(source).batches(list(_REQUIRED_COLUMNS), _COUNTING_BATCH_ROWS)
    texts = (pl.Series(batch["disassembly"]) for batch in batches)
    return _write_total(map_in_order(count_words, texts), target)


def merge_preprocessed_tokens(inputs: Iterable[AnyPath], output: AnyPath) -> str:
    """Add up several counts files.

    Args:
        inputs: Files that `preprocess_tokens` wrote. A file that is listed twice counts twice.
        output: The counts file to write. Its ending is set to `.json`.

    Returns:
        The absolute path of the merged counts file.

    Raises:
        PathDoesNotExist: If an input does not exist.
    """
    if isinstance(inputs, str):
        raise CompatValueError("inputs must be a list of paths. Put the one path in a list.")
    sources = [_input_path(path) for path in inputs]
    return _write_total(map(_read_counts, sources), _output_path(output, sources, suffix=".json"))


def train_tokenizer(
    input: AnyPath,
    output: AnyPath,
    sequence_length: int = SEQUENCE_LENGTH,
    vocabulary_size: int = 4096,
    silent: bool = True,
) -> str:
    """Train a tokenizer on a counts file, and write it as a file that Undertale can load.

    Args:
        input: A file from `preprocess_tokens` or `merge_preprocessed_tokens`.
        output: The tokenizer file to write. Its ending is set to `.json`.
        sequence_length: The number of tokens that the tokenizer pads and cuts every text to.
        vocabulary_size: The size of the vocabulary without the words, which come on top.
        silent: Report no progress.

    Returns:
        The absolute path of the tokenizer file.

    Raises:
        PathDoesNotExist: If `input` does not exist.
        OverflowError: If `sequence_length` or `vocabulary_size` is negative.
        ValueError: If `sequence_length` is 0.
    """
    source = _input_path(input)
    target = _output_path(output, [source], suffix=".json")
    if min(sequence_length, vocabulary_size) < 0:
        raise CompatOverflowError("sequence_length and vocabulary_size cannot be negative.")
    if sequence_length == 0:
        raise CompatValueError("A sequence_length of 0 holds no token. Give 1 or more.")
    words, immediates = _read_counts(source)
    with reported_to(lambda stage, share: None) if silent else nullcontext():
        tokenizer = train_from_counts(
            words["text"].to_list(), immediates, vocabulary_size=vocabulary_size
        )
    return _write(target, drop_in_file(tokenizer, sequence_length))


def tokenize(input: AnyPath, output: AnyPath, tokenizer: AnyPath) -> str:
    """Copy a dataset with two more columns: `tokens`, the ids, and their attention `mask`.

    Every row is padded or cut to the tokenizer's length. A warning is logged if any row was cut.

    Args:
        input: The dataset: a Parquet file, or a folder of them.
        output: The Parquet file to write.
        tokenizer: A tokenizer file, such as `train_tokenizer` writes.

    Returns:
        The absolute path of the output.

    Raises:
        PathDoesNotExist: If `input` or `tokenizer` does not exist.
        SchemaError: If `id`, `name` or `disassembly` is missing or does not hold text in every row.
        ValueError: If the tokenizer adds tokens, or does not right-pad and cut to one length.
    """
    source, file = _input_path(input), _input_path(tokenizer)
    target = _output_path(output, [source, file])
    dataset, spec = _Dataset(source), read_spec(file)
    length = _fixed_length(spec, file)
    kept = [field for field in dataset.schema if field.name not in _ADDED_COLUMNS]
    schema = pa.schema([*kept, *((name, pa.list_(pa.int64())) for name in _ADDED_COLUMNS)])
    engine = Engine(spec)
    can_cut = Pipeline.read(spec).cuts_at_every_space
    encode = partial(_encode_starts, engine, length) if can_cut else engine.encode_batch
    add_tokens = partial(_with_tokens, encode, length, spec["padding"]["pad_id"])
    batches = dataset.batches([field.name for field in kept], _BATCH_ROWS)
    done = cut = 0
    with (
        new_file(target, overwrite=True) as draft,
        pq.ParquetWriter(draft, schema, compression="none", write_statistics=False) as writer,
        stage("Tokenizing") as advance,
    ):
        for batch, cut_here in map_in_order(add_tokens, batches):
            writer.write_batch(batch)
            done, cut = done + len(batch), cut + cut_here
            advance(done / dataset.rows)
    if cut:
        _log.warning("%s: %d of %d rows were cut to %d tokens.", source.name, cut, done, length)
    return str(target)


def load(path: AnyPath) -> Any:
    """Load a tokenizer file, with its padding and truncation.

    Args:
        path: The tokenizer file.

    Returns:
        A `tokenizers.Tokenizer`, or with tokenizers 1.0 a wrapper round that version's encoder.
    """
    source = Path(path).expanduser()
    read_spec(source)  # Its errors name the file, and its limits protect the library.
    return _from_text(read_text(source))


def save(tokenizer: Any, path: AnyPath) -> None:
    """Write a tokenizer to a file that Undertale can load.

    Args:
        tokenizer: What `load` gave, or a `tokenizers.Tokenizer`.
        path: The file to write, under exactly this name. Its folder must exist.
    """
    text = tokenizer.to_str(pretty=True)
    spec = json.loads(text)
    # tokenizers 1.0 writes a format that the version in Undertale cannot read.
    data = as_json(as_classic(spec)) if spec["version"] == "2.0" else text.encode()
    _write(_output_path(path), data)


# Counts files


def _read_counts(path: Path) -> Tables:
    """Read a counts file, raising the classes of error that Undertale raises."""
    try:
        saved = orjson.loads(path.read_bytes().removeprefix(codecs.BOM_UTF8))
    except json.JSONDecodeError as error:
        raise CompatJSONError(f"{path} is not JSON: {error.msg}", error.doc, error.pos) from error
    except OSError as error:
        raise CompatJSONError(f"{path} is not a JSON file", "", 0) from error
    for key in _COUNTS_KEYS:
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


def _write_total(counts: Iterable[Tables], target: Path) -> str:
    """Add up counts, write them as a counts file, and give its path."""
    running = [RunningTotal("text", in_order=True) for _ in _COUNTS_KEYS]
    for tables in chain([(_table({}), _table({}))], counts):
        for total, table in zip(running, tables, strict=True):
            total.add(table)
    totals = (_as_json(total.result()) for total in running)
    fields = (f'"{key}": {total}' for key, total in zip(_COUNTS_KEYS, totals, strict=True))
    return _write(target, f"{{{', '.join(fields)}}}".encode())


def _as_json(counts: pl.DataFrame) -> str:
    """Write counts as a JSON object.

    Polars does the work, since a dict is slow for hundreds of thousands of immediates.
    """
    quoted = pl.struct("text").struct.json_encode().str.strip_prefix('{"text":').str.head(-1)
    return f"{{{counts.select(pl.format('{}: {}', quoted, 'count').str.join(', ')).item()}}}"


# Encoding


def _from_text(text: str) -> Any:
    """Compile a tokenizer's JSON text, wrapping the encoder if it cannot save itself."""
    encoder = compile_json(text)
    return encoder if hasattr(encoder, "to_str") else LoadedTokenizer(text, encoder)


def _fixed_length(spec: Spec, file: Path) -> int:
    """Give the length that a tokenizer pads and cuts to, or raise if it is not like Undertale's."""
    padding, truncation = spec.get("padding") or {}, spec.get("truncation") or {}
    length: int = truncation.get("max_length", 0)
    if (
        not length
        or padding.get("strategy") != {"Fixed": length}
        or padding.get("pad_to_multiple_of")
        or "Left" in (padding.get("direction"), truncation.get("direction"))
        or spec.get("post_processor")
    ):
        raise CompatValueError(
            f"{file} must pad and cut on the right, to one length, and add no tokens. "
            "Make it with train_tokenizer, or export it in the format undertale."
        )
    return length


def _encode_starts(engine: Engine, length: int, texts: list[str]) -> list[Ids]:
    """Encode only the start of each long text, enough to give more than `length` ids.

    Half of a real corpus lies past the cut. A text whose start gives too few ids is encoded whole.
    """
    guess = length * _CHARACTERS_PER_TOKEN
    starts = [text[:end] if (end := text.find(" ", guess)) > 0 else text for text in texts]
    rows = engine.encode_batch(starts)
    short = [n for n, ids in enumerate(rows) if len(ids) <= length and starts[n] != texts[n]]
    for n, ids in zip(short, engine.encode_batch([texts[n] for n in short]), strict=True):
        rows[n] = ids
    return rows


def _with_tokens(
    encode: Callable[[list[str]], list[Ids]], length: int, pad_id: int, batch: pa.RecordBatch
) -> tuple[pa.RecordBatch, int]:
    """Add the `tokens` and `mask` columns to a batch, and count the rows that were cut."""
    rows = encode(batch["disassembly"].to_pylist())
    lengths = np.array([len(ids) for ids in rows])
    kept = np.concatenate([ids[:length] for ids in rows])
    columns = padded(kept, lengths, length, pad_id, id_type=np.int64, mask_type=np.int64)
    for name, column in zip(_ADDED_COLUMNS, columns, strict=True):
        batch = batch.append_column(name, column)
    return batch, int((lengths > length).sum())


# Datasets and paths


class _Dataset:
    """An Undertale dataset, read in batches with text as `large_string`, as Undertale writes it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._reading():
            self._files = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
            self.rows: int = self._files.count_rows()
        fields = {field.name: field.type for field in self._files.schema}
        for name in _REQUIRED_COLUMNS:
            if name not in fields:
                raise SchemaError(
                    f'{path} has no column "{name}". It needs {", ".join(_REQUIRED_COLUMNS)}.'
                )
            if self.rows and not _is_text(fields[name]):
                raise SchemaError(f'"{name}" in {path} holds {fields[name]}, and must hold text.')
        self.schema = pa.schema(
            (name, pa.large_string() if name in _REQUIRED_COLUMNS or _is_text(kind) else kind)
            for name, kind in fields.items()
            if not name.startswith("__index_level_")  # pandas' row numbers are not a column.
        )

    def batches(self, columns: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        schema = pa.schema(map(self.schema.field, columns))
        with self._reading():
            for batch in self._files.to_batches(columns, batch_size=rows):
                if empty := [name for name in _REQUIRED_COLUMNS if batch[name].null_count]:
                    raise SchemaError(f'"{empty[0]}" in {self._path} has rows with no value.')
                if len(batch):
                    yield batch.cast(schema)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise NotParquetError(f"{self._path} cannot be read as Parquet: {error}") from error


def _is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _input_path(path: AnyPath) -> Path:
    source = Path(path).expanduser().absolute()
    if not source.exists():
        raise PathDoesNotExist(f"{source} does not exist.")
    return source


def _output_path(path: AnyPath, sources: Iterable[Path] = (), *, suffix: str | None = None) -> Path:
    """Resolve an output's path, and refuse one that is a source or lies inside a source.

    An older output is replaced, so writing there would destroy the input.
    """
    target = Path(path).expanduser().absolute()
    if suffix:
        target = target.with_suffix(suffix)
    if not target.parent.is_dir():
        raise CompatFileNotFoundError(f"There is no folder {target.parent}. Make it first.")
    for source in sources:
        if any(place.exists() and place.samefile(source) for place in (target, *target.parents)):
            raise CompatValueError(f"{target} is part of the input. Choose another output.")
    return target


def _write(target: Path, data: bytes) -> str:
    with new_file(target, overwrite=True) as draft:
        draft.write_bytes(data)
    return str(target)
