import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from recorded import DATA, HARD_STRINGS

import tokenloom as tl
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.cli import commands

LODA = SAMPLE_DATA / "loda"
COMMAND = [sys.executable, "-m", "tokenloom"]


@pytest.mark.parametrize("command", commands.ALL)
def test_help_has_its_choices_filled_in(run, command):
    assert "{" not in run(command.__name__, "--help").out.split("\n\n", 1)[1]


def test_help_and_import_load_no_heavy_library():
    script = "import sys, tokenloom.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    assert not {"numpy", "polars", "pandas", "numba", "streamlit"} & set(loaded.split())


def test_train_saves_what_python_trains(run):
    run(
        "train",
        LODA,
        "--vocab-size",
        400,
        "--boundaries",
        "word",
        "--special-token",
        "<F>",
        "-o",
        "t",
    )
    expected = tl.train(
        tl.read_corpus(LODA), vocab_size=400, boundaries="word", special_tokens=["<F>"]
    )
    assert tl.load_tokenizer("t").spec == expected.spec


def test_compare_prints_the_table_that_python_gives(run):
    printed = run(
        "compare", LODA, "--vocab-sizes", "300,400", "--baseline", "starter/loda", "--json"
    )
    expected = tl.compare(tl.read_corpus(LODA), vocab_sizes=[300, 400], baselines=["starter/loda"])
    rows = json.loads(printed.out)["table"]
    assert [row["tokens"] for row in rows] == expected.table["tokens"].tolist()


def test_an_experiment_is_saved_reported_and_exported(run, tmp_path):
    printed = run("compare", LODA, "-o", "experiment", "--save", "--report", "report.html")
    experiment = tl.load_experiment("experiment")
    assert experiment.recommendation.reason[:40] in " ".join(printed.out.split())
    assert len(tl.Workspace().experiments.entries()) == 1
    assert experiment.recommendation.name in (tmp_path / "report.html").read_text(encoding="utf-8")
    verified = run("export", "experiment", "--format", "huggingface", "-o", "out").err
    assert f"{len(experiment.held_out)} " in verified
    assert tl.load_tokenizer("out").spec["model"] == experiment.recommended.spec["model"]


@pytest.mark.parametrize(
    "corpus", ["assembly/*.parquet", "loda/programs.parquet", "text/docs.parquet"]
)
def test_compare_recommends_a_size_for_each_real_corpus_with_no_options(run, test_data, corpus):
    summary = json.loads(run("compare", test_data / "corpora" / corpus, "--json").out)
    [best] = [row for row in summary["table"] if row["name"] == summary["recommended"]]
    assert summary["domain"] == corpus.split("/")[0]
    assert 2048 <= best["vocab_size"] <= 16_384
    assert best["well_trained"] >= 0.9
    assert best["round_trip"] == 1


def test_split_prepares_and_prints_the_ids(run):
    expected = tl.load_tokenizer("starter/assembly").encode("mov rax qword [ rbp - 8 ]\n")
    printed = run("split", "starter/assembly", "MOV RAX, QWORD PTR [rbp-0x8]")
    assert printed.out.splitlines()[-1] == " ".join(map(str, expected))


def test_split_reads_and_writes_utf8_in_any_locale():
    text = "".join(HARD_STRINGS.values())
    done = subprocess.run(
        [*COMMAND, "split", "starter/text", "--json"],
        input=text.encode(),
        capture_output=True,
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        check=True,
    )
    split = json.loads(done.stdout.decode())
    assert "".join(piece["text"] for piece in split["pieces"]) == text


def test_prepare_prints_documents_and_counts_what_it_left_out(run, tmp_path):
    (tmp_path / "a.asm").write_text("; A000001\nMOV $1, $0\n")
    (tmp_path / "b.asm").write_text("; A000002\nadd $0,2\nmov $1\n")
    (tmp_path / "c.asm").write_text("lpb $0\n  sub $0,1\nlpe\n")
    printed = run("prepare", ".")
    assert printed.out == "mov $1,$0\n\nlpb $0\nsub $0,1\nlpe\n"
    assert "1 skipped" in printed.err
    assert run("prepare", ".", "--skipped").out.startswith('b.asm: line 3: "mov $1" needs')


