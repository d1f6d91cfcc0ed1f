"""Who can reach the server, and what the server itself may reach."""

import re
import tempfile
from ipaddress import ip_address

import streamlit as st
from streamlit import net_util

from tokenloom.workspace import Workspace


def is_loopback(address: str | None) -> bool:
    """Whether only this machine can connect. No address means every interface.

    >>> [is_loopback(address) for address in ("localhost", "::1", "0.0.0.0", None)]
    [True, True, False, False]
    """
    try:
        return address == "localhost" or ip_address(address or "::").is_loopback
    except ValueError:
        return False


def paths_allowed() -> bool:
    """Whether the person at the browser owns the server's files, and so may name them."""
    return is_loopback(st.get_option("server.address"))


def for_the_reader(message: object) -> str:
    """Visitors to a shared app are not told where the server keeps its files."""
    text = str(message)
    if paths_allowed():
        return text
    for folder, name in ((Workspace().folder, "WORKSPACE"), (tempfile.gettempdir(), "TEMP")):
        text = re.sub(rf"{re.escape(str(folder))}(?![\w-])", name, text)
    return text


def stay_offline() -> None:
    """Stop Streamlit from asking the internet for this machine's addresses.

    It does so to judge a connection from a foreign web page, and has no setting against it.
    Without an answer it refuses the connection, which is what we want.
    """
    for lookup in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, lookup, lambda: None)
