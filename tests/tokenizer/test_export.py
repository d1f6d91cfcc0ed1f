import csv
import json
from dataclasses import replace

import pytest
import sentencepiece
from recorded import (
    DATA,
    HARD_STRINGS,
    THIRTY_DOCUMENTS,
    byte_level_bpe,
    recorded,
    run_snippet,
    with_real,
)

from tokenloom import Corpus, TokenloomError, compare, extend, load_tokenizer, train
from tokenloom.experiments.metrics import METRICS
from tokenloom.tokenizer import FORMATS, Tokenizer
from tokenloom.tokenizer.data import Metadata
from tokenloom.tokenizer.export import METRIC_LABELS
from tokenloom.training import ALGORITHMS

BERT, T5 = "google-bert/bert-base-uncased", "google-t5/t5-small"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = list(HARD_STRINGS.values())
TINY = DATA / "expected/opennn/tiny"

ALSO_FITS = {
    "bpe": {"tiktoken", "gpt2"},
    "unigram": {"sentencepiece"},
    "sentencepiece-bpe": {"sentencepiece"},
    "undertale": {"undertale"},
}
PAIRS = [(algorithm, format) for algorithm in ALGORITHMS for format in FORMATS]
PROVEN = [(a, f) for a, f in PAIRS if f in {"huggingface", "vocabulary", *ALSO_FITS.get(a, ())}]
REFUSED = [pair for pair in PAIRS if pair not in PROVEN]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(("algorithm", "format"), PROVEN)
def test_an_export_is_whole_repeatable_and_loads(trained, documents, algorithm, format, tmp_path):
    tokenizer = trained(algorithm, special_tokens=("<FUNC>",))
    held_out = documents[tokenizer.domain]
    export = tokenizer.export(tmp_path / "a", format=format, verify_on=held_out)
    tokenizer.save(tmp_path / "saved")
    load_tokenizer(tmp_path / "saved").export(tmp_path / "b", format=format, verify_on=held_out)
    files = contents(export.folder)
    assert files == contents(tmp_path / "b")
    assert sorted(files) == list(export.files)
    assert files["README.md"].decode() == export.card
    assert export.verified in export.card
    assert not any(tmp_path.name.encode() in data for data in files.values())

    snippet = run_snippet(export)
    if format == "vocabulary":
        assert len(snippet["ids"]) == len(snippet["text"].split())
        return
    ids = tokenizer.encode(snippet["text"])
    assert snippet["ids"] == (ids + [0] * (512 - len(ids)) if format == "undertale" else ids)
    loaded = load_tokenizer(export.folder)
    assert loaded.facts == tokenizer.facts
    texts = [tokenizer.prepare(text) for text in held_out] + ["a<FUNC>b<|pad|>"]
    assert [loaded.encode(text) for text in texts] == [tokenizer.encode(text) for text in texts]


@pytest.mark.parametrize(("algorithm", "format"), REFUSED)
def test_a_refusal_gives_the_reason_and_the_formats_that_fit(trained, algorithm, format, tmp_path):
    tokenizer = trained(algorithm, special_tokens=("<FUNC>",))
    with pytest.raises(TokenloomError) as refusal:
        tokenizer.export(tmp_path / "out", format=format)
    assert FORMATS[format].refusal(tokenizer) in str(refusal.value)
    assert str(refusal.value).endswith(", ".join(f for a, f in PROVEN if a == algorithm) + ".")
    assert not any(tmp_path.iterdir())


@pytest.mark.transformers
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_transformers_loads_and_pads(trained, documents, algorithm, tmp_path):
    tokenizer = trained(algorithm, special_tokens=("<FUNC>",))
    snippet = run_snippet(tokenizer.export(tmp_path, format="huggingface"), 0)
    assert snippet["ids"] == tokenizer.encode(snippet["text"])
    loaded = snippet["tokenizer"]
    assert len(loaded) == tokenizer.vocab_size
    roles = [tokenizer.role_id(role) for role in ("pad", "end", "mask")]
    assert [loaded.pad_token_id, loaded.eos_token_id, loaded.mask_token_id] == roles
    texts = [tokenizer.prepare(text) for text in documents[tokenizer.domain][:9]] + ["a<FUNC>"]
    batch = loaded(texts, padding=True)
    for text, row, mask in zip(texts, batch["input_ids"], batch["attention_mask"], strict=True):
        ids = tokenizer.encode(text)
        assert (row, sum(mask)) == (ids + roles[:1] * (len(row) - len(ids)), len(ids))
        assert loaded.decode(ids) == tokenizer.decode(ids)


