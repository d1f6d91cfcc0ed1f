"""Vocabulary: search one tokenizer's tokens, see where they occur, and check its health."""

import streamlit as st

from tokenloom import ui
from tokenloom.ui import vocabulary
from tokenloom.ui.widgets import pick_tokenizer

ui.start_page("Vocabulary")
left, right = st.columns([3, 2], gap="large")
with left, ui.errors_shown(stop=True):
    reference = pick_tokenizer()
with right, ui.errors_shown(stop=True):
    survey = vocabulary.pick_survey(reference)

with left:
    token = vocabulary.pick_token(survey, reference)
with right:
    if token is not None:
        vocabulary.show_token(survey, token)

left, right = st.columns([3, 2], gap="large")
with left:
    st.subheader("How often each token occurs", anchor=False)
    vocabulary.show_ranks(survey)
with right, ui.errors_shown():
    st.subheader("Health checks", anchor=False)
    vocabulary.show_health(survey)
