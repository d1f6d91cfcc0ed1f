"""Progress of long work, shown as a bar in a terminal or notebook, or sent to a listener."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event, Thread
from typing import TypeVar

Item = TypeVar("Item")
Listener = Callable[[str, float], None]
"""A callback that takes the name of the current stage and the share of it that is done."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def stage(name: str) -> Iterator[Callable[[float], None]]:
    """Start a named stage of work, and yield a function to call with the share that is done."""
    if listener := _listener.get():
        listener(name, 0.0)
        yield lambda share: listener(name, share)
        return
    # Pipes and logs get no bar. A notebook is no terminal, but redraws a line as one does.
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield lambda share: None
        return
    with _bar(name) as advance:
        yield advance


def track(items: Iterable[Item], name: str, total: int) -> Iterator[Item]:
    """Yield `total` items as one stage of work."""
    with stage(name) as advance:
        for done, item in enumerate(items, start=1):
            yield item
            advance(done / total)


@contextmanager
def reported_to(listener: Listener) -> Iterator[None]:
    """Send the progress of everything inside the block to `listener`, and draw no bar."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def _bar(name: str) -> Iterator[Callable[[float], None]]:
    """Show a progress bar, and yield the function that advances it.

    A thread draws the bar, so that its clock runs through one long step and quick work is silent.
    """
    from tqdm import tqdm  # Imported late, since many runs draw no bar.

    shares, finished = [0.0], Event()

    def draw() -> None:
        layout = "{desc} {percentage:3.0f}% {bar} {elapsed}"
        with tqdm(desc=name, total=1, bar_format=layout, delay=0.5, miniters=0, leave=False) as bar:
            while not finished.wait(0.2):
                bar.update(shares[-1] - bar.n)

    drawing = Thread(target=draw, daemon=True)
    drawing.start()
    try:
        yield shares.append
    finally:
        finished.set()
        drawing.join()
