"""Install from the built wheel and from a git URL, and use each from outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

CHECKOUT = Path(__file__).resolve().parents[1]


def use(command: Path, folder: Path) -> None:
    subprocess.run([command, "compare", "sample/assembly"], cwd=folder, check=True)
    app = subprocess.Popen([command, "--no-browser"], cwd=folder, stdout=subprocess.PIPE, text=True)
    try:
        assert app.stdout
        address = next(filter(None, (re.search(r"http://\S+", line) for line in app.stdout)))[0]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page()
            page.goto(address)
            expect(page.locator(".tl-chip").first).to_be_visible(timeout=60_000)
    finally:
        app.terminate()
        app.wait()


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    os.environ["TOKENLOOM_HOME"] = str(folder / "workspace")
    pip = folder / "environment" / "bin" / "pip"
    subprocess.run([sys.executable, "-m", "venv", folder / "environment"], check=True)
    subprocess.run([pip, "wheel", "--no-deps", "-w", folder, CHECKOUT], check=True)
    for source in (next(folder.glob("*.whl")), f"git+{CHECKOUT.as_uri()}"):
        subprocess.run([pip, "install", source], check=True)
        use(pip.with_name("tokenloom"), folder)
        subprocess.run([pip, "uninstall", "--yes", "tokenloom"], check=True)