@pytest.mark.parametrize("algorithm", ["unigram", "sentencepiece-bpe"])
def test_converted_sentencepiece_keeps_layout_and_lists_its_differences(
    trained, algorithm, tmp_path
):
    export = trained(algorithm).export(tmp_path, format="huggingface", verify_on=TEXTS)
    assert "<0x41>" in export.card
    assert ("score the same" in export.card) == (algorithm == "unigram")
    loaded, text = load_tokenizer(tmp_path), "  if x:\n\ty  = Ω \n"
    assert loaded.decode(loaded.encode(text)) == text


def test_the_sentencepiece_export_has_its_roles_and_names_its_limit(trained, tmp_path):
    tokenizer = trained("unigram", "loda")
    assert "U+2581" in tokenizer.export(tmp_path, format="sentencepiece").card
    library = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "tokenizer.model"))
    assert (library.pad_id(), library.eos_id()) == (
        tokenizer.role_id("pad"),
        tokenizer.role_id("end"),
    )
    assert (tmp_path / "tokenizer.vocab").read_bytes().count(b"\n") == tokenizer.vocab_size


def test_mindspore_and_torchtext_take_the_sentencepiece_export(trained, tmp_path):
    from tokenloom.compat import mindspore, torchtext

    tokenizer, path = trained("unigram"), str(tmp_path / "tokenizer.model")
    tokenizer.export(tmp_path, format="sentencepiece")
    expected = [tokenizer.encode(text) for text in THIRTY_DOCUMENTS]
    numericalize = torchtext.sentencepiece_numericalizer(torchtext.load_sp_model(path))
    assert list(numericalize(THIRTY_DOCUMENTS)) == expected
    to_ids = mindspore.SentencePieceTokenizer(path, mindspore.SPieceTokenizerOutType.INT)
    assert [to_ids(text).tolist() for text in THIRTY_DOCUMENTS] == expected


@pytest.mark.parametrize("format", ["huggingface", "tiktoken", "gpt2"])
def test_tokens_that_hold_spaces_and_line_ends_survive(trained, documents, format, tmp_path):
    tokenizer = trained("bpe", "loda")
    assert any(b" " in token.bytes and b"\n" in token.bytes for token in tokenizer.tokens)
    snippet = run_snippet(tokenizer.export(tmp_path, format=format, verify_on=documents["loda"]))
    assert snippet["ids"] == tokenizer.encode(snippet["text"])


@pytest.mark.parametrize("boundaries", ["qwen", "gpt2"])
def test_our_opennn_module_gives_each_id_plus_one(trained, boundaries, tmp_path):
    tokenizer = trained(boundaries=boundaries)
    opennn = run_snippet(tokenizer.export(tmp_path, format="opennn", verify_on=TEXTS))["tokenizer"]
    loaded = load_tokenizer(tmp_path)
    for text in [*THIRTY_DOCUMENTS, "a<|endoftext|>## 12"]:
        assert opennn.encode(text) == loaded.encode(text) == [i + 1 for i in tokenizer.encode(text)]
    assert loaded.facts.token_counts == (0, *tokenizer.facts.token_counts)


def test_the_opennn_export_is_the_folder_that_opennn_was_recorded_with(tmp_path):
    load_tokenizer(TINY / "tokenizer.json").export(tmp_path / "first", format="opennn")
    load_tokenizer(tmp_path / "first").export(tmp_path / "again", format="opennn")
    for files in contents(tmp_path / "first"), contents(tmp_path / "again"):
        assert json.loads(files["vocab.json"]) == recorded("expected/opennn/tiny/vocab.json")
        for name in ("merges.txt", "qwen3_special.tsv"):
            assert files[name] == (TINY / name).read_bytes()


def test_qwen3_fits_opennn_but_not_the_formats_with_no_normalizer(qwen3, tmp_path):
    assert "NFC" in FORMATS["tiktoken"].refusal(qwen3)
    small = qwen3.resize(3000)
    assert "skips merges that start with `#`" in small.export(tmp_path, format="opennn").card


