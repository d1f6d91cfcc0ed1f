import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
import pytest
from recorded import DATA

from tokenloom.processes import Child, CrashError, run_in_new_child, run_in_pooled_child

CRASH = partial(os._exit, 1)

COUNTING = "list(__import__('tokenloom.progress').progress.track(range(2), 'Warping', 2))"
KEEPING_A_FOLDER = "globals().setdefault('kept', __import__('tempfile').TemporaryDirectory()).name"


def isolated(call):
    return run_in_pooled_child(call, seconds=120)


def test_results_and_errors_come_back_and_printing_is_harmless():
    assert run_in_new_child(int, "ff", base=16) == 255
    assert run_in_new_child(os.write, 1, b"noise") == 5
    with pytest.raises(ValueError, match="invalid literal"):
        run_in_new_child(int, "x")
    with pytest.raises(CrashError):
        run_in_new_child(CRASH)


def test_a_lone_process_is_gone_afterwards():
    assert not psutil.pid_exists(run_in_new_child(os.getpid))


def test_a_shared_process_is_used_again_until_it_crashes():
    first = isolated(os.getpid)
    assert isolated(os.getpid) == first != os.getpid()
    with pytest.raises(CrashError):
        isolated(CRASH)
    assert isolated(os.getpid) != first


def test_a_crash_takes_no_other_call_with_it():
    with ThreadPoolExecutor(2) as threads:
        slow = threads.submit(isolated, partial(time.sleep, 0.5))
        assert isinstance(threads.submit(isolated, CRASH).exception(), CrashError)
        assert slow.exception() is None


def test_a_hung_call_is_given_up():
    with pytest.raises(CrashError):
        run_in_pooled_child(partial(time.sleep, 600), seconds=0.2)


def test_progress_comes_back_before_the_result():
    heard, child = [], Child()
    result = child.call(partial(eval, COUNTING), lambda *report: heard.append(report))
    child.finish()
    assert (result, heard) == ([0, 1], [("Warping", 0.0), ("Warping", 0.5), ("Warping", 1.0)])
    assert not child.is_alive()


def test_a_child_that_is_let_finish_removes_its_temporary_files():
    child = Child()
    folder = child.call(partial(eval, KEEPING_A_FOLDER))
    assert Path(folder).is_dir()
    child.finish()
    assert not Path(folder).exists()


@pytest.mark.parametrize("ending", ["pass", "os._exit(0)"])
def test_a_script_needs_no_guard_and_leaves_nothing_behind(tmp_path, ending):
    script = tmp_path / "script.py"
    script.write_text(
        "import os\nfrom tokenloom.processes import run_in_pooled_child\n"
        f"print(run_in_pooled_child(os.getpid, seconds=120), flush=True)\n{ending}\n",
        encoding="utf-8",
    )
    child = int(subprocess.check_output([sys.executable, script]))
    for _ in range(600):
        try:
            if psutil.Process(child).status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.1)
    pytest.fail("The child outlived its parent.")


def test_binaries_are_read_inside_a_dask_worker():
    from distributed import Client

    from tokenloom.domains.assembly import ASSEMBLY
    from tokenloom.domains.domain import Preparation

    arguments = "a", (DATA / "listings/x64/sample.o").read_bytes(), Preparation()
    with Client(n_workers=1, threads_per_worker=1, dashboard_address=None) as client:
        contents = client.submit(ASSEMBLY.read_binary, *arguments).result()
    assert contents == ASSEMBLY.read_binary(*arguments)
