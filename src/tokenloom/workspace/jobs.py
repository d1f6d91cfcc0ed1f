"""Long work in a process of its own, so that it outlives the page that asked for it."""

from __future__ import annotations

import atexit
import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from threading import Lock, Semaphore, Thread
from typing import Literal

import psutil

from tokenloom.errors import TokenloomError
from tokenloom.workspace.plans import Plan
from tokenloom.workspace.workspace import FILES, Workspace

State = Literal["waiting", "running", "done", "failed", "cancelled"]

# A job uses every core, so more at once would only add to the memory that is needed.
_TURNS = Semaphore(2)
_CRASHED = (
    "The work stopped unexpectedly, perhaps for lack of memory: try a sample of the corpus. "
    "The terminal that started tokenloom may say more."
)

JOBS: dict[str, Job] = {}
"""Every job of this process by its id, whichever tab started it."""


class Job:
    """Starts at once. Its attributes follow the work, and any thread may read them."""

    def __init__(self, plan: Plan, workspace: Workspace) -> None:
        workspace.check_writable()
        self.id = secrets.token_hex(4)
        self.plan = plan
        self.state: State = "waiting"
        self.stage = "Waiting for other jobs to finish"
        self.share = 0.0
        self.started = time.monotonic()
        self.saved = ""
        """The id of the result, once it is done."""
        self.error = ""
        self._workspace = workspace
        self._worker: subprocess.Popen[bytes] | None = None
        self._lock = Lock()
        JOBS[self.id] = self
        Thread(target=self._run, daemon=True).start()

    @property
    def active(self) -> bool:
        return self.state in ("waiting", "running")

    def cancel(self) -> None:
        with self._lock:
            if self.active:
                self.state = "cancelled"
                if self._worker:
                    end_process_tree(self._worker.pid)

    def _run(self) -> None:
        with _TURNS:
            try:
                self._follow_worker()
            except OSError as error:
                self.error = f"The work could not be started: {error.strerror}."
        if not self.saved:
            self._forget_upload()
        with self._lock:
            if self.active:
                self.error = self.error or _CRASHED
                self.state = "failed"

    def _follow_worker(self) -> None:
        with self._lock:
            if not self.active:
                return
            self._worker = worker = _start_worker(self.plan, self._workspace)
            self.state, self.stage = "running", "Starting"
        with worker:
            for line in worker.stdout or ():
                match json.loads(line):
                    case {"stage": stage, "share": share}:
                        self.stage, self.share = stage, min(share, 1.0)
                    case {"saved": saved}:
                        self.saved, self.state = saved, "done"
                    case {"error": error}:
                        self.error = error

    def _forget_upload(self) -> None:
        """Files that gave no corpus are of no use, and their user never knew where they lay."""
        if self.plan.command == "read" and (upload := self.plan.corpus.upload):
            uploads = self._workspace.uploads
            self.error = self.error.replace(f"{uploads.folder / upload / FILES}{os.sep}", "")
            with suppress(TokenloomError):
                uploads.delete(upload)


def warm_up() -> None:
    """Have the kernels compiled, where that cannot slow a page down."""
    with _start_worker(None, Workspace()) as worker:
        with suppress(psutil.Error):
            psutil.Process(worker.pid).nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
        for _event in worker.stdout or ():
            pass


def end_process_tree(id: int) -> None:
    """The process itself goes last, since it may be this one."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(id)
        for process in (*root.children(recursive=True), root):
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _start_worker(plan: Plan | None, workspace: Workspace) -> subprocess.Popen[bytes]:
    # With -P, no file in the current folder can pass for a module.
    command = [sys.executable, "-P", "-m", "tokenloom.workspace.worker"]
    worker = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    )
    request = {
        "app": os.getpid(),
        "workspace": str(workspace.folder),
        "plan": plan and asdict(plan),
    }
    assert worker.stdin
    with worker.stdin:
        worker.stdin.write(json.dumps(request).encode())
    return worker


@atexit.register
def _cancel_all() -> None:
    for job in list(JOBS.values()):
        job.cancel()
