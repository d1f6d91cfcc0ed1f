"""A real Dask scheduler and two worker processes, all started here on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import polars as pl
import psutil
import pytest

import tokenloom as tl
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.corpus.cluster import dask_executor
from tokenloom.progress import reported_to

PATIENCE = 180
"""Seconds, for a busy machine."""


@contextmanager
def dask(*arguments):
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", "dask", *map(str, arguments), *loopback]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


class Cluster:
    def __init__(self, folder, stack):
        from distributed import Client

        self._folder, self._stack, self._workers = folder, stack, []
        file = folder / "scheduler.json"
        stack.enter_context(dask("scheduler", "--port", 0, "--scheduler-file", file))
        wait_for(lambda: file.exists() and file.read_bytes().endswith(b"}"))
        self.address = json.loads(file.read_bytes())["address"]
        self.client = stack.enter_context(Client(self.address, set_as_default=False))

    def have_two_workers(self):
        self._workers = [worker for worker in self._workers if worker.poll() is None]
        while len(self._workers) < 2:
            options = ["--no-nanny", "--nthreads", 1, "--local-directory", self._folder]
            self._workers.append(self._stack.enter_context(dask("worker", self.address, *options)))
        self.client.wait_for_workers(2, timeout=PATIENCE)

    @contextmanager
    def losing_a_worker(self, during):
        """Freeze a worker as that stage begins, and kill it once it has been given a task."""
        victim = self._workers[0]
        pids = self.client.run(os.getpid)
        (address,) = (address for address, pid in pids.items() if pid == victim.pid)
        killings = []

        def kill():
            try:
                wait_for(lambda: self.client.processing()[address])
            finally:
                victim.kill()
                victim.wait()

        def listen(stage, _):
            if stage.startswith(during) and not killings:
                psutil.Process(victim.pid).suspend()
                killings.append(thread.submit(kill))

        with ThreadPoolExecutor(1) as thread, reported_to(listen):
            yield
        (killing,) = killings
        killing.result()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("dask"), stack)


@pytest.fixture
def cluster(running):
    running.have_two_workers()
    return running


@pytest.fixture
def executor(cluster):
    with dask_executor(cluster.address) as executor:
        yield executor


@pytest.fixture
def shards(tmp_path):
    """The sample functions as eight Parquet files."""
    functions = tl.read_corpus(SAMPLE_DATA / "assembly").head(1_000_000)
    functions = functions.rename({"name": "id", "group": "binary", "text": "disassembly"})
    (folder := tmp_path / "shards").mkdir()
    for number in range(8):
        functions.gather_every(8, number).write_parquet(folder / f"{number}.parquet")
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def train_and_encode(source, folder, executor=None):
    corpus = tl.read_corpus(source, executor=executor)
    tokenizer = tl.train(corpus, vocab_size=1000, executor=executor)
    tokenizer.save(folder / "tokenizer")
    tl.encode_corpus(tokenizer, corpus, folder / "data", max_length=64, executor=executor)
    return contents(folder / "tokenizer"), contents(folder / "data")


def test_a_cluster_writes_the_same_bytes(executor, shards, tmp_path):
    there = train_and_encode(shards, tmp_path / "there", executor)
    assert there == train_and_encode(shards, tmp_path / "here")


@pytest.mark.parametrize("stage", ["Counting", "Encoding"])
def test_losing_a_worker_changes_nothing(cluster, executor, shards, tmp_path, stage):
    with cluster.losing_a_worker(during=stage):
        there = train_and_encode(shards, tmp_path / "there", executor)
    assert there == train_and_encode(shards, tmp_path / "here")


def test_a_comparison_gives_the_same_figures(executor, shards):
    def figures(executor):
        corpus = tl.read_corpus(shards, executor=executor)
        table = tl.compare(corpus, vocab_sizes=[400, 800], executor=executor).table
        return table.drop(columns=["training_seconds", "encoding_speed"])

    assert figures(executor).equals(figures(None))


def test_workers_disassemble_binaries(executor, pytestconfig):
    binary = pytestconfig.rootpath / "tests" / "data" / "listings" / "x64" / "sample.elf"
    assert tl.read_corpus(binary, executor=executor).texts() == tl.read_corpus(binary).texts()


def test_workers_read_the_shards_themselves_and_notice_a_change(executor, shards):
    corpus = tl.read_corpus(shards, executor=executor)
    changed = pl.read_parquet(shards / "3.parquet").with_columns(disassembly=pl.lit("ret"))
    changed.write_parquet(shards / "3.parquet")
    with pytest.raises(tl.TokenloomError, match="has changed"):
        tl.train(corpus, vocab_size=400, executor=executor)


def test_the_command_line_takes_a_scheduler(cluster, shards, tmp_path):
    command = [sys.executable, "-m", "tokenloom", "encode", "starter/assembly", shards]
    subprocess.run([*command, "-o", tmp_path / "there", "--scheduler", cluster.address], check=True)
    tokenizer = tl.load_tokenizer("starter/assembly")
    tl.encode_corpus(tokenizer, tl.read_corpus(shards), tmp_path / "here")
    assert contents(tmp_path / "there") == contents(tmp_path / "here")


def test_an_address_with_no_scheduler_is_named():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(tl.TokenloomError, match=address), dask_executor(address, timeout=0.5):
            pass


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(tl.TokenloomError, match=r"tokenloom\[dask\]"), dask_executor("unused"):
        pass


@pytest.mark.parametrize("is_waiting", [True, False])
def test_a_scheduler_that_goes_away_is_a_message(tmp_path, is_waiting):
    file = tmp_path / "scheduler.json"

    def lose(scheduler, address):
        with dask_executor(address) as executor:
            waiting = executor.submit(len, "warp")
            scheduler.terminate()
            wait_for(waiting.done)
            (waiting if is_waiting else executor.submit(len, "weft")).result(PATIENCE)

    with dask("scheduler", "--port", 0, "--scheduler-file", file) as scheduler:
        wait_for(lambda: file.exists() and file.read_bytes().endswith(b"}"))
        with pytest.raises(tl.TokenloomError, match="went away"):
            lose(scheduler, json.loads(file.read_bytes())["address"])


def test_a_cluster_with_no_worker_is_reported_and_given_up(run, tmp_path):
    file = tmp_path / "scheduler.json"
    with dask("scheduler", "--port", 0, "--scheduler-file", file):
        wait_for(lambda: file.exists() and file.read_bytes().endswith(b"}"))
        cluster = ["--scheduler", json.loads(file.read_bytes())["address"], "--worker-timeout", 1]
        printed = run("encode", "starter/loda", "sample/loda", "-o", "out", *cluster, status=2)
    waiting, error = printed.err.splitlines()
    assert waiting == "The Dask cluster has no worker. Waiting up to 1 s for one."
    assert "--worker-timeout" in error
    assert list(tmp_path.iterdir()) == [file]
