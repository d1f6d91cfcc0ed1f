"""A domain that is added in one place works in every command and on every page."""

import json
import os
import random
import sys
import time
from pathlib import Path

import pytest
import toy_domain
from streamlit.testing.v1 import AppTest

import tokenloom as tl
from tokenloom.bundle import BUNDLE
from tokenloom.cli import commands, main
from tokenloom.domains import DOMAINS
from tokenloom.ui import PAGES
from tokenloom.workspace.jobs import JOBS

# A job runs in a process of its own, which must add the domain too.
IN_EVERY_PROCESS = """
import pathlib, toy_domain, tokenloom.domains
tokenloom.domains.DOMAINS["dna"] = toy_domain.dna(pathlib.Path(__file__).parent)
"""
COMMANDS = {
    "train": ("sample/dna --vocab-size 300 -o out", "Saved bpe-300"),
    "compare": ("sample/dna --baseline starter/dna -o out --report report.html", "per base"),
    "split": ("starter/dna gattaca --json", '"text": "GATTACA"'),
    "prepare": ("sample/dna", "ATGGATTACA"),
    "export": ("starter/dna --verify-on sample/dna -o out", "Exported starter/dna"),
    "extend": ("starter/dna sample/dna --new-tokens 5 -o out", "Added 5 of the 5"),
    "check": ("starter/dna sample/dna", "loses no text"),
    "encode": ("starter/dna sample/dna --max-length 8 -o out", "Encoded 30 documents"),
    "decode": (f"starter/dna {3 + ord('G')} {3 + ord('A')}", "GA"),
}


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    folder, bases = tmp_path_factory.mktemp("dna"), random.Random(0)
    (folder / "sample").mkdir()
    for number in range(30):
        gene = "atggattaca" + "".join(bases.choices("acgt", k=90))
        (folder / "sample" / f"gene{number}.seq").write_text(gene, encoding="utf-8")
    (folder / "sitecustomize.py").write_text(IN_EVERY_PROCESS, encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(DOMAINS, "dna", toy_domain.dna(folder))
        patch.setenv("PYTHONPATH", os.pathsep.join(map(str, [folder, Path(__file__).parent])))
        tl.train(tl.read_corpus("sample/dna"), vocab_size=280).save(folder / "starter")
        yield folder


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["tokenloom", *line.split()])
        with pytest.raises(SystemExit, match="0"):
            main()
        return " ".join(capsys.readouterr().out.split())

    return run


def shown(app):
    app = app.run()
    assert not app.exception
    assert not app.error
    return app


def open_page(name, **query):
    app = AppTest.from_file(BUNDLE / "app.py", default_timeout=120)
    app.switch_page(PAGES[name].script)
    app.query_params.update(query)
    return shown(app)


def after_starting(app):
    job = JOBS[shown(app.button(key="start").click()).session_state["jobs"][-1]]
    while job.active:
        time.sleep(0.05)
    assert (job.state, job.error) == ("done", None)
    return shown(app)


def test_it_is_recognised_in_files_and_tables(folder, tmp_path):
    (table := tmp_path / "genes.json").write_text(json.dumps(["acgt" * 6, "acgt" * 6 + "x"]))
    assert tl.read_corpus(folder / "sample").domain == "dna"
    corpus = tl.read_corpus(table)
    assert corpus.texts() == ["ACGT" * 6]
    assert corpus.skipped == [("genes.json, item 2", "It holds a letter that is no base.")]


@pytest.mark.parametrize("command", [c.__name__ for c in commands.ALL if c is not commands.app])
def test_every_command_takes_it(run, command):
    arguments, printed = COMMANDS[command]
    assert "dna" in run(f"{command} --help")
    output = run(f"{command} {arguments}")
    assert all(word in output for word in printed.split())


def test_its_export_says_how_to_prepare_text(tmp_path):
    card = tl.load_tokenizer("starter/dna").export(tmp_path, format="huggingface").card
    assert "bases in upper case" in card


@pytest.mark.parametrize("page", PAGES)
def test_every_page_opens_with_it(page):
    app = open_page(page, tokenizer="starter/dna", sample="dna")
    chosen = [menu.value for menu in (*app.selectbox, *app.multiselect)]
    assert {"dna", "starter/dna"} & {str(value).strip("[']") for value in chosen}


def test_explore_starts_from_its_example():
    state = open_page("Explore", tokenizer="starter/dna").session_state["explore-state"]
    assert (state.domain, state.text) == ("dna", "atggattaca")


def test_the_app_trains_on_it():
    after_starting(open_page("Train", sample="dna"))
    [entry] = tl.Workspace().tokenizers.entries()
    assert tl.load_tokenizer(entry.folder).domain == "dna"


def test_the_app_compares_on_it():
    app = after_starting(open_page("Compare", sample="dna"))
    assert app.header[0].value.startswith("Start from")
    assert "Tokens per base" in app.selectbox(key="figure-0").options
