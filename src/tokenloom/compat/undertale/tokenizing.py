"""A dataset with `tokens` and `mask` added."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokenloom.atomic import AnyPath, new_file
from tokenloom.compat.errors import CompatValueError
from tokenloom.compat.undertale.dataset import Dataset
from tokenloom.compat.undertale.paths import input_path, output_path
from tokenloom.corpus.executors import map_in_order
from tokenloom.datasets.padding import padded
from tokenloom.progress import stage
from tokenloom.tokenizer.encoded import Ids
from tokenloom.tokenizer.engine import Engine
from tokenloom.tokenizer.formats.tokenizer_json import read_spec
from tokenloom.tokenizer.specs import Spec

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
    encode = (
        partial(_encode_starts, engine, length) if _cuts_at_spaces(spec) else engine.encode_batch
    )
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


def _cuts_at_spaces(spec: Spec) -> bool:
    """Whether the tokens before a space are the same whatever follows it."""
    return (
        (spec.get("pre_tokenizer") or {}).get("type") in ("Whitespace", "WhitespaceSplit")
        and not spec.get("normalizer")
        and not any(" " in token["content"] for token in spec["added_tokens"])
    )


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
