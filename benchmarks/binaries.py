"""A large program to a corpus."""

import shutil
import subprocess

import tokenloom as tl
from benchmarks.job import Check, Job, Work

_PROGRAM = "perl"


def _ours() -> Work:
    def work() -> Check:
        tl.read_corpus(str(shutil.which(_PROGRAM)))
        # objdump lists padding and stubs too, and finds no functions in a stripped file.
        return lambda: None

    return work


def _objdump() -> Work:
    def work() -> Check:
        command = ["objdump", "-d", str(shutil.which(_PROGRAM))]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return lambda: None

    return work


JOBS = [Job(f"read {_PROGRAM}", _ours, {"objdump -d": _objdump}, must=1 / 2.5)]
