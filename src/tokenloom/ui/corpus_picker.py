"""Choosing a corpus, and previewing its prepared documents. `reading.py` brings in a new one."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import polars as pl
import streamlit as st

from tokenloom.corpus import Corpus
from tokenloom.corpus.samples import PREFIX, samples
from tokenloom.corpus.shard import where
from tokenloom.ui.fields import Form
from tokenloom.ui.forms import corpus_choices, source_named
from tokenloom.ui.jobs import is_busy, start_job
from tokenloom.ui.loaders import open_corpus
from tokenloom.ui.messages import errors_shown, paths_allowed, show_caption
from tokenloom.ui.mixing import offer_to_mix
from tokenloom.ui.reading import offer_path, offer_upload
from tokenloom.ui.widgets import rename_and_delete
from tokenloom.views.html import escape
from tokenloom.views.text import size_in_words
from tokenloom.workspace import Workspace
from tokenloom.workspace.plans import Plan, Source

_DOCUMENTS_SHOWN = 200
_GROUPS_SHOWN = 1000
_CHARACTERS_SHOWN = 20_000
_LONG_ENOUGH_CHARACTERS = 300
"""The preview opens on the first document with at least this many characters."""


@dataclass(frozen=True)
class ChosenCorpus:
    """The corpus that the user chose: its name on the page, its source, and its documents."""

    name: str
    source: Source
    corpus: Corpus


def pick_and_preview() -> ChosenCorpus | None:
    """Show the corpus picker and the preview. Give `None` until a corpus has been read."""
    st.subheader("Corpus", anchor=False)
    if chosen := _pick_corpus(Form()):
        _preview_corpus(chosen.corpus, Form().part("preview"))
    return chosen


def pick_another_corpus(form: Form, name: str, label: str, none: str, **look: Any) -> Source | None:
    """Show a menu of the saved corpora and the small samples. `none` labels choosing neither."""
    id = form.saved_menu(name, label, {"": none} | corpus_choices(), **look)
    return source_named(id) if id else None


# Choosing a corpus


def _pick_corpus(form: Form) -> ChosenCorpus | None:
    corpus: str = form.get("corpus", PREFIX)
    kind = "Samples" if corpus.startswith(PREFIX) else "Saved"

    def change_source(source: str) -> None:
        """Turn to a source. Under Samples and Saved, the corpus last chosen there comes back."""
        form.set(**{f"last in {kind}": corpus})
        newest = next((entry.id for entry in Workspace().corpora.entries()), "")
        if (first := {"Samples": PREFIX, "Saved": newest}.get(source)) is None:
            form.set(source=source)
        else:
            form.set(source=None, corpus=form.get(f"last in {source}") or first)

    sources = ["Samples", "Saved", "Upload files", "Upload a folder"]
    sources += ["Path", "Mix"] if paths_allowed() else ["Mix"]
    source = form.segments(
        "source", "Where the corpus comes from", sources, kind, on_change=change_source
    )
    with errors_shown():
        match source:
            case "Samples":
                return _pick_sample(form)
            case "Saved":
                return _pick_saved(form)
            case "Path":
                offer_path()
            case "Mix":
                offer_to_mix()
            case _:
                offer_upload(folder=source == "Upload a folder")
    return None


def _pick_sample(form: Form) -> ChosenCorpus | None:
    """Choose a built-in sample. A small one opens at once, and a large one is read by a job."""
    id = form.menu("corpus", "Sample", {PREFIX + name: s.title for name, s in samples().items()})
    sample, source = samples()[id.removeprefix(PREFIX)], Source([id])
    show_caption(sample.summary)
    for entry in Workspace().corpora.entries():
        if entry.origin.get("paths") == source.paths and not entry.origin.get("options"):
            return ChosenCorpus(sample.title, Source.of(entry), open_corpus(Source.of(entry)))
    if sample.is_small:
        return ChosenCorpus(sample.title, source, open_corpus(source))
    if st.button("Read", type="primary", disabled=is_busy("read"), key="read-sample"):
        start_job(Plan("read", sample.title, source))
    return None


def _pick_saved(form: Form) -> ChosenCorpus | None:
    entries = {entry.id: entry for entry in Workspace().corpora.entries()}
    if not entries and not form.get("corpus"):
        st.info("Every corpus that you bring in is kept here. Upload one, or try a sample.")
        return None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = {id: entry.name for id, entry in entries.items()}
        entry = entries.get(form.saved_menu("corpus", "Corpus", names, placeholder="Choose one"))
        if entry:
            rename_and_delete(entry)
    form.check()
    if entry is None:
        return None
    return ChosenCorpus(entry.name, Source.of(entry), open_corpus(Source.of(entry)))


# The preview


def _preview_corpus(corpus: Corpus, form: Form) -> None:
    """Show the totals and notes, with tabs for the documents, the groups and what was left out."""
    totals = {
        "Domain": corpus.domain,
        "Documents": f"{len(corpus):,}",
        "Size": size_in_words(corpus.bytes),
        "Groups": f"{len(corpus.groups):,}",
        "Left out": f"{len(corpus.skipped):,}",
    } | ({"Duplicates": f"{corpus.duplicates:,}"} if corpus.duplicates else {})
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        for label, value in totals.items():
            st.metric(label, value, width="content")
    for note in corpus.notes:
        show_caption(note)
    tab = form.tabs("tab", ["Prepared documents", "Groups", "Left out"])
    if tab == "Prepared documents":
        with errors_shown():
            _show_documents(corpus, form)
    elif tab == "Groups":
        groups = corpus.groups
        table = pl.DataFrame(
            {"Group": list(groups), "Bytes": groups.values(), "Share": corpus.shares.values()}
        )
        formats = {"Bytes": "localized", "Share": "percent"}
        columns = {
            name: st.column_config.NumberColumn(format=each) for name, each in formats.items()
        }
        st.dataframe(table, column_config=columns)
    elif corpus.skipped:
        st.dataframe(pl.DataFrame(corpus.skipped, schema=["Place", "Reason"], orient="row"))
    else:
        st.caption("Nothing was left out.")


def _show_documents(corpus: Corpus, form: Form) -> None:
    """Show a document. If groups hold several, as binaries do, the user first chooses a group."""
    with st.container(horizontal=True):
        group = None
        if 1 < len(corpus.groups) < len(corpus):
            groups = list(corpus.groups)[:_GROUPS_SHOWN]
            group = form.menu("group", "Group", groups, label_visibility="collapsed")
        texts = {
            document_label(at, name, group="" if group else own): text
            for at, (name, own, text) in enumerate(_first_documents(corpus, group).rows())
        }
        # A program's first functions are mostly stubs, which show little of how it was prepared.
        long = next(
            (at for at, text in texts.items() if len(text) >= _LONG_ENOUGH_CHARACTERS), None
        )
        text = texts[
            form.menu("document", "Document", list(texts), long, label_visibility="collapsed")
        ]
    st.html(f'<div class="document" tabindex="0">{escape(text[:_CHARACTERS_SHOWN])}</div>')
    if len(text) > _CHARACTERS_SHOWN:
        st.caption(f"The first {_CHARACTERS_SHOWN:,} of its {len(text):,} characters.")


@lru_cache(maxsize=8)
def _first_documents(corpus: Corpus, group: str | None) -> pl.DataFrame:
    if group is not None:
        corpus = replace(corpus, shards=where(corpus.shards, corpus.index["group"] == group))
    return corpus.head(_DOCUMENTS_SHOWN).select("name", "group", "text")


def document_label(at: int, name: str, group: str) -> str:
    """Label a document in a menu, with its group unless its name already holds that.

    >>> document_label(0, "main", "bash"), document_label(1, "a.txt", "a.txt")
    ('1. main · bash', '2. a.txt')
    """
    return f"{at + 1}. {name}" + ("" if group in name else f" · {group}")
