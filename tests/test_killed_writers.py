"""Real processes are killed at each step of a write, and others compete for one output."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd
import pytest

import tokenloom as tl
from tokenloom import atomic

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and SIGKILL")

# Runs the real writes' last step, from a finished draft to the folder, and dies at one change to
# the disk. It imports only `atomic`, so that it is quick and can fork.
KILLER = """
import json, os, shutil, signal, sys
from pathlib import Path
import filelock
from tokenloom import atomic

for line in sys.stdin:
    new, target, stale, step = json.loads(line)
    if not os.fork():
        def countdown(event, details, left=[step]):
            if event in ("os.rename", "os.remove", "os.rmdir"):
                left[0] -= 1
                left[0] or os.kill(os.getpid(), signal.SIGKILL)
        replaces = lambda: [Path(target, name) for name in stale]
        with atomic.new_folder(target, overwrite=True, replaces=replaces) as draft:
            shutil.copytree(new, draft, dirs_exist_ok=True)
            sys.addaudithook(countdown)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def in_shards(*texts):
    corpora = [tl.Corpus.from_texts([text]) for text in texts]
    return replace(corpora[0], shards=tuple(corpus.shards[0] for corpus in corpora))


def save_tokenizer(folder, is_new):
    corpus = tl.read_corpus("sample/assembly", mask_addresses=is_new).sample(20_000)
    tl.train(corpus, vocab_size=300).save(folder, overwrite=True)


def export(folder, is_new):
    tokenizer = tl.load_tokenizer("starter/loda").resize(300 + is_new)
    tokenizer.export(folder, format="huggingface" if is_new else "gpt2", overwrite=True)


def save_experiment(folder, is_new):
    corpus = tl.read_corpus("sample/loda" if is_new else "sample/text")
    tl.compare(corpus, vocab_sizes=[280]).save(folder, overwrite=True)


def encode(folder, is_new, format="parquet", **options):
    corpus = in_shards("reed", "silk") if is_new else in_shards("warp", "weft", "a loom")
    tokenizer = tl.load_tokenizer("starter/text")
    tl.encode_corpus(tokenizer, corpus, folder, format=format, overwrite=True, **options)


def encode_split(folder, is_new):
    encode(folder, is_new, validation=0.4)


def encode_flat(folder, is_new):
    encode(folder, is_new, "flat")


def as_tokenizer(folder):
    tokenizer = tl.load_tokenizer(folder)
    return tokenizer.spec, tokenizer.facts.preparation


def as_library(folder):
    """Reads as other libraries do, which know nothing of our manifest."""
    names = ("tokenizer_config.json", "vocab.json", "merges.txt", "tokenizer.json")
    return {name: file.read_text("utf-8") for name in names if (file := folder / name).exists()}


def as_experiment(folder):
    experiment = tl.load_experiment(folder)
    return (
        experiment.created,
        experiment.held_out.texts(),
        as_tokenizer(folder / "tokenizers/bpe-280"),
    )


def as_rows(folder):
    parts = [pd.read_parquet(file) for file in sorted(folder.glob("*.parquet"))]
    return [row.tolist() for part in parts for row in part["input_ids"]]


def as_splits(folder):
    if not all(splits := [as_rows(folder / name) for name in ("train", "validation")]):
        raise ValueError("A split is missing.")
    return splits


def as_arrays(folder):
    return [np.load(folder / name).tolist() for name in ("tokens.npy", "offsets.npy")]


def names_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


@pytest.fixture(scope="module")
def killed_at():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLER], **pipes) as killer:

        def killed_at(*job):
            print(json.dumps(job, default=str), file=killer.stdin, flush=True)
            return {0: False, -signal.SIGKILL: True}[int(killer.stdout.readline())]

        yield killed_at


