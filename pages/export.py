"""Files for another library, handed over once that library has given the same ids."""

import streamlit as st

from tokenloom import ui
from tokenloom.ui import exporting
from tokenloom.ui.tokenizer_menu import pick_tokenizer

ui.start_page("Export")
left, right = st.columns([2, 3], gap="large")

with left, ui.errors_shown(stop=True):
    reference = pick_tokenizer()
    tokenizer = ui.open_tokenizer(reference)
    format = exporting.pick_format(tokenizer)
    size = exporting.pick_size(tokenizer)
    exporting.show_export_code(reference, size, format)

with right, ui.errors_shown():
    exporting.offer_download(reference, size, format)
