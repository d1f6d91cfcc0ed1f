"""A real Chromium, and the app as the real launcher serves it."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tokenloom.workspace import Workspace

PATIENCE_MS = 90_000  # Only a failing test waits this long.
CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
LAUNCH = """
import sys
from tokenloom.ui.launcher import launch
launch(port=0, open_browser=False, workspace=sys.argv[1])
"""

expect.set_options(timeout=PATIENCE_MS)


@dataclass
class Server:
    url: str
    workspace: Path
    process: subprocess.Popen

    def stop(self):
        """As Ctrl-C does."""
        self.process.send_signal(signal.SIGTERM if os.name == "nt" else signal.SIGINT)
        self.process.wait(PATIENCE_MS / 1000)


@contextmanager
def serving(workspace):
    command = [sys.executable, "-c", LAUNCH, str(workspace)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            announcement = process.stdout.readline()
            assert "http://" in announcement, "The app did not start."
            yield Server(announcement.split()[-1], workspace, process)
        finally:
            process.kill()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The app that tests share, so they must not count on its workspace being empty."""
    with serving(tmp_path_factory.mktemp("app")) as running:
        yield running


@pytest.fixture
def start_server():
    """Starts an app of the test's own on the workspace that it is given."""
    with ExitStack() as stack:
        yield lambda workspace: stack.enter_context(serving(workspace))


# Playwright keeps an event loop running in this thread, which other tests must not meet.
@pytest.fixture(scope="module")
def browser():
    found = (shutil.which(name) for name in CHROMIUM_NAMES)
    chromium = os.environ.get("TOKENLOOM_CHROMIUM") or next(filter(None, found), None)
    if not chromium:
        pytest.skip("No Chromium is on PATH, and TOKENLOOM_CHROMIUM names none")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def new_page(browser, server, start_server):
    """Opens tabs. The test fails on a console error, or a request that would leave the machine.

    Depending on `start_server` makes the tabs close before any server does.
    """
    faults = []
    contexts = []

    def is_foreign(url):
        return urlsplit(url).hostname not in (None, "127.0.0.1", "localhost")

    def stop_request(route):
        faults.append(f"request to {route.request.url}")
        route.abort()

    def note_error(message):
        # On a page's own URL, Streamlit looks for its server there before it tries the root.
        probing = urlsplit(message.location["url"]).path.endswith(("/health", "/host-config"))
        if message.type == "error" and not probing:
            faults.append(f"console: {message.text} ({message.location['url']})")

    def open_tab(**options):
        defaults = {"base_url": server.url, "viewport": {"width": 1280, "height": 900}}
        context = browser.new_context(**defaults | options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.route(is_foreign, stop_request)
        page = context.new_page()
        page.on("console", note_error)
        page.on("pageerror", lambda error: faults.append(f"script: {error}"))
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(new_page):
    """A tab on which `page.goto("/train")` opens the shared app."""
    return new_page()


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("own")) as running:
        yield running


@pytest.fixture
def workspace(own_server):
    """An empty workspace, which the app of `tab` serves."""
    workspace = Workspace(own_server.workspace)
    for store in (
        workspace.corpora,
        workspace.tokenizers,
        workspace.experiments,
        workspace.datasets,
    ):
        for entry in store.entries():
            workspace.delete(entry)
    return workspace


@pytest.fixture
def tab(new_page, own_server, workspace):
    """A tab on the app that serves `workspace`."""
    return new_page(base_url=own_server.url, permissions=["clipboard-read"])
