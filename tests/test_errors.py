"""An error carries fields, and each interface words the option that it names in its own way."""

import ast
import inspect
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import typer
from app_driver import click, open_page, serve_on, wait_for_jobs
from recorded import DATA

import tokenloom as tl
from tokenloom.cli import cli
from tokenloom.corpus.cluster import dask_executor
from tokenloom.errors import Option, as_flag, worded
from tokenloom.ui.messages import as_text

LATIN = DATA / "cases/files/windows-1252.txt"


def error_of(*arguments, **options):
    with pytest.raises(tl.TokenloomError) as caught:
        tl.read_corpus(*arguments, **options)
    return caught.value


def shell(*arguments):
    command = [sys.executable, "-m", "tokenloom", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8").stderr


@pytest.fixture
def local():
    yield from serve_on("127.0.0.1")


@pytest.fixture
def read_in_the_app(local):
    def read(path):
        app = open_page("train", source="Path")
        app.text_input[0].set_value(str(path))
        wait_for_jobs(click(app, "Read"))
        return app.run()

    return read


def test_python_is_told_of_a_keyword():
    error = error_of(LATIN)
    assert (error.place, error.line, error.option) == ("windows-1252.txt", None, "encoding")
    assert str(error) == f"windows-1252.txt {error.reason}"
    assert str(error).endswith('as in `encoding="windows-1252"`.')


def test_the_shell_is_told_of_a_flag():
    assert shell("prepare", LATIN).endswith("as in --encoding windows-1252.\n")


def test_the_app_is_told_of_a_control(read_in_the_app):
    app = read_in_the_app(LATIN)
    assert app.error[0].value.endswith(as_text("as in “Encoding” set to windows-1252."))
    assert "Encoding" in [box.label for box in app.text_input]


def test_notes_and_skipped_files_are_worded_for_each_interface_too(tmp_path, read_in_the_app):
    rows = "".join(f"Thread {n} of the warp,{'ab'[n % 2]}\n" for n in range(20))
    (tmp_path / "threads.csv").write_text(f"text,kind\n{rows}", encoding="utf-8")
    (tmp_path / "old.txt").write_bytes(LATIN.read_bytes())
    corpus = tl.read_corpus(tmp_path)
    assert "`group_column=`" in corpus.notes[0]
    assert "`encoding=" in corpus.skipped[0].reason
    printed = shell("prepare", tmp_path)
    assert "--group-column" in printed
    assert "--encoding" in printed
    captions = [caption.value for caption in read_in_the_app(tmp_path).caption]
    assert any("“Group column”" in caption for caption in captions)


def test_a_line_is_a_field(tmp_path):
    (tmp_path / "A1.asm").write_text("mov $1,$0\nmov $1\n", encoding="utf-8")
    error = error_of(tmp_path / "A1.asm")
    assert (error.place, error.line, error.reason) == (
        "A1.asm",
        2,
        '"mov $1" needs a source operand.',
    )
    assert str(error) == 'A1.asm, line 2: "mov $1" needs a source operand.'


def test_a_message_with_no_option_is_an_ordinary_string():
    assert type(error_of("no such file").args[0]) is str


def test_an_experiment_saved_for_the_app_names_controls():
    corpus = tl.read_corpus("sample/loda")
    failures = {"word": tl.TokenloomError("Choose a ", Option("column")).message}
    experiment = replace(tl.compare(corpus, vocab_sizes=[300]), failures=failures)
    saved = tl.load_experiment(tl.Workspace().add_experiment(experiment).folder)
    assert saved.failures == {"word": "Choose a “Column”"}


def test_the_fields_cross_processes():
    error = pickle.loads(pickle.dumps(error_of(LATIN)))
    assert (error.place, error.option) == ("windows-1252.txt", "encoding")
    assert worded(error, as_flag).endswith("--encoding windows-1252.")


def test_users_text_is_never_taken_for_an_option():
    error = tl.TokenloomError("{column} `column=` is here: ", Option("column"), place="--x {0}")
    assert worded(error, as_flag) == "--x {0} {column} `column=` is here: --column"


def options_in_messages():
    for file in Path(tl.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            is_call = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Option"
            if is_call and file.parent.name != "cli" and isinstance(node.args[0], ast.Constant):
                yield node.args[0].value


@pytest.mark.parametrize("keyword", sorted(set(options_in_messages())))
def test_every_option_that_a_message_names_exists(keyword):
    from tokenloom.ui.launcher import launch

    functions = (
        tl.read_corpus,
        tl.train,
        tl.compare,
        tl.score,
        tl.extend,
        tl.load_tokenizer,
        tl.adapt_model,
        tl.encode_corpus,
        tl.mix,
        tl.Tokenizer.encode_chat,
        launch,
        dask_executor,
    )
    keywords = {name for function in functions for name in inspect.signature(function).parameters}
    commands = typer.main.get_command(cli).commands.values()
    flags = {flag for command in commands for each in command.params for flag in each.opts}
    assert keyword in keywords or hasattr(tl.Corpus, keyword)
    assert as_flag(Option(keyword)) in flags
