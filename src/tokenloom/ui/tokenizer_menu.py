"""Choosing a tokenizer, and bringing in someone else's."""

import streamlit as st

from tokenloom.tokenizer.boundaries import BOUNDARIES
from tokenloom.ui.messages import errors_shown
from tokenloom.ui.opening import keep_named_tokenizer, keep_uploaded_tokenizer, tokenizer_choices
from tokenloom.ui.places import choose
from tokenloom.ui.serving import paths_allowed


def pick_tokenizer(label: str = "Tokenizer") -> str:
    """The reference of the one that is chosen."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        reference = choose(label, tokenizer_choices(), "tokenizer")
        if added := add_tokenizer():
            st.query_params["tokenizer"] = added
            st.rerun()
    return reference


def add_tokenizer() -> str | None:
    """A button that takes a Hub name or files. Gives the reference of one that was just added."""
    with st.popover("Add", icon=":material/add:"), st.form("add", border=False, width=380):
        name = st.text_input(
            "A name on the Hugging Face Hub" + (", or a path" if paths_allowed() else ""),
            placeholder="Qwen/Qwen3-0.6B",
        ).strip()
        files = st.file_uploader("Or its files", accept_multiple_files=True)
        boundaries = st.selectbox("Boundaries, for a .tiktoken file", BOUNDARIES, index=None)
        if st.form_submit_button("Add the tokenizer", type="primary"):
            with errors_shown(), st.spinner("Loading"):
                if files:
                    return keep_uploaded_tokenizer(files, boundaries=boundaries)
                if name:
                    return keep_named_tokenizer(name)
                st.info("Type a name, or choose files.")
    return None
