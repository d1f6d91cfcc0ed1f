"""The Explore page's state for one browser tab.

The browser edits a copy (see `viewer.js`), and sends it back after each change.
"""

import secrets
from dataclasses import dataclass, field, replace
from typing import Any

import streamlit as st


@dataclass
class ExploreState:
    """What the editor holds, and how it is being viewed. `viewer.js` uses the same names."""

    text: str = ""
    source: str = ""
    """Where the text came from. Empty once the user has changed it."""
    domain: str = ""
    ids: str = ""
    """What is typed in the Ids tab."""
    decoding: bool = False
    """Whether the Ids tab is open in place of the text."""
    page: int = 1
    sizes: dict[str, int] = field(default_factory=dict)
    """The size of each tokenizer that is below its full size, by reference."""
    dragging: bool = False
    """Whether a size slider is being held. The URL is not updated until it is let go."""
    chosen: tuple[str, list[int]] | None = None
    """A tokenizer's reference, and the ids of its tokens whose details are shown."""
    edition: str = field(default_factory=secrets.token_hex)
    """Renewed when the server changes the state. Only that makes the browser drop its copy."""
    session: str = field(default_factory=secrets.token_hex)
    """Changes only if the server has forgotten the tab. The browser then sends its text again."""
    serial: int = 0
    """Counts the browser's changes, so that it can tell which one has been answered."""


def current_state() -> ExploreState:
    state: ExploreState = st.session_state.setdefault("explore-state", ExploreState())
    return state


def put_state(state: ExploreState) -> None:
    """Store a state as this tab's current one."""
    st.session_state["explore-state"] = state


def update_state(**changes: Any) -> None:
    """Change the state from the server's side, so that the browser takes the change over."""
    put_state(replace(current_state(), chosen=None, edition=secrets.token_hex(), **changes))


def put_text(text: str, source: str, domain: str) -> None:
    """Replace the editor's text, and turn to its first page."""
    update_state(text=text, source=source, domain=domain, decoding=False, page=1)
