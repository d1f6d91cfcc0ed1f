"""What a person waits for: starting, typing, dragging and changing page, in a real Chromium."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Locator, Page, expect, sync_playwright

import tokenloom as tl
from benchmarks.inputs import corpora
from benchmarks.job import seconds
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.workspace import reference_to

Row = tuple[str, float, float | None]
"""What was timed, its seconds, and the most that it may take, if there is a target."""

_TEXT = (SAMPLE_DATA / "text" / "english.txt").read_text(encoding="utf-8")[:2000]
_SETTLE_MS = 15_000
"""The app compiles its kernels in the background soon after it starts."""
_ACTIONS = {
    "end": "A keystroke at the end of 2 kB",
    "start": "A word at its start, which moves every token",
    "slide": "A slider move",
}
_COMMANDS = (
    "split starter/text weft",
    "prepare sample/loda",
    "train sample/text --vocab-size 600 -o tokenizer",
    "compare sample/assembly -o experiment --report report.html",
    "extend starter/text sample/text --new-tokens 50 -o extended",
    "check starter/text",
    "export starter/text -o export",
    "encode starter/loda sample/loda -o dataset",
    "decode starter/loda 300 400",
)

# From the event to the frame after the one that shows its answer.
_ANSWER_TIME = """async (viewer, [action, step]) => {
    const input = viewer.querySelector(action == "slide" ? "[type=range]" : "textarea");
    const started = performance.now();
    const values = {end: input.value + "a", start: "a " + input.value, slide: 100 + 55 * step};
    input.value = values[action];
    input.dispatchEvent(new Event("input"));
    await new Promise(done => new MutationObserver(
        () => viewer.ariaBusy == "false" && done()).observe(viewer, {attributes: true}));
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return (performance.now() - started) / 1000;
}"""


def starting() -> Iterator[Row]:
    for name, most, arguments in (
        ("`import tokenloom`", 0.3, ["-c", "import tokenloom"]),
        ("`tokenloom --help`", 0.5, ["-m", "tokenloom", "--help"]),
    ):
        runs = [seconds(subprocess.check_output, [sys.executable, *arguments]) for _ in range(5)]
        yield name, statistics.median(runs), most


def commands() -> Iterator[Row]:
    """Each on a tiny input, so that the time is that of starting."""

    def run(command: str, **environment: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            words = [sys.executable, "-m", "tokenloom", *command.split()]
            subprocess.run(
                words, cwd=folder, env=os.environ | environment, capture_output=True, check=True
            )

    with tempfile.TemporaryDirectory() as empty:
        first = seconds(lambda: run(_COMMANDS[2], NUMBA_CACHE_DIR=empty))
    yield "The first `tokenloom train` on a machine", first, None
    for command in _COMMANDS:
        runs = [seconds(run, command) for _ in range(3)]
        yield f"`tokenloom {command.split()[0]}` on a sample", statistics.median(runs), None


@contextmanager
def app(workspace: str) -> Iterator[str]:
    command = [sys.executable, "-m", "tokenloom", "--no-browser", "--workspace", workspace]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().decode().split()[-1]
        finally:
            process.terminate()


def wait_for(element: Locator) -> None:
    """Playwright's own waiting looks only every half second, after the first few tries."""
    deadline = time.monotonic() + 60
    while not element.first.is_visible():
        if time.monotonic() > deadline:
            raise TimeoutError(element)
        time.sleep(0.03)


def explore(page: Page, url: str) -> None:
    page.goto(url)
    wait_for(page.locator(".tl-chip"))


def answering(page: Page, url: str, name: str, tokenizers: list[str]) -> Iterator[Row]:
    explore(page, f"{url}/?{'&'.join(f'tokenizer={one}' for one in tokenizers)}")
    page.get_by_label("Text to split").fill(_TEXT)
    viewer = page.locator(".viewer")
    expect(viewer).to_have_attribute("aria-busy", "false")
    for action, title in _ACTIONS.items():
        times = [viewer.evaluate(_ANSWER_TIME, [action, step]) for step in range(15)]
        yield f"{title}, {name}", statistics.median(times), 0.2


def change_page(page: Page, title: str, sign: str) -> None:
    page.get_by_role("link", name=title).first.click()
    wait_for(page.get_by_text(sign))


def in_the_app(page: Page, workspace: str) -> Iterator[Row]:
    qwen3 = tl.load_tokenizer(corpora().parent / "models" / "qwen3" / "tokenizer.json.gz")
    large = reference_to(tl.Workspace(workspace).add_tokenizer(qwen3))
    started = time.perf_counter()
    with app(workspace) as url:
        explore(page, url)
        yield "`tokenloom` to tokens on the screen", time.perf_counter() - started, 4
        page.wait_for_timeout(_SETTLE_MS)
        yield from answering(page, url, "one tokenizer", ["starter/text"])
        four = ["starter/text", large, "starter/assembly", "starter/loda"]
        yield from answering(page, url, "four tokenizers", four)
        explore(page, f"{url}/?tokenizer={large}")
        signs = {"Vocabulary": "Counts are from", "Export": "Cut down to", "Explore": "Copy ids"}
        for visit in ("first visit", "later"):
            for title, sign in signs.items():
                yield f"To {title} with Qwen3, {visit}", seconds(change_page, page, title, sign), 1
                # A page goes on working below the fold, which the next must not be charged for.
                page.wait_for_timeout(5000)


def main() -> None:
    chromium = os.environ.get("TOKENLOOM_CHROMIUM") or shutil.which("chromium")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as workspace:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        rows = [*starting(), *in_the_app(page, workspace), *commands()]
    print("| Wait | Time | Target |\n|---|---|---|")
    missed = {name for name, taken, most in rows if most and taken > most}
    for name, taken, most in rows:
        target = f"{most:g} s" + ", missed" * (name in missed) if most else ""
        print(f"| {name} | **{taken:.2f} s** | {target} |")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
