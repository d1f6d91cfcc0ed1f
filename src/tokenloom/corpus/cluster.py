"""Running work on shards in parallel: in local threads, or in an executor such as Dask's."""

import os
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from threading import Event, Thread
from typing import Any, TypeVar

from tokenloom.errors import Option, TokenloomError
from tokenloom.processes import wake_on_ctrl_c

Item = TypeVar("Item")
Result = TypeVar("Result")

# An Executor does not tell how many workers it has, so this is sized for a cluster.
_CLUSTER_LOOK_AHEAD = 128
_WATCH_SECONDS = 0.5

_caller_left: ContextVar[Event | None] = ContextVar("caller_left", default=None)
"""In a worker thread of `map_in_order`: the event that is set once the caller stops waiting."""


def map_in_order(
    function: Callable[[Item], Result], items: Iterable[Item], executor: Executor | None = None
) -> Iterator[Result]:
    """Map like `Executor.map`, but submit only a few items ahead of the results yielded.

    Without an executor, the calls run in a thread for each core.

    >>> list(map_in_order(len, ["warp", "and", "weft"]))
    [4, 3, 4]
    """
    wake_on_ctrl_c()
    with ExitStack() as stack:
        look_ahead = _CLUSTER_LOOK_AHEAD
        if executor is None:
            cores = os.cpu_count() or 1
            abandoned = Event()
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
    """Raise `CancelledError` if the `map_in_order` that started this thread has stopped.

    A long task calls this now and then, since Ctrl-C cannot end the thread that it runs in.
    """
    if (abandoned := _caller_left.get()) and abandoned.is_set():
        raise CancelledError


@contextmanager
def dask_executor(
    address: str,
    *,
    timeout: float = 10,
    worker_timeout: float = 60,
    notify: Callable[[str], object] = warnings.warn,
) -> Iterator[Executor]:
    """Connect to a Dask cluster for a `with` block, and yield an executor that runs work on it.

    Pass the executor as `executor=` to `read_corpus`, `train`, `compare`, `extend` or
    `encode_corpus`.

    Args:
        address: The scheduler's address, as the `dask scheduler` command prints it.
        timeout: How many seconds to wait for the scheduler to answer.
        worker_timeout: How many seconds work may wait while the cluster has no worker.
        notify: Is given a sentence when that wait begins. By default it is a warning.

    Raises:
        TokenloomError: If Dask is not installed, no scheduler answers, or the cluster or its
            workers are lost during the block.
    """
    try:
        from distributed import Client, KilledWorker  # Dask is optional.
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
    with client, _WatchedExecutor(client, worker_timeout, notify) as executor:
        try:
            yield executor
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError | KilledWorker):
                raise
            if executor.gave_up:
                raise TokenloomError(
                    f'The Dask cluster at "{address}" has had no worker for {worker_timeout:g} s. '
                    "Start one and run this again, or wait longer with ",
                    Option("worker_timeout"),
                    ".",
                ) from error
            raise TokenloomError(
                f'The Dask cluster at "{address}" went away, or its workers died. Look at its '
                "logs, and run this again."
            ) from error


class _WatchedExecutor(Executor):
    """A Dask executor that cancels its futures when the scheduler or every worker is lost.

    Dask's own executor can leave them waiting for ever.
    """

    def __init__(self, client: Any, worker_timeout: float, notify: Callable[[str], object]) -> None:
        self._client, self._worker_timeout, self._notify = client, worker_timeout, notify
        self.gave_up = False
        # Tasks read and write files, so Dask must not reuse the result of an equal call.
        self._executor: Executor = client.get_executor(pure=False)
        self._waiting: set[Future[Any]] = set()
        self._ended = Event()
        Thread(target=self._watch, daemon=True).start()
        # Asking a lost scheduler for its workers takes long, and must not hold up the other watch.
        Thread(target=self._watch_workers, daemon=True).start()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future = self._executor.submit(function, *args, **kwargs)
        self._waiting.add(future)
        future.add_done_callback(self._waiting.discard)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._ended.set()

    def _watch(self) -> None:
        while not self._ended.wait(_WATCH_SECONDS):
            if self._client.status == "closed" or self.gave_up:
                for future in self._waiting.copy():
                    future.cancel()

    def _watch_workers(self) -> None:
        since = None
        while not (self._ended.wait(_WATCH_SECONDS) or self.gave_up):
            if not self._waiting or self._has_workers():
                since = None
            elif since is None:
                since = time.monotonic()
                self._notify(
                    f"The Dask cluster has no worker. Waiting up to {self._worker_timeout:g} s "
                    "for one."
                )
            else:
                self.gave_up = time.monotonic() - since >= self._worker_timeout

    def _has_workers(self) -> bool:
        # Dask raises errors of many kinds for a lost scheduler, which `_watch` deals with.
        with suppress(Exception):
            return bool(self._client.nthreads())
        return True
