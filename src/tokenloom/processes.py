"""Child processes for native code that can crash, hang or print.

They are plain subprocesses, since those of `multiprocessing` cannot be started from a Dask
worker. The user's script is not imported again, so it needs no `__main__` guard, and the function
that is called must belong to a module. A child ends when its parent does.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import IO, ParamSpec, TypeVar, cast

from tokenloom.errors import TokenloomError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_IDLE_SECONDS = 10
_START = "import sys; sys.path[:] = sys.argv[1:]; import tokenloom.processes as p; p._serve()"


class CrashError(TokenloomError):
    """A child process died. Callers say what it was working on."""


def wake_on_ctrl_c() -> None:
    """Importing Polars makes a blocked read or wait carry on through Ctrl-C. Undo that."""
    if sys.platform != "win32":
        signal.siginterrupt(signal.SIGINT, True)


def run_alone(
    function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    """Call `function` in a process of its own, which Ctrl-C ends at once."""
    child = _Child()
    try:
        return child.call(partial(function, *args, **kwargs))
    finally:
        child.end()


def run_isolated(call: Callable[[], Result], *, seconds: float) -> Result:
    """Make a call in a process that is kept for the next one, and give up after `seconds`.

    A process serves one call at a time, so a crash never takes another thread's work with it.
    """
    with _pool.places:
        child = _pool.take()
        child.end_after(seconds)
        try:
            return child.call(call)
        finally:
            _pool.give_back(child)


class _Child:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._timer: threading.Timer | None = None

    def call(self, call: Callable[[], Result]) -> Result:
        request = pickle.dumps(call)
        wake_on_ctrl_c()
        try:
            pickle.dump(request, self._requests)
            self._requests.flush()
            result, error = pickle.load(self._replies)
        except (OSError, EOFError, pickle.UnpicklingError) as lost:
            self.end()
            raise CrashError(
                "The process that did the work crashed, hung or ran out of memory."
            ) from lost
        except BaseException:
            self.end()
            raise
        if error:
            raise error
        return cast(Result, result)

    def end_after(self, seconds: float, end: Callable[[], None] | None = None) -> None:
        """Replaces any earlier deadline."""
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(seconds, end or self._process.kill)
        self._timer.daemon = True
        self._timer.start()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def end(self) -> None:
        if self._timer:
            self._timer.cancel()
        with suppress(OSError), self._process:
            self._process.kill()
        self._process.wait()


class _Pool:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Start afresh, as a forked copy of this process must."""
        self.places = threading.Semaphore(os.cpu_count() or 1)
        self._lock = threading.Lock()
        self._idle: list[_Child] = []

    def take(self) -> _Child:
        with self._lock:
            while self._idle:
                if (child := self._idle.pop()).is_alive():
                    return child
                child.end()
        return _Child()

    def give_back(self, child: _Child) -> None:
        if child.is_alive():
            with self._lock:
                self._idle.append(child)
                child.end_after(_IDLE_SECONDS, partial(self._retire, child))

    def close(self) -> None:
        for child in self._idle.copy():
            self._retire(child)

    def _retire(self, child: _Child) -> None:
        with self._lock:
            if child in self._idle:
                self._idle.remove(child)
                child.end()


_pool = _Pool()
atexit.register(_pool.close)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_pool.forget)


def _serve() -> None:
    """The life of a child. Its parent answers Ctrl-C, and ends it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # What native code prints must not end up among the replies.
    incoming, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    while True:
        try:
            replies.write(pickle.dumps((pickle.loads(requests.get())(), None)))
        except Exception as error:
            if not isinstance(error, TokenloomError):
                error.add_note(f"In a child process:\n{traceback.format_exc()}")
            replies.write(pickle.dumps((None, error)))
        replies.flush()


def _listen(incoming: IO[bytes], requests: SimpleQueue[bytes]) -> None:
    """Runs beside the work, so that even a busy child notices when its parent is gone."""
    try:
        while True:
            requests.put(pickle.load(incoming))
    finally:
        os._exit(0)
