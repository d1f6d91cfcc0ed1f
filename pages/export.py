"""Export: download a tokenizer's verified files for another library, or write a dataset of ids."""

import streamlit as st

from tokenloom import ui
from tokenloom.ui.datasets import list_datasets, offer_to_encode
from tokenloom.ui.export import offer_export, pick_format, pick_size, show_export_code
from tokenloom.ui.widgets import pick_tokenizer

ui.start_page("Export")
left, right = st.columns([2, 3], gap="large")

with left, ui.errors_shown(stop=True):
    reference = pick_tokenizer()
    tokenizer = ui.open_tokenizer(reference)
    tab = ui.Form().tabs("tab", ["Tokenizer", "Dataset"])

if tab == "Dataset":
    with left, ui.errors_shown():
        offer_to_encode(reference)
    with right:
        list_datasets()
    st.stop()

with left, ui.errors_shown(stop=True):
    format = pick_format(tokenizer)
    form = ui.Form().part(reference)
    size = pick_size(form, tokenizer)
    form.check()
    show_export_code(reference, size, format)

with right, ui.errors_shown():
    offer_export(reference, size, format)
