"""Adapt: extend or prune a model's tokenizer for a corpus, and see it before and after."""

import streamlit as st

from tokenloom import ui
from tokenloom.ui.adapt import (
    adapted_entry,
    pick_base,
    plan_extension,
    plan_pruning,
    show_before_and_after,
    show_headline,
)
from tokenloom.ui.corpus_picker import pick_and_preview
from tokenloom.ui.forms import offer_to_start

ui.start_page("Adapt")

if entry := adapted_entry():
    with st.container(), ui.errors_shown():
        show_headline(entry)
        show_before_and_after(entry)
    st.divider()

left, right = st.columns([3, 2], gap="large")
with left:
    chosen = pick_and_preview()

with right, ui.errors_shown():
    st.subheader("Tokenizer", anchor=False)
    form = ui.Form()
    base = pick_base(form)
    plans = {"Extend it": plan_extension, "Prune it": plan_pruning}
    task = form.segments("task", "Task", list(plans))
    if chosen and base:
        offer_to_start(form, plans[task](form, chosen, base))
    else:
        st.caption("Choose a corpus, and the tokenizer of the model that you want to adapt to it.")
