"""What a tab has in front of it. The browser edits a copy, and sends it back after each change."""

import secrets
from dataclasses import dataclass, field, replace
from typing import Any

import streamlit as st


@dataclass
class ExploreState:
    text: str = ""
    source: str = ""
    """Where the text came from. Empty once the user has changed it."""
    domain: str = ""
    ids: str = ""
    decoding: bool = False
    """Whether the ids are shown in place of the text."""
    page: int = 1
    sizes: dict[str, int] = field(default_factory=dict)
    """By reference, for the tokenizers that are below their full size."""
    dragging: bool = False
    chosen: tuple[str, list[int]] | None = None
    """A reference, and the ids whose details are shown."""
    edition: str = field(default_factory=secrets.token_hex)
    """The browser gives up its copy when this changes, and at no other time."""
    session: str = field(default_factory=secrets.token_hex)
    """Changes only if the server has forgotten the tab. The browser then sends its text again."""
    serial: int = 0
    """Counts the browser's changes, so that it can tell which one has been answered."""


def current_state() -> ExploreState:
    state: ExploreState = st.session_state.setdefault("explore-state", ExploreState())
    return state


def put_state(state: ExploreState) -> None:
    st.session_state["explore-state"] = state


def update_state(**changes: Any) -> None:
    """A change from the server's side, which the browser must take over."""
    put_state(replace(current_state(), chosen=None, edition=secrets.token_hex(), **changes))


def put_text(text: str, source: str, domain: str) -> None:
    update_state(text=text, source=source, domain=domain, decoding=False, page=1)
