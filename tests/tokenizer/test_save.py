import json
from dataclasses import replace

import pytest
from recorded import HARD_STRINGS

from tokenloom import TokenloomError, load_tokenizer
from tokenloom.training import ALGORITHMS

TEXTS = list(HARD_STRINGS.values())


@pytest.fixture
def folder(trained, tmp_path):
    trained().save(tmp_path / "saved")
    return tmp_path / "saved"


def change_manifest(folder, **changes):
    path = folder / "tokenloom.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes), encoding="utf-8")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_saved_tokenizer_comes_back_the_same(trained, algorithm, tmp_path):
    tokenizer = trained(algorithm, special_tokens=("<FUNC>",))
    tokenizer.save(tmp_path / "né à")
    loaded = load_tokenizer(tmp_path / "né à")
    assert loaded.facts == tokenizer.facts
    assert list(loaded.tokens) == list(tokenizer.tokens)
    assert loaded.encode_batch(TEXTS).ids.tolist() == tokenizer.encode_batch(TEXTS).ids.tolist()


def test_naming_the_file_in_our_folder_keeps_its_domain(trained, tmp_path):
    trained("bpe", "loda").save(tmp_path)
    assert load_tokenizer(tmp_path / "tokenizer.json").domain == "loda"


def test_nothing_is_overwritten_unless_asked(trained, folder):
    with pytest.raises(TokenloomError, match="already exists"):
        trained("unigram").save(folder)
    trained("unigram").save(folder, overwrite=True)
    assert load_tokenizer(folder).facts.algorithm == "unigram"
    assert {path.name for path in folder.iterdir()} == {"tokenizer.model", "tokenloom.json"}


def test_overwriting_takes_the_old_config_away(trained, tmp_path):
    replace(trained(), config={"chat_template.jinja": b"{{ old }}"}).save(tmp_path)
    trained().save(tmp_path, overwrite=True)
    assert not (tmp_path / "chat_template.jinja").exists()


@pytest.mark.parametrize("files", [["../private.txt"], None, [["a"]]], ids=str)
def test_a_manifest_cannot_have_other_files_removed(trained, folder, files):
    (folder.parent / "private.txt").write_text("mine", encoding="utf-8")
    change_manifest(folder, files=files)
    trained().save(folder, overwrite=True)
    assert (folder.parent / "private.txt").exists()


def test_a_tokenizer_saved_over_an_experiment_is_not_taken_for_it(folder):
    (folder / "experiment.json").write_text("{}", encoding="utf-8")
    with pytest.raises(TokenloomError, match="both an experiment and a tokenizer"):
        load_tokenizer(folder)
    assert load_tokenizer(folder / "tokenloom.json").facts.algorithm == "bpe"


def test_a_newer_format_asks_for_an_upgrade(folder):
    change_manifest(folder, format_version=2)
    with pytest.raises(TokenloomError, match=r"saved cannot be loaded.*format 2.*Upgrade"):
        load_tokenizer(folder)


@pytest.mark.parametrize("file", ["tokenloom.json", "tokenizer.json"])
def test_a_cut_off_file_is_named(folder, file):
    (folder / file).write_bytes((folder / file).read_bytes()[:200])
    with pytest.raises(TokenloomError, match=f"{file} is not valid JSON"):
        load_tokenizer(folder)


@pytest.mark.parametrize(
    "change",
    [
        {"format_version": "one"},
        {"format": "pickle"},
        {"domain": "music"},
        {"form": "undertale"},
        {"preparation": None},
        {"token_counts": [1, 2]},
        {"figures": {"tokens": "many"}},
        {"vocab_size": 5},
    ],
    ids=str,
)
def test_a_damaged_manifest_is_a_plain_error(folder, change):
    change_manifest(folder, **change)
    with pytest.raises(TokenloomError, match="saved cannot be loaded"):
        load_tokenizer(folder)


def test_a_manifest_cannot_pull_in_other_files(folder):
    (folder.parent / "private.txt").write_text("mine", encoding="utf-8")
    change_manifest(folder, config=["../private.txt"])
    assert load_tokenizer(folder).config == {}
