import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

import tokenloom as tl
from tokenloom.workspace import Workspace
from tokenloom.workspace.jobs import jobs_in, start_job
from tokenloom.workspace.plans import Plan, Source

LODA = Source(["sample/loda"])
# Minutes of work, done in a process of the worker's own.
LONG = Plan(
    "compare",
    "long",
    Source(["sample/pydoc"]),
    {"algorithms": ["unigram"], "vocab_sizes": list(range(600, 3000, 10))},
)


def until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def family_of(process):
    """Its worker and the worker's children, once there are any."""
    for child in process.children():
        with suppress(psutil.NoSuchProcess):  # An earlier test's, on its way out.
            if "tokenloom.processes" in " ".join(child.cmdline()) and child.children():
                return [child, *child.children(recursive=True)]
    return []


def all_ended(processes):
    try:
        return all(not each.is_running() or each.status() == "zombie" for each in processes)
    except psutil.NoSuchProcess:
        return False


def test_a_job_saves_what_the_same_call_gives(tmp_path):
    workspace = Workspace(tmp_path)
    job = start_job(Plan("train", "$1,$0", LODA, {"vocab_size": 300}), workspace)
    until(lambda: not job.active)
    assert (job.state, job.error) == ("done", None)
    assert job.stage != "Starting"
    saved = tl.load_tokenizer(workspace.tokenizers.entry(job.saved).folder)
    assert saved.name == "$1,$0"
    assert saved.spec == tl.train(tl.read_corpus("sample/loda"), vocab_size=300).spec


def test_an_upload_that_cannot_be_read_is_named_and_kept_until_dismissed(tmp_path):
    workspace = Workspace(tmp_path)
    upload, paths = workspace.add_upload("x", [("old.txt", "café".encode("cp1252"))])
    job = start_job(Plan("read", "x", Source([str(paths[0])], upload=upload.id)), workspace)
    until(lambda: not job.active)
    assert job.state == "failed"
    assert (job.error.place, job.error.option) == ("old.txt", "encoding")
    again = start_job(
        replace(job.plan, corpus=replace(job.plan.corpus, options={"lines": True})), workspace
    )
    until(lambda: not again.active)
    job.dismiss()
    assert paths[0].exists()
    again.dismiss()
    assert workspace.uploads.entries() == list(workspace.jobs.iterdir()) == []


def test_cancelling_ends_every_process_and_leaves_no_file(tmp_path):
    workspace = Workspace(tmp_path)
    job = start_job(LONG, workspace)
    family = until(lambda: family_of(psutil.Process()))
    scratch = Path(family[0].environ()["TMPDIR"])
    (scratch / "shard.parquet").touch()
    job.cancel()
    until(lambda: all_ended(family))
    assert not scratch.exists()
    assert jobs_in(workspace) == list(workspace.jobs.iterdir()) == []
    assert job.state == "cancelled"
    assert workspace.experiments.entries() == []


def test_cancelling_a_job_that_still_waits_removes_its_upload_at_once(tmp_path):
    workspace = Workspace(tmp_path)
    ahead = [start_job(LONG, workspace) for _ in range(2)]
    until(lambda: all(job.state == "running" for job in ahead))
    upload, paths = workspace.add_upload("x", [("a.txt", b"warp")])
    start_job(Plan("read", "x", Source([str(paths[0])], upload=upload.id)), workspace).cancel()
    left = workspace.uploads.entries()
    for job in ahead:
        job.cancel()
    assert left == []


def test_a_worker_that_dies_is_a_message(tmp_path):
    job = start_job(LONG, Workspace(tmp_path))
    family = until(lambda: family_of(psutil.Process()))
    family[0].kill()
    until(lambda: not job.active and all_ended(family))
    assert "stopped unexpectedly" in str(job.error)


def test_a_job_ends_when_the_app_is_killed_and_the_next_app_says_so():
    script = f"""
from tokenloom.workspace.jobs import Workspace, start_job
from tokenloom.workspace.plans import Plan, Source
start_job({LONG!r}, Workspace())
input()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as app:
        family = until(lambda: family_of(psutil.Process(app.pid)))
        scratch = Path(family[0].environ()["TMPDIR"])
        assert jobs_in(Workspace()) == []
        app.kill()
    until(lambda: all_ended(family))
    [job] = jobs_in(Workspace())
    assert (job.state, job.plan) == ("failed", LONG)
    assert "The app was stopped" in str(job.error)
    assert not scratch.exists()


@pytest.mark.parametrize("name", ["file/workspace", "dangling", "x" * 300])
def test_a_workspace_that_cannot_be_written_is_refused_before_the_work(tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "dangling").symlink_to(tmp_path / "unmounted" / "disk")
    with pytest.raises(tl.TokenloomError, match="cannot be written") as caught:
        start_job(LONG, Workspace(tmp_path / name))
    assert caught.value.option == "workspace"


def test_no_file_in_the_current_folder_passes_for_a_module(tmp_path, monkeypatch):
    (tmp_path / "csv.py").write_text("raise SystemExit", encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    job = start_job(Plan("read", "x", LODA), Workspace(tmp_path / "work"))
    until(lambda: not job.active)
    assert job.state == "done"
