"""Progress of long work: a bar in a terminal or notebook, or whatever the caller listens with."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from tqdm.auto import tqdm

Item = TypeVar("Item")
Listener = Callable[[str, float], None]
"""Takes the name of the current stage and the share of it that is done."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reported_to(listener: Listener) -> Iterator[None]:
    """Send the progress of everything inside the block to `listener`, and draw no bar."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def stage(name: str) -> Iterator[Callable[[float], None]]:
    """One named stage of work. Call what it yields with the share that is done."""
    if listener := _listener.get():
        listener(name, 0.0)
        yield lambda share: listener(name, share)
        return
    layout = "{desc} {percentage:3.0f}% {bar} {elapsed}"
    # The delay keeps quick work silent; disable=None keeps bars out of pipes and logs.
    with tqdm(desc=name, total=1.0, bar_format=layout, delay=0.5, leave=False, disable=None) as bar:

        def advance(share: float) -> None:
            bar.update(share - bar.n)

        yield advance


def track(items: Iterable[Item], name: str, total: int) -> Iterator[Item]:
    """Yield `total` items as one stage of work."""
    with stage(name) as advance:
        for done, item in enumerate(items, start=1):
            yield item
            advance(done / total)
