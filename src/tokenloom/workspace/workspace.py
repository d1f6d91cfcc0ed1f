"""The folder that holds a user's corpora, uploads, tokenizers and experiments."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import platformdirs

from tokenloom.atomic import UNFINISHED_PREFIX, AnyPath
from tokenloom.errors import TokenloomError
from tokenloom.workspace.shelf import Entry, Shelf
from tokenloom.workspace.uploads import FILES, write_uploads

if TYPE_CHECKING:
    from tokenloom.experiments import Experiment
    from tokenloom.tokenizer import Tokenizer


@dataclass(frozen=True)
class SavedTokenizer:
    """A tokenizer in the workspace: on its own, or as part of an experiment."""

    reference: str
    """Names it in a URL."""
    label: str
    folder: Path
    entry: Entry
    """Its own, or its experiment's."""


class Workspace:
    """By default `TOKENLOOM_HOME`, or else a folder in the platform's data directory.

    Nothing is created until something is saved.
    """

    def __init__(self, folder: AnyPath | None = None) -> None:
        home = folder or os.environ.get("TOKENLOOM_HOME")
        default = platformdirs.user_data_path("tokenloom", appauthor=False)
        self.folder = Path(home or default).expanduser().absolute()
        self.uploads = Shelf(self.folder / "uploads", "upload")
        self.corpora = Shelf(self.folder / "corpora", "corpus")
        self.tokenizers = Shelf(self.folder / "tokenizers", "tokenizer")
        self.experiments = Shelf(self.folder / "experiments", "experiment")
        self._shelves = (self.uploads, self.corpora, self.tokenizers, self.experiments)

    def add_experiment(
        self, experiment: Experiment, *, origin: Mapping[str, Any] | None = None
    ) -> Entry:
        """Save an experiment where the app lists it."""
        return self.experiments.add(experiment.name, experiment.save, origin=origin)

    def add_upload(self, name: str, files: Iterable[tuple[str, bytes]]) -> tuple[Entry, list[Path]]:
        """Keep files that came through the browser, and give where they now lie."""
        written: list[Path] = []

        def write(draft: Path) -> None:
            written.extend(path.relative_to(draft) for path in write_uploads(files, draft / FILES))

        entry = self.uploads.add(name, write)
        return entry, [entry.folder / path for path in written]

    def add_tokenizer(
        self, tokenizer: Tokenizer, *, origin: Mapping[str, Any] | None = None
    ) -> Entry:
        """Save a tokenizer where the app lists it."""
        return self.tokenizers.add(tokenizer.name, tokenizer.save, origin=origin)

    def rename(self, entry: Entry, name: str) -> None:
        """A tokenizer takes its name along to plots and exports, so its own files change too."""
        shelf = self._shelf_of(entry)
        if not name.strip():
            raise TokenloomError(f"The {shelf.kind} needs a name. Type one.")
        if shelf is self.tokenizers:
            from tokenloom.tokenizer import load_tokenizer

            load_tokenizer(entry.folder).with_facts(name=name).save(entry.folder, overwrite=True)
        shelf.rename(entry.id, name)

    def delete(self, entry: Entry) -> None:
        """A corpus takes with it the upload that it was read from."""
        self._shelf_of(entry).delete(entry.id)
        for upload in self.uploads.entries():
            if upload.id == entry.origin.get("upload"):
                self.uploads.delete(upload.id)

    def saved_tokenizers(self) -> Iterator[SavedTokenizer]:
        for entry in self.tokenizers.entries():
            yield SavedTokenizer(reference_to(entry), entry.name, entry.folder, entry)
        for entry in self.experiments.entries():
            folders = (entry.folder / "tokenizers").glob("[!.]*")
            # Shorter names first puts bpe-512 before bpe-1024.
            for folder in sorted(folders, key=lambda folder: (len(folder.name), folder.name)):
                label = f"{folder.name} · {entry.name}"
                yield SavedTokenizer(reference_to(entry, folder.name), label, folder, entry)

    def check_writable(self) -> None:
        """Refuse before long work begins, rather than when there is a result to lose."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(prefix=UNFINISHED_PREFIX, dir=self.folder) as probe:
                os.write(probe.fileno(), b"probe")
        except OSError as error:
            raise TokenloomError(
                f"The workspace {self.folder} cannot be written: {error.strerror}. "
                "Make room or allow writing there, or start tokenloom with --workspace DIR."
            ) from error

    def sweep(self) -> None:
        for shelf in self._shelves:
            shelf.sweep()

    def _shelf_of(self, entry: Entry) -> Shelf:
        return next(shelf for shelf in self._shelves if shelf.folder == entry.folder.parent)


def reference_to(entry: Entry, *inside: str) -> str:
    """What names a saved tokenizer, or one inside an experiment, in a URL."""
    parts = (entry.folder.parent.name, entry.id, *inside)
    return "/".join(quote(os.fsencode(part), safe="") for part in parts)
