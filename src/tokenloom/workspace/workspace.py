"""The folder that holds a user's corpora, uploads, tokenizers and experiments."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import platformdirs

from tokenloom.atomic import UNFINISHED_PREFIX, AnyPath
from tokenloom.errors import TokenloomError
from tokenloom.workspace.shelf import Entry, Shelf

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
    experiment: Entry | None = None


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

    def add_experiment(
        self, experiment: Experiment, *, origin: Mapping[str, Any] | None = None
    ) -> Entry:
        """Save an experiment where the app lists it."""
        return self.experiments.add(experiment.name, experiment.save, origin=origin)

    def add_tokenizer(
        self, tokenizer: Tokenizer, *, origin: Mapping[str, Any] | None = None
    ) -> Entry:
        """Save a tokenizer where the app lists it."""
        return self.tokenizers.add(tokenizer.name, tokenizer.save, origin=origin)

    def saved_tokenizers(self) -> Iterator[SavedTokenizer]:
        for entry in self.tokenizers.entries():
            yield SavedTokenizer(reference_to(entry), entry.name, entry.folder)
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
        for shelf in (self.uploads, self.corpora, self.tokenizers, self.experiments):
            shelf.sweep()


def reference_to(entry: Entry, *inside: str) -> str:
    """What names a saved tokenizer, or one inside an experiment, in a URL."""
    parts = (entry.folder.parent.name, entry.id, *inside)
    return "/".join(quote(os.fsencode(part), safe="") for part in parts)
