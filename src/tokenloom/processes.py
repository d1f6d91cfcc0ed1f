"""Child processes, for native code that can crash, hang or print, and for the app's jobs.

The children are plain subprocesses. `multiprocessing` and loky are not used because they cannot
start a process inside a Dask worker. The user's script is not imported again, so it needs no
`__main__` guard, and the function that is called must belong to a module. A child ends when its
parent does.

The parent writes a pickled call to the child's standard input. On its standard output the child
answers with any number of progress reports, and then with the result or the error.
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
from pathlib import Path
from queue import SimpleQueue
from typing import IO, NamedTuple, ParamSpec, TypeVar, cast

from tokenloom.errors import TokenloomError
from tokenloom.progress import Listener, reported_to

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_IDLE_SECONDS = 10
_START = """
import sys
sys.path[:] = sys.argv[1:] or sys.path
from tokenloom.processes import _serve
_serve()
"""


class CrashError(TokenloomError):
    """A child process died. Callers say what it was working on."""


class _Progress(NamedTuple):
    """A progress report from a child, sent before the result."""

    stage: str
    share: float


def run_in_new_child(
    function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    """Call `function` in a new child process, which Ctrl-C ends at once."""
    child = Child()
    try:
        return child.call(partial(function, *args, **kwargs))
    finally:
        child.end()


def run_in_pooled_child(call: Callable[[], Result], *, seconds: float) -> Result:
    """Make a call in a pooled child process, and kill the child if it takes over `seconds`.

    A child serves one call at a time, so a crash never takes another thread's work with it.
    """
    with _pool.slots:
        child = _pool.take()
        child.end_after(seconds)
        try:
            return child.call(call)
        finally:
            _pool.give_back(child)


def end_process_tree(pid: int) -> None:
    """Kill a process and its descendants. The process goes last, since it may be this one."""
    import psutil  # Imported late, so that children start quickly.

    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in (*root.children(recursive=True), root):
            with suppress(psutil.NoSuchProcess):
                process.kill()


def wake_on_ctrl_c() -> None:
    """Let Ctrl-C interrupt a blocked read or wait, which importing Polars switches off."""
    if sys.platform != "win32":
        signal.siginterrupt(signal.SIGINT, True)


class Child:
    """A child process that runs calls for this process, one at a time.

    Args:
        in_background: Show what the child prints on standard error, and shield the child from the
            terminal's Ctrl-C. That suits long work that nobody is waiting for at a prompt.
        temporary_folder: Where the child and its own children put their temporary files.
    """

    def __init__(
        self, *, in_background: bool = False, temporary_folder: Path | None = None
    ) -> None:
        # A job needs only the installed package. With -P and none of this process's path, no file
        # in the folder where the app was started can pass for a module.
        path = [] if in_background else map(str, sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if in_background else subprocess.DEVNULL,
            start_new_session=in_background,
            env=os.environ | {"TMPDIR": str(temporary_folder)} if temporary_folder else None,
        )
        self.pid = self._process.pid
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._timer: threading.Timer | None = None

    def call(self, call: Callable[[], Result], listener: Listener | None = None) -> Result:
        """Make the call in the child, and give its result or raise its error.

        `listener` is told the call's progress. If the child dies, this raises `CrashError`.
        """
        request = pickle.dumps(call)
        try:
            self._send(request)
            while isinstance(reply := pickle.load(self._replies), _Progress):
                if listener:
                    listener(*reply)
        except (OSError, EOFError, pickle.UnpicklingError) as lost:
            self.end()
            raise CrashError(
                "The process that did the work crashed, hung or ran out of memory."
            ) from lost
        except BaseException:
            self.end()
            raise
        result, error = reply
        if error:
            raise error
        return cast(Result, result)

    def end_after(self, seconds: float, end: Callable[[], None] | None = None) -> None:
        """Set a deadline at which to call `end`, or else kill the child. It replaces any other."""
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(seconds, end or self._process.kill)
        self._timer.daemon = True
        self._timer.start()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def end(self) -> None:
        """Kill the child at once, and wait until it is gone."""
        if self._timer:
            self._timer.cancel()
        with suppress(OSError), self._process:
            self._process.kill()
        self._process.wait()

    def finish(self) -> None:
        """Let an idle child exit as Python does, so that it removes its temporary files."""
        with suppress(OSError, ValueError, subprocess.TimeoutExpired):
            self._send(pickle.dumps(sys.exit))
            self._process.wait(_IDLE_SECONDS)
        self.end()

    def _send(self, request: bytes) -> None:
        wake_on_ctrl_c()
        pickle.dump(request, self._requests)
        self._requests.flush()


class _Pool:
    """Idle children, kept for a few seconds because starting one is slow."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Start with no children, as a forked copy of this process must."""
        self.slots = threading.Semaphore(os.cpu_count() or 1)
        self._lock = threading.Lock()
        self._idle: list[Child] = []

    def take(self) -> Child:
        """Give an idle child that is still alive, or start a new one."""
        with self._lock:
            while self._idle:
                if (child := self._idle.pop()).is_alive():
                    return child
                child.end()
        return Child()

    def give_back(self, child: Child) -> None:
        if child.is_alive():
            with self._lock:
                self._idle.append(child)
                child.end_after(_IDLE_SECONDS, partial(self._retire, child))

    def close(self) -> None:
        for child in self._idle.copy():
            self._retire(child)

    def _retire(self, child: Child) -> None:
        with self._lock:
            if child in self._idle:
                self._idle.remove(child)
                child.end()


_pool = _Pool()
atexit.register(_pool.close)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_pool.reset)


# What runs in the child


def _serve() -> None:
    """Run the child's main loop: answer calls until it is ended. The parent handles Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # What native code prints must not end up among the replies.
    incoming, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()

    def reply(message: object) -> None:
        with suppress(OSError):  # The parent has ended, and this process is about to.
            replies.write(pickle.dumps(message))
            replies.flush()

    with reported_to(lambda stage, share: reply(_Progress(stage, float(share)))):
        while True:
            try:
                reply((pickle.loads(requests.get())(), None))
            except Exception as error:
                if not isinstance(error, TokenloomError):
                    error.add_note(f"In a child process:\n{traceback.format_exc()}")
                reply((None, error))


def _listen(incoming: IO[bytes], requests: SimpleQueue[bytes]) -> None:
    """Read requests in a thread, so that even a busy child notices when its parent is gone."""
    try:
        while True:
            requests.put(pickle.load(incoming))
    finally:
        try:
            end_process_tree(os.getpid())
        finally:
            os._exit(0)
