"""Running work on a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any

from tokenloom.errors import TokenloomError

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