def test_the_undertale_export_meets_the_drop_in_rules(trained, tmp_path):
    tokenizer = trained("undertale")
    library = run_snippet(tokenizer.export(tmp_path, format="undertale"))["tokenizer"]
    assert sorted(library.get_vocab().values()) == list(range(library.get_vocab_size()))
    assert [library.token_to_id(token) for token in ("[PAD]", "[MASK]", "[NEXT]")] == [0, 4, 5]
    short, long = library.encode("xor rax [MASK] [NEXT] ret"), library.encode("ret " * 600)
    assert (len(short.ids), sum(short.attention_mask), len(long.ids)) == (512, 5, 512)
    decoded = library.decode(short.ids, skip_special_tokens=False)
    assert decoded.replace("[PAD]", "").strip() == "xor rax [MASK] [NEXT] ret"


def test_no_cell_of_the_vocabulary_is_a_formula(trained, tmp_path):
    trained().export(tmp_path, format="vocabulary")
    with (tmp_path / "vocabulary.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert "'=" in cells
    assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in cells)
    with pytest.raises(TokenloomError, match="cannot encode"):
        load_tokenizer(tmp_path)


def test_a_corpus_can_be_verified_on(trained, tmp_path):
    corpus = Corpus.from_texts(THIRTY_DOCUMENTS)
    assert "30 documents" in trained().export(tmp_path, format="gpt2", verify_on=corpus).verified


def test_a_very_long_word_fits_the_vocabulary_table(tmp_path):
    word = "x" * 200_000
    tokenizer = train(Corpus.from_texts([word] * 2), vocab_size=10, algorithm="word")
    tokenizer.export(tmp_path, format="vocabulary")
    assert word.encode() in (tmp_path / "vocabulary.csv").read_bytes()


def test_zerfoo_gets_the_ids_of_words_in_running_text(trained, tmp_path):
    tokenizer = trained("word")
    words = run_snippet(tokenizer.export(tmp_path, format="vocabulary"))["words"]
    assert [words["the"], words["and"]] == tokenizer.encode(" the and")


@pytest.mark.parametrize("source", [(BERT,), (T5,), (SMOL,)], ids=str)
def test_public_models_export_for_hugging_face(public, source, tmp_path):
    public(*source).export(tmp_path, format="huggingface", verify_on=TEXTS)
    assert load_tokenizer(tmp_path).encode(TEXTS[9]) == public(*source).encode(TEXTS[9])


def test_a_token_that_tiktoken_would_find_and_merges_do_not_refuses_the_export(tmp_path):
    a, b, c = b"abc"
    spec = byte_level_bpe([], [(b, c), (a, b), (257, c)], r"\s+|\S+")
    with pytest.raises(TokenloomError, match=r"'abc', the files give ids \[258\]"):
        Tokenizer.from_spec(spec, Metadata()).export(tmp_path / "out", format="tiktoken")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(("algorithm", "format"), [p for p in PROVEN if p[0] in ALSO_FITS])
def test_files_that_give_other_ids_are_refused(trained, algorithm, format, tmp_path, monkeypatch):
    tokenizer, real = trained(algorithm), FORMATS[format]
    other = trained(algorithm, vocab_size=tokenizer.vocab_size - 5)
    monkeypatch.setitem(FORMATS, format, replace(real, files=lambda _: real.files(other)))
    with pytest.raises(TokenloomError, match=r"the files give ids|does not read back"):
        tokenizer.export(tmp_path, format=format)


def test_a_panic_in_tiktoken_is_a_plain_refusal(trained, tmp_path):
    with pytest.raises(TokenloomError, match="tiktoken fails"):
        trained(boundaries="gpt2").export(
            tmp_path, format="tiktoken", verify_on=[" " * 10**6 + "x"]
        )


def test_the_users_text_stays_text_on_the_card(trained, tmp_path):
    image = "![x](y)"
    tokenizer = trained().with_facts(name=f"`a`\n{image}", metrics={image: 1.5}, notes=(image,))
    card = tokenizer.export(tmp_path, format="huggingface").card
    assert card.startswith("# `` `a`\\n![x](y) ``\n")
    assert (card.count(image), card.count(r"!\[x\](y)")) == (1, 2)


