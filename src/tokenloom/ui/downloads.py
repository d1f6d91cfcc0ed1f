"""Download buttons whose file is made after the click, from the values that came with it.

Streamlit's own button gives the file of the run before, so it misses a value that was typed and
not yet entered.
"""

import base64
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

import regex
import streamlit as st

from tokenloom.ui.messages import errors_shown

_LONGEST_NAME = 60


def offer_download(
    label: str, name: str, ending: str, make: Callable[[], bytes], **look: Any
) -> None:
    """Show a button that saves what `make` gives, in a file that is called after `name`."""
    look = {"icon": ":material/download:", "key": f"download-{label}", **look}
    if not st.button(label, **look):
        return
    with errors_shown():
        contents = base64.b64encode(make()).decode()
        script = Path(__file__).with_name("download.js").read_text(encoding="utf-8")
        with st.container(key="unseen-download"):
            st.components.v2.component("tokenloom_download", js=script)(
                data=[secrets.token_hex(8), file_name(name) + ending, contents]
            )


def file_name(name: str) -> str:
    """Make a name fit for a file, in whatever script it is written.

    >>> file_name("Ελληνικά / 日本語 $1,$0"), file_name("../")
    ('Ελληνικά-日本語-1-0', 'tokenloom')
    """
    return regex.sub(r"[^\w.]+", "-", name)[:_LONGEST_NAME].strip(".-") or "tokenloom"
