import json
import pickle
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recorded import DATA, HARD_STRINGS, recorded

from tokenloom import TokenloomError, load_tokenizer
from tokenloom.compat import opennn
from tokenloom.compat.opennn import BytePairTokenizer, Qwen3Tokenizer, WordLevelTokenizer

TINY = DATA / "expected/opennn/tiny"
SCENARIOS = {one["name"]: one for one in recorded("expected/opennn/calls.json")["scenarios"]}


@pytest.fixture(scope="module")
def qwen3(test_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("qwen3")
    (file,) = (test_data / "models/qwen3").glob("tokenizer.json*")
    theirs = load_tokenizer(file)
    model = theirs.spec["model"]
    files = {
        "vocab.json": json.dumps(model["vocab"]),
        "merges.txt": "\n".join(["#version: 0.2", *map(" ".join, model["merges"])]),
        "qwen3_special.tsv": "".join(
            f"{token['id']}\t{token['content']}\n" for token in theirs.spec["added_tokens"]
        ),
    }
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    return Qwen3Tokenizer(folder), theirs


def tiny(kind):
    if kind == "Qwen3":
        return Qwen3Tokenizer(TINY)
    return BytePairTokenizer(TINY / "vocab.json", TINY / "merges.txt")


def replay(tokenizer, calls):
    for call in calls:
        name, arguments = call["call"].lower(), call.get("args", [])
        if "error" in call:
            with pytest.raises(RuntimeError, match=call["error"]):
                getattr(tokenizer, name)(*arguments)
            continue
        result = getattr(tokenizer, name)(*arguments)
        if name == "clone":
            tokenizer = result
        elif name == "decode_token":
            assert result.hex() == call["result_hex"], call
        elif name == "decode":
            assert result == bytes.fromhex(call["result_hex"]).decode(errors="replace"), call
        elif name == "fingerprint":
            assert result == int(call["result"]), call
        elif name == "to_json":
            assert result == (call["result"] or {}), call
        else:
            assert result == call["result"], call


@pytest.mark.parametrize("name", sorted(SCENARIOS.keys() - {"qwen3"}))
def test_recorded_calls(name):
    (kind,) = SCENARIOS[name]["new"]
    replay(getattr(opennn, f"{kind}Tokenizer")(), SCENARIOS[name]["calls"])


def test_recorded_calls_on_qwen3(qwen3):
    replay(qwen3[0], SCENARIOS["qwen3"]["calls"])


def test_qwen3_gives_qwens_own_ids_plus_one(qwen3, test_data):
    ours, theirs = qwen3
    for case in recorded("expected/opennn/qwen3_strings.json")["cases"]:
        ids = ours.encode(case["text"])
        assert ids == [id + 1 for id in case["hf_ids"]], case["text"]
        assert ours.decode(ids) == case.get("decoded", case["text"])
    texts = pl.read_parquet(test_data / "corpora/text/parallel.parquet")["text"].to_list()
    for text, ids in zip(texts, theirs.encode_batch(texts), strict=True):
        assert ours.encode(text) == (ids + 1).tolist()


@pytest.mark.parametrize(
    "case", recorded("expected/opennn/loading.json")["cases"], ids=lambda case: case["name"]
)
def test_loading(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("folder").mkdir()
    for name, text in case["files"].items():
        Path("folder", name).write_bytes(text.encode())
    if case.get("fails"):
        with pytest.raises(RuntimeError) as raised:
            Qwen3Tokenizer("folder")
        assert isinstance(raised.value, TokenloomError)
        assert case["error"] in (None, str(raised.value).replace("\\", "/"))
        return
    tokenizer, expected = Qwen3Tokenizer("folder"), case | case.get("right", {})
    assert tokenizer.get_vocabulary() == expected["vocabulary"]
    assert tokenizer.get_merges() == expected["merges"]
    assert tokenizer.get_im_end_id() == expected["im_end_id"]
    assert tokenizer.token_to_id(tokenizer.PAD_TOKEN) == expected["pad_token_id"]
    assert tokenizer.encode(expected["text"]) == expected["ids"]


@pytest.mark.parametrize("kind", ["Qwen3", "BytePair"])
def test_the_tiny_folder(kind):
    facts, loaded = recorded("expected/opennn/tiny.json")[kind], tiny(kind)
    saved = (TINY / f"saved_{kind.lower()}.json").read_text(encoding="utf-8")
    assert loaded.to_json() == json.loads(saved)
    restored = type(loaded)()
    restored.from_json(saved)
    loaded.encode("compiles the engine")
    for tokenizer in (loaded, restored, pickle.loads(pickle.dumps(loaded))):
        assert tokenizer.get_vocabulary_size() == facts["vocabulary_size"]
        assert len(tokenizer.get_merges()) == facts["merge_count"]
        assert tokenizer.fingerprint() == int(facts["fingerprint"])
        for token, id in facts["special_ids"].items():
            assert tokenizer.get_special_token_id(token) == id
        for case in facts["cases"]:
            assert tokenizer.tokenize(case["text"]) == case["tokens"]
            assert tokenizer.encode(case["text"]) == [id + 1 for id in case["hf_ids"]]
        for case in facts.get("pre_tokenize", ()):
            assert tokenizer.pre_tokenize(case["text"]) == case["pieces"]


def test_byte_pairs_lose_nothing_and_split_off_only_lower_case_contractions():
    tokenizer = tiny("BytePair")
    for text in HARD_STRINGS.values():
        assert tokenizer.decode(tokenizer.encode(text)) == text
    assert tokenizer.pre_tokenize("it's IT'S") == ["it", "'s", " IT", "'", "S"]


def naive_bpe(word, merges):
    tokens = list(word)
    while ranked := [
        (merges.index(" ".join(pair)), place)
        for place, pair in enumerate(pairwise(tokens))
        if " ".join(pair) in merges
    ]:
        place = min(ranked)[1]
        tokens[place : place + 2] = ["".join(tokens[place : place + 2])]
    return tokens


PARTS = st.text("abc", min_size=1, max_size=2)


@settings(max_examples=300)
@given(st.lists(st.tuples(PARTS, PARTS).map(" ".join), max_size=30), st.text("abc", max_size=40))
def test_merges_in_any_order_apply_best_first_then_leftmost(merges, word):
    tokenizer = BytePairTokenizer()
    tokenizer.set_merges(merges)
    assert tokenizer.tokenize(word) == naive_bpe(word, merges)


def test_merges_that_can_never_apply_do_no_harm():
    tokenizer = BytePairTokenizer()
    tokenizer.set_merges(["a ", " a", "a b c", "語 a", "a b"])
    assert tokenizer.tokenize("ab a") == ["ab", "Ġ", "a"]


def test_a_clone_is_independent():
    original = tiny("Qwen3")
    ids, clone = original.encode("the loom<|im_end|>"), original.clone()
    clone.set_merges([])
    clone.set_special_tokens([])
    original.get_vocabulary().clear()
    assert original.encode("the loom<|im_end|>") == ids != clone.encode("the loom<|im_end|>")


@pytest.mark.parametrize(
    "saved", ["{", "[]", {"Merges": [1]}, {"Vocabulary": ["a"], "SpecialTokens": ["<x>"]}]
)
def test_bad_json_changes_nothing(saved):
    tokenizer = tiny("Qwen3")
    before = tokenizer.fingerprint()
    with pytest.raises(RuntimeError):
        tokenizer.from_json(saved)
    assert tokenizer.fingerprint() == before


def test_word_level_survives_saving():
    tokenizer, restored = WordLevelTokenizer(), WordLevelTokenizer()
    tokenizer.build_vocabulary([["warp", "weft"]], 10, 1)
    restored.from_json(json.dumps(tokenizer.to_json()))
    assert restored.fingerprint() == tokenizer.fingerprint()
    assert restored.encode_sequence("Weft", 5) == [2, 5, 3]
