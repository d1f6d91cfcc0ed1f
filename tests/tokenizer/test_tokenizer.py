import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from recorded import HARD_STRINGS, byte_level_bpe

from tokenloom import Corpus, TokenloomError, load_tokenizer, train
from tokenloom.tokenizer import Tokenizer
from tokenloom.tokenizer.data import Metadata
from tokenloom.tokenizer.spec import ALPHABET, to_bytes, to_stored
from tokenloom.training import ALGORITHMS

GPT2 = "openai-community/gpt2"
TEXTS = list(HARD_STRINGS.values())


def test_the_byte_alphabet_is_gpt2s(public):
    every_byte = bytes(range(256))
    assert to_bytes(to_stored(every_byte)) == every_byte
    assert set(ALPHABET) == {token.stored for token in public(GPT2).tokens[:256]}


@pytest.mark.parametrize("domain", ["text", "assembly", "loda"])
def test_bpe_returns_every_hard_string(trained, domain):
    tokenizer = trained("bpe", domain)
    assert tokenizer.decode_batch(tokenizer.encode_batch(TEXTS)) == TEXTS


@pytest.mark.parametrize("algorithm", ["unigram", "sentencepiece-bpe"])
def test_sentencepiece_loses_only_a_literal_space_mark(trained, algorithm):
    tokenizer = trained(algorithm)
    for text in [*TEXTS, "warpΩ", "<0x41>", "  if x:\n\ty  = 1 \n", "<|unk|>a<|pad|> b"]:
        assert tokenizer.decode(tokenizer.encode(text)) == text.replace("▁", " ")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("plain", [False, True])
def test_a_batch_has_the_ids_of_its_texts(trained, algorithm, plain):
    tokenizer = trained(algorithm)
    encoded = tokenizer.encode_batch(iter(TEXTS), plain=plain)
    one_by_one = [tokenizer.encode(text, plain=plain) for text in TEXTS]
    assert [ids.tolist() for ids in encoded] == one_by_one
    assert [ids.tolist() for ids in np.split(encoded.ids, encoded.offsets[1:-1])] == one_by_one
    assert len(tokenizer.encode_batch([]).ids) == 0
    assert tokenizer.decode([]) == ""


@pytest.mark.parametrize("algorithm", ["bpe", "unigram", "sentencepiece-bpe", "wordpiece", "char"])
def test_control_tokens_are_found_unless_plain_and_special_ones_always(trained, algorithm):
    tokenizer = trained(algorithm, special_tokens=("<FUNC>",))
    end, text = tokenizer.role_id("end"), "a<|endoftext|>b<FUNC>"
    (special,) = (token.id for token in tokenizer.tokens if token.kind == "special")
    assert {end, special} <= set(tokenizer.encode(text))
    for ids in tokenizer.encode(text, plain=True), tokenizer.encode_documents(pl.Series([text]))[0]:
        assert end not in ids
        assert ids[-1] == special


@pytest.mark.parametrize("algorithm", ["bpe", "unigram", "wordpiece"])
@pytest.mark.parametrize("special", ["<a b>", "「名」"])
def test_a_special_token_in_any_script_comes_back(trained, algorithm, special, tmp_path):
    tokenizer, text = trained(algorithm, special_tokens=(special,)), f"the{special} loom"
    assert tokenizer.decode(tokenizer.encode(text)) == text
    assert (special, tokenizer.encode(special)[:1]) in tokenizer.split(text).pieces
    tokenizer.export(tmp_path, format="huggingface")
    assert load_tokenizer(tmp_path).encode(text) == tokenizer.encode(text)


def test_gpt2_reads_its_control_token_in_both_ways(public):
    gpt2, text = public(GPT2), "a<|endoftext|>b"
    assert gpt2.encode(text) == [64, 50256, 65]
    assert gpt2.encode(text, plain=True) == [64, 27, 91, 437, 1659, 5239, 91, 29, 65]
    assert gpt2.split(text, plain=True).ids == gpt2.encode(text, plain=True)


def test_tokens_are_readable_and_keep_their_stored_form(public):
    gpt2 = public(GPT2)
    tokens = [gpt2.tokens[id] for id in gpt2.encode("a café\n織")]
    assert [token.text for token in tokens] == ["a", " café", "\n", r"\xe7", r"\xb9", r"\x94"]
    assert [token.stored for token in tokens[:3]] == ["a", "ĠcafÃ©", "Ċ"]
    assert [token.kind for token in tokens[:3]] == ["base", "learned", "base"]


