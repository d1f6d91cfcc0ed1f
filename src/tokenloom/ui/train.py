"""The parts of the Train page: the form for training, and the saved tokenizers."""

from dataclasses import replace
from datetime import datetime

import streamlit as st

from tokenloom.domains import domain_named
from tokenloom.errors import TokenloomError
from tokenloom.tokenizer.boundaries import BOUNDARIES
from tokenloom.training import ALGORITHMS, Algorithm
from tokenloom.ui.corpus_picker import ChosenCorpus
from tokenloom.ui.fields import Form, without_empty
from tokenloom.ui.forms import (
    ALGORITHM_HELP,
    BOUNDARIES_HELP,
    DIGITS,
    DIGITS_HELP,
    NORMALIZER_HELP,
    NORMALIZERS,
    VOCAB_SIZES,
    algorithms_for,
    pick_control,
    pick_group_weights,
    pick_name_and_sample,
    pick_special_tokens,
)
from tokenloom.ui.loaders import open_tokenizer
from tokenloom.ui.messages import as_text, errors_shown, show_caption
from tokenloom.ui.state import choices
from tokenloom.ui.widgets import link_to_pages, rename_and_delete
from tokenloom.workspace import Entry, Workspace, reference_to
from tokenloom.workspace.plans import Plan

_TOKENIZERS_A_PAGE = 5
_MORE_OPTIONS = (
    "digits",
    "normalizer",
    "special_tokens",
    "control_tokens",
    "chat",
    "group_weights",
)
_OWN_BOUNDARIES = "A regular expression"


def plan_training(form: Form, chosen: ChosenCorpus) -> Plan:
    """Show the form for a new tokenizer, and give the plan that it describes."""
    corpus = chosen.corpus
    with st.container(horizontal=True):
        offered = algorithms_for(corpus.domain)
        algorithm = form.menu("algorithm", "Algorithm", offered, help=ALGORITHM_HELP)
        vocab_size = form.count(
            "vocab_size",
            "Vocabulary size",
            VOCAB_SIZES,
            4096,
            help="Special tokens included. If you are unsure, the Compare page recommends a size.",
        )
    boundaries = _pick_boundaries(form, ALGORITHMS[algorithm], corpus.domain)
    plan = Plan("train", f"{algorithm}-{vocab_size} on {chosen.name}", chosen.source)
    plan = pick_name_and_sample(form, plan, corpus)
    with form.panel("More options", *_MORE_OPTIONS):
        with st.container(horizontal=True):
            digits = form.menu("digits", "Digits", DIGITS, help=DIGITS_HELP)
            normalizer = form.menu("normalizer", "Normalizer", NORMALIZERS, help=NORMALIZER_HELP)
        options = without_empty(
            vocab_size=vocab_size,
            algorithm=algorithm,
            boundaries=boundaries,
            digits=digits and int(digits),
            normalizer=normalizer,
            special_tokens=pick_special_tokens(form),
            **pick_control(form),
            group_weights=pick_group_weights(form, corpus),
        )
    return replace(plan, options=options)


def _pick_boundaries(form: Form, algorithm: Algorithm, domain: str) -> str:
    """Give the name or the regular expression of the boundaries, or "" for the usual ones."""
    if not algorithm.takes_boundaries:
        return form.menu("boundaries", "Boundaries", {"": f"{algorithm.name} has its own"})
    usual = algorithm.default_boundaries(domain_named(domain)).name
    labels = {"": f"The usual: {usual}"} | {name: name for name in [*BOUNDARIES, _OWN_BOUNDARIES]}
    chosen = form.menu("boundaries", "Boundaries", labels, help=BOUNDARIES_HELP)
    if chosen != _OWN_BOUNDARIES:
        return chosen
    if not (pattern := form.exact_text("pattern", "Regular expression")):
        form.mistakes.append(TokenloomError("Type the regular expression that matches a chunk."))
    return pattern


def result_entry() -> Entry | None:
    """Find the tokenizer that this page's last job has made, unless it has been deleted."""
    id = choices().get("result")
    return next((entry for entry in Workspace().tokenizers.entries() if entry.id == id), None)


def show_trained() -> None:
    """Announce the tokenizer that was trained last."""
    if not (entry := result_entry()):
        return
    with st.container(key="trained"), errors_shown():
        tokenizer = open_tokenizer(reference_to(entry))
        with st.container(horizontal=True, vertical_alignment="center"):
            say_ready(entry, tokenizer.vocab_size)
        for note in tokenizer.facts.notes:
            show_caption(note)


def say_ready(entry: Entry, vocab_size: int) -> None:
    """Say that a saved tokenizer is ready, and link to the pages that show it."""
    st.markdown(
        f":green[:material/check_circle:] **{as_text(entry.name)}** is ready, "
        f"with {vocab_size:,} entries.",
        width="stretch",
    )
    link_to_pages(reference_to(entry), "Explore", "Vocabulary", "Export")


def list_tokenizers() -> None:
    """List the workspace's tokenizers a page at a time, each with its buttons."""
    if not (entries := Workspace().tokenizers.entries()):
        return
    st.subheader("Your tokenizers", anchor=False)
    rows = st.container(gap="xsmall", key="rows")
    pages = -(-len(entries) // _TOKENIZERS_A_PAGE)
    first = (st.pagination(pages) - 1) * _TOKENIZERS_A_PAGE if pages > 1 else 0
    for entry in entries[first : first + _TOKENIZERS_A_PAGE]:
        with rows.container(horizontal=True, vertical_alignment="center", border=True):
            _show_row(entry)


def _show_row(entry: Entry) -> None:
    saved = as_text(f"{datetime.fromtimestamp(entry.saved):%d %b %Y, %H:%M}")
    st.markdown(f"**{as_text(entry.name)}** :gray[· {saved}]", width="stretch")
    link_to_pages(reference_to(entry), "Explore", "Vocabulary", "Export", quiet=True)
    rename_and_delete(entry)
