import builtins
from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
from recorded import DATA, recorded
from sentencepiece import SentencePieceProcessor

from tokenloom import TokenloomError
from tokenloom.compat import mindspore
from tokenloom.compat.mindspore import (
    SentencePieceModel,
    SentencePieceTokenizer,
    SentencePieceVocab,
    SPieceTokenizerOutType,
)

FOLDER = DATA / "expected/mindspore"
RECORDED = recorded("expected/mindspore/tokenize.json")
LINES = (FOLDER / "train.txt").read_text(encoding="utf-8").splitlines()
STRING, INT = SPieceTokenizerOutType
BPE_SETTINGS = (150, 0.9995, SentencePieceModel.BPE, {})
Row = namedtuple("Row", ["number", "text"])

# What is right where the recording shows a fault.
RIGHT = {
    "tok(['a'])": {"result": ["▁a"]},
    "tok(['a', 'b'])": {"result": ["▁a", "▁", "b"]},
    "SentencePieceTokenizer('bpe.model', INT)('a')": {"result": [5]},
    "from_file([], 100, 1.0, BPE, {})": {"raises": "ValueError"},
}


@pytest.fixture(autouse=True)
def in_the_recorded_folder(monkeypatch):
    monkeypatch.chdir(FOLDER)


def pieces_of(model):
    processor = SentencePieceProcessor(model_proto=model)
    return [processor.id_to_piece(id) for id in range(len(processor))]


def test_enums():
    for name, members in RECORDED["enums"].items():
        assert {member.name: member for member in getattr(mindspore, name)} == members


@pytest.mark.parametrize("model", RECORDED["models"], ids=lambda model: model["file"])
def test_saved_models(model):
    as_pieces, as_ids = (SentencePieceTokenizer(model["file"], kind) for kind in (STRING, INT))
    for call in model["calls"]:
        pieces, ids = as_pieces(call["text"]), as_ids(call["text"])
        assert (pieces.tolist(), pieces.dtype.kind) == (call["pieces"], "U")
        assert (ids.tolist(), ids.dtype) == (call["ids"], np.int32)


@pytest.mark.parametrize("model", RECORDED["models"], ids=lambda model: model["file"])
def test_training(model, tmp_path, capfd):
    settings = model["trained_with"]
    vocab = SentencePieceVocab.from_file(
        **settings | {"model_type": SentencePieceModel[settings["model_type"]]}
    )
    (tmp_path / "m.model").write_bytes(b"older")
    assert SentencePieceVocab.save_model(vocab, str(tmp_path), "m.model") is None
    pieces = pieces_of((tmp_path / "m.model").read_bytes())
    assert len(pieces) == model["piece_count"]
    if model["retraining_gives_same_pieces"]:
        assert pieces == pieces_of((FOLDER / model["file"]).read_bytes())
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "dataset",
    [
        pd.DataFrame({"number": 1, "text": [*LINES, None]}),
        pl.DataFrame({"text": [*LINES, None]}),
        [{"number": 1, "text": np.array(line)} for line in LINES],
        [Row(1, line) for line in LINES],
        [(line,) for line in LINES],
        LINES,
    ],
    ids=["pandas", "polars", "dicts", "named tuples", "tuples", "strings"],
)
def test_a_dataset_gives_the_same_pieces_as_its_file(dataset):
    vocab = SentencePieceVocab.from_dataset(dataset, ["text"], *BPE_SETTINGS)
    assert pieces_of(vocab.model) == pieces_of((FOLDER / "bpe.model").read_bytes())


@pytest.mark.parametrize("dataset", [pd.DataFrame({"body": ["a"]}), [{"body": "a"}], [("a", "b")]])
def test_a_missing_column_is_an_error(dataset):
    with pytest.raises(TokenloomError, match=r"column 'text'|without names"):
        SentencePieceVocab.from_dataset(dataset, ["text"], *BPE_SETTINGS)


def test_a_path_may_hold_commas_and_spaces(tmp_path):
    (path := tmp_path / "a, b.txt").write_bytes((FOLDER / "train.txt").read_bytes())
    vocab = SentencePieceVocab.from_file([path], *BPE_SETTINGS[:3], {"vocab_size": "60"})
    assert len(pieces_of(vocab.model)) == 150


@pytest.mark.parametrize(
    "case", recorded("expected/mindspore/edges.json")["cases"], ids=lambda case: case["case"]
)
def test_edges(case):
    names = {
        **vars(mindspore),
        **SentencePieceModel.__members__,
        **SPieceTokenizerOutType.__members__,
        "from_file": SentencePieceVocab.from_file,
        "save_model": SentencePieceVocab.save_model,
        "tok": SentencePieceTokenizer("./unigram.model", STRING),
        "vocab": SentencePieceVocab((FOLDER / "bpe.model").read_bytes()),
    }
    expected = RIGHT.get(case["case"], case)
    if "raises" in expected:
        with pytest.raises(getattr(builtins, expected["raises"])):
            eval(case["case"], names)
    else:
        assert np.asarray(eval(case["case"], names)).tolist() == expected["result"]
