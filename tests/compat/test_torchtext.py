import builtins
import shutil
from io import BytesIO
from pathlib import Path

import pytest
from recorded import DATA, recorded

from tokenloom.compat import torchtext
from tokenloom.compat.torchtext import (
    generate_sp_model,
    load_sp_model,
    sentencepiece_numericalizer,
    sentencepiece_tokenizer,
)

FOLDER = DATA / "expected/torchtext"
SPACE_IN_PREFIX = "generate_sp_model('train.txt', 100, 'bpe', 'x y')"


@pytest.fixture(autouse=True)
def in_a_folder_like_the_recorded_one(tmp_path, monkeypatch):
    shutil.copy(FOLDER / "m_user.model", tmp_path)
    shutil.copy(DATA / "expected/mindspore/train.txt", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "model", recorded("expected/torchtext/tokenize.json")["models"], ids=lambda model: model["file"]
)
def test_saved_models(model):
    loaded = load_sp_model(str(FOLDER / model["file"]))
    as_pieces, as_ids = sentencepiece_tokenizer(loaded), sentencepiece_numericalizer(loaded)
    for call in model["calls"]:
        assert list(as_pieces(call["lines"])) == call["pieces"]
        assert list(as_ids(call["lines"])) == call["ids"]


def test_training_writes_the_recorded_vocabulary_even_to_a_path_with_spaces():
    assert generate_sp_model("train.txt", 150, "bpe", "x y") is None
    assert Path("x y.vocab").read_bytes() == (FOLDER / "bpe.vocab").read_bytes()
    ours, theirs = load_sp_model("x y.model"), load_sp_model(str(FOLDER / "bpe.model"))
    assert list(map(ours.IdToPiece, range(150))) == list(map(theirs.IdToPiece, range(150)))


def test_the_default_is_unigram_named_m_user():
    generate_sp_model("train.txt", 120)
    assert load_sp_model("m_user.model").GetPieceSize() == 120


EDGES = recorded("expected/torchtext/edges.json")["cases"]


@pytest.mark.parametrize(
    "case", [case for case in EDGES if case["case"] != SPACE_IN_PREFIX], ids=lambda c: c["case"]
)
def test_edges(case):
    model = load_sp_model("m_user.model")
    names = {"model": model, "tok": sentencepiece_tokenizer(model), "Path": Path}
    names |= {**vars(torchtext), "BytesIO": BytesIO}
    if "raises" in case:
        with pytest.raises(getattr(builtins, case["raises"])):
            eval(case["case"], names)
        assert sorted(path.name for path in Path().iterdir()) == ["m_user.model", "train.txt"]
    else:
        assert eval(case["case"], names) == case["result"]
