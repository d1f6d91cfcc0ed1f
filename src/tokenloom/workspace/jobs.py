"""Background jobs. Each runs a plan in a child process, so it outlives the page that started it.

While a job runs, and after a failure until that is dismissed, the workspace holds a record of it.
So the user hears of a failure, or of a job that stopping the app cut off, whenever they come back.
"""

from __future__ import annotations

import atexit
import json
import secrets
import shutil
import tempfile
import time
import traceback
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from threading import Lock, Semaphore, Thread
from typing import Literal

import psutil

from tokenloom.atomic import new_file
from tokenloom.errors import TokenloomError, as_control, worded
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
_CUT_OFF = "The app was stopped before this was finished. Start it again."

_JOBS: dict[str, Job] = {}
"""The jobs of this process by id, whichever tab started them, until they are dismissed."""


class Job:
    """One plan being run, or how it ended. Get one from `start_job`. Any thread may read it."""

    def __init__(self, id: str, plan: Plan, workspace: Workspace) -> None:
        self.id = id
        self.plan = plan
        self.workspace = workspace
        self.state: State = "waiting"
        self.stage = "Waiting for other jobs to finish"
        self.share = 0.0
        """How much of the current stage is done, from 0 to 1."""
        self.started = time.monotonic()
        self.saved = ""
        """The id of the result in the workspace, once the job is done."""
        self.error: TokenloomError | None = None
        self._record = workspace.jobs / f"{id}.json"
        self._scratch = Path(tempfile.gettempdir()) / f"tokenloom-job-{id}"
        """The worker's temporary folder, which can be removed even if the worker is killed."""
        self._worker: Child | None = None
        self._lock = Lock()

    @property
    def active(self) -> bool:
        return self.state in ("waiting", "running")

    def cancel(self) -> None:
        """End the job and its processes, and remove its files, unless it has already ended."""
        if self._stop("cancelled"):
            self.dismiss()

    def dismiss(self) -> None:
        """Forget a job that has ended, and remove an upload that nothing else refers to."""
        _JOBS.pop(self.id, None)
        with suppress(OSError):
            self._record.unlink()
        if self.plan.command != "read" or not (upload := self.plan.corpus.upload):
            return
        if all(job.plan.corpus.upload != upload for job in list(_JOBS.values())):
            with suppress(TokenloomError):
                self.workspace.release_upload(upload)

    def _stop(self, state: State) -> bool:
        """Kill the worker and remove its temporary files. Say whether the job was still active."""
        with self._lock:
            if not self.active:
                return False
            if self._worker:
                end_process_tree(self._worker.pid)
            shutil.rmtree(self._scratch, ignore_errors=True)
            self.state = state
            return True

    def _run(self) -> None:
        """Wait for a turn, do the work, and record any failure. This runs in the job's thread."""
        with _TURNS:
            try:
                self._work()
                return
            except CrashError:
                shutil.rmtree(self._scratch, ignore_errors=True)
                error = TokenloomError(_CRASHED)
            except TokenloomError as refusal:
                error = refusal
            except OSError as failure:
                error = TokenloomError(f"The work could not be done: {failure}.")
            except MemoryError:
                error = TokenloomError(_OUT_OF_MEMORY)
            except Exception:
                # This is a bug of ours, and nobody waits on this thread to be told of it.
                traceback.print_exc()
                error = TokenloomError(_CRASHED)
        with self._lock:
            if self.active:
                self.error = error
                self._write_record()
                self.state = "failed"

    def _work(self) -> None:
        """Run the plan in a child process, unless the job was cancelled while it waited."""
        with self._lock:
            if not self.active:
                return
            self._scratch.mkdir(mode=0o700)
            self._worker = worker = Child(in_background=True, temporary_folder=self._scratch)
            self.state, self.stage = "running", "Starting"
        try:
            entry = worker.call(partial(run_plan, self.plan, self.workspace), self._record_progress)
            with self._lock:
                with suppress(OSError):
                    self._record.unlink()
                self.saved, self.state = entry.id, "done"
        finally:
            worker.finish()
            # It is empty, unless it holds a result that the workspace had no room for.
            with suppress(OSError):
                self._scratch.rmdir()

    def _record_progress(self, stage: str, share: float) -> None:
        self.stage, self.share = stage, min(share, 1.0)

    def _write_record(self) -> None:
        app = psutil.Process()
        record = {
            "plan": asdict(self.plan),
            "app": [app.pid, app.create_time()],
            "error": self.error and worded(self.error, as_control),
        }
        # On a full disk, the running app still shows the failure.
        with suppress(TokenloomError), new_file(self._record, overwrite=True) as draft:
            draft.write_text(json.dumps(record, indent=2), encoding="utf-8")


def start_job(plan: Plan, workspace: Workspace) -> Job:
    """Make a job of a plan. It runs as soon as its turn comes."""
    workspace.check_writable()
    job = Job(secrets.token_hex(8), plan, workspace)
    _JOBS[job.id] = job
    job._write_record()
    Thread(target=job._run, daemon=True).start()
    return job


def jobs_in(workspace: Workspace) -> list[Job]:
    """List a workspace's jobs, oldest first, with the failures of an app that has stopped."""
    for record in sorted(workspace.jobs.glob("*.json")):
        if record.stem not in _JOBS:
            with suppress(OSError, ValueError, LookupError, TypeError):
                _recover(record, workspace)
    return [job for job in list(_JOBS.values()) if job.workspace.folder == workspace.folder]


def _recover(path: Path, workspace: Workspace) -> None:
    """Take over a record as a failed job, unless the app that wrote it is still running."""
    record = json.loads(path.read_bytes())
    pid, created = record["app"]
    with suppress(psutil.Error):
        if psutil.Process(pid).create_time() == created:
            return
    job = Job(path.stem, Plan.from_dict(record["plan"]), workspace)
    job.error = TokenloomError(record["error"] or _CUT_OFF)
    if not record["error"]:
        job._stop("failed")
    job.state = "failed"
    _JOBS[job.id] = job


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
def _cut_off_all() -> None:
    """End the jobs with the app. Their records stay, to say so when it is started again."""
    for job in list(_JOBS.values()):
        job._stop("failed")
