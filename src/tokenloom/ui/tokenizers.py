"""The tokenizers that pages can open, each known by a reference that is safe in a URL.

A reference is looked up among the starters and the workspace, and never read as a path.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import regex
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

import tokenloom as tl
from tokenloom.errors import TokenloomError
from tokenloom.ui.serving import paths_allowed
from tokenloom.workspace import Workspace, reference_to
from tokenloom.workspace.uploads import write_uploads
from tokenloom.workspace.workspace import SavedTokenizer

_HUB_NAME = r"\w[\w.-]*(?:/\w[\w.-]*)?"


def tokenizer_choices() -> dict[str, str]:
    """A label for each reference: the starters, then the workspace's, newest first."""
    from tokenloom.tokenizer import STARTERS

    saved = {saved.reference: saved.label for saved in Workspace().saved_tokenizers()}
    return {name: name for name in STARTERS} | saved


def open_tokenizer(reference: str) -> "tl.Tokenizer":
    """One object serves every tab, and it is the same one each time."""
    return _load(source_of(reference))


def source_of(reference: str) -> str:
    """What `load_tokenizer` and the command line know this tokenizer by."""
    from tokenloom.tokenizer import STARTERS

    return reference if reference in STARTERS else str(_find(reference).folder)


def open_corpus_documents(reference: str) -> "tl.Corpus":
    """The held-out sample of a tokenizer's experiment, or else the sample of its domain."""
    from tokenloom.tokenizer import STARTERS

    if reference not in STARTERS and (experiment := _find(reference).experiment):
        return open_experiment(experiment.folder).held_out
    return _sample(open_tokenizer(reference).domain)


@st.cache_resource(max_entries=8, show_spinner=False)
def open_experiment(folder: Path) -> "tl.Experiment":
    return tl.load_experiment(folder)


def keep_uploaded_tokenizer(files: Sequence[UploadedFile], *, boundaries: str | None = None) -> str:
    """Save an uploaded tokenizer in the workspace, and give its reference."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "uploaded"
        paths = write_uploads(((file.name, file.getvalue()) for file in files), folder)
        options = {"boundaries": boundaries} if boundaries else {}
        tokenizer = tl.load_tokenizer(paths[0] if len(paths) == 1 else folder, **options)
        return reference_to(Workspace().add_tokenizer(tokenizer))


def keep_named_tokenizer(source: str) -> str:
    """The same for a Hub name, which is downloaded once, or for a path on the user's machine."""
    workspace = Workspace()
    is_hub_name = regex.fullmatch(_HUB_NAME, source) and not Path(source).exists()
    if not is_hub_name and not paths_allowed():
        raise TokenloomError(
            f'"{source}" is not a name on the Hugging Face Hub, and this app is shared, so it '
            "opens no paths. Upload the tokenizer's files instead."
        )
    origin = {"hub": source} if is_hub_name else {}
    for entry in workspace.tokenizers.entries():
        if origin and entry.origin == origin:
            return reference_to(entry)
    return reference_to(workspace.add_tokenizer(tl.load_tokenizer(source), origin=origin))


def _find(reference: str) -> SavedTokenizer:
    for saved in Workspace().saved_tokenizers():
        if saved.reference == reference:
            return saved
    raise TokenloomError(
        f'The workspace has no tokenizer "{reference}". It may have been deleted: choose another.'
    )


@st.cache_resource(max_entries=16, show_spinner=False)
def _load(source: str) -> "tl.Tokenizer":
    return tl.load_tokenizer(source)


@st.cache_resource(show_spinner=False)
def _sample(domain: str) -> "tl.Corpus":
    from tokenloom.corpus import SAMPLES

    return SAMPLES[domain].read()
