"""Showing messages safely, and the checks that keep the server private.

Streamlit reads labels and alerts as Markdown, so users' text is escaped first. On an app that is
shared with other machines, messages hide the server's folders and no paths are accepted.
"""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address

import streamlit as st
from streamlit import net_util

from tokenloom.errors import TokenloomError, as_control, worded
from tokenloom.workspace import Workspace

_MARKUP = re.compile(r"[!-/:-@\[-`{-~\t\n\r]|^[\s\ufeff]|\s\Z")
# Streamlit rewrites arrows, :emoji: and addresses after escapes have been undone, one run of
# text at a time. An empty span ends the run.
_REWRITTEN_AROUND = ":@.<>~-\n"
_EMPTY_SPAN = ":small[]"

# Messages


def as_text(text: str) -> str:
    """Escape `text` as Markdown that displays exactly it, in a label, caption, tooltip or alert.

    >>> as_text("mov $1,$0")
    'mov &#36;1&#44;&#36;0'
    """

    def escape(match: re.Match[str]) -> str:
        entity = f"&#{ord(match[0])};"
        return f"{_EMPTY_SPAN}{entity}{_EMPTY_SPAN}" if match[0] in _REWRITTEN_AROUND else entity

    return _MARKUP.sub(escape, text)


def show_error(message: object) -> None:
    st.error(as_text(_worded_for_app(message)), icon=":material/error:")


def show_warning(message: object) -> None:
    st.warning(as_text(_worded_for_app(message)), icon=":material/warning:")


def show_note(message: object) -> None:
    st.info(as_text(_worded_for_app(message)), icon=":material/info:")


def show_error_toast(message: object) -> None:
    """Show an error as a toast, which goes away by itself."""
    st.toast(as_text(_worded_for_app(message)), icon=":material/error:", duration="long")


def show_caption(text: str) -> None:
    st.caption(as_text(text))


def notify(text: str) -> None:
    """Show a toast at the start of the next run. One shown just before a rerun can get lost."""
    st.session_state.setdefault("notices", []).append(text)


def show_notices() -> None:
    for text in st.session_state.pop("notices", ()):
        st.toast(as_text(text), icon=":material/info:", duration="long")


@contextmanager
def errors_shown(*, stop: bool = False) -> Iterator[None]:
    """Show a `TokenloomError` as a message. The page goes on after the block, unless `stop`."""
    try:
        yield
    except TokenloomError as error:
        show_error(error)
        if stop:
            st.stop()


def _worded_for_app(message: object) -> str:
    """Word a message's options as the app's controls. On a shared app, also hide its folders."""
    text = worded(message, as_control)
    if paths_allowed():
        return text
    for folder, name in ((Workspace().folder, "WORKSPACE"), (tempfile.gettempdir(), "TEMP")):
        text = re.sub(rf"{re.escape(str(folder))}(?![\w-])", name, text)
    return text


# Keeping the server private


def paths_allowed() -> bool:
    """Say whether the app serves only this machine, so that its user may name files on it."""
    return is_loopback(st.get_option("server.address"))


def is_loopback(address: str | None) -> bool:
    """Say whether only this machine can connect to an address. `None` means every interface.

    >>> [is_loopback(address) for address in ("localhost", "::1", "0.0.0.0", None)]
    [True, True, False, False]
    """
    try:
        return address == "localhost" or ip_address(address or "::").is_loopback
    except ValueError:
        return False


def stay_offline() -> None:
    """Stop Streamlit from asking the internet for this machine's addresses.

    It does so to judge a connection from a foreign web page, and has no setting against it.
    Without an answer it refuses the connection, which is what we want.
    """
    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)
