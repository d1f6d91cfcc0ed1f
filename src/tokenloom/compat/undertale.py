"""Undertale's `undertale.models.tokenizer`: count, merge, train and tokenize, file to file."""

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
"""Tables of `text` and `count`: the words, and the immediates."""

_KEYS = ("tokens", "immediates")
_COUNTING_BATCH_ROWS = 2048


def preprocess_tokens(input: AnyPath, output: AnyPath) -> str:
    """Count the words of a dataset. Gives the absolute path of the counts file."""
    source = input_path(input)
    target = output_path(output, [source], suffix=".json")
    batches = Dataset(source).batches(list(REQUIRED_COLUMNS), _COUNTING_BATCH_ROWS)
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
    running = [RunningTotal("text", in_order=True) for _ in _KEYS]
    for part in chain([(_table({}), _table({}))], parts):
        for total, table in zip(running, part, strict=True):
            total.add(table)
    totals = (_as_json(total.result()) for total in running)
    fields = (f'"{key}": {total}' for key, total in zip(_KEYS, totals, strict=True))
    return write(target, f"{{{', '.join(fields)}}}".encode())


def _as_json(counts: pl.DataFrame) -> str:
    """Real corpora have hundreds of thousands of immediates, for which a dict is slow."""
    quoted = pl.struct("text").struct.json_encode().str.strip_prefix('{"text":').str.head(-1)
    return f"{{{counts.select(pl.format('{}: {}', quoted, 'count').str.join(', ')).item()}}}"


class LoadedTokenizer:
    """tokenizers 1.0's encoder, which cannot be saved or pickled, with the text it came from."""

    def __init__(self, text: str, encoder: Any) -> None:
        self._text = text
        self._encoder = encoder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._encoder, name)

    def __reduce__(self) -> tuple[object, ...]:
        return _from_text, (self._text,)

    def to_str(self, pretty: bool = True) -> str:
        return self._text


def train_tokenizer(
    input: AnyPath,
    output: AnyPath,
    sequence_length: int = SEQUENCE_LENGTH,
    vocabulary_size: int = 4096,
    silent: bool = True,
) -> str:
    """From a counts file to a tokenizer file. The words come on top of `vocabulary_size`."""
    source = input_path(input)
    target = output_path(output, [source], suffix=".json")
    if min(sequence_length, vocabulary_size) < 0:
        raise CompatOverflowError("sequence_length and vocabulary_size cannot be negative.")
    if sequence_length == 0:
        raise CompatValueError("A sequence_length of 0 holds no token. Give 1 or more.")
    words, immediates = read_counts(source)
    with reported_to(lambda stage, share: None) if silent else nullcontext():
        tokenizer = train_from_counts(
            words["text"].to_list(), immediates, vocabulary_size=vocabulary_size
        )
    return write(target, drop_in_file(tokenizer, sequence_length))


def load(path: AnyPath) -> Any:
    """The encoder of the installed tokenizers, with the file's padding and truncation."""
    source = Path(path).expanduser()
    read_spec(source)  # Its errors name the file, and its limits protect the library.
    return _from_text(read_text(source))


def save(tokenizer: Any, path: AnyPath) -> None:
    """Write what `load` gave, or a `tokenizers.Tokenizer`, under exactly this name."""
    text = tokenizer.to_str(pretty=True)
    spec = json.loads(text)
    # tokenizers 1.0 writes a format that the version in Undertale cannot read.
    data = as_json(as_classic(spec)) if spec["version"] == "2.0" else text.encode()
    write(output_path(path), data)


def _from_text(text: str) -> Any:
    encoder = compile_json(text)
    return encoder if hasattr(encoder, "to_str") else LoadedTokenizer(text, encoder)


_ADDED_COLUMNS = ("tokens", "mask")
_BATCH_ROWS = 1024
_CHARACTERS_PER_TOKEN = 5
"""A guess on the high side, which only affects speed."""

_log = logging.getLogger("tokenloom.compat.undertale")


def tokenize(input: AnyPath, output: AnyPath, tokenizer: AnyPath) -> str:
    """Pad or cut every row to the tokenizer file's length, and log how many were cut."""
    source, file = input_path(input), input_path(tokenizer)
    target = output_path(output, [source, file])
    dataset, spec = Dataset(source), read_spec(file)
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


def _fixed_length(spec: Spec, file: Path) -> int:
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
    """Each text's ids, or more than `length` of them. Half of a real corpus lies past the cut."""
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
    """The batch with its two new columns, and how many of its rows were cut."""
    rows = encode(batch["disassembly"].to_pylist())
    lengths = np.array([len(ids) for ids in rows])
    kept = np.concatenate([ids[:length] for ids in rows])
    columns = padded(kept, lengths, length, pad_id, id_type=np.int64, mask_type=np.int64)
    for name, column in zip(_ADDED_COLUMNS, columns, strict=True):
        batch = batch.append_column(name, column)
    return batch, int((lengths > length).sum())


REQUIRED_COLUMNS = ("id", "name", "disassembly")


class SchemaError(TokenloomError):
    """A dataset lacks a column, or has the wrong thing in one."""


class NotParquetError(TokenloomError, pa.ArrowInvalid):  # type: ignore[misc]
    pass


class Dataset:
    """Its rows in batches, with text as `large_string`, as Undertale writes it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._reading():
            self._files = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
            self.rows: int = self._files.count_rows()
        fields = {field.name: field.type for field in self._files.schema}
        for name in REQUIRED_COLUMNS:
            if name not in fields:
                raise SchemaError(
                    f'{path} has no column "{name}". It needs {", ".join(REQUIRED_COLUMNS)}.'
                )
            if self.rows and not _is_text(fields[name]):
                raise SchemaError(f'"{name}" in {path} holds {fields[name]}, and must hold text.')
        self.schema = pa.schema(
            (name, pa.large_string() if name in REQUIRED_COLUMNS or _is_text(kind) else kind)
            for name, kind in fields.items()
            if not name.startswith("__index_level_")  # pandas' row numbers are not a column.
        )

    def batches(self, columns: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        schema = pa.schema(map(self.schema.field, columns))
        with self._reading():
            for batch in self._files.to_batches(columns, batch_size=rows):
                if empty := [name for name in REQUIRED_COLUMNS if batch[name].null_count]:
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


class PathDoesNotExist(TokenloomError):  # noqa: N818 (Undertale's name)
    pass


def input_path(path: AnyPath) -> Path:
    source = Path(path).expanduser().absolute()
    if not source.exists():
        raise PathDoesNotExist(f"{source} does not exist.")
    return source


def output_path(path: AnyPath, sources: Iterable[Path] = (), *, suffix: str | None = None) -> Path:
    """An older output is replaced, so it must not be something that the step reads."""
    target = Path(path).expanduser().absolute()
    if suffix:
        target = target.with_suffix(suffix)
    if not target.parent.is_dir():
        raise CompatFileNotFoundError(f"There is no folder {target.parent}. Make it first.")
    for source in sources:
        if any(place.exists() and place.samefile(source) for place in (target, *target.parents)):
            raise CompatValueError(f"{target} is part of the input. Choose another output.")
    return target


def write(target: Path, data: bytes) -> str:
    with new_file(target, overwrite=True) as draft:
        draft.write_bytes(data)
    return str(target)
