"""Ctrl-C is heard during work that would otherwise never end."""

import signal
import subprocess
import sys

import pytest

START = """
import os, signal, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)
import polars
from tokenloom.corpus.cluster import map_in_order, stop_if_abandoned
from tokenloom.processes import run_in_new_child
threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()

def endless(_):
    while True:
        stop_if_abandoned()
        time.sleep(0.01)
"""


@pytest.mark.parametrize(
    "work", ["run_in_new_child(time.sleep, 600)", "list(map_in_order(endless, [0]))"]
)
def test_ctrl_c_ends_work_in_a_child_and_in_threads(work):
    done = subprocess.run([sys.executable, "-c", START + work], capture_output=True, timeout=120)
    assert done.returncode == -signal.SIGINT


def test_ctrl_c_while_the_command_is_being_imported_prints_nothing():
    script = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, details: event == "import" and details[0] == "typer"
                 and signal.raise_signal(signal.SIGINT))
from tokenloom.__main__ import main
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"")
