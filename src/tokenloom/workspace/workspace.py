"""The workspace, where the app keeps uploads, corpora, tokenizers, experiments and datasets.

Each of those kinds has a `Store`. Each saved thing is an `Entry`: a folder in its store, with
a label file that holds its name and how it was made.
"""

from __future__ import annotations

import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import platformdirs

from tokenloom.atomic import UNFINISHED_PREFIX, AnyPath, new_file, new_folder, probe_folder
from tokenloom.errors import Option, TokenloomError, as_control
from tokenloom.manifests import tokenizer_folders

if TYPE_CHECKING:
    from tokenloom.experiments.experiment import Experiment
    from tokenloom.tokenizer import Tokenizer

LABEL_FILE = "workspace.json"
FILES = "files"
"""The folder in an upload or a dataset that holds its files, apart from its label."""

_ABANDONED_AFTER_SECONDS = 24 * 60 * 60

# What Windows forbids in a file's name. Other systems keep the name, since it becomes a group's.
_FORBIDDEN_ON_WINDOWS = r'[\x00-\x1f<>:"|?*]|[. ]$|^(?=(?i:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))'
_LONGEST_NAME_BYTES = 240


@dataclass(frozen=True)
class Entry:
    """One saved thing. Its name is the user's, and may be any text; its id is its folder's name."""

    folder: Path
    name: str
    saved: float
    """When it was saved, in seconds since the epoch."""
    origin: Mapping[str, Any]
    """How the app made it, so that it can be repeated. Empty if it came from elsewhere."""

    @property
    def id(self) -> str:
        return self.folder.name


@dataclass(frozen=True)
class SavedTokenizer:
    """A tokenizer in the workspace: on its own, or as part of an experiment."""

    reference: str
    """The tokenizer's name in a URL, from `reference_to`."""
    label: str
    folder: Path
    entry: Entry
    """The tokenizer's own entry, or that of its experiment."""


