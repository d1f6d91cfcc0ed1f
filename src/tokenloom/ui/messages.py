"""Messages that show users' text as text. Streamlit reads labels and alerts as Markdown."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from tokenloom.errors import TokenloomError
from tokenloom.ui.serving import for_the_reader

_MARKUP = re.compile(r"[!-/:-@\[-`{-~\t\n\r]|^[\s\ufeff]|\s\Z")
# Streamlit rewrites arrows, :emoji: and addresses after escapes have been undone, one run of
# text at a time. An empty span ends the run.
_REWRITTEN_AROUND = ":@.<>~-\n"
_EMPTY_SPAN = ":small[]"


def as_text(text: str) -> str:
    """Markdown that displays as exactly `text`, for any label, caption, tooltip or alert.

    >>> as_text("mov $1,$0")
    'mov &#36;1&#44;&#36;0'
    """

    def escape(match: re.Match[str]) -> str:
        entity = f"&#{ord(match[0])};"
        return f"{_EMPTY_SPAN}{entity}{_EMPTY_SPAN}" if match[0] in _REWRITTEN_AROUND else entity

    return _MARKUP.sub(escape, text)


def show_error(message: object) -> None:
    st.error(as_text(for_the_reader(message)), icon=":material/error:")


def show_warning(message: object) -> None:
    st.warning(as_text(for_the_reader(message)), icon=":material/warning:")


def show_note(message: object) -> None:
    st.info(as_text(for_the_reader(message)), icon=":material/info:")


def show_passing_error(message: object) -> None:
    st.toast(as_text(for_the_reader(message)), icon=":material/error:", duration="long")


def show_caption(text: str) -> None:
    st.caption(as_text(text))


@contextmanager
def errors_shown(*, stop: bool = False) -> Iterator[None]:
    """Show a `TokenloomError` as a message. The page goes on after the block, unless `stop`."""
    try:
        yield
    except TokenloomError as error:
        show_error(error)
        if stop:
            st.stop()
