"""Choosing a tokenizer, and bringing in someone else's."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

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
    place = st.empty()
    edition = st.session_state.setdefault("additions", 0)
    if added := _ask_for_tokenizer(place, edition):
        # Under new keys it is closed and empty, so an old file cannot pass for the next choice.
        st.session_state["additions"] = edition + 1
        _ask_for_tokenizer(place, edition + 1)
    return added


def _ask_for_tokenizer(place: DeltaGenerator, edition: int) -> str | None:
    with (
        place.popover("Add", icon=":material/add:", key=f"add-{edition}"),
        st.form(f"add-form-{edition}", border=False, width=380),
    ):
        source = st.text_input(
            "A name on the Hugging Face Hub" + (", or a path" if paths_allowed() else ""),
            placeholder="Qwen/Qwen3-0.6B",
        ).strip()
        files = st.file_uploader("Or its files", accept_multiple_files=True)
        name = st.text_input("A name for those files", placeholder="Optional").strip()
        boundaries = st.selectbox("Boundaries, for a .tiktoken file", BOUNDARIES, index=None)
        if st.form_submit_button("Add the tokenizer", type="primary"):
            with errors_shown(), st.spinner("Loading"):
                if bool(files) == bool(source):
                    st.info("Either type where the tokenizer is, or choose its files.")
                elif files:
                    return keep_uploaded_tokenizer(files, name=name, boundaries=boundaries)
                else:
                    return keep_named_tokenizer(source)
    return None
