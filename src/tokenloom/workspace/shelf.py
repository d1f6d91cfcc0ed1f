"""A folder of saved things of one kind, each in a folder of its own."""

import json
import re
import secrets
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from tokenloom.atomic import UNFINISHED_PREFIX, new_file, new_folder
from tokenloom.errors import TokenloomError

LABEL_FILE = "workspace.json"
_ABANDONED_AFTER_SECONDS = 24 * 60 * 60


@dataclass(frozen=True)
class Entry:
    """One saved thing. Its name is the user's, and may be any text; its id is its folder's name."""

    folder: Path
    name: str
    saved: float
    """Seconds since the epoch."""
    origin: Mapping[str, Any]
    """How the app made it, so that it can be repeated. Empty for what came from elsewhere."""

    @property
    def id(self) -> str:
        return self.folder.name


@dataclass(frozen=True)
class Shelf:
    folder: Path
    kind: str

    def entries(self) -> list[Entry]:
        """Newest first, under distinct names. Only labels are read, so damage hides nothing."""
        by_name: dict[str, Entry] = {}
        found = (_read_label(path) for path in self.folder.glob("[!.]*") if path.is_dir())
        for entry in sorted(filter(None, found), key=lambda entry: (entry.saved, entry.id)):
            numbered = (f"{entry.name} ({n})" if n > 1 else entry.name for n in count(1))
            name = next(name for name in numbered if name not in by_name)
            by_name[name] = replace(entry, name=name)
        return list(reversed(by_name.values()))

    def entry(self, id: str) -> Entry:
        """Looked up and never joined to a path, so no id can lead out of the workspace."""
        for entry in self.entries():
            if entry.id == id:
                return entry
        raise TokenloomError(
            f'The workspace has no {self.kind} "{id}". It may have been deleted: choose another.'
        )

    def add(
        self,
        name: str,
        write: Callable[[Path], object],
        *,
        origin: Mapping[str, Any] | None = None,
    ) -> Entry:
        """Have `write` fill a new folder, which appears whole or not at all."""
        readable = "-".join(re.findall("[a-z0-9]+", name.lower()))[:40].strip("-") or self.kind
        entry = Entry(
            self.folder / f"{readable}-{secrets.token_hex(3)}", name, time.time(), origin or {}
        )
        with new_folder(entry.folder) as draft:
            write(draft)
            _write_label(entry, draft)
        return entry

    def rename(self, id: str, name: str) -> None:
        entry = self.entry(id)
        _write_label(replace(entry, name=name), entry.folder)

    def delete(self, id: str) -> None:
        folder = self.entry(id).folder
        try:
            # Renaming first means that an interruption never leaves half of it on the shelf.
            hidden = folder.rename(self.folder / f"{UNFINISHED_PREFIX}{secrets.token_hex(4)}")
            hidden.unlink() if hidden.is_symlink() else shutil.rmtree(hidden)
        except OSError as error:
            raise TokenloomError(f"{folder} cannot be deleted: {error.strerror}.") from error

    def sweep(self) -> None:
        """Remove the drafts of killed processes. A recent one may still be in use."""
        for draft in self.folder.glob(f"{UNFINISHED_PREFIX}*"):
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(draft)


def _read_label(folder: Path) -> Entry | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        label = json.loads((folder / LABEL_FILE).read_bytes())
        return Entry(folder, str(label["name"]), float(label["saved"]), dict(label["origin"]))
    # A folder that was saved or copied here by hand has no label.
    with suppress(FileNotFoundError):  # Another tab has just deleted it.
        return Entry(folder, folder.name, folder.stat().st_mtime, {})
    return None


def _write_label(entry: Entry, folder: Path) -> None:
    label = {"name": entry.name, "saved": entry.saved, "origin": entry.origin}
    with new_file(folder / LABEL_FILE, overwrite=True) as draft:
        draft.write_text(json.dumps(label, indent=2), encoding="utf-8")
