"""A large program to a corpus. Both sides must find the same number of calls."""

import shutil
import subprocess

import tokenloom as tl
from benchmarks.job import Check, Job, Work
from tokenloom import processes

_OBJDUMP = ["objdump", "-d", str(shutil.which("perl"))]


def _ours() -> Work:
    def work() -> Check:
        corpus = tl.read_corpus(_OBJDUMP[-1])
        return lambda: sum(f"\n{text}".count("\ncall ") for text in corpus.texts())

    return work


def _objdump() -> Work:
    def work() -> Check:
        subprocess.run(_OBJDUMP, stdout=subprocess.DEVNULL, check=True)
        return lambda: subprocess.check_output(_OBJDUMP).count(b"\tcall ")

    return work


def _start_a_new_child() -> None:
    """The process that decodes remembers instructions. This one has seen only a tiny program."""
    processes._pool.close()
    tl.read_corpus(str(shutil.which("true")))


JOBS = [
    Job(
        "read perl",
        _ours,
        {"objdump -d": _objdump},
        must=1 / 2.5,
        tolerance=0.001,  # Start-up code has no entry in the table of functions.
        forget=_start_a_new_child,
    )
]
