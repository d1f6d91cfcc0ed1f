"""Building a mix from saved corpora, and showing what its shares leave of each."""

import streamlit as st

import tokenloom as tl
from tokenloom.ui.fields import Form, without_empty
from tokenloom.ui.forms import corpus_choices, offer_to_start, source_named
from tokenloom.ui.loaders import open_corpus
from tokenloom.ui.messages import show_caption
from tokenloom.ui.widgets import show_display_table
from tokenloom.views.html import DisplayTable
from tokenloom.views.text import format_metric, size_in_words
from tokenloom.workspace.plans import Plan, Source


def offer_to_mix() -> None:
    """Show the form for a mix, its effect on each group, and the button that saves it."""
    form, names = Form().part("mix"), corpus_choices()
    ids = form.several_saved("corpora", "Corpora", names, placeholder="Choose two or more")
    if len(ids) < 2:
        st.caption("Each corpus becomes a group, with the share of the bytes that you give it.")
        form.check()
        return
    sources, shares = {}, {}
    with st.grid(3, min_column_width=170):
        for id in ids:
            # In the shell, an equals sign ends a group's name.
            group = names[id].replace("=", "-")
            group = id if group in sources else group
            sources[group] = source_named(id)
            label = f"Percent of {group}"
            if percent := form.number(f"share of {id}", label, 0.001, 100, placeholder="The rest"):
                shares[group] = round(percent / 100, 8)
    corpora = {group: open_corpus(source) for group, source in sources.items()}
    with form.noting_mistakes():
        _show_effect(corpora, tl.mix(corpora, shares=shares))
    name = form.text("name", "Name of the mix", placeholder=" + ".join(sources))
    options = without_empty(shares=shares)
    plan = Plan("mix", name or " + ".join(sources), Source([]), options, parts=sources)
    offer_to_start(form, plan, "Save the mix")


def _show_effect(corpora: dict[str, "tl.Corpus"], mixed: "tl.Corpus") -> None:
    rows = [
        [
            group,
            size_in_words(corpus.bytes),
            size_in_words(taken := mixed.groups.get(group, 0)),
            format_metric(taken / corpus.bytes, ".1%"),
            format_metric(mixed.shares.get(group, 0), ".1%"),
        ]
        for group, corpus in corpora.items()
    ]
    show_display_table(DisplayTable(["Group", "Size", "Taken", "Of its own", "Of the mix"], rows))
    for note in mixed.notes:
        show_caption(note)
