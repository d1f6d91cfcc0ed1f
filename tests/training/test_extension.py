import pytest
from recorded import HARD_STRINGS, THIRTY_DOCUMENTS

import tokenloom as tl
from tokenloom.corpus import hold_out


@pytest.fixture(scope="module")
def qwen3(test_data):
    return tl.load_tokenizer(test_data / "models" / "qwen3" / "tokenizer.json.gz")


@pytest.fixture(scope="module")
def greek(test_data):
    table = tl.read_corpus(test_data / "corpora/text/parallel.parquet", group_column="language")
    return tl.Corpus.from_texts(table.to_pandas().query("group == 'el'")["text"])


@pytest.fixture(scope="module")
def qwen3_with_greek(qwen3, greek):
    return tl.extend(qwen3, greek, new_tokens=2000)


def test_extending_on_the_training_text_equals_training_further():
    corpus = tl.Corpus.from_texts(THIRTY_DOCUMENTS)
    extended = tl.extend(tl.train(corpus, vocab_size=300), corpus, new_tokens=100, held_out=0)
    assert extended.spec == tl.train(corpus, vocab_size=400).spec


def test_it_says_how_many_tokens_it_could_really_add():
    base = tl.train(tl.Corpus.from_texts(["warp"]), vocab_size=262)
    extended = tl.extend(base, tl.Corpus.from_texts(["silk"]), new_tokens=50, held_out=0)
    assert extended.vocab_size == 265
    assert extended.facts.notes[0].startswith("Added 3 of the 50")


def test_a_text_tokenizer_extended_on_code_prepares_as_its_corpus_was():
    corpus = tl.read_corpus("sample/assembly", mask_addresses=True)
    extended = tl.extend(tl.load_tokenizer("starter/text"), corpus, new_tokens=10)
    assert extended.prepare("CALL 0x1040") == "call ADDR\n"
    with pytest.raises(tl.TokenloomError, match="is for loda"):
        tl.extend(tl.load_tokenizer("starter/loda"), corpus, new_tokens=10)


def test_only_a_byte_level_bpe_can_be_extended():
    corpus = tl.Corpus.from_texts(THIRTY_DOCUMENTS)
    with pytest.raises(tl.TokenloomError, match="not a byte-level BPE"):
        tl.extend(tl.train(corpus, vocab_size=99, algorithm="word"), corpus, new_tokens=5)


def test_every_old_id_keeps_its_meaning(qwen3, qwen3_with_greek):
    assert qwen3_with_greek.vocab_size == qwen3.vocab_size + 2000
    old = [(token.bytes, token.kind) for token in qwen3.tokens]
    assert [(token.bytes, token.kind) for token in qwen3_with_greek.tokens][: len(old)] == old
    prompt = "<|im_start|>user\n<think>Hello</think><|im_end|>"
    assert qwen3_with_greek.encode(prompt) == qwen3.encode(prompt)


def test_every_new_token_can_be_produced(qwen3, qwen3_with_greek, greek):
    """A token is produced if it occurs, or if one that is made of it does."""
    produced = set(qwen3_with_greek.encode_batch(greek.texts()).ids.tolist())
    for token, parts in reversed(list(qwen3_with_greek.merges.items())):
        if token in produced:
            produced.update(parts)
    assert produced >= set(range(qwen3.vocab_size, qwen3_with_greek.vocab_size))


def test_the_saving_is_that_on_held_out_text(qwen3, qwen3_with_greek, greek):
    texts = hold_out(greek, 0.1).held_out.texts()
    before, after = (sum(map(len, one.encode_batch(texts))) for one in (qwen3, qwen3_with_greek))
    assert qwen3_with_greek.facts.figures["held_out_saving"] == pytest.approx(1 - after / before)
    assert after < 0.5 * before


@pytest.mark.transformers
def test_the_extended_tokenizer_loads_in_transformers(qwen3, qwen3_with_greek, greek, tmp_path):
    from transformers import AutoTokenizer

    qwen3_with_greek.export(tmp_path / "out", format="huggingface")
    loaded = AutoTokenizer.from_pretrained(tmp_path / "out")
    assert len(loaded) == qwen3.vocab_size + 2000
    old = [token.stored for token in qwen3.tokens]
    assert loaded.convert_ids_to_tokens(list(range(len(old)))) == old
    text = f"<|im_start|>{greek.texts()[0]}<|im_end|>"
    assert loaded.encode(text) == qwen3_with_greek.encode(text)


@pytest.mark.parametrize("model", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_other_models_are_extended_under_their_own_boundaries(model, hub_file):
    base = tl.load_tokenizer(hub_file(model))
    texts = [*THIRTY_DOCUMENTS, "qzx  12345qzx", HARD_STRINGS["tamil"]]
    extended = tl.extend(base, tl.Corpus.from_texts(texts), new_tokens=5000, held_out=0)
    assert len(extended.encode("qzx")) == 1 < len(base.encode("qzx"))
    for text in texts:
        assert extended.decode(extended.encode(text)) == text
    digits_stand_alone = "SmolLM2" in model
    assert len(extended.encode(" 12345")) == (6 if digits_stand_alone else 1)
