"""Compare: set up a comparison of tokenizers and sizes, or read the result of a saved one."""

import streamlit as st

from tokenloom import ui
from tokenloom.ui.compare import (
    offer_to_import,
    pick_experiment,
    pick_model_settings,
    saved_experiments,
    show_curves,
    show_details,
    show_languages,
    show_preparations,
    show_recommendation,
    show_table,
)
from tokenloom.ui.compare_form import comparison_form, plan_comparison
from tokenloom.ui.corpus_picker import pick_and_preview
from tokenloom.ui.forms import offer_to_start
from tokenloom.ui.scoring import show_scores

ui.start_page("Compare")
entries = saved_experiments()
page = ui.Form()

if entries and not page.get("new"):
    with ui.errors_shown(stop=True):
        entry = pick_experiment(entries)
        headline = st.container()
        experiment = pick_model_settings(entry)
    with headline:
        show_recommendation(entry, experiment)
    show_scores(entry, experiment)
    show_preparations(entry, experiment)
    show_languages(experiment)
    show_curves(entry, experiment)
    show_table(experiment)
    show_details(entry, experiment)
    st.stop()

page.set(new=True)
with st.container(horizontal=True, vertical_alignment="center"):
    st.markdown(
        "Train at every size, measure on text that was held out, and get a size for your model.",
        width="stretch",
    )
    offer_to_import()
    if entries and st.button("Back to the results"):
        page.set(new=None)
        st.rerun()

left, right = st.columns([3, 2], gap="large")
with left:
    chosen = pick_and_preview()

with right, ui.errors_shown():
    st.subheader("What to compare", anchor=False)
    if chosen:
        form = comparison_form()
        offer_to_start(form, plan_comparison(form, chosen))
    else:
        st.caption("Read a corpus first. You will see its documents before anything is trained.")
