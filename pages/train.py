"""Train: train one tokenizer on a corpus, or add tokens to an existing one."""

import streamlit as st

from tokenloom import ui
from tokenloom.ui.corpus_picker import pick_and_preview
from tokenloom.ui.forms import offer_to_start
from tokenloom.ui.train import list_tokenizers, plan_extension, plan_training, show_trained

ui.start_page("Train")
show_trained()
left, right = st.columns([3, 2], gap="large")

with left:
    chosen = pick_and_preview()

with right, ui.errors_shown():
    st.subheader("Tokenizer", anchor=False)
    plans = {"Train a new one": plan_training, "Extend one": plan_extension}
    task = st.segmented_control(
        "Task", list(plans), default="Train a new one", required=True, label_visibility="collapsed"
    )
    if chosen:
        offer_to_start(plans[task](chosen))
    else:
        st.caption("Read a corpus first. You will see its documents before anything is trained.")

list_tokenizers()
