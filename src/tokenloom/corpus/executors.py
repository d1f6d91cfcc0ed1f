"""Where work on shards runs: in threads here, or in the executor that the caller gives."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import ContextVar
from typing import TypeVar

from tokenloom.processes import wake_on_ctrl_c

Item = TypeVar("Item")
Result = TypeVar("Result")

# An Executor does not tell how many workers it has, so this is sized for a cluster.
_CLUSTER_LOOK_AHEAD = 128

_caller_left: ContextVar[threading.Event | None] = ContextVar("caller_left", default=None)


def map_in_order(
    function: Callable[[Item], Result], items: Iterable[Item], executor: Executor | None = None
) -> Iterator[Result]:
    """Like `Executor.map`, but it takes only a few items more than it has yielded.

    >>> list(map_in_order(len, ["warp", "and", "weft"]))
    [4, 3, 4]
    """
    wake_on_ctrl_c()
    with ExitStack() as stack:
        look_ahead = _CLUSTER_LOOK_AHEAD
        if executor is None:
            cores = os.cpu_count() or 1
            abandoned = threading.Event()
            threads = ThreadPoolExecutor(cores, initializer=_caller_left.set, initargs=(abandoned,))
            executor, look_ahead = stack.enter_context(threads), 2 * cores
            stack.callback(abandoned.set)
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(executor.submit(function, item))
                if len(pending) > look_ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


def stop_if_abandoned() -> None:
    """For a long task to call now and then, since Ctrl-C cannot end the thread that it runs in."""
    if (abandoned := _caller_left.get()) and abandoned.is_set():
        raise CancelledError
