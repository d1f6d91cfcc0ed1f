import numpy as np
import pytest
from recorded import HARD_STRINGS, THIRTY_DOCUMENTS, with_real

import tokenloom as tl
from tokenloom.adapting.chunks import cut_by_library
from tokenloom.bundle import SAMPLE_DATA
from tokenloom.corpus import hold_out
from tokenloom.tokenizer.data import Metadata
from tokenloom.tokenizer.reach import unreachable_tokens
from tokenloom.training.counting import count_chunks

BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
DIGITS = {"type": "Digits", "individual_digits": True}
PRE_TOKENIZERS = {
    "like gpt2": BYTES,
    "like SmolLM2": {"type": "Sequence", "pretokenizers": [DIGITS, BYTES]},
}


@pytest.fixture(scope="module", params=with_real(["small Qwen"], ["Qwen3"]))
def case(request, small_qwen):
    """A model, a corpus in a script that it hardly knows, and how many tokens to add."""
    if request.param == "small Qwen":
        russian = tl.read_corpus(SAMPLE_DATA / "text" / "russian.txt", lines=True)
        return tl.load_tokenizer(small_qwen), russian, 200
    data = request.getfixturevalue("test_data")
    table = tl.read_corpus(data / "corpora/text/parallel.parquet", group_column="language")
    greek = tl.Corpus.from_texts(table.to_pandas().query("group == 'el'")["text"])
    return tl.load_tokenizer(data / "models" / "qwen3" / "tokenizer.json.gz"), greek, 2000


@pytest.fixture(scope="module")
def extended(case):
    base, corpus, new_tokens = case
    return tl.extend(base, corpus, new_tokens=new_tokens)


def with_steps(folder, **steps):
    return tl.Tokenizer.from_spec(tl.load_tokenizer(folder).spec | steps, Metadata())


def test_extending_on_the_training_text_equals_training_further():
    corpus = tl.Corpus.from_texts(THIRTY_DOCUMENTS)
    extended = tl.extend(tl.train(corpus, vocab_size=300), corpus, new_tokens=100, held_out=0)
    assert extended.spec == tl.train(corpus, vocab_size=400).spec


def test_it_says_how_many_tokens_it_could_really_add():
    base = tl.train(tl.Corpus.from_texts(["warp"] * 2), vocab_size=262)
    extended = tl.extend(base, tl.Corpus.from_texts(["silk"] * 2), new_tokens=50, held_out=0)
    assert extended.vocab_size == 265
    assert extended.facts.notes[0].startswith("Added 3 of the 50")


def test_a_text_tokenizer_extended_on_code_still_reads_text(sample, tmp_path):
    corpus = tl.read_corpus("sample/assembly", mask_addresses=True)
    extended = tl.extend(tl.load_tokenizer("starter/text"), corpus, new_tokens=10)
    assert extended.split("CALL Me, Ishmael").text == "CALL Me, Ishmael"
    assert extended.split("CALL 0x1040", domain="assembly").text == "call ADDR\n"
    for name, each in (("prose", sample("english")), ("code", corpus)):
        assert tl.encode_corpus(extended, each, tmp_path / name).documents == len(each)
    with pytest.raises(tl.TokenloomError, match="is for loda"):
        tl.extend(tl.load_tokenizer("starter/loda"), corpus, new_tokens=10)


def test_whole_words_cannot_be_extended():
    corpus = tl.Corpus.from_texts(THIRTY_DOCUMENTS)
    with pytest.raises(tl.TokenloomError, match="cannot be extended"):
        tl.extend(tl.train(corpus, vocab_size=99, algorithm="word"), corpus, new_tokens=5)


def test_every_old_id_keeps_its_meaning(case, extended):
    base, _, new_tokens = case
    assert extended.vocab_size == base.vocab_size + new_tokens
    old = [(token.bytes, token.kind) for token in base.tokens]
    assert [(token.bytes, token.kind) for token in extended.tokens][: len(old)] == old
    prompt = "<|im_start|>user\n<think>Hello</think><|im_end|>"
    assert extended.encode(prompt) == base.encode(prompt)


