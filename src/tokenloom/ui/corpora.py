"""Choosing a corpus, and seeing its prepared documents before anything is trained."""

from dataclasses import dataclass
from functools import lru_cache

import polars as pl
import streamlit as st

from tokenloom.corpus import SAMPLES, Corpus
from tokenloom.domains import DOMAINS
from tokenloom.ui.adding_corpora import add_path, add_uploads
from tokenloom.ui.jobs import is_busy, start_job
from tokenloom.ui.messages import errors_shown, show_caption
from tokenloom.ui.opening import open_corpus
from tokenloom.ui.places import choose
from tokenloom.ui.saved import rename_and_delete
from tokenloom.ui.serving import paths_allowed
from tokenloom.views.markup import escape
from tokenloom.workspace import Workspace
from tokenloom.workspace.plans import Plan, Source

_DOCUMENTS_SHOWN = 200
_TELLING_CHARACTERS = 300
_CHARACTERS_SHOWN = 20_000


@dataclass(frozen=True)
class Chosen:
    name: str
    source: Source
    corpus: Corpus


def pick_and_preview() -> Chosen | None:
    """Nothing is chosen while the user is still bringing a corpus in."""
    st.subheader("Corpus", anchor=False)
    if chosen := _pick_corpus():
        _preview_corpus(chosen.corpus)
    return chosen


def _pick_corpus() -> Chosen | None:
    origins = ["Samples", "Saved", "Upload files", "Upload a folder"]
    st.session_state.setdefault("corpus-origin", origins[0])
    origin = st.segmented_control(
        "Where the corpus comes from",
        [*origins, "Path"] if paths_allowed() else origins,
        key="corpus-origin",
        required=True,
        label_visibility="collapsed",
        persist_state="session",
    )
    with errors_shown():
        match origin:
            case "Samples":
                return _pick_sample()
            case "Saved":
                return _pick_saved()
            case "Path":
                add_path()
            case _:
                add_uploads(folder=origin == "Upload a folder")
    return None


def _pick_sample() -> Chosen | None:
    name = choose("Sample", {name: sample.title for name, sample in SAMPLES.items()}, "sample")
    sample, source = SAMPLES[name], Source([f"sample/{name}"])
    show_caption(sample.summary)
    for entry in Workspace().corpora.entries():
        if entry.origin.get("paths") == source.paths:
            return Chosen(sample.title, Source.of(entry), open_corpus(Source.of(entry)))
    # Each domain has a small sample of the same name. The others take a while to read.
    if name in DOMAINS:
        return Chosen(sample.title, source, open_corpus(source))
    if st.button("Read", type="primary", disabled=is_busy("read")):
        start_job(Plan("read", sample.title, source))
    return None


def _pick_saved() -> Chosen | None:
    entries = {entry.id: entry for entry in Workspace().corpora.entries()}
    if not entries:
        st.info("Every corpus that you bring in is kept here. Upload one, or try a sample.")
        return None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        entry = entries[
            choose("Corpus", {id: entry.name for id, entry in entries.items()}, "corpus")
        ]
        rename_and_delete(entry)
    return Chosen(entry.name, Source.of(entry), open_corpus(Source.of(entry)))


def _preview_corpus(corpus: Corpus) -> None:
    totals = {
        "Domain": corpus.domain,
        "Documents": f"{len(corpus):,}",
        "Size": size_in_words(corpus.bytes),
        "Groups": f"{len(corpus.groups):,}",
        "Left out": f"{len(corpus.skipped):,}",
    }
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        for label, value in totals.items():
            st.metric(label, value, width="content")
    for note in corpus.notes:
        show_caption(note)
    documents, groups, skipped = st.tabs(
        ["Prepared documents", "Groups", "Left out"], key="preview", on_change="rerun"
    )
    if documents.open:
        with documents, errors_shown():
            _show_documents(corpus)
    elif groups.open:
        table = pl.DataFrame({"Group": corpus.groups.keys(), "Bytes": corpus.groups.values()})
        bytes_column = st.column_config.NumberColumn(format="localized")
        groups.dataframe(table, column_config={"Bytes": bytes_column})
    elif corpus.skipped:
        skipped.dataframe(pl.DataFrame(corpus.skipped, schema=["Place", "Reason"], orient="row"))
    else:
        skipped.caption("Nothing was left out.")


def _show_documents(corpus: Corpus) -> None:
    first = _first_documents(corpus).rows()
    labels = [document_label(at, name, group) for at, (name, group, _) in enumerate(first)]
    # A program's first functions are mostly stubs, which show little of how it was prepared.
    telling = next((at for at, row in enumerate(first) if len(row[2]) >= _TELLING_CHARACTERS), 0)
    label = st.selectbox("Document", labels, telling, label_visibility="collapsed")
    text = first[labels.index(label)][2]
    st.html(f'<div class="document" tabindex="0">{escape(text[:_CHARACTERS_SHOWN])}</div>')
    if len(text) > _CHARACTERS_SHOWN:
        st.caption(f"The first {_CHARACTERS_SHOWN:,} of its {len(text):,} characters.")


@lru_cache(maxsize=8)
def _first_documents(corpus: Corpus) -> pl.DataFrame:
    return corpus.head(_DOCUMENTS_SHOWN).select("name", "group", "text")


def document_label(at: int, name: str, group: str) -> str:
    """
    >>> document_label(0, "main", "bash"), document_label(1, "a.txt", "a.txt")
    ('1. main · bash', '2. a.txt')
    """
    return f"{at + 1}. {name}" + ("" if group in name else f" · {group}")


def size_in_words(size: float) -> str:
    """
    >>> [size_in_words(size) for size in (999, 12_345, 140_000_000)]
    ['999 bytes', '12.3 kB', '140 MB']
    """
    for unit in ("bytes", "kB", "MB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} GB"
