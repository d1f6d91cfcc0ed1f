"""Serving the app, for the `tokenloom` command: the port, the allowed hosts and the warm-up."""

import errno
import os
import socket
import sys
import time
import tomllib
import webbrowser
from contextlib import suppress
from importlib import import_module
from pkgutil import iter_modules
from threading import Thread

import streamlit as st
import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware
from streamlit.web.bootstrap import load_config_options

from tokenloom import ui
from tokenloom.atomic import AnyPath
from tokenloom.bundle import BUNDLE
from tokenloom.errors import Option, TokenloomError
from tokenloom.ui.messages import is_loopback, show_error, stay_offline
from tokenloom.workspace import Workspace
from tokenloom.workspace.jobs import compile_in_background

_SETTINGS = BUNDLE / ".streamlit" / "config.toml"
_DEFAULT_PORTS = range(8501, 8601)
_FIRST_SCREEN_SECONDS = 4
"""How long the warm-up waits, so that it does not slow the first screen."""
_EVERY_INTERFACE = ("0.0.0.0", "::")


def launch(
    *,
    port: int | None = None,
    address: str | None = None,
    open_browser: bool = True,
    workspace: AnyPath | None = None,
) -> None:
    """Serve the app until Ctrl-C. Without a port, the first free one from 8501 is taken."""
    stay_offline()
    # Pages and jobs find the workspace through the environment.
    os.environ["TOKENLOOM_HOME"] = str(Workspace(workspace).folder)
    app = st.App(BUNDLE / "app.py", on_script_error=_show_uncaught_error)
    settings = tomllib.loads(_SETTINGS.read_text(encoding="utf-8"))["server"]
    address = address or settings["address"]
    with _listen(address, port) as listener:
        port = listener.getsockname()[1]
        hosts = _host_names(address, settings["allowedHosts"])
        load_config_options(
            {"server.address": address, "server.port": port, "server.allowedHosts": hosts}
        )
        # Streamlit checks the Host header of its WebSocket only.
        guarded = TrustedHostMiddleware(app, [_in_url(host) for host in hosts])
        server = uvicorn.Server(
            uvicorn.Config(
                guarded,
                log_level="error",
                ws_max_size=st.get_option("server.maxMessageSize") * 2**20,
                ws_per_message_deflate=False,
                timeout_graceful_shutdown=3,
            )
        )
        _announce(address, port, open_browser)
        Thread(target=_warm_up, daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.run(sockets=[listener])


def _listen(address: str, port: int | None) -> socket.socket:
    """Open a listening socket on `port`, or else on the first default port that is free."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    ports = _DEFAULT_PORTS if port is None else [port]
    for candidate in ports:
        try:
            return socket.create_server((address, candidate), family=family)
        except (OSError, OverflowError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise TokenloomError(
                    f"The app cannot listen on {address}, port {candidate}: {error}. "
                    "Choose another with ",
                    Option("address"),
                    " or ",
                    Option("port"),
                    ".",
                ) from error
    raise TokenloomError(
        f"Port {ports[0]} is in use, perhaps by another tokenloom. Choose another with ",
        Option("port"),
        ".",
    )


def _host_names(address: str, local_names: list[str]) -> list[str]:
    """List the names that a browser may call this server by."""
    if address in _EVERY_INTERFACE:
        return ["*"]
    names = [*local_names, address]
    return names if is_loopback(address) else [*names, socket.gethostname()]


def _in_url(host: str) -> str:
    """Write a host as a URL does, with brackets round an IPv6 address."""
    return f"[{host}]" if ":" in host else host


def _announce(address: str, port: int, open_browser: bool) -> None:
    """Print the app's address and workspace, and open a browser if that is wanted."""
    url = f"http://{'localhost' if address in _EVERY_INTERFACE else _in_url(address)}:{port}"
    print(f"tokenloom is at {url}", flush=True)
    print(f"Your work is saved in {Workspace().folder}. Ctrl-C stops the app.", file=sys.stderr)
    if not is_loopback(address):
        print("Everyone who can reach this address shares that workspace.", file=sys.stderr)
    # With no display, the browser that Python finds would take over the terminal.
    if open_browser and not st.get_option("server.headless"):
        Thread(target=webbrowser.open, args=[url], daemon=True).start()


def _warm_up() -> None:
    """Sweep the workspace, and import the other pages and compile the kernels ahead of use."""
    time.sleep(_FIRST_SCREEN_SECONDS)
    Workspace().sweep()
    # The other pages need pandas and Plotly, which take most of a second to import.
    for module in iter_modules(ui.__path__, "tokenloom.ui."):
        import_module(module.name)
    compile_in_background()


def _show_uncaught_error(error: Exception) -> bool:
    """Show a message instead of Streamlit's traceback, which is already on the terminal."""
    if isinstance(error, TokenloomError):
        show_error(error)
    else:
        show_error("tokenloom has a fault here. The terminal that started it has the details.")
    return True
