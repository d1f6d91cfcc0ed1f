"""Opening tokenizers, experiments and corpora, once for all tabs.

Pages know a tokenizer by a reference, which is safe in a URL. It is looked up among the starters
and the workspace, and never read as a path.
"""

import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

import tokenloom as tl
from tokenloom.errors import TokenloomError
from tokenloom.ui.messages import paths_allowed
from tokenloom.workspace import Entry, Workspace, reference_to
from tokenloom.workspace.plans import Plan, Source
from tokenloom.workspace.workspace import SavedTokenizer, write_uploads

_DOCUMENTS_BYTES = 2_000_000


def tokenizer_choices() -> dict[str, str]:
    """A label for each reference: the starters, then the workspace's, newest first."""
    from tokenloom.tokenizer.load import starters

    saved = {saved.reference: saved.label for saved in Workspace().saved_tokenizers()}
    return {name: name for name in starters()} | saved


def open_tokenizer(reference: str) -> "tl.Tokenizer":
    """One object serves every tab, and it is the same one each time."""
    source = source_of(reference)
    return _load(source, 0 if source == reference else _changed(Path(source)), None)


def source_of(reference: str) -> str:
    """What `load_tokenizer` and the command line know this tokenizer by."""
    from tokenloom.tokenizer.load import starters

    return reference if reference in starters() else str(_find(reference).folder)


def documents_for(reference: str) -> tuple["tl.Corpus", str]:
    """The nearest documents that are at hand, and a phrase that says which they are."""
    from tokenloom.tokenizer.load import starters

    if reference not in starters():
        entry = _find(reference).entry
        if entry.folder.parent == Workspace().experiments.folder:
            return open_experiment(entry).held_out, "its experiment's held-out documents"
        if entry.origin.get("corpus"):
            # The corpus may have been deleted since.
            with suppress(TokenloomError):
                source = Plan.from_dict(entry.origin).corpus
                return open_part_of(source), "documents of its training corpus"
    domain = open_tokenizer(reference).domain
    return open_corpus(Source([f"sample/{domain}"])), f"the {domain} sample"


def open_experiment(entry: Entry) -> "tl.Experiment":
    return _load_experiment(entry.folder, _changed(entry.folder)).with_settings(name=entry.name)


def problem_with(experiment: Entry) -> str | None:
    """Why it cannot be opened, if it is damaged or was saved by a newer tokenloom."""
    return _try_experiment(experiment.folder, _changed(experiment.folder))


def open_corpus(source: Source) -> "tl.Corpus":
    """A saved corpus or a sample. Anything else is read by a job, which saves it."""
    if source.saved:
        return _load_corpus(Workspace().corpora.entry(source.saved).folder)
    return _read_sample(source.paths[0])


def open_part_of(source: Source) -> "tl.Corpus":
    """As much of a corpus as a page can encode while the user waits."""
    return _part_of(open_corpus(source))


def keep_uploaded_tokenizer(
    files: Sequence[UploadedFile], *, name: str = "", boundaries: str | None = None
) -> str:
    """Save an uploaded tokenizer in the workspace, and give its reference."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "uploaded tokenizer"
        paths = write_uploads(((file.name, file.getvalue()) for file in files), folder)
        source = paths[0] if len(paths) == 1 else folder
        try:
            tokenizer = tl.load_tokenizer(source, boundaries=boundaries)
        except TokenloomError as error:
            shown = "The upload" if source == folder else str(source.relative_to(folder))
            raise TokenloomError(error.reason, place=error.place and shown) from error
        return _keep(tokenizer.with_facts(name=name or tokenizer.name))


def keep_named_tokenizer(source: str) -> str:
    """The same for a Hub name, which is downloaded once, or for a path on the user's machine."""
    from tokenloom.tokenizer.load import HUB_NAME, starters

    if source in starters():
        return source
    if paths_allowed() and (os.path.lexists(source) or not HUB_NAME.fullmatch(source)):
        return _keep(tl.load_tokenizer(source))
    if not HUB_NAME.fullmatch(source):
        raise TokenloomError(
            f'"{source}" is not a name on the Hugging Face Hub, and this app is shared, so it '
            "opens no paths. Upload the tokenizer's files instead."
        )
    origin = {"hub": source}
    for entry in Workspace().tokenizers.entries():
        if entry.origin == origin:
            return reference_to(entry)
    from tokenloom.tokenizer.hub import download_from_hub

    return _keep(tl.load_tokenizer(download_from_hub(source)).with_facts(name=source), origin)


def _keep(tokenizer: "tl.Tokenizer", origin: dict[str, str] | None = None) -> str:
    entry = Workspace().add_tokenizer(tokenizer, origin=origin)
    # A large one takes a second to load, which the page would otherwise spend again.
    _load(str(entry.folder), _changed(entry.folder), tokenizer)
    return reference_to(entry)


def _find(reference: str) -> SavedTokenizer:
    for saved in Workspace().saved_tokenizers():
        if saved.reference == reference:
            return saved
    raise TokenloomError(
        f'The workspace has no tokenizer "{reference}". It may have been deleted: choose another.'
    )


def _changed(folder: Path) -> int:
    """Part of a cache's key, since the shell can save over a folder while the app runs."""
    return max((path.lstat().st_mtime_ns for path in folder.glob("*")), default=0)


@st.cache_resource(max_entries=16, show_spinner=False)
def _load(source: str, changed: int, _loaded: "tl.Tokenizer | None") -> "tl.Tokenizer":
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
    return corpus.sample(_DOCUMENTS_BYTES)


@st.cache_resource(show_spinner=False)
def _read_sample(name: str) -> "tl.Corpus":
    return tl.read_corpus(name)
