import pytest

import tokenloom as tl
from tokenloom.workspace import Workspace
from tokenloom.workspace.plans import Plan, Source, run_plan

LODA = "mov $1,$0\nadd $1,2\n"


def train_after_the_file_is_gone(tmp_path, text, special_token):
    workspace, file = Workspace(tmp_path / "work"), tmp_path / "corpus.txt"
    file.write_text(text, encoding="utf-8")
    saved = run_plan(Plan("read", "kept", Source([str(file)])), workspace)
    file.unlink()
    options = {"vocab_size": 300, "special_tokens": [special_token]}
    return run_plan(Plan("train", "trained", Source.of(saved), options), workspace)


@pytest.mark.parametrize(("text", "token"), [("The warp and the weft.", "Foo"), (LODA, "<FOO>")])
def test_a_special_token_that_preparing_spares_needs_no_files(tmp_path, text, token):
    entry = train_after_the_file_is_gone(tmp_path, text, token)
    assert len(tl.load_tokenizer(entry.folder).encode(token)) == 1


def test_any_other_says_why_the_files_are_needed(tmp_path):
    with pytest.raises(tl.TokenloomError, match=r"special token Foo.* must be read again"):
        train_after_the_file_is_gone(tmp_path, LODA, "Foo")


def test_a_result_that_the_workspace_cannot_take_is_kept_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "file").touch()
    plan = Plan("train", "precious", Source(["sample/loda"]), {"vocab_size": 300})
    with pytest.raises(tl.TokenloomError, match="The result is in"):
        run_plan(plan, Workspace(tmp_path / "file"))
    [refuge] = tmp_path.glob("tokenloom-*")
    assert tl.load_tokenizer(refuge).name == "precious"