def test_extend_saves_the_larger_tokenizer(run):
    printed = run("extend", "starter/loda", SAMPLE_DATA / "text", "--new-tokens", 50, "-o", "more")
    assert "Added 50 of the 50" in printed.out
    assert tl.load_tokenizer("more").vocab_size == tl.load_tokenizer("starter/loda").vocab_size + 50


def test_check_exits_with_1_only_when_text_is_lost(run):
    run("check", "starter/loda", LODA)
    run("train", LODA, "--vocab-size", 20, "--algorithm", "word", "-o", "words")
    run("check", "words", LODA, status=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "nowhere", "--vocab-size", 300, "-o", "out"], "nowhere"),
        (["train", "empty", "--vocab-size", 300, "-o", "out"], "empty"),
        (["train", LODA, "--vocab-size", 30, "-o", "out"], "smallest size that works is 259"),
        (["train", LODA, "--vocab-size", 300, "-o", "taken"], "--overwrite"),
        (["train", LODA, "--vocab-size", 300, "-o", "taken/file/out"], "cannot be written"),
        (["train", LODA, "--vocab-size", 300, "-o", "out", "--group-weight", "x"], "el=2"),
        (["compare", LODA, "--vocab-sizes", "4k"], "512,4096"),
        (["compare", LODA, "--vocab-sizes", "16,384"], "one size or two"),
        (["compare", LODA, "--algorithm", "none"], "baseline"),
        (["compare", DATA / "cases/files/windows-1252.txt"], "--encoding"),
        (["split", "taken/file", "text"], "file"),
        (["export", "starter/loda", "--format", "sentencepiece", "-o", "out"], "huggingface"),
        (["export", "starter/loda", "--format", "onnx", "-o", "out"], "Choose one of"),
    ],
)
def test_a_mistake_is_one_message_and_status_2_and_writes_nothing(run, tmp_path, arguments, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "file").write_text("mine")
    printed = run(*arguments, status=2)
    assert printed.out == ""
    assert cause in printed.err.split("Error: ")[1]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["empty", "file", "taken"]


