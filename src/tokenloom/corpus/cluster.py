"""Where work on shards runs: in threads here, or in the executor that the caller gives."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from threading import Event, Thread
from typing import Any, TypeVar

from tokenloom.errors import TokenloomError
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


_WATCH_SECONDS = 0.5


@contextmanager
def dask_executor(address: str, *, timeout: float = 10) -> Iterator[Executor]:
    """An executor for the Dask scheduler at `address`, which must answer in `timeout` seconds."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise TokenloomError(
            'A scheduler needs Dask. Install it with: pip install "tokenloom[dask]"'
        ) from error
    try:
        client = Client(address, timeout=timeout, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise TokenloomError(
            f'No Dask scheduler answers at "{address}". Give the address that `dask scheduler` '
            "prints, such as tcp://127.0.0.1:8786."
        ) from error
    with client, _Watched(client) as executor:
        try:
            yield executor
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError | KilledWorker):
                raise
            raise TokenloomError(
                f'The Dask cluster at "{address}" went away, or its workers died. Look at its '
                "logs, and run this again."
            ) from error


class _Watched(Executor):
    """Dask's own executor can leave its futures waiting for ever when the scheduler is lost."""

    def __init__(self, client: Any) -> None:
        self._client = client
        # Tasks read and write files, so Dask must not reuse the result of an equal call.
        self._executor: Executor = client.get_executor(pure=False)
        self._waiting: set[Future[Any]] = set()
        self._ended = Event()
        Thread(target=self._watch, daemon=True).start()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future = self._executor.submit(function, *args, **kwargs)
        self._waiting.add(future)
        future.add_done_callback(self._waiting.discard)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._ended.set()

    def _watch(self) -> None:
        while not self._ended.wait(_WATCH_SECONDS):
            if self._client.status == "closed":
                for future in self._waiting.copy():
                    future.cancel()
