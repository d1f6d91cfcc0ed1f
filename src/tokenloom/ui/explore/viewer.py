"""The live part of the page: the editor, a column for each tokenizer, and the chosen token.

It is a component of our own, as Streamlit's text area and slider report only when they are let go.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import streamlit as st

from tokenloom.tokenizer import Tokenizer
from tokenloom.ui.explore.choosing import Options, sizes_in_url, write_sizes
from tokenloom.ui.explore.desk import Desk, current_desk, put_desk, rearrange
from tokenloom.ui.explore.scene import scene_of
from tokenloom.views.markup import asset

_KEY = "explore-viewer"


def show_tokens(tokenizers: Mapping[str, Tokenizer], domain: str, options: Options) -> None:
    sizes = sizes_in_url()
    if sizes != current_desk().sizes and not current_desk().dragging:
        rearrange(sizes=sizes)
    _follow_the_user(tokenizers, domain, options)


@st.fragment
def _follow_the_user(tokenizers: Mapping[str, Tokenizer], domain: str, options: Options) -> None:
    def take_the_change() -> None:
        desk = Desk(**st.session_state[_KEY]["desk"])
        if desk.edition == current_desk().edition:
            put_desk(desk)
            if not desk.dragging:
                write_sizes(list(tokenizers), desk.sizes)

    mount = st.components.v2.component(
        "tokenloom_viewer",
        html=_source("viewer.html"),
        css=asset("cards.css") + asset("tokens.css") + _source("viewer.css"),
        js=asset("tokens.js") + "".join(map(_source, ("redraw.js", "slider.js", "viewer.js"))),
    )
    scene = scene_of(current_desk(), tokenizers, domain, options)
    # Given a bare dict, Streamlit imports pandas to look for tables in it.
    mount(key=_KEY, data=[scene], on_desk_change=take_the_change)


@cache
def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
