"""Which tokenizer, and how large? Set up a comparison, or read the answer of one."""

import streamlit as st

from tokenloom import ui
from tokenloom.ui import comparison, comparison_details, comparison_form, corpora, settings
from tokenloom.ui.experiment_menu import offer_to_import, pick_experiment, saved_experiments

ui.start_page("Compare")
entries = saved_experiments()

if entries and "new" not in st.query_params:
    entry = pick_experiment(entries)
    comparison.show_recommendation(entry)
    plots = st.container()
    experiment = comparison.read_for_model(entry)
    with plots:
        comparison.show_worst_off(experiment)
        comparison.show_curves(entry, experiment)
    comparison.show_table(experiment)
    comparison_details.show_details(entry, experiment)
    st.stop()

with st.container(horizontal=True, vertical_alignment="center"):
    st.markdown(
        "Train at every size, measure on text that was held out, and get a size recommended.",
        width="stretch",
    )
    offer_to_import()
    if entries and st.button("Back to the results"):
        del st.query_params["new"]
        st.rerun()

left, right = st.columns([3, 2], gap="large")
with left:
    chosen = corpora.pick_and_preview()

with right, ui.errors_shown():
    st.subheader("What to compare", anchor=False)
    if chosen:
        settings.offer_to_start(comparison_form.plan_comparison(chosen))
    else:
        st.caption("Read a corpus first. You will see its documents before anything is trained.")