def test_every_new_token_can_be_produced(case, extended):
    """A token is produced if it occurs, or if one that is made of it does."""
    base, corpus, _ = case
    produced = set(extended.encode_batch(corpus.texts()).ids.tolist())
    for token, parts in reversed(list(extended.merges.items())):
        if token in produced:
            produced.update(parts)
    assert produced >= set(range(base.vocab_size, extended.vocab_size))


def test_the_saving_is_that_on_held_out_text(case, extended):
    base, corpus, _ = case
    texts = hold_out(corpus, 0.1).held_out.texts()
    before, after = (sum(map(len, one.encode_batch(texts))) for one in (base, extended))
    assert extended.facts.metrics["held_out_saving"] == pytest.approx(1 - after / before)
    assert after < 0.5 * before


@pytest.mark.transformers
def test_the_extended_tokenizer_loads_in_transformers(case, extended, tmp_path):
    from transformers import AutoTokenizer

    base, corpus, new_tokens = case
    extended.export(tmp_path / "out", format="huggingface")
    loaded = AutoTokenizer.from_pretrained(tmp_path / "out")
    assert len(loaded) == base.vocab_size + new_tokens
    old = [token.stored for token in base.tokens]
    assert loaded.convert_ids_to_tokens(list(range(len(old)))) == old
    text = f"<|im_start|>{corpus.texts()[0]}<|im_end|>"
    assert loaded.encode(text) == extended.encode(text)


@pytest.mark.parametrize(
    "model",
    with_real(PRE_TOKENIZERS, ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]),
)
def test_other_models_are_extended_under_their_own_boundaries(model, small_qwen):
    if model in PRE_TOKENIZERS:
        base = with_steps(small_qwen, pre_tokenizer=PRE_TOKENIZERS[model], normalizer=None)
    else:
        base = tl.load_tokenizer(model)
    texts = [*THIRTY_DOCUMENTS, "qzx  12345qzx", HARD_STRINGS["tamil"]]
    extended = tl.extend(base, tl.Corpus.from_texts(texts * 2), new_tokens=5000, held_out=0)
    assert len(extended.encode("qzx")) == 1 < len(base.encode("qzx"))
    for text in texts:
        assert extended.decode(extended.encode(text)) == text
    digits_stand_alone = "SmolLM2" in model
    assert len(extended.encode(" 12345")) == (6 if digits_stand_alone else 1)


def test_new_tokens_are_learned_from_normalized_text(small_qwen):
    decomposed = tl.Corpus.from_texts(["e\u0301te\u0301"] * 2)
    extended = tl.extend(tl.load_tokenizer(small_qwen), decomposed, new_tokens=9, held_out=0)
    assert len(extended.encode("\u00e9t\u00e9")) == 1


@pytest.mark.parametrize(
    "steps",
    [
        {"normalizer": {"type": "Lowercase"}},
        {"pre_tokenizer": BYTES | {"add_prefix_space": True}},
    ],
)
def test_steps_that_only_the_library_knows_are_followed(small_qwen, steps):
    base = with_steps(small_qwen, **steps)
    extended = tl.extend(base, tl.Corpus.from_texts(["QZX"] * 2), new_tokens=9, held_out=0)
    assert len(extended.encode("QZX")) == 1 < len(base.encode("QZX"))


def test_the_library_and_the_counter_cut_alike(small_qwen):
    tokenizer, corpus = tl.load_tokenizer(small_qwen), tl.Corpus.from_texts(HARD_STRINGS.values())
    counted = count_chunks(corpus, tokenizer.pipeline).chunks.select("text", "count")
    assert sorted(cut_by_library(tokenizer, corpus, None).rows()) == sorted(counted.rows())


# Every kind of model


