"""Datasets on the Export page: the form that writes a corpus as ids, and the saved results."""

import io
import zipfile
from pathlib import Path

import streamlit as st

from tokenloom.datasets import DATASET_FORMATS
from tokenloom.datasets.formats import LONGEST_ROW
from tokenloom.ui.corpus_picker import pick_another_corpus
from tokenloom.ui.downloads import offer_download
from tokenloom.ui.fields import Form, without_empty
from tokenloom.ui.forms import offer_to_start
from tokenloom.ui.loaders import open_corpus, source_of, tokenizer_choices
from tokenloom.ui.messages import as_text, paths_allowed, show_caption
from tokenloom.ui.widgets import rename_and_delete
from tokenloom.views.text import size_in_words
from tokenloom.workspace import Entry, Workspace
from tokenloom.workspace.plans import Plan
from tokenloom.workspace.workspace import FILES

_SEEDS = range(2**32)
_LARGEST_DOWNLOAD = 100_000_000
"""A download passes through memory, and through the page's connection."""


def offer_to_encode(reference: str) -> None:
    """Show the form that writes a corpus as a dataset of this tokenizer's ids."""
    form = Form().part("dataset")
    source = pick_another_corpus(
        form, "corpus", "Corpus", "Choose one", help="Bring in your own on the Train page."
    )
    summaries = "\n".join(f"- **{f.name}**: {as_text(f.summary)}" for f in DATASET_FORMATS.values())
    with st.container(horizontal=True):
        format = form.menu("format", "Dataset format", list(DATASET_FORMATS), help=summaries)
        max_length = form.count(
            "max_length",
            "Max length",
            range(1, LONGEST_ROW + 1),
            required=False,
            placeholder="A document a row",
            help="The most ids in a row. A longer document becomes several rows.",
        )
        percent = form.number(
            "validation",
            "Validation, in percent",
            0,
            99,
            placeholder="None",
            help="Whole documents, with their near-copies, go into a part of their own.",
        )
    with st.container(horizontal=True):
        switches = {
            "add_special_tokens": form.switch(
                "add_special_tokens",
                "Add special tokens",
                help="The start and end tokens, from which a model learns to stop.",
            ),
            "shuffle": form.switch("shuffle", "Shuffle", help="The order follows from the seed."),
            "pad": form.switch("pad", "Pad", help="Fill each row to the max length."),
            "truncate": form.switch("truncate", "Truncate", help="Drop what lies past it."),
        }
    seed = form.count("seed", "Seed", _SEEDS, 0, width=150) if switches["shuffle"] else 0
    if source is None:
        form.check()
        return
    share = percent and round(percent / 100, 6)
    options = without_empty(
        format=format, max_length=max_length, validation=share, seed=seed, **switches
    )
    name = f"{open_corpus(source).name} by {tokenizer_choices()[reference]}"
    plan = Plan("encode", name, source, options, tokenizer=source_of(reference))
    offer_to_start(form, plan, "Write the dataset")


def list_datasets() -> None:
    """List the workspace's datasets, newest first."""
    if not (entries := Workspace().datasets.entries()):
        st.caption("The datasets that you write are kept in the workspace, and listed here.")
    for entry in entries:
        with st.container(border=True, gap="xsmall"):
            _show_dataset(entry)


def _show_dataset(entry: Entry) -> None:
    folder = entry.folder / FILES
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    size = sum(path.stat().st_size for path in files)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"**{as_text(entry.name)}** :gray[· {as_text(size_in_words(size))}]", width="stretch"
        )
        if size <= _LARGEST_DOWNLOAD:
            offer_download(
                "Download",
                entry.name,
                ".zip",
                lambda: _zipped(folder, files),
                key=f"download-{entry.id}",
                type="tertiary",
            )
        rename_and_delete(entry)
    show_caption(" ".join(entry.origin.get("notes", ())))
    if paths_allowed():
        st.code(str(folder), language=None, wrap_lines=True)


def _zipped(folder: Path, files: list[Path]) -> bytes:
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        for path in files:
            zipped.write(path, path.relative_to(folder))
    return archive.getvalue()