class Workspace:
    """The app's saved work. What is added here shows up in the app.

    Nothing is created on disk until something is saved.

    Args:
        folder: Where the work is kept. By default `TOKENLOOM_HOME`, or else `tokenloom` in the
            platform's data directory.

    Attributes:
        folder: That folder, as an absolute path.
        uploads, corpora, tokenizers, experiments, datasets: The store for each kind of saved thing.
        jobs: The folder of records of the app's jobs that are running or have failed.
    """

    def __init__(self, folder: AnyPath | None = None) -> None:
        home = folder or os.environ.get("TOKENLOOM_HOME")
        default = platformdirs.user_data_path("tokenloom", appauthor=False)
        self.folder = Path(home or default).expanduser().absolute()
        self.uploads = Store(self.folder / "uploads", "upload")
        self.corpora = Store(self.folder / "corpora", "corpus")
        self.tokenizers = Store(self.folder / "tokenizers", "tokenizer")
        self.experiments = Store(self.folder / "experiments", "experiment")
        self.datasets = Store(self.folder / "datasets", "dataset")
        self.jobs = self.folder / "jobs"
        self._stores = (
            self.uploads,
            self.corpora,
            self.tokenizers,
            self.experiments,
            self.datasets,
        )

    def add_experiment(
        self, experiment: Experiment, *, origin: Mapping[str, Any] | None = None
    ) -> Entry:
        """Save an experiment where the app lists it.

        Args:
            experiment: The experiment, which is listed under its name, numbered if that is taken.
            origin: The app's record of how it was made, so that it can be repeated.

        Returns:
            The new entry.
        """
        # Failures are saved as plain text, and it is the app that will show them.
        for_app = experiment.worded(as_control)
        return self.experiments.add(experiment.name, for_app.save, origin=origin)

    def add_upload(self, name: str, files: Iterable[tuple[str, bytes]]) -> tuple[Entry, list[Path]]:
        """Keep files that came through the browser.

        Args:
            name: The name of the upload as a whole.
            files: Each file's name, which may include folders, and its contents.

        Returns:
            The new entry, and the path of each file in it.
        """
        written: list[Path] = []

        def write(draft: Path) -> None:
            written.extend(path.relative_to(draft) for path in write_uploads(files, draft / FILES))

        entry = self.uploads.add(name, write)
        return entry, [entry.folder / path for path in written]

    def add_tokenizer(
        self, tokenizer: Tokenizer, *, origin: Mapping[str, Any] | None = None
    ) -> Entry:
        """Save a tokenizer where the app lists it.

        Args:
            tokenizer: The tokenizer, which is listed under its name, numbered if that is taken.
            origin: The app's record of how it was made or where it was downloaded from.

        Returns:
            The new entry.
        """
        name = self.tokenizers.free_name(tokenizer.name)
        return self.tokenizers.add(name, tokenizer.with_facts(name=name).save, origin=origin)

    def rename(self, entry: Entry, name: str) -> None:
        """Rename a saved thing. Its id and folder stay the same.

        A tokenizer's own files change too, since plots and exports show the name that they hold.

        Args:
            entry: An entry of this workspace.
            name: The new name, which must be neither blank nor that of another of its kind.
        """
        store = self._store_of(entry)
        if not (name := name.strip()):
            raise TokenloomError(f"The {store.kind} needs a name. Type one.")
        if any(other.name == name and other.id != entry.id for other in store.entries()):
            raise TokenloomError(f'Another {store.kind} is called "{name}". Choose another name.')
        if store is self.tokenizers:
            from tokenloom.tokenizer import load_tokenizer

            load_tokenizer(entry.folder).with_facts(name=name).save(entry.folder, overwrite=True)
        store.rename(entry.id, name)

    def delete(self, entry: Entry) -> None:
        """Delete a saved thing for good. An upload goes with the last corpus that was read from it.

        Args:
            entry: An entry of this workspace.
        """
        self._store_of(entry).delete(entry.id)
        if upload := entry.origin.get("upload"):
            self.release_upload(upload)

    def release_upload(self, id: str) -> None:
        """Delete an upload, unless it is gone already or a saved corpus was read from it.

        Args:
            id: The upload's id.
        """
        is_in_use = any(corpus.origin.get("upload") == id for corpus in self.corpora.entries())
        if not is_in_use and any(upload.id == id for upload in self.uploads.entries()):
            self.uploads.delete(id)

    def saved_tokenizers(self) -> Iterator[SavedTokenizer]:
        """Yield every saved tokenizer: those on their own, then those inside experiments."""
        for entry in self.tokenizers.entries():
            yield SavedTokenizer(reference_to(entry), entry.name, entry.folder, entry)
        for entry in self.experiments.entries():
            for folder in tokenizer_folders(entry.folder).values():
                label = f"{folder.name} · {entry.name}"
                yield SavedTokenizer(reference_to(entry, folder.name), label, folder, entry)

    def check_writable(self) -> None:
        """Raise a `TokenloomError` now if a result could not be saved here later."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            probe_folder(self.folder)
        except OSError as error:
            raise TokenloomError(
                f"cannot be written: {error.strerror}. Make room or allow writing there, "
                "or choose another workspace with ",
                Option("workspace"),
                ".",
                place=self.folder,
            ) from error

    def sweep(self) -> None:
        """Remove the unfinished folders that killed processes left more than a day ago."""
        for store in self._stores:
            store.sweep()

    def _store_of(self, entry: Entry) -> Store:
        return next(store for store in self._stores if store.folder == entry.folder.parent)


def reference_to(entry: Entry, *inside: str) -> str:
    """Give the name by which a URL refers to a saved tokenizer, or one `inside` an experiment."""
    parts = (entry.folder.parent.name, entry.id, *inside)
    return "/".join(quote(os.fsencode(part), safe="") for part in parts)


# One kind of saved thing


@dataclass(frozen=True)
class Store:
    """A folder of saved things of one kind, each in a folder of its own."""

    folder: Path
    kind: str

    def entries(self) -> list[Entry]:
        """List the entries, newest first. Only the labels are read, so a damaged one is listed too.

        Names that are alike, as after copying a folder in, are numbered.
        """
        labelled = sorted(self._as_labelled(), key=lambda entry: (entry.saved, entry.id))
        taken = {entry.name for entry in labelled}
        by_name: dict[str, Entry] = {}
        for entry in labelled:
            name = (
                _numbered(entry.name, taken | set(by_name)) if entry.name in by_name else entry.name
            )
            by_name[name] = replace(entry, name=name)
        return list(reversed(by_name.values()))

    def free_name(self, name: str) -> str:
        """Give `name`, with a number after it if an entry has it already."""
        return _numbered(name, {entry.name for entry in self.entries()})

    def entry(self, id: str) -> Entry:
        """Look up an entry. The id is never joined to a path, so it cannot lead outside."""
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
        """Save a new entry. `write` fills its folder, which appears whole or not at all."""
        name = self.free_name(name)
        readable = "-".join(re.findall("[a-z0-9]+", name.lower()))[:40].strip("-") or self.kind
        entry = Entry(
            self.folder / f"{readable}-{secrets.token_hex(3)}", name, time.time(), origin or {}
        )
        with new_folder(entry.folder) as draft:
            write(draft)
            _write_label(entry, draft)
        return entry

    def rename(self, id: str, name: str) -> None:
        """Change the name in an entry's label. Its id stays the same."""
        self._keep_numbers()
        entry = self.entry(id)
        _write_label(replace(entry, name=name), entry.folder)

    def delete(self, id: str) -> None:
        folder = self.entry(id).folder
        # Deleting must work on a full disk.
        with suppress(TokenloomError):
            self._keep_numbers()
        try:
            # Renaming first means that an interruption never leaves half an entry in the store.
            hidden = folder.rename(self.folder / f"{UNFINISHED_PREFIX}{secrets.token_hex(4)}")
            hidden.unlink() if hidden.is_symlink() else shutil.rmtree(hidden)
        except OSError as error:
            raise TokenloomError(f"cannot be deleted: {error.strerror}.", place=folder) from error

    def sweep(self) -> None:
        """Remove the drafts of killed processes. A recent one may still be in use."""
        for draft in self.folder.glob(f"{UNFINISHED_PREFIX}*"):
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(draft)

    def _as_labelled(self) -> list[Entry]:
        folders = (path for path in self.folder.glob("[!.]*") if path.is_dir())
        return list(filter(None, map(_read_label, folders)))

    def _keep_numbers(self) -> None:
        """Write down the numbers that `entries` gave, so that no name changes when another goes."""
        labelled = {entry.id: entry.name for entry in self._as_labelled()}
        for entry in self.entries():
            if entry.name != labelled.get(entry.id):
                _write_label(entry, entry.folder)


def _numbered(name: str, taken: Collection[str]) -> str:
    candidates = (f"{name} ({number})" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)


def _read_label(folder: Path) -> Entry | None:
    """Make the entry for a folder, or give `None` if the folder is gone."""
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


# Uploaded files


def write_uploads(files: Iterable[tuple[str, bytes]], folder: Path) -> list[Path]:
    """Write each (name, contents) inside `folder`, and give the paths.

    Folders in a name are kept, but none can lead outside. Files with the same name are numbered.
    """
    written = []
    for name, contents in files:
        parts = [_storable(part) for part in re.split(r"[/\\]", name) if part.strip(".")]
        wanted = folder.joinpath(*parts or ["upload"])
        numbered = (wanted.with_name(f"{n}-{wanted.name}") if n > 1 else wanted for n in count(1))
        path = next(path for path in numbered if not path.exists())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
        written.append(path)
    return written


def _storable(name: str) -> str:
    """Make one part of a path legal and short enough for this system."""
    name = re.sub(_FORBIDDEN_ON_WINDOWS if os.name == "nt" else "\0", "_", name)
    # The end is kept, because the suffix says how to read the file.
    return name.encode(errors="replace")[-_LONGEST_NAME_BYTES:].decode(errors="ignore")
