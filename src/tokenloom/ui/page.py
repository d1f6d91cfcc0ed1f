"""What every page starts with. A page's own URL skips `app.py`, so each draws all of it."""

import gc
from pathlib import Path

import streamlit as st

from tokenloom.ui.jobs import show_jobs
from tokenloom.ui.messages import stay_offline
from tokenloom.ui.state import PAGES, enter, remember

# Streamlit would fetch a Material icon for the tab from the internet.
_TAB_ICON = "🧵"
# More than one drawing makes. At Python's own 700, typing would stall on full collections.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def start_page(title: str) -> None:
    """Set the page up, and draw the navigation."""
    stay_offline()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    enter(title)
    st.set_page_config(page_title=f"{title} · tokenloom", page_icon=_TAB_ICON, layout="wide")
    st.html(Path(__file__).with_name("page.css"))
    with st.container(key="navigation", horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.container(key="wordmark", width="content").markdown("token:primary[loom]")
        for name, page in PAGES.items():
            st.page_link(page.script, label=name, icon=page.icon)
    show_jobs(title)
    if open_here := st.query_params.get_all("tokenizer"):
        remember("tokenizer", open_here[0])
