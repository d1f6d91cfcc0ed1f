"""Explore: see how tokenizers split a text, as it is typed."""

import streamlit as st

from tokenloom import ui
from tokenloom.ui import explore

ui.start_page("Explore")

with st.container(horizontal=True, vertical_alignment="center"):
    domain = explore.pick_domain()
    tokenizers = explore.pick_tokenizers()

with st.container(horizontal=True, vertical_alignment="center"):
    explore.offer_examples(domain, tokenizers)
    tokenizers = explore.pick_preparation(domain, tokenizers)
    st.space("stretch")
    options = explore.pick_options()

explore.show_tokens(tokenizers, domain, options)
