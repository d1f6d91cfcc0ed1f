import json
import os
import shutil
import subprocess
import sys
from subprocess import PIPE

import pytest
from recorded import HARD_STRINGS

import tokenloom as tl
from tokenloom.atomic import UNFINISHED_PREFIX
from tokenloom.workspace import Workspace


@pytest.fixture(scope="module")
def experiment():
    return tl.compare(tl.read_corpus("sample/loda"), vocab_sizes=[270, 280, 290], name="small")


def write_note(folder):
    (folder / "note").write_bytes(b"kept")


def test_looking_creates_nothing(tmp_path):
    workspace = Workspace(tmp_path / "new")
    assert workspace.experiments.entries() == list(workspace.saved_tokenizers()) == []
    assert not workspace.folder.exists()


def test_any_name_is_kept_exactly_and_stays_inside(tmp_path):
    shelf = Workspace(tmp_path).corpora
    names = [*HARD_STRINGS.values(), "../../outside", "/etc/x", "C:\\x", "NUL", "x" * 5000]
    added = {shelf.add(name, write_note).id: name for name in dict.fromkeys(names)}
    assert {entry.id: entry.name for entry in shelf.entries()} == added
    assert list(tmp_path.iterdir()) == [shelf.folder]


def test_equal_names_are_told_apart_and_the_newest_is_first(tmp_path):
    shelf = Workspace(tmp_path).corpora
    for _ in range(3):
        shelf.add("same", write_note)
    assert [entry.name for entry in shelf.entries()] == ["same (3)", "same (2)", "same"]


@pytest.mark.parametrize("id", ["..", "../corpora", "", "/"])
def test_an_id_is_never_a_path(tmp_path, id):
    workspace = Workspace(tmp_path)
    workspace.corpora.add("kept", write_note)
    workspace.experiments.add("kept", write_note)
    with pytest.raises(tl.TokenloomError, match="has no experiment"):
        workspace.experiments.delete(id)
    assert len(list(tmp_path.rglob("note"))) == 2


def test_uploads_stay_inside_and_none_replaces_another(tmp_path):
    names = ["../../up.txt", "/root.txt", "a\\..\\b.txt", "..", "é $1.txt", "é $1.txt", "y" * 900]
    entry, paths = Workspace(tmp_path).add_upload(
        "x", [(n, b"%d" % i) for i, n in enumerate(names)]
    )
    assert all(path.resolve().is_relative_to(entry.folder) for path in paths)
    assert [int(path.read_bytes()) for path in paths] == list(range(len(names)))
    assert paths[4].name == "é $1.txt"