def test_the_card_gives_figures_in_words(documents, tmp_path):
    corpus = Corpus.from_texts(documents["loda"], domain="loda")
    tokenizer = compare(corpus, vocab_sizes=[300]).recommended
    figures = {**tokenizer.facts.metrics, "unknown_rate": 0.00001}
    card = tokenizer.with_facts(metrics=figures).export(tmp_path, format="huggingface").card
    assert "- documents that decode to exactly themselves: 100.0%\n" in card
    assert "- tokens that are the unknown token: \\<0.1%\n" in card
    assert f"- tokens per operation: {figures['tokens_per_unit']:.2f}\n" in card


def test_the_card_knows_every_metric_that_a_tokenizer_can_carry(extended):
    lasting = {name: metric.format for name, metric in METRICS.items() if metric.exported}
    assert METRIC_LABELS.keys() == lasting.keys() | extended[1].facts.metrics.keys()
    assert {name: METRIC_LABELS[name][1] for name in lasting} == lasting


@pytest.fixture(scope="module", params=with_real(["small Qwen"], [SMOL]))
def extended(request, small_qwen):
    source = load_tokenizer(SMOL if request.param == SMOL else small_qwen)
    corpus = Corpus.from_texts([f"ο αργαλειός υφαίνει {n}" for n in range(60)])
    return source, extend(source, corpus, new_tokens=10)


@pytest.mark.parametrize("earlier", ["huggingface", "gpt2", "vocabulary"])
def test_overwriting_leaves_no_file_of_the_earlier_export(extended, trained, earlier, tmp_path):
    (extended[1] if earlier == "huggingface" else trained()).export(tmp_path, format=earlier)
    (tmp_path / "notes.txt").write_text("mine", encoding="utf-8")
    export = trained("unigram").export(tmp_path, format="sentencepiece", overwrite=True)
    assert contents(tmp_path).keys() == {*export.files, "notes.txt"}


def test_a_refused_export_leaves_the_earlier_one_whole(trained, tmp_path):
    a, b, c = b"abc"
    spec = byte_level_bpe([], [(b, c), (a, b), (257, c)], r"\s+|\S+")
    before = contents(trained().export(tmp_path, format="huggingface").folder)
    with pytest.raises(TokenloomError, match="the files give ids"):
        Tokenizer.from_spec(spec, Metadata()).export(tmp_path, format="tiktoken", overwrite=True)
    assert contents(tmp_path) == before


def test_an_export_never_removes_a_saved_tokenizer(trained, tmp_path):
    trained().save(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(TokenloomError, match=r"saved tokenizer, whose tokenizer\.json"):
        trained().export(tmp_path, format="vocabulary", overwrite=True)
    assert contents(tmp_path) == before


def test_an_extended_tokenizer_carries_its_config_and_explains_its_new_tokens(extended, tmp_path):
    source, tokenizer = extended
    tokenizer.save(tmp_path / "saved")
    load_tokenizer(tmp_path / "saved").export(tmp_path / "export", format="huggingface")
    for files in contents(tmp_path / "saved"), contents(tmp_path / "export"):
        settings = (json.loads(each["tokenizer_config.json"]) for each in (files, source.config))
        assert len({each["chat_template"] for each in settings}) == 1
        new_tokens = json.loads(files["new_tokens.json"])
        assert list(map(int, new_tokens)) == list(range(source.vocab_size, source.vocab_size + 10))
        for id, old_ids in new_tokens.items():
            old_bytes = b"".join(source.tokens[old].bytes for old in old_ids)
            assert old_bytes == tokenizer.tokens[int(id)].bytes


@pytest.mark.transformers
def test_an_extended_tokenizer_chats_in_transformers(extended, tmp_path):
    source, tokenizer = extended
    loaded = run_snippet(tokenizer.export(tmp_path, format="huggingface"), 0)["tokenizer"]
    chat = loaded.apply_chat_template([{"role": "user", "content": "ο αργαλειός"}], tokenize=False)
    assert "<|im_start|>user" in chat
    assert loaded.encode(chat) == tokenizer.encode(chat)
    assert len(loaded.encode(chat)) < len(source.encode(chat))
