"""A dataset's folder: what it already holds, and putting the finished files in place.

Parts wait in a hidden folder under their keys until all are there. So an interrupted run leaves
nothing that a reader would take for a dataset, and the next run knows which parts it can keep.
"""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import xxhash

from tokenloom import atomic
from tokenloom.datasets import flat
from tokenloom.datasets.dataset import RowCounts, total
from tokenloom.datasets.parts import Receipt, receipt_in
from tokenloom.errors import TokenloomError

_PART_NAME = re.compile(r"part-[0-9]{5,}-of-[0-9]{5,}\.parquet")


class Output:
    def __init__(self, folder: Path, keys: Sequence[str], *, is_flat: bool) -> None:
        """`keys` has one for each shard, in order."""
        if folder.exists() and not folder.is_dir():
            raise TokenloomError(f"{folder} is a file, and a dataset is a folder. Choose another.")
        self._folder, self._keys, self._is_flat = folder, keys, is_flat
        beside = folder if folder.is_dir() else folder.parent
        self._waiting = beside / f"{atomic.UNFINISHED_PREFIX}parts-of-{folder.name}"

        if is_flat:
            whole = xxhash.xxh3_128_hexdigest("".join(keys).encode())
            self._wanted = dict.fromkeys((*flat.ARRAYS, flat.INDEX), whole)
        else:
            self._wanted = {
                f"part-{number:05}-of-{len(keys):05}.parquet": key
                for number, key in enumerate(keys)
            }
        self._found = {path.name: _our_receipt(path) for path in folder.glob("[!.]*")}
        self._in_place = {
            name
            for name, receipt in self._found.items()
            if receipt and receipt.key == self._wanted.get(name)
        }
        usable = {path: receipt_in(path) for path in self._waiting.glob("[!.]*")}
        usable |= {folder / name: receipt for name, receipt in self._found.items()}
        self._parts = {
            receipt.key: (path, receipt.counts) for path, receipt in usable.items() if receipt
        }

    @property
    def names(self) -> list[str]:
        return list(self._wanted)

    @property
    def is_complete(self) -> bool:
        return self._in_place == self._wanted.keys()

    def refuse_to_overwrite(self) -> None:
        if others := sorted(self._found.keys() - self._in_place):
            raise TokenloomError(
                f"{self._folder} already exists, and its {others[0]} is not of this corpus, "
                "tokenizer and options. Choose another name, or replace it with --overwrite."
            )

    def lacks(self, key: str) -> bool:
        return key not in self._parts and not self.is_complete

    def keep(self, key: str, part: bytes, counts: RowCounts) -> None:
        with atomic.new_file(self._waiting / key, overwrite=True) as draft:
            draft.write_bytes(part)
        self._parts[key] = (self._waiting / key, counts)

    def finish(self, vocab_size: int) -> RowCounts:
        if self._is_flat and self.is_complete:
            counts = self._parts[self._wanted[flat.INDEX]][1]
        else:
            counts = total(self._parts[key][1] for key in self._keys)
        with atomic.new_folder(self._folder, overwrite=True) as draft:
            if not self.is_complete:
                self._write(draft, counts, vocab_size)
            # Before the new files arrive, so that no reader ever mixes two datasets.
            self._remove_stale()
        shutil.rmtree(self._waiting, ignore_errors=True)
        return counts

    def _write(self, draft: Path, counts: RowCounts, vocab_size: int) -> None:
        if self._is_flat:
            parts = [self._parts[key][0] for key in self._keys]
            flat.join_parts(parts, draft, Receipt(self._wanted[flat.INDEX], counts), vocab_size)
            return
        for name, key in self._wanted.items():
            if name not in self._in_place:
                shutil.copyfile(self._parts[key][0], draft / name)

    def _remove_stale(self) -> None:
        """Only files with a receipt are ours to remove."""
        for name, receipt in self._found.items():
            if receipt and name not in self._in_place:
                (self._folder / name).unlink()


def _our_receipt(path: Path) -> Receipt | None:
    """None also for a user's renamed copy. A flat dataset's index vouches for its arrays."""
    if path.name in flat.ARRAYS:
        receipt = receipt_in(path.with_name(flat.INDEX))
        return receipt if receipt and flat.is_whole(path, receipt.counts) else None
    return receipt_in(path) if path.name == flat.INDEX or _PART_NAME.fullmatch(path.name) else None
