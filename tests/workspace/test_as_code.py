"""The code that the app shows is run, and must give what the app's own job gives."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tokenloom as tl
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.workspace import Workspace
from tokenloom.workspace.as_code import (
    as_command,
    as_python,
    export_as_command,
    export_as_python,
)
from tokenloom.workspace.plans import Plan, Source, run_plan

AWKWARD = 'it\'s $HOME `é` "x"; #'


def run_command(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = ["powershell", "-Command"] if os.name == "nt" else ["sh", "-c"]
    subprocess.run([*shell, command], cwd=folder, env=os.environ | {"PATH": path}, check=True)


def run_python(code):
    names = {}
    exec(code, names)
    return names


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def saved(tmp_path, workspace):
    folder = shutil.copytree(SAMPLE_DATA / "text", tmp_path / AWKWARD.replace('"', ""))
    source = Source([str(folder)], {"lines": True, "domain": "text"})
    return Source.of(run_plan(Plan("read", "texts", source), workspace))


def test_training(tmp_path, workspace, saved):
    group = next(iter(tl.read_corpus(saved.paths).groups))
    options = {
        "vocab_size": 400,
        "boundaries": r"[^\s']+|\s|'",
        "special_tokens": [AWKWARD.replace("é", "名"), "--flag"],
        "group_weights": {group: 2.5},
    }
    plan = Plan("train", "x", saved, options, sample=20_000)
    clicked = tl.load_tokenizer(run_plan(plan, workspace).folder)
    run_command(as_command(plan), tmp_path)
    assert tl.load_tokenizer(tmp_path / "tokenizer").spec == clicked.spec
    assert run_python(as_python(plan))["tokenizer"].spec == clicked.spec


def test_extending(tmp_path, workspace, saved):
    plan = Plan("extend", "x", saved, {"new_tokens": 20}, tokenizer="starter/loda")
    clicked = tl.load_tokenizer(run_plan(plan, workspace).folder)
    run_command(as_command(plan), tmp_path)
    assert tl.load_tokenizer(tmp_path / "tokenizer").spec == clicked.spec
    assert run_python(as_python(plan))["tokenizer"].spec == clicked.spec


@pytest.mark.parametrize(
    "options",
    [
        {"algorithms": ["bpe", "char"], "vocab_sizes": [300, 400], "boundaries": ["gpt2", "word"]},
        {"algorithms": [], "baselines": ["starter/loda"], "held_out": 0.5, "context_length": 64},
    ],
)
def test_comparing(tmp_path, workspace, saved, options):
    def figures(experiment):
        table = experiment.table.drop(
            columns=["training_seconds", "encoding_speed"], errors="ignore"
        )
        return experiment.name, table.to_csv()

    plan = Plan("compare", AWKWARD, saved, options)
    clicked = figures(tl.load_experiment(run_plan(plan, workspace).folder))
    run_command(as_command(plan), tmp_path)
    assert figures(tl.load_experiment(tmp_path / "experiment")) == clicked
    assert figures(run_python(as_python(plan))["experiment"]) == clicked


def test_exporting(tmp_path, monkeypatch):
    (tmp_path / "shell").mkdir()
    run_command(export_as_command("starter/loda", 300, "huggingface"), tmp_path / "shell")
    monkeypatch.chdir(tmp_path)
    run_python(export_as_python("starter/loda", 300, "huggingface"))
    expected = tl.load_tokenizer("starter/loda").resize(300).spec
    assert tl.load_tokenizer("export").spec == tl.load_tokenizer("shell/export").spec == expected


def test_encoding(tmp_path, workspace, saved, monkeypatch):
    options = {"max_length": 40, "validation": 0.25, "shuffle": True, "add_special_tokens": True}
    plan = Plan("encode", "x", saved, options, tokenizer="starter/text")

    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.parquet")}

    clicked = contents(run_plan(plan, workspace).folder / "files")
    assert len(clicked) == 2
    run_command(as_command(plan), tmp_path)
    assert contents(tmp_path / "dataset") == clicked
    (tmp_path / "python").mkdir()
    monkeypatch.chdir(tmp_path / "python")
    assert contents(run_python(as_python(plan))["dataset"].folder) == clicked


def test_mixing_and_training_on_the_mix(tmp_path, workspace, saved):
    parts = {"it's prose": saved, "code": Source(["sample/loda"])}
    plan = Plan("mix", "x", Source([]), {"shares": {"code": 0.25}}, parts=parts)
    entry = run_plan(plan, workspace)
    clicked = tl.Corpus.load(entry.folder)
    run_command(as_command(plan), tmp_path)
    assert tl.read_corpus(tmp_path / "mix").fingerprint == clicked.fingerprint
    assert run_python(as_python(plan))["corpus"].fingerprint == clicked.fingerprint

    options = {"vocab_sizes": [400], "digits": [None, 1], "normalizer": ["nfc"], "chat": "chatml"}
    plan = Plan("compare", "x", Source.of(entry), options | {"special_tokens": ["<X>"]})
    table = tl.load_experiment(run_plan(plan, workspace).folder).table[["name", "tokens"]]
    run_command(as_command(plan), tmp_path)
    assert tl.load_experiment(tmp_path / "experiment").table[["name", "tokens"]].equals(table)
    assert run_python(as_python(plan))["experiment"].table[["name", "tokens"]].equals(table)
