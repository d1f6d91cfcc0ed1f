"""Train one tokenizer on a corpus, or add tokens to an existing one."""

import streamlit as st

from tokenloom import ui
from tokenloom.ui import corpora, settings, training

ui.start_page("Train")
training.show_trained()
left, right = st.columns([3, 2], gap="large")

with left:
    chosen = corpora.pick_and_preview()

with right, ui.errors_shown():
    st.subheader("Tokenizer", anchor=False)
    plans = {"Train a new one": training.plan_training, "Extend one": training.plan_extension}
    task = st.segmented_control(
        "Task", list(plans), default="Train a new one", required=True, label_visibility="collapsed"
    )
    if chosen:
        settings.offer_to_start(plans[task](chosen))
    else:
        st.caption("Read a corpus first. You will see its documents before anything is trained.")

training.list_tokenizers()