def test_deleting_a_corpus_deletes_its_upload(tmp_path):
    workspace = Workspace(tmp_path)
    upload, _ = workspace.add_upload("x", [("private.txt", b"text")])
    workspace.delete(workspace.corpora.add("x", write_note, origin={"upload": upload.id}))
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_deleting_a_link_keeps_what_it_leads_to(tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    workspace.experiments.folder.mkdir(parents=True)
    write_note(tmp_path)
    (workspace.experiments.folder / "link").symlink_to(tmp_path, target_is_directory=True)
    workspace.experiments.delete("link")
    assert workspace.experiments.entries() == []
    assert (tmp_path / "note").exists()


def test_a_renamed_tokenizer_carries_its_new_name(tmp_path, experiment):
    workspace = Workspace(tmp_path)
    entry = workspace.add_tokenizer(experiment.recommended)
    workspace.rename(entry, "$1,$0")
    assert workspace.tokenizers.entry(entry.id).name == "$1,$0"
    assert tl.load_tokenizer(entry.folder).name == "$1,$0"


def test_an_experiment_saved_there_by_hand_is_listed(tmp_path, experiment):
    experiment.save(tmp_path / "experiments" / "my run")
    saved = list(Workspace(tmp_path).saved_tokenizers())
    assert [each.label for each in saved] == [f"{name} · my run" for name in experiment.names]
    assert saved[0].reference == "experiments/my%20run/bpe-270"


def test_a_damaged_label_hides_nothing(tmp_path):
    shelf = Workspace(tmp_path).corpora
    for damage in ("", "[]", "{", json.dumps({"name": 1, "saved": "x", "origin": 2})):
        (shelf.add("x", write_note).folder / "workspace.json").write_text(damage, encoding="utf-8")
    assert len(shelf.entries()) == 4


def test_a_failed_write_names_the_cause_and_leaves_nothing(tmp_path):
    def fill_the_disk(folder):
        write_note(folder)
        raise OSError(28, "No space left on device")

    shelf = Workspace(tmp_path).corpora
    with pytest.raises(tl.TokenloomError, match="No space left"):
        shelf.add("x", fill_the_disk)
    assert list(shelf.folder.iterdir()) == []


def test_only_old_drafts_are_swept(tmp_path):
    workspace = Workspace(tmp_path)
    old, recent = (workspace.corpora.folder / f"{UNFINISHED_PREFIX}{name}" for name in "ab")
    old.mkdir(parents=True)
    recent.mkdir()
    os.utime(old, (0, 0))
    workspace.sweep()
    assert list(workspace.corpora.folder.iterdir()) == [recent]


# Moments are counted in calls to the file system, so they are the same on a busy machine.
SAVE_AND_DIE = """
import multiprocessing, sys, psutil
import tokenloom.experiments, tokenloom.workspace, tokenloom as tl

def save(source, workspace, last):
    experiment, me, calls = tl.load_experiment(source), psutil.Process(), []

    def count(event, details):
        if event in ("open", "os.mkdir", "os.rename", "os.rmdir") and workspace in str(details[0]):
            calls.append(event)
            if len(calls) == last:
                me.kill()

    sys.addaudithook(count)
    tl.Workspace(workspace).add_experiment(experiment)
    print(len(calls), flush=True)

if __name__ == "__main__":
    for moment in sys.stdin:
        saver = multiprocessing.Process(target=save, args=(*sys.argv[1:], int(moment)))
        saver.start()
        saver.join()
        print(saver.exitcode, flush=True)
"""


def test_a_save_killed_at_twenty_moments_loses_nothing(tmp_path, experiment):
    workspace = Workspace(tmp_path / "workspace")
    earlier = workspace.add_experiment(experiment)
    script = tmp_path / "save.py"
    script.write_text(SAVE_AND_DIE, encoding="utf-8")
    command = [sys.executable, script, experiment.save(tmp_path / "source"), workspace.folder]

    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, encoding="utf-8") as savers:
        print(0, file=savers.stdin, flush=True)
        calls, status = int(savers.stdout.readline()), int(savers.stdout.readline())
        moments = {1 + round(step * (calls - 1) / 19) for step in range(20)}
        assert (status, len(moments)) == (0, 20)
        for moment in moments:
            print(moment, file=savers.stdin, flush=True)
            assert int(savers.stdout.readline()) == (15 if os.name == "nt" else -9)
            entries = workspace.experiments.entries()
            assert earlier in entries
            for opened in (tl.load_experiment(entry.folder) for entry in entries):
                assert opened.summary() == experiment.summary()
                assert [each.vocab_size for each in opened.tokenizers.values()] == [270, 280, 290]


def test_a_rename_that_fails_changes_nothing(tmp_path):
    workspace = Workspace(tmp_path)
    entry = workspace.tokenizers.add("damaged", write_note)
    with pytest.raises(tl.TokenloomError):
        workspace.rename(entry, "new")
    assert workspace.tokenizers.entry(entry.id).name == "damaged"


def test_no_name_changes_when_another_is_renamed_or_deleted(tmp_path):
    workspace = Workspace(tmp_path)
    first, second = (workspace.corpora.add("X", write_note) for _ in range(2))
    # A folder that is copied in brings a name that is taken.
    shutil.copytree(first.folder, first.folder.with_name("z-copy"))
    names = {entry.id: entry.name for entry in workspace.corpora.entries()}
    assert names == {first.id: "X", second.id: "X (2)", "z-copy": "X (3)"}
    with pytest.raises(tl.TokenloomError, match='Another corpus is called "X"'):
        workspace.rename(second, " X ")
    workspace.delete(first)
    del names[first.id]
    assert {entry.id: entry.name for entry in workspace.corpora.entries()} == names
