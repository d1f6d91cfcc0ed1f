"""The formats that hold all ids in one array: our `flat`, nanoGPT's and Megatron's.

Each is joined from the shards' parts, one part in memory at a time. Beside the array is an index, a
Parquet file with each row's labels, whose footer marks the files as ours.
"""

import struct
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow.parquet as pq
from numpy.lib import format as npy

from tokenloom.datasets.parts import IGNORED, PartMetadata, read_part_metadata
from tokenloom.datasets.splits import TRAIN, VALIDATION
from tokenloom.manifests import DATASET_INDEX_ENDING, DATASET_INDEXES
from tokenloom.tokenizer.merges import Integers

_TOKENS, _OFFSETS, _MASK, _INDEX = "tokens.npy", "offsets.npy", "mask.npy", "rows.parquet"
FLAT_FILES = (_TOKENS, _OFFSETS, _MASK, _INDEX)

_MEGATRON_TYPES = {"<u2": 8, "<i4": 4}
"""The code that Megatron's index has for each type of id."""
_MEGATRON_SHORT_IDS = 65_500
"""The vocabulary size below which Megatron's own preprocessing writes 16-bit ids."""


class ArrayFiles(NamedTuple):
    """The files of one split, as paths from the dataset's folder."""

    tokens: str
    offsets: str | None
    mask: str
    rows: str

    def names(self, *, has_mask: bool) -> list[str]:
        return [name for name in self if name and (has_mask or name != self.mask)]


@dataclass(frozen=True)
class Layout:
    """How one format stores the array."""

    files: Callable[[str], ArrayFiles]
    """Names the files of a split."""
    id_type: Callable[[int], str]
    """Gives NumPy's name for the type of an id, from the vocabulary size."""
    write_offsets: Callable[[Path, Integers, Integers, str], None] | None = None
    """Writes a file from the rows' offsets, each document's first row and the type of an id."""


def _flat_files(split: str) -> ArrayFiles:
    return ArrayFiles(*(f"{split}/{name}" if split else name for name in FLAT_FILES))


def _bare_files(stem: str, *, is_indexed: bool) -> ArrayFiles:
    offsets = f"{stem}.idx" if is_indexed else None
    return ArrayFiles(f"{stem}.bin", offsets, f"{stem}.{_MASK}", stem + DATASET_INDEX_ENDING)


def _write_megatron_index(path: Path, offsets: Integers, firsts: Integers, id_type: str) -> None:
    """Write version 1 of Megatron's index, in which each of our rows is a sequence."""
    rows = len(offsets) - 1
    with path.open("wb") as file:
        code = _MEGATRON_TYPES[id_type]
        file.write(struct.pack("<9sQBQQ", b"MMIDIDX", 1, code, rows, len(firsts) + 1))
        file.write(np.diff(offsets).astype("<i4").data)
        file.write((offsets[:-1] * np.dtype(id_type).itemsize).astype("<i8").data)
        file.write(np.append(firsts, rows).astype("<i8").data)


FLAT = Layout(
    _flat_files,
    lambda vocab_size: np.min_scalar_type(vocab_size - 1).newbyteorder("<").str,
    lambda path, offsets, *_: np.save(path, offsets.astype("<i8")),
)
NANOGPT = Layout(
    lambda split: _bare_files("val" if split == VALIDATION else TRAIN, is_indexed=False),
    lambda _: "<u2",
)
MEGATRON = Layout(
    lambda split: _bare_files(split or TRAIN, is_indexed=True),
    lambda vocab_size: "<u2" if vocab_size < _MEGATRON_SHORT_IDS else "<i4",
    _write_megatron_index,
)


def join_parts(
    parts: Sequence[Path],
    folder: Path,
    layout: Layout,
    split: str,
    metadata: PartMetadata,
    vocab_size: int,
) -> None:
    """Write one split's files into a dataset's folder."""
    files, id_type = layout.files(split), layout.id_type(vocab_size)
    schema = pq.read_schema(parts[0])
    has_mask = "labels" in schema.names
    labels = schema.empty_table().select(["name", "group", "window"]).schema.remove_metadata()
    lengths, windows = [], []
    with pq.ParquetWriter(folder / files.rows, labels, compression="zstd") as index:
        with ExitStack() as stack:

            def start(name: str, dtype: str) -> IO[bytes]:
                file = stack.enter_context((folder / name).open("wb"))
                if name.endswith(".npy"):
                    shape = (metadata.counts.tokens,)
                    header: Any = {"descr": dtype, "fortran_order": False, "shape": shape}
                    npy.write_array_header_1_0(file, header)
                return file

            tokens = start(files.tokens, id_type)
            mask = start(files.mask, "|u1") if has_mask else None
            for part in parts:
                with pq.ParquetFile(part) as file:
                    table = file.read()
                lists = table["input_ids"].combine_chunks()
                tokens.write(lists.values.to_numpy().astype(id_type).tobytes())
                if mask:
                    mask.write((table["labels"].combine_chunks().values.to_numpy() != IGNORED).data)
                lengths.append(np.diff(lists.offsets.to_numpy()))
                windows.append(table["window"].to_numpy() == 0)
                index.write_table(table.select(labels.names))
        if layout.write_offsets and files.offsets:
            offsets = np.append(0, np.concatenate(lengths).cumsum(dtype=np.int64))
            firsts = np.flatnonzero(np.concatenate(windows))
            layout.write_offsets(folder / files.offsets, offsets, firsts, id_type)
        written = [folder / name for name in files.names(has_mask=has_mask) if name != files.rows]
        sizes = {one.name: one.stat().st_size for one in written}
        sizes = {name: size for name, size in sizes.items() if name not in (_TOKENS, _OFFSETS)}
        index.add_key_value_metadata(metadata._replace(sizes=sizes).as_footer())


def array_metadata(path: Path) -> PartMetadata | None:
    """Give the metadata of the index that a file belongs to, if it has one and is whole."""
    index = _INDEX if path.name in FLAT_FILES else path.name.split(".")[0] + DATASET_INDEX_ENDING
    if index != _INDEX and index not in DATASET_INDEXES:
        return None
    metadata = read_part_metadata(path.with_name(index))
    return metadata if metadata and (path.name == index or _is_whole(path, metadata)) else None


def _is_whole(path: Path, metadata: PartMetadata) -> bool:
    lengths = {_TOKENS: metadata.counts.tokens, _OFFSETS: metadata.counts.rows + 1}
    try:
        if path.name in lengths:
            return bool(np.load(path, mmap_mode="r").shape == (lengths[path.name],))
        return path.stat().st_size == metadata.sizes.get(path.name)
    except (OSError, ValueError, EOFError):
        return False
