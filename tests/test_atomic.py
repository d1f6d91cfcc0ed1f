from pathlib import Path

import pytest

from tokenloom import TokenloomError
from tokenloom.atomic import new_file, new_folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def write(folder, files, *, overwrite=False, then=None):
    with new_folder(folder, overwrite=overwrite) as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)
        if then:
            raise then


def test_a_folder_appears_whole_with_its_parents(tmp_path):
    write(tmp_path / "a b" / "é", {"one": "1"})
    assert contents(tmp_path) == {"a b/é/one": "1"}


def test_a_failure_leaves_what_was_there(tmp_path):
    write(tmp_path / "out", {"one": "old"})
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "out", {"one": "new"}, overwrite=True, then=KeyboardInterrupt)
    assert contents(tmp_path) == {"out/one": "old"}


def test_only_an_empty_folder_is_taken_without_asking(tmp_path):
    write(tmp_path, {"one": "old"})
    with pytest.raises(TokenloomError, match="overwrite=True"):
        write(tmp_path, {"one": "new"})
    assert contents(tmp_path) == {"one": "old"}


def test_overwriting_replaces_entries_of_the_same_name_and_keeps_the_rest(tmp_path):
    write(tmp_path, {"one": "old", "inner/stale": "old", "notes": "mine"})
    write(tmp_path, {"one": "new", "inner/fresh": "new"}, overwrite=True)
    assert contents(tmp_path) == {"one": "new", "inner/fresh": "new", "notes": "mine"}


def test_a_full_disk_is_a_message_and_leaves_no_file(tmp_path):
    with (
        pytest.raises(TokenloomError, match="out cannot be written: No space left"),
        new_folder(tmp_path / "out") as draft,
        new_file(draft / "inner"),
    ):
        raise OSError(28, "No space left on device")
    assert not list(tmp_path.iterdir())


def test_ctrl_c_while_entries_are_replaced_lets_that_finish(tmp_path, monkeypatch):
    write(tmp_path, {"one": "old", "two": "old"})
    replace, interruptions = Path.replace, [KeyboardInterrupt]

    def replace_and_interrupt(path, target):
        replace(path, target)
        if interruptions:
            raise interruptions.pop()

    monkeypatch.setattr(Path, "replace", replace_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, {"one": "new", "two": "new"}, overwrite=True)
    assert contents(tmp_path) == {"one": "new", "two": "new"}
