"""Writing a dataset's files: a Parquet part for each shard, and the folder that they go into.

Parts wait in a hidden folder under their keys until all are there. So an interrupted run leaves
nothing that a reader would take for a dataset, and the next run knows which parts it can keep.
"""

import json
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from numpy.lib import format as npy

from tokenloom import atomic
from tokenloom.datasets.rows import DatasetRows, RowCounts, RowShape, as_lists, padded, total
from tokenloom.errors import Option, TokenloomError
from tokenloom.manifests import DATASET_FOOTER

ArrowTable = Any
"""A `pyarrow.Table`, for which the type checker has no stubs."""

_PART_NAME = re.compile(r"part-[0-9]{5,}-of-[0-9]{5,}\.parquet")
_PADDED_IDS_AT_A_TIME = 2_000_000

_FLAT_INDEX = "rows.parquet"
_FLAT_ARRAYS = ("tokens.npy", "offsets.npy")
_OFFSET = np.dtype("<i8")

# One shard's part


class PartMetadata(NamedTuple):
    """The key and counts that a part stores in its Parquet footer.

    A dataset therefore needs no manifest, which Undertale would try to read as a shard.
    """

    key: str
    """A digest of the documents, the tokenizer and the options."""
    counts: RowCounts

    def as_footer(self) -> dict[bytes, str]:
        return {DATASET_FOOTER: json.dumps({"key": self.key, **asdict(self.counts)})}


def read_part_metadata(path: Path) -> PartMetadata | None:
    """Read a part's footer. Give `None` if the file is missing, damaged or not one of ours."""
    try:
        with path.open("rb") as file:
            footer = json.loads(pq.read_metadata(file).metadata[DATASET_FOOTER])
        return PartMetadata(footer.pop("key"), RowCounts(**footer))
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError):
        return None


def part_file(
    rows: DatasetRows, shape: RowShape, key: str, arrange: Callable[[ArrowTable], ArrowTable]
) -> bytes:
    """Give the bytes of the Parquet file for one shard's rows, with the columns of `arrange`."""
    tables = map(arrange, _tables(rows, shape))
    first, sink = next(tables), pa.BufferOutputStream()
    with pq.ParquetWriter(sink, first.schema, compression="zstd", write_statistics=False) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
        writer.add_key_value_metadata(PartMetadata(key, rows.counts).as_footer())
    return bytes(sink.getvalue())


