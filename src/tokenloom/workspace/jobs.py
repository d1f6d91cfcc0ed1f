"""Background jobs. Each runs a plan in a child process, so it outlives the page that started it."""

from __future__ import annotations

import atexit
import secrets
import time
import traceback
from contextlib import suppress
from functools import partial
from threading import Lock, Semaphore, Thread
from typing import Literal

import psutil

from tokenloom.errors import TokenloomError
from tokenloom.processes import Child, CrashError, end_process_tree
from tokenloom.workspace.plans import Plan, run_plan
from tokenloom.workspace.workspace import Workspace

State = Literal["waiting", "running", "done", "failed", "cancelled"]

# A job uses every core, so more at once would only add to the memory that is needed.
_TURNS = Semaphore(2)
_CRASHED = (
    "The work stopped unexpectedly, perhaps for lack of memory: try a sample of the corpus. "
    "The terminal that started tokenloom may say more."
)
_OUT_OF_MEMORY = "There was not enough memory. Try a sample of the corpus."

JOBS: dict[str, Job] = {}
"""Every job of this process by its id, whichever tab started it."""


class Job:
    """One plan being run. It starts as soon as its turn comes, and any thread may read it."""

    def __init__(self, plan: Plan, workspace: Workspace) -> None:
        workspace.check_writable()
        self.id = secrets.token_hex(4)
        self.plan = plan
        self.state: State = "waiting"
        self.stage = "Waiting for other jobs to finish"
        self.share = 0.0
        """How much of the current stage is done, from 0 to 1."""
        self.started = time.monotonic()
        self.saved = ""
        """The id of the result in the workspace, once the job is done."""
        self.error: TokenloomError | None = None
        self._workspace = workspace
        self._worker: Child | None = None
        self._lock = Lock()
        JOBS[self.id] = self
        Thread(target=self._run, daemon=True).start()

    @property
    def active(self) -> bool:
        return self.state in ("waiting", "running")

    def cancel(self) -> None:
        """End the job and its processes, unless it has already ended."""
        with self._lock:
            if self.active:
                self.state = "cancelled"
                if self._worker:
                    end_process_tree(self._worker.pid)

    def _run(self) -> None:
        """Wait for a turn, do the work, and record any failure. This runs in the job's thread."""
        with _TURNS:
            try:
                self._work()
            except CrashError:
                self.error = TokenloomError(_CRASHED)
            except TokenloomError as error:
                self.error = error
            except OSError as error:
                self.error = TokenloomError(f"The work could not be done: {error}.")
            except MemoryError:
                self.error = TokenloomError(_OUT_OF_MEMORY)
            except Exception:
                # This is a bug of ours, and nobody waits on this thread to be told of it.
                traceback.print_exc()
                self.error = TokenloomError(_CRASHED)
        if not self.saved:
            self._delete_upload()
        with self._lock:
            if self.active:
                self.state = "failed"

    def _work(self) -> None:
        """Run the plan in a child process, unless the job was cancelled while it waited."""
        with self._lock:
            if not self.active:
                return
            self._worker = worker = Child(in_background=True)
            self.state, self.stage = "running", "Starting"
        try:
            entry = worker.call(
                partial(run_plan, self.plan, self._workspace), self._record_progress
            )
            self.saved, self.state = entry.id, "done"
        finally:
            worker.finish()

    def _record_progress(self, stage: str, share: float) -> None:
        self.stage, self.share = stage, min(share, 1.0)

    def _delete_upload(self) -> None:
        """Remove uploaded files that gave no corpus, since nothing else refers to them."""
        if self.plan.command == "read" and self.plan.corpus.upload:
            with suppress(TokenloomError):
                self._workspace.uploads.delete(self.plan.corpus.upload)


def compile_in_background() -> None:
    """Compile the training kernels in an idle-priority process, so that no page waits for it."""
    worker = Child(in_background=True)
    with suppress(psutil.Error):
        psutil.Process(worker.pid).nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    try:
        # A training that needs the kernels will meet the same failure, and report it.
        with suppress(TokenloomError, OSError):
            worker.call(_compile)
    finally:
        worker.finish()


def _compile() -> None:
    from tokenloom.training.train import warm_up

    warm_up()


@atexit.register
def _cancel_all() -> None:
    for job in list(JOBS.values()):
        job.cancel()
