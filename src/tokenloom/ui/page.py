"""The start of every page: its settings, the navigation and the jobs.

Opening a page by its URL does not run `app.py`, so each page calls `start_page` itself.
"""

import gc
from pathlib import Path

import streamlit as st

from tokenloom.ui.jobs import show_jobs
from tokenloom.ui.messages import stay_offline
from tokenloom.ui.state import PAGES, enter, remember

# Streamlit would fetch a Material icon for the tab from the internet.
_TAB_ICON = "🧵"
# The garbage collector's threshold, set above the objects that one render allocates. At Python's
# default of 700, typing would stall on full collections.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def start_page(title: str) -> None:
    """Set the page up, and draw the navigation and the jobs. `title` is a key of `PAGES`."""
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
    if in_url := st.query_params.get_all("tokenizer"):
        remember("tokenizer", in_url[0])
