import inspect
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import tokenloom as tl
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.cli import cli
from tokenloom.datasets import DATASET_FORMATS

LODA = SAMPLE_DATA / "loda"
LISTING = SAMPLE_DATA / "assembly/maze-x86_64-Os.txt"


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Runs a command in an empty folder. A user's mistake is raised."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, input=None):
        done = CliRunner().invoke(cli, list(map(str, arguments)), input, catch_exceptions=False)
        assert done.exit_code == 0, done.stderr
        return done

    return run


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_every_keyword_has_its_flag_and_every_format_is_named(run):
    shown = run("encode", "--help").stdout
    keywords = set(inspect.getfullargspec(tl.encode_corpus).kwonlyargs) - {"executor"}
    assert [name for name in keywords if f"--{name.replace('_', '-')}" not in shown] == []
    assert f"One of: {', '.join(DATASET_FORMATS)}." in shown


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--format flat", {"format": "flat"}),
        ("--max-length 9 --pad --truncate", {"max_length": 9, "pad": True, "truncate": True}),
        (
            "--format megatron --validation 0.1 --shuffle --seed 3 --add-special-tokens",
            {"format": "megatron", "validation": 0.1, "shuffle": True, "seed": 3}
            | {"add_special_tokens": True},
        ),
    ],
)
def test_encode_writes_what_python_writes(flags, options, run, tmp_path):
    printed = run("encode", "starter/loda", LODA, "-o", "a", *flags.split())
    dataset = tl.encode_corpus(
        tl.load_tokenizer("starter/loda"), tl.read_corpus(LODA), "b", **options
    )
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert f"{dataset.tokens:,} tokens" in printed.stdout
    assert all(note in printed.stderr for note in dataset.notes)


def test_encode_can_be_repeated_but_replaces_only_on_request(run):
    command = ["encode", "starter/loda", LODA, "-o", "out", "--json"]
    run(*command)
    again = json.loads(run(*command).stdout)
    assert again["reused_shards"] == again["shards"] > 0
    with pytest.raises(tl.TokenloomError, match="overwrite=True"):
        run(*command, "--max-length", 8)
    assert (
        json.loads(run(*command, "--max-length", 8, "--overwrite").stdout)["rows"] > again["rows"]
    )


def test_encode_masks_addresses_if_the_tokenizer_was_trained_so(run):
    corpus = tl.read_corpus(LISTING, mask_addresses=True)
    tokenizer = tl.train(corpus, vocab_size=300)
    tokenizer.save("masked")
    run("encode", "masked", LISTING, "-o", "out")
    assert list(map(tokenizer.decode, pd.read_parquet("out").input_ids)) == corpus.texts()


def test_decode_prints_programs_and_explains_rejects(run):
    text = "lpb $0\nsub $0,1\nlpe\n<|endoftext|>lpe\n<|endoftext|>mul $0,2\n"
    ids = tl.load_tokenizer("starter/loda").encode(text)
    printed = run("decode", "starter/loda", *ids)
    assert printed.stdout == "lpb $0\n  sub $0,1\nlpe\n\nmul $0,2\n"
    assert printed.stderr.splitlines() == [
        'Rejected from sample 1: line 1: "lpe" ends a loop that no lpb began.',
        "  lpe",
        "2 valid, 1 rejected",
    ]
    summary = json.loads(run("decode", "starter/loda", "--json", *ids).stdout)
    assert (len(summary["valid"]), summary["rejected"][0]["text"]) == (2, "lpe\n")
    assert run("decode", "starter/loda", "--raw", *ids).stdout == text


@pytest.mark.parametrize(
    "spell",
    [
        lambda rows: "\ufeff" + "\r\n\r\n".join(" ".join(map(str, row)) for row in rows),
        lambda rows: "\n".join(",".join(map(str, row)) for row in rows),
        lambda rows: "\n".join(map(json.dumps, rows)),
        lambda rows: json.dumps(rows, indent=2),
        lambda rows: "\n".join(np.array2string(np.array(row), 12) for row in rows),
    ],
    ids=["lines", "csv", "jsonl", "json", "numpy"],
)
def test_decode_reads_ids_as_people_save_them(spell, run):
    texts = ["Warp and weft, on one loom.", "織機 <|endoftext|>"]
    rows = list(map(tl.load_tokenizer("starter/text").encode, texts))
    assert run("decode", "starter/text", input=spell(rows)).stdout.splitlines() == texts
    assert json.loads(run("decode", "starter/text", "--json", input=spell(rows)).stdout) == {
        "texts": texts
    }


def test_decode_gives_undertale_text_as_lines(run):
    tokenizer = tl.train(tl.read_corpus(LISTING), vocab_size=400, algorithm="undertale")
    tokenizer.save("words")
    ids = tokenizer.split("push rbp\nret").ids
    assert run("decode", "words", *ids).stdout == "push rbp\nret\n"
    assert run("decode", "words", "--raw", *ids).stdout == "push rbp [NEXT] ret\n"


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("5 6\n7 eight", 'In sample 2, "eight" is not an id'),
        ("5.0", '"5.0" is not an id'),
        ("[5 6 ... 7 8]", '"..." is not an id'),
        ("9" * 5000, "not an id"),
        ("99999999", "has no id 99999999"),
        ("\n", "no ids"),
    ],
)
def test_decode_refuses_what_is_not_ids(typed, message, run):
    with pytest.raises(tl.TokenloomError, match=message):
        run("decode", "starter/text", input=typed)


def test_a_mix_of_tables_and_code_is_the_input_of_other_commands(run, tmp_path):
    for name in "ab":
        bodies = [f"Review {number * 7919:x} of {name}." for number in range(200)]
        pd.DataFrame({"title": "A title", "the body": bodies}).to_csv(f"{name}.csv", index=False)
    printed = run(
        *("mix", "reviews=a.csv", "reviews=b.csv", f"code={LODA}", "-o", "mixed", "--json"),
        *("--read", "reviews=--column 'the body'", "--share", "code=0.25"),
    )
    reviews = tl.read_corpus(["a.csv", "b.csv"], column="the body")
    mixed = tl.mix({"reviews": reviews, "code": tl.read_corpus(LODA)}, shares={"code": 0.25})
    assert json.loads(printed.stdout)["shares"] == mixed.shares
    assert mixed.notes[0] in printed.stderr
    run("train", "mixed", "--vocab-size", 300, "-o", "tokenizer")
    run("encode", "tokenizer", "mixed", "-o", "a")
    tl.encode_corpus(tl.train(mixed, vocab_size=300), mixed, "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sample/text"], "a pair like code=src"),
        (["--share", "a=half"], "--share takes a pair"),
        (["--read", "b=--lines"], 'no source "b"'),
        (["--read", "a=--colour red"], "--colour"),
        (["--read", "a=--column 'body"], "quotation"),
    ],
)
def test_a_mistyped_mix_is_refused(run, arguments, message):
    with pytest.raises(tl.TokenloomError, match=message):
        run("mix", "a=sample/loda", "-o", "mixed", *arguments)
