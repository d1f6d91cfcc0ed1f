"""Other people's tokenizers, loaded with all that their folders say and exported faithfully."""

import json
import shutil
from base64 import b64encode

import polars as pl
import pytest
import regex
import tiktoken
from hypothesis import given
from hypothesis import strategies as st
from recorded import DATA, HARD_STRINGS, THIRTY_DOCUMENTS, recorded, run_snippet

import tokenloom as tl
from tokenloom.tokenizer.boundaries import find_boundaries
from tokenloom.tokenizer.config import CLASSES

CASES = DATA / "cases/tokenizers"
TEXTS = [*HARD_STRINGS.values(), *THIRTY_DOCUMENTS]
GPT2, ROBERTA, XLM = (
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
)
BERT, MPNET = "google-bert/bert-base-uncased", "sentence-transformers/all-mpnet-base-v2"
T5, WHISPER = "google-t5/t5-small", "openai/whisper-tiny"
MODELS = [GPT2, ROBERTA, XLM, BERT, MPNET, "facebook/bart-large-cnn", T5, "google/flan-t5-small"]
MODELS += [WHISPER, "HuggingFaceTB/SmolLM2-135M-Instruct", "Qwen3"]


def write_json(path, value):
    path.write_text(json.dumps(value), encoding="utf-8")


def auto(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


def ids_of(tokenizer, texts):
    return [ids.tolist() for ids in tokenizer.encode_batch(texts)]


@pytest.fixture
def cases(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(CASES, tmp_path / "cases"))
    return tmp_path / "cases"


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(
            case, id=case["fault"][:40], marks=[pytest.mark.transformers] * ("then" in case)
        )
        for case in recorded("cases/tokenizers/expected.json")
    ],
)
def test_a_known_fault(cases, case):
    result = eval(case["call"], {"tl": tl})
    assert (eval(case["then"], {"t": auto("out")}) if "then" in case else result) == case[
        "expected"
    ]


# Loading


def test_a_token_from_added_tokens_json_keeps_its_id(cases):
    tokenizer = tl.load_tokenizer("./added-tokens-file")
    extended = tl.extend(tokenizer, tl.Corpus.from_texts(["zzyzx"] * 2), new_tokens=2, held_out=0)
    assert tokenizer.encode("<think>") == extended.encode("<think>") == [300]
    assert extended.vocab_size == 303


def test_a_gap_before_a_listed_token_stays_and_a_clash_is_refused(cases):
    write_json(cases / "added-tokens-file/added_tokens.json", {"<far>": 400})
    assert tl.load_tokenizer("./added-tokens-file").encode("<far>") == [400]
    write_json(cases / "added-tokens-file/added_tokens.json", {"<far>": 7})
    with pytest.raises(tl.TokenloomError, match="id 7, which another token has"):
        tl.load_tokenizer("./added-tokens-file")


def test_named_templates_are_saved_and_go_with_their_tokenizer(cases):
    tl.load_tokenizer("./named-chat-templates").save("saved")
    assert "additional_chat_templates/tool_use.jinja" in tl.load_tokenizer("./saved").config
    tl.load_tokenizer("starter/loda").save("saved", overwrite=True)
    assert not list((cases / "saved").rglob("*.jinja"))


def test_pieces_that_tie_in_score_export_with_the_same_ids(cases):
    tokenizer = tl.load_tokenizer("tied-spaces.model")
    texts = [f"a{' ' * count}a" for count in range(40)]
    tokenizer.export("out", format="huggingface", verify_on=texts)
    assert ids_of(tl.load_tokenizer("./out"), texts) == ids_of(tokenizer, texts)


def test_files_are_known_by_their_content(tmp_path):
    shutil.copyfile(CASES / "tied-spaces.model", tmp_path / "tokenizer.model.v7")
    for source in (tmp_path, tmp_path / "tokenizer.model.v7"):
        assert tl.load_tokenizer(source).facts.algorithm == "sentencepiece-bpe"
    ranks = [b"%b %d\n" % (b64encode(bytes([(n + 192) % 256])), n) for n in range(256)]
    (tmp_path / "tokenizer.model").write_bytes(b"".join(ranks))
    assert tl.load_tokenizer(tmp_path / "tokenizer.model", boundaries="o200k").encode("a") == [161]


def test_plain_text_never_gives_a_control_id_of_a_unigram_model(public):
    text = "warp </s> weft <extra_id_0> <pad>"
    assert public(T5).encode(text, plain=True) == public(T5, "spiece.model").encode(text)