@pytest.mark.parametrize(
    ("write", "readers"),
    [
        (save_tokenizer, [as_tokenizer]),
        (export, [as_tokenizer, as_library]),
        (save_experiment, [as_experiment]),
        (encode, [as_rows]),
        (encode_flat, [as_arrays]),
        (encode_split, [as_splits]),
    ],
    ids=["tokenizer", "export", "experiment", "parquet", "flat", "split"],
)
def test_after_a_kill_at_any_step_a_reader_gets_old_or_new_or_an_error(
    write, readers, killed_at, tmp_path, monkeypatch
):
    old, new, draft = tmp_path / "old", tmp_path / "new", tmp_path / "draft"
    write(old, False)
    (old / "mine.txt").write_text("mine")
    shutil.copytree(old, new)
    # The real writer overwrites once, which shows the draft and stale files that it hands over.
    finish, stale = atomic._finish, []

    def record(folder):
        if folder == new:
            [waiting] = folder.glob(".*/stale.json")
            stale.extend(json.loads(waiting.read_text()))
            shutil.copytree(waiting.with_name("draft"), draft)
            assert [read(new) for read in readers] == [read(old) for read in readers]
        finish(folder)

    with monkeypatch.context() as patch:
        patch.setattr(atomic, "_finish", record)
        write(new, True)

    assert all(read(old) != read(new) for read in readers)
    seen = set()
    for step in count(1):
        target = shutil.copytree(old, tmp_path / f"run {step}" / "out")
        if not killed_at(draft, target, stale, step):
            break
        for read in readers:
            try:
                found = read(target)
            except (tl.TokenloomError, ValueError):
                seen.add("error")
                continue
            seen.add(["old", "new"][[read(old), read(new)].index(found)])
        # The next run finishes what is complete, and clears the rest.
        with atomic.claim(target):
            pass
        assert list(target.parent.iterdir()) == [target]
        whole = old if step == 1 else new
        assert (names_in(target), readers[0](target)) == (names_in(whole), readers[0](whole))
    assert seen == {"old", "error", "new"}


def test_a_new_folder_is_absent_or_whole_and_any_later_run_clears_up(killed_at, tmp_path):
    encode(new := tmp_path / "new", True)
    for step in count(1):
        target = tmp_path / f"run {step}" / "out"
        if not killed_at(new, target, [], step):
            break
        assert not target.exists() if step == 1 else names_in(target) == names_in(new)
        assert step > 2 or list(target.parent.glob(".*"))
        encode(target.with_name("another"), False)
        assert not list(target.parent.glob(".*"))
    assert step > 2


def test_a_killed_runs_temporary_folder_is_removed_and_a_live_ones_is_not(tmp_path, monkeypatch):
    script = """
import os, signal, tokenloom as tl, tokenloom.corpus.shard as shard
shard.MEMORY_BUDGET = 0
corpus = tl.read_corpus("sample/text")
os.kill(os.getpid(), signal.SIGKILL)
"""
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    with atomic.temporary_folder() as live:
        subprocess.run([sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(temporary)})
        assert any(path.is_file() for path in temporary.glob("*/*"))
        encode(tmp_path / "out", True)
        assert [path for path in temporary.iterdir() if path.is_dir()] == [live]
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize(
    "command",
    [
        ["encode", "starter/text", "sample/text"],
        ["train", "sample/text", "--vocab-size", 300],
        ["compare", "sample/text"],
        ["export", "starter/text"],
    ],
    ids=lambda command: command[0],
)
def test_a_second_command_with_the_same_output_is_refused_at_once(run, tmp_path, command):
    # The first command stays at work until it gets its corpus through this pipe.
    os.mkfifo(pipe := tmp_path / "corpus.txt")
    first = [sys.executable, "-m", "tokenloom", "encode", "starter/text", pipe, "-o", "out"]
    with subprocess.Popen(first, stderr=subprocess.DEVNULL) as process, pipe.open("w") as corpus:
        printed = run(*command, "-o", tmp_path / "out", "--overwrite", status=2)
        corpus.write("warp")
    assert printed.err.endswith(
        "is being written by another run. Wait for that, or choose another place.\n"
    )
    assert process.returncode == 0
    assert as_rows(tmp_path / "out") == [tl.load_tokenizer("starter/text").encode("warp")]


def test_no_two_writers_ever_hold_one_output(tmp_path):
    def enter_often(_):
        entered = 0
        for _ in range(60):
            try:
                with atomic.claim(tmp_path / "out"):
                    (tmp_path / "held").touch(exist_ok=False)
                    (tmp_path / "held").unlink()
                    entered += 1
            except tl.TokenloomError:
                pass
        return entered

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(enter_often, range(4)))
    assert list(tmp_path.iterdir()) == []
