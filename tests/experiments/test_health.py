import pytest
from recorded import DATA

from tokenloom import Corpus, TokenloomError, check, load_tokenizer, train
from tokenloom.experiments.health import CHECKS


def found(tokenizer, *texts):
    findings = check(tokenizer, Corpus.from_texts(texts) if texts else None)
    return {finding.check: finding for finding in findings}


def test_our_bpe_passes_everything(prose):
    findings = check(train(prose, vocab_size=320))
    assert (list(findings), findings.loses_text) == ([], False)
    assert len(findings.passed) == len(CHECKS)


def test_a_dropped_character(bpe_with):
    findings = found(bpe_with(without=b"\x04"), "warp", "a\x04b")
    assert findings["round_trip"].message.startswith("1 of 2 documents")
    assert findings["round_trip"].example == r"'a\x04b' comes back as 'ab'"
    assert findings["dropped"].example == r"'\x04' (U+0004)"
    assert "dropped" not in found(bpe_with(without=b"\x04"), "warp")


def test_unknown_words():
    words = train(Corpus.from_texts(["warp weft"] * 2), vocab_size=100, algorithm="word")
    unknown = found(words, "warp loom reed", "warp weft")["unknown"]
    assert "in 2 places" in unknown.message
    assert unknown.example == "' loom' becomes <|unk|>"


def test_normalisation_loses_text_only_if_it_meets_some(bpe_with):
    composing = bpe_with(normalizer={"type": "NFC"})
    changed = found(composing, "cafe\u0301")["normalisation"]
    assert (changed.example, changed.loses_text) == (r"'e\u0301' becomes '\xe9'", True)
    assert found(composing, "e\u0301")["round_trip"].example == r"'e\u0301' comes back as '\xe9'"
    findings = check(composing, Corpus.from_texts(["café"]))
    assert [finding.check for finding in findings] == ["normalisation"]
    assert not findings.loses_text


def test_tokens_that_no_input_produces(bpe_with):
    # "bc" always merges before "ab" can, and no chunk goes on after a line end.
    tokenizer = bpe_with(("b", "c"), ("a", "b"), ("ab", "c"), ("\n", "x"))
    assert found(tokenizer)["unreachable"].example == r"'abc' (id 261), '\nx' (id 262)"


def test_stored_padding_and_truncation():
    undertale = load_tokenizer(DATA / "expected/undertale/tokenizer.json")
    for repeats, is_cut in ((1, False), (300, True)):
        corpus = Corpus.from_texts(["ret\n" * repeats], domain="assembly")
        findings = {finding.check: finding for finding in check(undertale, corpus)}
        assert findings["truncation"].loses_text == is_cut
        assert "[PAD] up to 512" in findings["padding"].example


def test_a_tokenizer_with_a_form_is_tried_on_its_own_domain(functions):
    findings = check(train(functions, vocab_size=300, algorithm="undertale"))
    assert findings.summary == "undertale-300 loses no text on the assembly sample."


def test_sentencepiece_reads_its_space_mark_as_a_space(prose):
    tokenizer = train(prose, vocab_size=330, algorithm="sentencepiece-bpe")
    assert found(tokenizer, "a▁b c")["round_trip"].example == "'a▁b c' comes back as 'a b c'"
    assert not check(tokenizer, prose).loses_text


def test_findings_show_text_as_text(bpe_with):
    findings = check(bpe_with(name="<b>\x1b[31m", without=b"Z"), Corpus.from_texts(["<s>Z"]))
    assert "\x1b" not in str(findings)
    assert "<s>" not in findings._repr_html_()
    assert "&lt;s&gt;Z" in findings._repr_html_()


def test_a_path_in_place_of_a_corpus_is_refused(bpe_with):
    with pytest.raises(TokenloomError, match="read_corpus"):
        check(bpe_with(), "notes.txt")


def test_real_models(hub_file):
    bert = found(load_tokenizer(hub_file("google-bert/bert-base-uncased")))
    assert set(bert) == {"round_trip", "dropped", "unknown", "normalisation", "unreachable"}
    assert "[unused0]" in bert["unreachable"].example
    smol = found(load_tokenizer(hub_file("HuggingFaceTB/SmolLM2-135M-Instruct")), "a\x04b")
    assert smol["dropped"].loses_text
    assert found(load_tokenizer(hub_file("openai-community/gpt2"))) == {}
