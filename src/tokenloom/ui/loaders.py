"""Opening tokenizers, experiments and corpora, with caches that all tabs share.

Pages know a tokenizer by a reference, which is safe in a URL. It is looked up among the starters
and the workspace, and never read as a path.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

import tokenloom as tl
from tokenloom.atomic import temporary_folder
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.load import HUB_NAME, starters
from tokenloom.ui.messages import paths_allowed
from tokenloom.workspace import Entry, Workspace, reference_to
from tokenloom.workspace.plans import Plan, Source
from tokenloom.workspace.workspace import SavedTokenizer, write_uploads

_PART_BYTES = 2_000_000

# Tokenizers


def tokenizer_choices() -> dict[str, str]:
    """Map each reference to its label: the starters, then the workspace's, newest first."""
    saved = {saved.reference: saved.label for saved in Workspace().saved_tokenizers()}
    return {name: name for name in starters()} | saved


def open_tokenizer(reference: str) -> "tl.Tokenizer":
    """Load the tokenizer of a reference. Every call and every tab gets the same cached object."""
    source = source_of(reference)
    return _load_tokenizer(source, 0 if source == reference else _last_changed(Path(source)), None)


def source_of(reference: str) -> str:
    """Turn a reference into the name or path that `load_tokenizer` and the command line take."""
    return reference if reference in starters() else str(_find_saved(reference).folder)


def keep_uploaded_tokenizer(
    files: Sequence[UploadedFile], *, name: str = "", boundaries: str | None = None
) -> str:
    """Save an uploaded tokenizer in the workspace, and give its reference."""
    with temporary_folder() as scratch:
        folder = scratch / "uploaded tokenizer"
        paths = write_uploads(((file.name, file.getvalue()) for file in files), folder)
        source = paths[0] if len(paths) == 1 else folder
        try:
            tokenizer = tl.load_tokenizer(source, boundaries=boundaries)
        except TokenloomError as error:
            shown = "The upload" if source == folder else str(source.relative_to(folder))
            raise TokenloomError(error.reason, place=error.place and shown) from error
        return _add_to_workspace(tokenizer.with_facts(name=name or tokenizer.name))


def keep_named_tokenizer(
    source: str, revision: str | None = None, subfolder: str | None = None
) -> str:
    """Save a tokenizer from a Hub name or a path in the workspace, and give its reference.

    A Hub name is downloaded only once, a starter is not copied, and a shared app refuses paths.
    """
    if source in starters():
        return source
    if paths_allowed() and (os.path.lexists(source) or not HUB_NAME.fullmatch(source)):
        return _add_to_workspace(tl.load_tokenizer(source, revision=revision, subfolder=subfolder))
    if not HUB_NAME.fullmatch(source):
        raise TokenloomError(
            f'"{source}" is not a name on the Hugging Face Hub, and this app is shared, so it '
            "opens no paths. Upload the tokenizer's files instead."
        )
    wanted = {"hub": source, "revision": revision, "subfolder": subfolder}
    origin = {key: value for key, value in wanted.items() if value}
    for entry in Workspace().tokenizers.entries():
        if entry.origin == origin:
            return reference_to(entry)
    # Imported late, as huggingface_hub is slow to import.
    from tokenloom.tokenizer.hub import download_from_hub

    downloaded = tl.load_tokenizer(download_from_hub(source, revision, subfolder))
    return _add_to_workspace(downloaded.with_facts(name=source), origin)


def _add_to_workspace(tokenizer: "tl.Tokenizer", origin: dict[str, str] | None = None) -> str:
    """Add a tokenizer to the workspace, and give its reference."""
    entry = Workspace().add_tokenizer(tokenizer, origin=origin)
    # Put it in the cache: a large one takes a second to load, which the page would spend again.
    _load_tokenizer(str(entry.folder), _last_changed(entry.folder), tokenizer)
    return reference_to(entry)


def _find_saved(reference: str) -> SavedTokenizer:
    for saved in Workspace().saved_tokenizers():
        if saved.reference == reference:
            return saved
    raise TokenloomError(
        f'The workspace has no tokenizer "{reference}". It may have been deleted: choose another.'
    )


# Experiments and corpora


def open_experiment(entry: Entry) -> "tl.Experiment":
    """Load a saved experiment, under its name in the workspace."""
    return _load_experiment(entry.folder, _last_changed(entry.folder)).with_settings(
        name=entry.name
    )


def problem_with(experiment: Entry) -> str | None:
    """Say why an experiment cannot be opened, if it is damaged or from a newer tokenloom."""
    return _try_experiment(experiment.folder, _last_changed(experiment.folder))


def open_corpus(source: Source) -> "tl.Corpus":
    """Open a saved corpus or a sample. Any other must first be read by a job, which saves it."""
    if source.saved:
        return _load_corpus(Workspace().corpora.entry(source.saved).folder)
    return _read_sample(source.paths[0])


def open_part_of(source: Source) -> "tl.Corpus":
    """Open as much of a corpus as a page can encode while the user waits."""
    return _part_of(open_corpus(source))


def documents_for(reference: str) -> tuple["tl.Corpus", str]:
    """Find documents to try a tokenizer on, and a phrase that says which they are.

    They are its experiment's held-out sample, or else a part of its training corpus, or else its
    domain's sample.
    """
    if reference not in starters():
        entry = _find_saved(reference).entry
        if entry.folder.parent == Workspace().experiments.folder:
            return open_experiment(entry).held_out, "its experiment's held-out sample"
        if entry.origin.get("corpus"):
            # The corpus may have been deleted since.
            with suppress(TokenloomError):
                source = Plan.from_dict(entry.origin).corpus
                return open_part_of(source), "documents of its training corpus"
    domain = open_tokenizer(reference).domain
    return open_corpus(Source([f"sample/{domain}"])), f"the {domain} sample"


# The caches


def _last_changed(folder: Path) -> int:
    """Give the time of the last change in a folder.

    It is part of a cache's key, since the shell can save over a folder while the app runs.
    """
    return max((path.lstat().st_mtime_ns for path in folder.glob("*")), default=0)


@st.cache_resource(max_entries=16, show_spinner=False)
def _load_tokenizer(source: str, changed: int, _loaded: "tl.Tokenizer | None") -> "tl.Tokenizer":
    """Load a tokenizer, or cache `_loaded` in its place. Streamlit leaves that out of the key."""
    return tl.load_tokenizer(source) if _loaded is None else _loaded


@st.cache_resource(max_entries=8, show_spinner=False)
def _load_experiment(folder: Path, changed: int) -> "tl.Experiment":
    return tl.load_experiment(folder)


@st.cache_resource(show_spinner=False)
def _try_experiment(folder: Path, changed: int) -> str | None:
    try:
        _load_experiment(folder, changed)
    except TokenloomError as error:
        return str(error)
    return None


@st.cache_resource(max_entries=8, show_spinner=False)
def _load_corpus(folder: Path) -> "tl.Corpus":
    return tl.Corpus.load(folder)


@lru_cache(maxsize=8)
def _part_of(corpus: "tl.Corpus") -> "tl.Corpus":
    return corpus.sample(_PART_BYTES)


@st.cache_resource(show_spinner=False)
def _read_sample(name: str) -> "tl.Corpus":
    return tl.read_corpus(name)