def test_the_vocabulary_table_has_training_counts_only_if_we_trained(trained, public, documents):
    tokenizer = trained()
    table = tokenizer.vocabulary()
    assert list(table) == ["id", "text", "stored", "length", "count", "kind"]
    assert table["count"].sum() == len(
        tokenizer.encode_batch(documents["text"] * 2, plain=True).ids
    )
    assert public(GPT2).vocabulary()["count"].isna().all()


def test_very_long_runs_are_encoded(public):
    assert len(public(GPT2).encode("z" * 1_000_000)) == 500_000
    assert len(public(GPT2).encode(" " * 1_000_000 + "x")) == 1_000_000


@pytest.mark.parametrize(
    ("algorithm", "typed"), [("undertale", "MOV RAX, 1\nret"), ("triples", "mov $1, 2\nlpe")]
)
def test_a_form_is_prepared_once_and_restored(trained, algorithm, typed):
    tokenizer = trained(algorithm)
    spelled = tokenizer.prepare(typed)
    plain_form = trained("bpe", tokenizer.domain).prepare(typed)
    assert spelled != plain_form
    assert tokenizer.prepare(spelled) == spelled
    assert tokenizer.form.from_form(tokenizer.decode(tokenizer.encode(spelled))) == plain_form
    assert tokenizer.encode_documents(pl.Series([plain_form]))[0].tolist() == tokenizer.encode(
        spelled
    )


def test_a_half_typed_line_keeps_its_spelling_and_mark_in_a_form(trained):
    split = trained("triples").split("#offset 1\nlpb $0\n mov $1,\nlpe")
    lines = split.text.split("\n")
    assert [lines[number].strip() for number in split.unread] == ["mov $1,"]
    assert trained("triples").prepare(split.text) == split.text


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_a_bad_text_is_named(trained, algorithm):
    tokenizer = trained(algorithm)
    with pytest.raises(TokenloomError, match=r"Text 2 of 3 .*U\+D83D.* position 1"):
        tokenizer.encode_batch(["a", "b\ud83d", "c"])
    for call in (tokenizer.encode, tokenizer.split, tokenizer.prepare):
        with pytest.raises(TokenloomError, match="lone surrogate"):
            call("\udc80")
        with pytest.raises(TokenloomError, match="not a string"):
            call(["a", "b"])
    with pytest.raises(TokenloomError, match="list of texts"):
        tokenizer.encode_batch("one text")


@pytest.mark.parametrize("ids", [[-1], [5, 600], [10**30], np.array([70_000])])
def test_an_id_out_of_range_is_named(trained, ids):
    with pytest.raises(TokenloomError, match=f"has no id {ids[-1]}.*0 to 599"):
        trained().decode(ids)


@pytest.mark.parametrize("ids", [[1.5], [[1, 2]], "12", np.zeros((2, 2), int), 7])
def test_decode_takes_only_a_flat_list_of_ids(trained, ids):
    with pytest.raises(TokenloomError, match="flat list"):
        trained().decode(ids)


def test_an_expression_that_tokenizers_refuses_is_a_plain_error():
    tokenizer = Tokenizer.from_spec(byte_level_bpe([], [], "(unclosed"), Metadata())
    with pytest.raises(TokenloomError, match="cannot use this tokenizer"):
        tokenizer.encode("a")


def test_a_special_token_may_not_repeat_an_entry():
    with pytest.raises(TokenloomError, match='"a" cannot be a special token'):
        train(Corpus.from_texts(["warp"]), vocab_size=300, special_tokens=["a"])


@pytest.mark.parametrize("algorithm", ["bpe", "sentencepiece-bpe"])
def test_it_can_be_sent_to_another_process(trained, algorithm):
    for tokenizer in (trained(algorithm), trained(algorithm).resize(550)):
        ids = tokenizer.encode(TEXTS[5])
        copy = pickle.loads(pickle.dumps(tokenizer))
        assert (copy.encode(TEXTS[5]), copy.facts) == (ids, tokenizer.facts)


def test_threads_can_read_control_tokens_in_different_ways(trained):
    tokenizer, text, readings = trained(), "a<|mask|>b " * 200, [False, True] * 50
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda plain: tokenizer.encode(text, plain=plain), readings))
    assert found == [tokenizer.encode(text, plain=plain) for plain in readings]
