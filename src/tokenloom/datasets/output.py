"""A dataset's folder, and the parts that wait to go into it.

Parts wait in a hidden folder under their keys until all are there. So an interrupted run leaves
nothing that a reader would take for a dataset, and the next run knows which parts it can keep.
"""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import xxhash

from tokenloom import atomic
from tokenloom.corpus.files import is_clutter
from tokenloom.datasets.arrays import FLAT_FILES, Layout, array_metadata, join_parts
from tokenloom.datasets.parts import PartMetadata, read_part_metadata
from tokenloom.datasets.rows import RowCounts, total
from tokenloom.datasets.splits import TRAIN, VALIDATION
from tokenloom.errors import Option, TokenloomError

_PART_NAME = re.compile(r"part-[0-9]{5,}-of-[0-9]{5,}\.parquet")
_SUBFOLDERS = (TRAIN, VALIDATION)


class Output:
    """A dataset's folder: the files that it should hold, those it has, and the waiting parts.

    `keys` has the keys of each split's parts, in order. `hidden` comes from claiming the folder.
    With a `layout` the parts are joined, and otherwise they are the dataset's files.
    """

    def __init__(
        self,
        folder: Path,
        hidden: Path,
        keys: Mapping[str, Sequence[str]],
        layout: Layout | None,
        *,
        has_mask: bool,
    ) -> None:
        if folder.exists() and not folder.is_dir():
            raise TokenloomError(
                "is a file, and a dataset is a folder. Choose another.", place=folder
            )
        self._folder, self._keys, self._layout = folder, keys, layout
        self._waiting = hidden / atomic.RESUMABLE

        self._wanted = {split: _files(split, keys[split], layout, has_mask) for split in keys}
        self._found = {name: _our_metadata(folder / name) for name in _names_in(folder)}
        self._in_place = {
            name
            for files in self._wanted.values()
            for name, key in files.items()
            if (metadata := self._found.get(name)) and metadata.key == key
        }
        self._complete = {split for split in keys if self._wanted[split].keys() <= self._in_place}
        usable = {path: read_part_metadata(path) for path in self._waiting.glob("[!.]*")}
        usable |= {folder / name: metadata for name, metadata in self._found.items()}
        self._parts = {
            metadata.key: (path, metadata.counts) for path, metadata in usable.items() if metadata
        }

    @property
    def names(self) -> list[str]:
        """The finished dataset's files, as paths from its folder."""
        return [name for files in self._wanted.values() for name in files]

    def check(self, *, overwrite: bool) -> None:
        """Raise if the folder holds files that are not of this dataset and may not be replaced."""
        others = sorted(self._found.keys() - self._in_place)
        if others and not overwrite:
            raise TokenloomError(
                f"already exists, and its {others[0]} is not of this corpus, "
                "tokenizer and options. Choose another name, or replace it with ",
                Option("overwrite", True),
                ".",
                place=self._folder,
            )
        # A split's subfolder is replaced as a whole.
        for split in self._wanted.keys() - self._complete:
            if self._has_subfolder(split) and (theirs := self._users_files_in(split)):
                raise TokenloomError(
                    f"needs a folder {split} of its own, and {theirs[0]} is no part of a dataset. "
                    "Move that, or choose another name.",
                    place=self._folder,
                )

    def lacks(self, split: str, key: str) -> bool:
        """Say whether the shard with this key must still be encoded."""
        return key not in self._parts and split not in self._complete

    def keep(self, key: str, part: bytes, counts: RowCounts) -> None:
        """Store an encoded part in the hidden folder."""
        # A part that is cut short has no footer, so the next run does not take it.
        with atomic.reported_as(self._folder):
            self._waiting.mkdir(exist_ok=True)
            (self._waiting / key).write_bytes(part)
        self._parts[key] = (self._waiting / key, counts)

    def finish(self, vocab_size: int) -> dict[str, RowCounts]:
        """Put the files in place, remove stale and waiting ones, and give each split's counts."""
        counts = {}
        with atomic.new_folder(self._folder, overwrite=True, replaces=self._stale) as draft:
            for split, keys in self._keys.items():
                is_joined = self._layout and split in self._complete
                counted = [_joined_key(keys)] if is_joined else keys
                counts[split] = total(self._parts[key][1] for key in counted)
                if split not in self._complete:
                    self._write(draft, split, counts[split], vocab_size)
        shutil.rmtree(self._waiting, ignore_errors=True)
        return counts

    def _write(self, draft: Path, split: str, counts: RowCounts, vocab_size: int) -> None:
        """Write into `draft` a split's subfolder, or else its files that are not yet in place."""
        if is_whole := self._has_subfolder(split):
            (draft / split).mkdir()
        if self._layout:
            parts = [self._parts[key][0] for key in self._keys[split]]
            metadata = PartMetadata(_joined_key(self._keys[split]), counts)
            join_parts(parts, draft, self._layout, split, metadata, vocab_size)
            return
        for name, key in self._wanted[split].items():
            if is_whole or name not in self._in_place:
                shutil.copyfile(self._parts[key][0], draft / name)

    def _has_subfolder(self, split: str) -> bool:
        return any("/" in name for name in self._wanted.get(split, ()))

    def _users_files_in(self, subfolder: str) -> list[str]:
        """List what a subfolder holds under names that no dataset uses, hidden files included."""
        return [
            f"{subfolder}/{path.name}"
            for path in sorted((self._folder / subfolder).glob("*"))
            if not (path.name in FLAT_FILES or _PART_NAME.fullmatch(path.name))
            and not is_clutter(path.name)
        ]

    def _stale(self) -> list[Path]:
        """List the files of an earlier dataset. Only files with our metadata count."""
        stale = {name for name, metadata in self._found.items() if metadata} - self._in_place
        for subfolder in _SUBFOLDERS:
            inside = {name for name in self._found if name.startswith(f"{subfolder}/")}
            if inside and inside <= stale and not self._users_files_in(subfolder):
                stale = stale - inside | {subfolder}
        return [self._folder / name for name in sorted(stale)]


def _files(
    split: str, keys: Sequence[str], layout: Layout | None, has_mask: bool
) -> dict[str, str]:
    """Name a split's files, each with the key that its metadata must have."""
    if layout:
        return dict.fromkeys(layout.files(split).names(has_mask=has_mask), _joined_key(keys))
    start = split and f"{split}/"
    return {f"{start}part-{n:05}-of-{len(keys):05}.parquet": key for n, key in enumerate(keys)}


def _joined_key(keys: Sequence[str]) -> str:
    return xxhash.xxh3_128_hexdigest("".join(keys).encode())


def _names_in(folder: Path) -> Iterator[str]:
    """Yield a folder's visible entries, with those of a split's subfolder in place of it."""
    for path in folder.glob("[!.]*"):
        if path.name in _SUBFOLDERS and path.is_dir():
            yield from (f"{path.name}/{inner.name}" for inner in path.glob("[!.]*"))
        else:
            yield path.name


def _our_metadata(path: Path) -> PartMetadata | None:
    """Read the metadata of a file in a dataset's folder. A renamed copy of a part is not ours."""
    return read_part_metadata(path) if _PART_NAME.fullmatch(path.name) else array_metadata(path)
