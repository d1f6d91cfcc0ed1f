"""The start of every page: its settings, the tab's state, the navigation and the jobs.

Opening a page by its URL does not run `app.py`, so each page calls `start_page` itself.
"""

import gc
from pathlib import Path

import streamlit as st

from tokenloom.ui.fields import close_dialog, take_changes
from tokenloom.ui.jobs import show_jobs
from tokenloom.ui.messages import show_notices, stay_offline
from tokenloom.ui.state import PAGES, enter, read_url, resume_tab

# Streamlit would fetch a Material icon for the tab from the internet.
_TAB_ICON = "🧵"
# The garbage collector's threshold, set above the objects that one render allocates. At Python's
# default of 700, typing would stall on full collections.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def start_page(title: str) -> None:
    """Set the page up, and draw the navigation and the jobs. `title` is a key of `PAGES`."""
    stay_offline()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    st.set_page_config(page_title=f"{title} · tokenloom", page_icon=_TAB_ICON, layout="wide")
    st.html(Path(__file__).with_name("page.css"))
    with st.container(key="navigation", horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.container(key="wordmark", width="content").markdown("token:primary[loom]")
        for name, page in PAGES.items():
            st.page_link(page.script, label=name, icon=page.icon)
        with st.container(key="unseen"):
            resume_tab()
    linked = read_url(title)
    take_changes()
    if enter(title, linked):
        close_dialog()
    show_jobs()
    show_notices()
