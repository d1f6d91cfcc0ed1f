"""Train: train one tokenizer on a corpus."""

import streamlit as st

from tokenloom import ui
from tokenloom.ui.corpus_picker import pick_and_preview
from tokenloom.ui.forms import offer_to_start
from tokenloom.ui.train import list_tokenizers, plan_training, show_trained

ui.start_page("Train")
show_trained()
left, right = st.columns([3, 2], gap="large")

with left:
    chosen = pick_and_preview()

with right, ui.errors_shown():
    st.subheader("Tokenizer", anchor=False)
    if chosen:
        form = ui.Form()
        offer_to_start(form, plan_training(form, chosen))
    else:
        st.caption("Read a corpus first. You will see its documents before anything is trained.")

list_tokenizers()