def test_ctrl_c_ends_training_and_its_child_with_no_traceback_and_no_output(tmp_path):
    arguments = ["train", "sample/pydoc", "--vocab-size", "2000", "--algorithm", "unigram"]
    with subprocess.Popen(
        [*COMMAND, *arguments, "-o", tmp_path / "out"],
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background would hand its deafness to Ctrl-C down.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        while not (children := psutil.Process(command.pid).children()):
            assert command.poll() is None
            time.sleep(0.01)
        command.send_signal(signal.SIGINT)
        assert "Traceback" not in command.communicate()[1]
    assert command.returncode == 130
    assert not psutil.wait_procs(children, timeout=30)[1]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("saves", [False, True])
def test_a_closed_pipe_is_silent_and_costs_no_file(tmp_path, saves, unbuffered):
    arguments = ["compare", LODA, "--algorithm", "triples", "-o", tmp_path / "out"]
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run(
        [*COMMAND, *(arguments if saves else ["--version"])],
        stdout=writer,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
    )
    os.close(writer)
    assert ended.returncode == 141
    assert b"Error" not in ended.stderr
    assert (tmp_path / "out" / "experiment.json").exists() == saves


@pytest.mark.parametrize("command", [["train", "--vocab-size", 300], ["compare"]])
def test_an_output_that_cannot_be_written_is_refused_before_reading(run, tmp_path, command):
    (tmp_path / "file").write_text("mine")
    printed = run(*command, LODA, "-o", "file/below/out", status=2)
    assert printed.err.startswith("Error: ")
    assert "cannot be written" in printed.err


@pytest.mark.parametrize(
    "command",
    [
        ["train", LODA, "--vocab-size", 300],
        ["compare", LODA, "--vocab-sizes", 300],
        ["extend", "starter/text", "sample/text", "--new-tokens", 5],
    ],
)
def test_a_result_that_cannot_be_saved_is_kept_elsewhere(run, tmp_path, monkeypatch, command):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    # The place is spoiled just after it has been checked.
    monkeypatch.setattr(
        "tokenloom.cli.options.check_outputs", lambda *_: (tmp_path / "disk/out").touch()
    )
    printed = run(*command, "-o", "disk/out", status=2)
    [refuge] = tmp_path.glob("tokenloom-*")
    assert f"The result is in {refuge}" in printed.err
    assert tl.load_tokenizer(refuge).vocab_size >= 300


def test_a_name_from_another_locale_reaches_the_report(run, tmp_path):
    run("compare", LODA, "--vocab-sizes", 300, "--name", "caf\udcc3\udca9", "--report", "r.html")
    assert "café" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_ctrl_c_ends_the_wait_for_typed_text():
    keyboard, terminal = os.openpty()
    with subprocess.Popen(
        [*COMMAND, "split", "starter/loda"],
        stdin=terminal,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        try:
            assert b"Ctrl-D" in command.stderr.readline()
            while psutil.Process(command.pid).status() != psutil.STATUS_SLEEPING:
                time.sleep(0.01)
            command.send_signal(signal.SIGINT)
            assert command.wait(30) == 130
        finally:
            command.kill()
            os.close(keyboard)
            os.close(terminal)


def test_a_saved_experiment_is_shown_and_saved_for_another_model(run):
    planned = ("--model-size", "10M", "--training-bytes", "40GB")
    sizes = ("sample/loda", "--vocab-sizes", "300,480")
    run("compare", *sizes, "-o", "first")
    anew = json.loads(run("compare", *sizes, *planned, "--json").out)
    shown = json.loads(run("show", "first", *planned, "--json", "-o", "second").out)
    assert (shown["reason"], shown["settings"]) == (anew["reason"], anew["settings"])
    assert [tl.load_tokenizer(each).vocab_size for each in ("first", "second")] == [300, 480]
    assert "sizes tried" in run("show", "second", "--by-model").out
    assert "--model-size takes a number" in run("show", "first", "--model-size", "7", status=2).err


def test_only_a_flag_that_was_typed_for_a_corpus_must_apply_to_it(run):
    refused = run("prepare", "sample/text", "--mask-addresses", status=2).err
    assert "--mask-addresses is for assembly" in refused
    masked = ("sample/assembly", "--mask-addresses", "--sample", 20_000, "--new-tokens", 5)
    run("extend", "starter/text", *masked, "--keep", "sample/text", "-o", "both")
    assert tl.load_tokenizer("both").facts.preparation.mask_addresses
    run("encode", "both", "sample/text", "-o", "ids")


def test_assembly_is_prepared_as_the_flags_say(run, pytestconfig):
    binary = pytestconfig.rootpath / "tests/data/listings/x64/sample.elf"
    printed = run("prepare", binary, "--labels", "--import-names", "--mask-numbers", 0).out
    corpus = tl.read_corpus(binary, labels=True, import_names=True, mask_numbers=0)
    assert printed == "\n".join(corpus.texts())
    assert {"L0", "NUM"} <= set(printed.split())


def test_mistyped_names_are_never_documents(run):
    assert "no file or folder" in run("prepare", "My Warp", "My Weft", status=2).err


def test_train_for_chat_and_split_a_conversation(run, tmp_path):
    (tmp_path / "turns.jinja").write_text(
        "{% for m in messages %}{{ m.content }}<|end|>{% endfor %}"
    )
    flags = ["--normalizer=nfc", "--digits=1", "--control-token=<|tool|>", "--chat=turns.jinja"]
    printed = run("train", "sample/loda", "--vocab-size", 300, *flags, "-o", "chat")
    assert "bpe-nfc-1digit-300" in printed.out
    messages = '[{"role": "user", "content": "1"}, {"role": "assistant", "content": "2"}]'
    printed = run("split", "chat", messages, "--messages")
    assert printed.out.splitlines() == ["1│<|end|>│2│<|end|>│", "54 4 55 4", "0 0 1 1"]
    assert "not valid JSON" in run("split", "chat", "hi", "--messages", status=2).err


def test_compare_takes_none_for_digits(run):
    flags = ["--vocab-sizes=300", "--digits=none", "--digits=2", "--normalizer=none"]
    printed = run("compare", "sample/loda", *flags).out
    assert "bpe-300" in printed
    assert "bpe-2digits-300" in printed


@pytest.mark.parametrize("command", ["train", "compare"])
def test_help_lists_every_normalizer(run, command):
    from tokenloom.tokenizer.pipeline import TRAINING_NORMALIZERS

    printed = run(command, "--help").out
    assert [name for name in TRAINING_NORMALIZERS if name not in printed] == []