def _tables(rows: DatasetRows, shape: RowShape) -> Iterator[ArrowTable]:
    """Yield the rows as Arrow tables: one, or several if they are padded."""
    labels = rows.labels.to_arrow()
    if shape.pad_id is None or shape.max_length is None:
        yield labels.append_column("input_ids", as_lists(rows.ids.astype(np.int32), rows.offsets))
        return
    # Padding can make short documents thousands of times larger, so it is done a little at a time.
    step = max(1, _PADDED_IDS_AT_A_TIME // shape.max_length)
    for start in range(0, len(labels), step):
        offsets = rows.offsets[start : start + step + 1]
        ids, mask = padded(
            rows.ids[offsets[0] : offsets[-1]],
            np.diff(offsets),
            shape.max_length,
            shape.pad_id,
            id_type=np.int32,
            mask_type=np.int8,
        )
        batch = labels.slice(start, step)
        yield batch.append_column("input_ids", ids).append_column("attention_mask", mask)


# The dataset's folder


class Output:
    """A dataset's folder: the files that it should hold, those it has, and the waiting parts.

    `keys` has the key of each shard's part, in order. `hidden` comes from claiming the folder.
    """

    def __init__(self, folder: Path, hidden: Path, keys: Sequence[str], *, is_flat: bool) -> None:
        if folder.exists() and not folder.is_dir():
            raise TokenloomError(
                "is a file, and a dataset is a folder. Choose another.", place=folder
            )
        self._folder, self._keys, self._is_flat = folder, keys, is_flat
        self._waiting = hidden / atomic.RESUMABLE

        if is_flat:
            whole = xxhash.xxh3_128_hexdigest("".join(keys).encode())
            self._wanted = dict.fromkeys((*_FLAT_ARRAYS, _FLAT_INDEX), whole)
        else:
            self._wanted = {
                f"part-{number:05}-of-{len(keys):05}.parquet": key
                for number, key in enumerate(keys)
            }
        self._found = {path.name: _our_metadata(path) for path in folder.glob("[!.]*")}
        self._in_place = {
            name
            for name, metadata in self._found.items()
            if metadata and metadata.key == self._wanted.get(name)
        }
        usable = {path: read_part_metadata(path) for path in self._waiting.glob("[!.]*")}
        usable |= {folder / name: metadata for name, metadata in self._found.items()}
        self._parts = {
            metadata.key: (path, metadata.counts) for path, metadata in usable.items() if metadata
        }

    @property
    def names(self) -> list[str]:
        """The names of the finished dataset's files."""
        return list(self._wanted)

    @property
    def is_complete(self) -> bool:
        """Whether every file of this dataset is already in place."""
        return self._in_place == self._wanted.keys()

    def refuse_to_overwrite(self) -> None:
        """Raise if the folder holds any visible file that is not part of this dataset."""
        if others := sorted(self._found.keys() - self._in_place):
            raise TokenloomError(
                f"already exists, and its {others[0]} is not of this corpus, "
                "tokenizer and options. Choose another name, or replace it with ",
                Option("overwrite", True),
                ".",
                place=self._folder,
            )

    def lacks(self, key: str) -> bool:
        """Say whether the shard with this key must still be encoded."""
        return key not in self._parts and not self.is_complete

    def keep(self, key: str, part: bytes, counts: RowCounts) -> None:
        """Store an encoded part in the hidden folder."""
        # A part that is cut short has no footer, so the next run does not take it.
        with atomic.reported_as(self._folder):
            self._waiting.mkdir(exist_ok=True)
            (self._waiting / key).write_bytes(part)
        self._parts[key] = (self._waiting / key, counts)

    def finish(self, vocab_size: int) -> RowCounts:
        """Put the files in place, remove stale and waiting ones, and give the total counts."""
        if self._is_flat and self.is_complete:
            counts = self._parts[self._wanted[_FLAT_INDEX]][1]
        else:
            counts = total(self._parts[key][1] for key in self._keys)
        with atomic.new_folder(self._folder, overwrite=True, replaces=self._stale) as draft:
            if not self.is_complete:
                self._write(draft, counts, vocab_size)
        shutil.rmtree(self._waiting, ignore_errors=True)
        return counts

    def _write(self, draft: Path, counts: RowCounts, vocab_size: int) -> None:
        """Write into `draft` the files that are not yet in place."""
        if self._is_flat:
            parts = [self._parts[key][0] for key in self._keys]
            _join_parts(parts, draft, PartMetadata(self._wanted[_FLAT_INDEX], counts), vocab_size)
            return
        for name, key in self._wanted.items():
            if name not in self._in_place:
                shutil.copyfile(self._parts[key][0], draft / name)

    def _stale(self) -> list[Path]:
        """List the files of an earlier dataset. Only files with our metadata count."""
        ours = {name for name, metadata in self._found.items() if metadata}
        return [self._folder / name for name in sorted(ours - self._in_place)]


def _our_metadata(path: Path) -> PartMetadata | None:
    """Read the metadata of a file in a dataset's folder, or give `None` if it is not ours.

    A user's renamed copy of a part is not ours. A flat dataset's arrays have no footer, so they
    take the metadata of its index, provided that they are whole.
    """
    if path.name in _FLAT_ARRAYS:
        metadata = read_part_metadata(path.with_name(_FLAT_INDEX))
        return metadata if metadata and _is_whole(path, metadata.counts) else None
    return (
        read_part_metadata(path)
        if path.name == _FLAT_INDEX or _PART_NAME.fullmatch(path.name)
        else None
    )


# The flat format


def _join_parts(
    parts: Sequence[Path], folder: Path, metadata: PartMetadata, vocab_size: int
) -> None:
    """Write a flat dataset from its parts, holding only one part in memory at a time."""
    id_type = np.min_scalar_type(vocab_size - 1).newbyteorder("<")
    schema = pq.read_schema(parts[0])
    labels = schema.remove(schema.get_field_index("input_ids")).remove_metadata()
    with (
        (folder / _FLAT_ARRAYS[0]).open("wb") as tokens,
        (folder / _FLAT_ARRAYS[1]).open("wb") as offsets,
        pq.ParquetWriter(folder / _FLAT_INDEX, labels, compression="zstd") as index,
    ):
        _start_array(tokens, id_type.str, metadata.counts.tokens)
        _start_array(offsets, _OFFSET.str, metadata.counts.rows + 1)
        offsets.write(bytes(_OFFSET.itemsize))
        written = 0
        for part in parts:
            with pq.ParquetFile(part) as file:
                table = file.read()
            lists = table["input_ids"].combine_chunks()
            tokens.write(lists.values.to_numpy().astype(id_type).tobytes())
            ends = lists.offsets.to_numpy()[1:] + np.int64(written)
            offsets.write(ends.astype(_OFFSET).tobytes())
            index.write_table(table.select(labels.names))
            written = int(ends[-1])
        index.add_key_value_metadata(metadata.as_footer())


def _is_whole(array: Path, counts: RowCounts) -> bool:
    """Say whether one of a flat dataset's arrays has the length that its counts call for."""
    length = counts.tokens if array.name == _FLAT_ARRAYS[0] else counts.rows + 1
    try:
        return bool(np.load(array, mmap_mode="r").shape == (length,))
    except (OSError, ValueError, EOFError):
        return False


def _start_array(file: IO[bytes], dtype: str, length: int) -> None:
    """Write the header of a `.npy` file, so that its values can be appended."""
    npy.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": (length,)})
