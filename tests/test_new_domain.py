"""A domain that is added in one place works in every command and on every page."""

import json
import os
import random
from pathlib import Path

import app_driver
import pytest
import toy_domain

import tokenloom as tl
from tokenloom.cli import commands
from tokenloom.domains import DOMAINS
from tokenloom.ui import PAGES

# A job runs in a process of its own, which must add the domain too.
IN_EVERY_PROCESS = """
import pathlib, toy_domain, tokenloom.domains
tokenloom.domains.DOMAINS["dna"] = toy_domain.dna(pathlib.Path(__file__).parent)
"""
COMMANDS = {
    "train": ("sample/dna --vocab-size 300 -o out", "Saved bpe-300"),
    "compare": ("sample/dna --baseline starter/dna -o out --report report.html", "per base"),
    "show": ("{experiment} --model-size 7B --by-model", "7B per base"),
    "score": ("{experiment} sample/dna --training-tokens 2k", "Bits per base"),
    "split": ("starter/dna gattaca --json", '"text": "GATTACA"'),
    "prepare": ("sample/dna", "ATGGATTACA"),
    "mix": ("genes=sample/dna prose=sample/text --share genes=0.5 -o out", "genes: prose:"),
    "export": ("starter/dna --verify-on sample/dna -o out", "Exported starter/dna"),
    "extend": ("starter/dna sample/dna --new-tokens 5 -o out", "Added 5 of the 5"),
    "prune": ("starter/dna sample/dna --vocab-size 270 -o out", "Kept 270 of 280"),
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


def without_errors(app):
    assert not app.error
    return app


def opened(name, **query):
    return without_errors(app_driver.open_page(name, **query))


def after_starting(app):
    started = without_errors(
        app_driver.run(
            next(each for each in app.button if each.label in ("Train", "Compare")).click()
        )
    )
    job = app_driver.wait_for_jobs(started)[-1]
    assert (job.state, job.error) == ("done", None)
    return without_errors(app_driver.run(app))


def test_it_is_recognised_in_files_and_tables(folder, tmp_path):
    (table := tmp_path / "genes.json").write_text(json.dumps(["acgt" * 6, "acgt" * 6 + "x"]))
    assert tl.read_corpus(folder / "sample").domain == "dna"
    corpus = tl.read_corpus(table)
    assert corpus.texts() == ["ACGT" * 6]
    assert corpus.skipped == [("genes.json, item 2", "It holds a letter that is no base.")]


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(c.__name__, marks=[pytest.mark.torch] * (c is commands.score))
        for c in commands.ALL
        if c not in (commands.app, commands.adapt)
    ],
)
def test_every_command_takes_it(run, command):
    arguments, printed = COMMANDS[command]
    if "{experiment}" in arguments:
        run("compare", "sample/dna", "-o", "experiment")
        arguments = arguments.format(experiment="experiment")
    assert "dna" in run(command, "--help").out or "dna" not in arguments
    output = run(command, *arguments.split()).out
    assert all(word in output for word in printed.split())


def test_its_export_says_how_to_prepare_text(tmp_path):
    card = tl.load_tokenizer("starter/dna").export(tmp_path, format="huggingface").card
    assert "bases in upper case" in card


@pytest.mark.parametrize("page", PAGES)
def test_every_page_opens_with_it(page):
    app = opened(page, tokenizer="starter/dna", corpus="sample/dna")
    chosen = [menu.value for menu in (*app.selectbox, *app.multiselect)]
    assert {"sample/dna", "starter/dna"} & {str(value).strip("[']") for value in chosen}


def test_explore_starts_from_its_example():
    state = app_driver.choices(opened("Explore", tokenizer="starter/dna"), "Explore/editor")[
        "state"
    ]
    assert (state.domain, state.text) == ("dna", "atggattaca")


def test_the_app_trains_on_it():
    after_starting(opened("Train", corpus="sample/dna"))
    [entry] = tl.Workspace().tokenizers.entries()
    assert tl.load_tokenizer(entry.folder).domain == "dna"


def test_the_app_compares_on_it():
    app = after_starting(opened("Compare", corpus="sample/dna"))
    assert app.header[0].value.startswith("Start from")
    assert "Tokens per base" in app_driver.labelled(app.selectbox, "Metric").options