def test_bare_ranks_are_extended_only_once_their_special_tokens_are_known(cases):
    def extended(source):
        loaded = tl.load_tokenizer(source, boundaries="gpt2")
        return tl.extend(loaded, tl.Corpus.from_texts(["rax"] * 2), new_tokens=2, held_out=0)

    bare = tl.load_tokenizer("possessive-digits.tiktoken", boundaries="gpt2")
    bare.save("saved")
    for source in ("possessive-digits.tiktoken", "./saved"):
        with pytest.raises(tl.TokenloomError, match=r"special tokens.*encoding\.json"):
            extended(source)
    write_json(cases / "encoding.json", {"special_tokens": {"<|begin|>": bare.vocab_size}})
    ids = extended("possessive-digits.tiktoken").encode("<|begin|>rax")
    assert ids == [bare.vocab_size, bare.vocab_size + 2]


@pytest.mark.parametrize("format", ["gpt2", "opennn"])
@pytest.mark.parametrize("lost", [2, 500])
def test_cut_off_merges_are_refused(trained, format, lost, tmp_path):
    trained(boundaries="gpt2").export(tmp_path, format=format)
    merges = tmp_path / "merges.txt"
    merges.write_bytes(merges.read_bytes()[:-lost])
    with pytest.raises(tl.TokenloomError, match=r"cut off|cannot use|UTF-8"):
        tl.load_tokenizer(tmp_path)


POSSESSIVE = r"\p{N}{1,3}+|(?:[a-c]b){2}+|[]{x]{2}+|\s++$|\{2}+|\p{L}+|[\s\S]"


@given(text=st.text("12ab]{x}\n ", max_size=20))
def test_a_rewritten_possessive_count_means_the_same(text):
    rewritten = find_boundaries(POSSESSIVE).pattern
    assert regex.findall(rewritten, text) == regex.findall(POSSESSIVE, text)
    assert find_boundaries(rewritten).pattern == rewritten