def test_a_new_script_has_no_unknown_tokens_and_no_old_id_moves(any_model, sample, tmp_path):
    base, russian = any_model, sample("russian")
    extended = tl.extend(base, russian, new_tokens=300)
    assert base.vocab_size + 200 < extended.vocab_size <= base.vocab_size + 300
    assert extended.tokens[: base.vocab_size] == list(base.tokens)
    ids = extended.encode_batch(russian.texts()).ids
    assert base.unknown_id not in [*ids, *extended.encode(russian.texts()[0].upper())]
    assert len(ids) < 0.6 * sum(map(len, russian.texts()))
    assert [
        token for token in unreachable_tokens(extended, set()) if token.id >= base.vocab_size
    ] == []
    assert extended.id_map[: base.vocab_size] == [[id] for id in range(base.vocab_size)]
    for token, old_ids in zip(extended.tokens, extended.id_map, strict=True):
        if base.unknown_id not in old_ids:
            assert b"".join(base.tokens[id].bytes for id in old_ids) == token.bytes
    extended.export(
        tmp_path, format="sentencepiece" if base.backend.sentencepiece else "huggingface"
    )
    assert tl.load_tokenizer(tmp_path).encode(russian.texts()[0]) == extended.encode(
        russian.texts()[0]
    )


def test_the_ids_of_the_text_to_keep_do_not_change(any_model, sample):
    keep = tl.Corpus.from_texts(
        [*sample("english").texts(), *THIRTY_DOCUMENTS, "zu<|endoftext|>und"]
    )
    corpus = tl.Corpus.from_texts([*sample("german").texts(), *THIRTY_DOCUMENTS] * 2)
    free, kept = (
        tl.extend(any_model, corpus, new_tokens=150, keep=each, held_out=0) for each in (None, keep)
    )
    old, changed, same = (
        each.encode_batch(keep.texts()).ids.tolist() for each in (any_model, free, kept)
    )
    assert changed != old == same
    assert (kept.encode_batch(corpus.texts()).ids >= any_model.vocab_size).sum() > 100


def test_special_and_control_tokens(any_model, sample):
    named = {"special_tokens": ["<FUNC>"], "control_tokens": ["<|tool|>"]}
    extended = tl.extend(any_model, sample("german"), new_tokens=5, **named)
    control, special = any_model.vocab_size, any_model.vocab_size + 1
    assert [extended.tokens[id].kind for id in (control, special)] == ["control", "special"]
    assert extended.id_map[control : special + 1] == [[], any_model.encode("<FUNC>")]
    ids = extended.encode("call <FUNC> <|tool|>", plain=True)
    assert (special in ids, control in ids) == (True, False)
    assert control in extended.encode("call <|tool|>")
    with pytest.raises(tl.TokenloomError, match='holds the new token "<FUNC>"'):
        tl.extend(
            any_model,
            sample("german"),
            new_tokens=5,
            keep=tl.Corpus.from_texts(["<FUNC>"]),
            **named,
        )


def test_it_says_how_often_the_new_tokens_occur(sample):
    base, russian = tl.train(sample("english"), vocab_size=300), sample("russian")
    extended = tl.extend(base, russian, new_tokens=300, held_out=0)
    uses = np.bincount(extended.encode_batch(russian.texts()).ids, minlength=600)[300:]
    assert extended.facts.metrics["rare_new_tokens"] == np.mean(uses <= 2)
    assert (
        f"{np.mean(uses <= 2):.1%} twice or less. A model learns little" in extended.facts.notes[1]
    )


def test_text_never_produces_a_control_token_that_looks_like_a_word(any_model, sample):
    corpus = tl.Corpus.from_texts(["ab\0cd нить"])
    extended = tl.extend(any_model, corpus, new_tokens=9, control_tokens=["mytool"], held_out=0)
    # A BPE that looks whole chunks up is left to `encode_corpus`, which stops at a control id.
    if not any_model.spec["model"].get("ignore_merges"):
        assert any_model.vocab_size not in extended.encode("mytool", plain=True)
    word = next(t.stored for t in any_model.tokens if t.kind == "learned" and t.stored.isascii())
    with pytest.raises(tl.TokenloomError, match="already an ordinary token"):
        tl.extend(any_model, corpus, new_tokens=1, control_tokens=[word], held_out=0)