def test_training_with_a_possessive_count_gives_tiktokens_ids():
    pattern, texts = r"\p{N}{1,3}+|\P{N}+", [str(7**power) for power in range(200)]
    tokenizer = tl.train(tl.Corpus.from_texts(texts), vocab_size=500, boundaries=pattern)
    ranks = {token.bytes: token.id for token in tokenizer.tokens if token.kind != "control"}
    theirs = tiktoken.Encoding("own", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    assert ids_of(tokenizer, texts) == theirs.encode_batch(texts)


def test_a_class_that_may_renumber_its_pieces_is_refused(tmp_path):
    shutil.copyfile(CASES / "tied-spaces.model", tmp_path / "spiece.model")
    write_json(tmp_path / "tokenizer_config.json", {"tokenizer_class": "PegasusTokenizer"})
    with pytest.raises(tl.TokenloomError, match=r"PegasusTokenizer.*name the \.model file"):
        tl.load_tokenizer(tmp_path)
    assert tl.load_tokenizer(tmp_path / "spiece.model").backend.sentencepiece


# Against transformers


@pytest.mark.transformers
@pytest.mark.parametrize("name", CLASSES)
def test_a_class_has_the_defaults_that_transformers_gives_it(name):
    import transformers

    theirs, ours = getattr(transformers, f"{name}Tokenizer")(), CLASSES[name].defaults
    for role, token in CLASSES[name].roles.items():
        assert getattr(theirs, f"{role}_token") == token
    inputs = ours.get("model_input_names", ["input_ids", "attention_mask"])
    assert set(inputs) == set(theirs.model_input_names)
    assert ours.get("padding_side", "right") == theirs.padding_side


def require_same_model_inputs(exported, source):
    assert exported.special_tokens_map == source.special_tokens_map
    assert set(exported.all_special_ids) == set(source.all_special_ids)
    assert (len(exported), exported.padding_side) == (len(source), source.padding_side)
    assert exported.model_max_length == source.model_max_length
    assert exported.chat_template == source.chat_template
    for texts in (["The warp"], ["The warp", "and the weft"]):
        options = {"return_special_tokens_mask": True}
        assert exported(*texts, **options).data == source(*texts, **options).data


@pytest.mark.transformers
@pytest.mark.parametrize("name", MODELS)
def test_an_export_has_our_ids_and_its_sources_roles(name, test_data, small_qwen, tmp_path):
    if name == "Qwen3":
        name = shutil.copytree(small_qwen, tmp_path / "qwen3")
        write_json(name / "tokenizer.json", tl.load_tokenizer(test_data / "models/qwen3").spec)
    tokenizer = tl.load_tokenizer(name)
    export = tokenizer.export(tmp_path / "out", format="huggingface")
    assert "in transformers" in export.verified
    assert b"/home/" not in (export.folder / "tokenizer_config.json").read_bytes()
    sections = pl.read_parquet(test_data / "corpora/text/parallel.parquet")["text"]
    texts = [*TEXTS, *sections.str.head(600)]
    for loaded in (run_snippet(export, 0)["tokenizer"], auto(export.folder)):
        assert loaded(texts, add_special_tokens=False)["input_ids"] == ids_of(tokenizer, texts)
        require_same_model_inputs(loaded, auto(name))


@pytest.mark.transformers
@pytest.mark.parametrize(
    ("name", "files", "settings"),
    [
        (ROBERTA, "vocab.json merges.txt", {"add_prefix_space": True}),
        (
            ROBERTA,
            "vocab.json merges.txt",
            {"mask_token": {"__type": "AddedToken", "content": "<mask>", "lstrip": True}},
        ),
        (WHISPER, "vocab.json merges.txt added_tokens.json", None),
        (BERT, "vocab.txt", None),
        (MPNET, "vocab.txt special_tokens_map.json", None),
        (T5, "spiece.model", None),
        (XLM, "sentencepiece.bpe.model", None),
    ],
)
def test_a_folder_with_no_tokenizer_json_follows_its_config(
    hub_file, name, files, settings, tmp_path
):
    source = tmp_path / "source"
    source.mkdir()
    for file in (*files.split(), "config.json", "tokenizer_config.json"):
        shutil.copyfile(hub_file(name, file), source / file)
    if settings:
        write_json(source / "tokenizer_config.json", settings)
    tokenizer, theirs = tl.load_tokenizer(source), auto(source)
    texts = [*THIRTY_DOCUMENTS, "a <mask> b </s> c <extra_id_7> <|en|>\n [MASK]  d"]
    assert ids_of(tokenizer, texts) == theirs(texts, add_special_tokens=False)["input_ids"]
    if name != WHISPER:
        tokenizer.export(tmp_path / "out", format="huggingface")
        require_same_model_inputs(auto(tmp_path / "out"), theirs)


@pytest.mark.transformers
@pytest.mark.parametrize(
    "settings", [{}, {"legacy": True, "add_eos_token": True}, {"add_prefix_space": False}]
)
def test_a_folder_like_mistrals(settings, tmp_path):
    import sentencepiece

    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(THIRTY_DOCUMENTS),
        model_prefix=tmp_path / "tokenizer",
        model_type="bpe",
        vocab_size=600,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    common = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True, "chat_template": "[INST]"}
    write_json(tmp_path / "tokenizer_config.json", common | settings)
    tokenizer, theirs = tl.load_tokenizer(tmp_path), auto(tmp_path)
    texts = [*THIRTY_DOCUMENTS, "<s>the warp</s>and </s> weft"]
    assert ids_of(tokenizer, texts) == theirs(texts, add_special_tokens=False)["input_ids"]
    tokenizer.export(tmp_path / "out", format="huggingface")
    require_same_model_inputs(auto(tmp_path / "out"), theirs)


@pytest.mark.transformers
@pytest.mark.parametrize("model_type", ["qwen2", "qwen3_5"])
def test_the_cards_snippet_is_right_beside_any_models_config(trained, model_type, tmp_path):
    tokenizer = trained("bpe", "loda")
    export = tokenizer.export(tmp_path, format="huggingface")
    write_json(tmp_path / "config.json", {"model_type": model_type})
    snippet = run_snippet(export, 0)
    assert (
        snippet["ids"]
        == tokenizer.encode(snippet["text"])
        != auto(tmp_path).encode(snippet["text"])
    )


@pytest.mark.transformers
def test_an_export_that_only_transformers_reads_otherwise_is_refused(cases, monkeypatch):
    as_named = {"tokenizer_class": "PreTrainedTokenizerFast", "mask_token": "a"}
    monkeypatch.setattr("tokenloom.tokenizer.formats.huggingface._settings", lambda _: as_named)
    with pytest.raises(tl.TokenloomError, match="the files give ids"):
        tl.load_tokenizer("starter/loda").export("out", format="huggingface")
