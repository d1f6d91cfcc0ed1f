"""Splits, shuffling, special tokens, conversations, and the formats of other training code."""

import pickle
import random
import shutil
import struct
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import tokenloom as tl
from tokenloom import Corpus, TokenloomError, encode_corpus
from tokenloom.corpus import corpus as corpus_module
from tokenloom.corpus import reorder
from tokenloom.progress import reported_to

FORMATS = ["parquet", "flat", "nanogpt", "megatron"]
SPLITS = ("train", "validation")
READY = {"validation": 0.2, "shuffle": True}


def words(count, seed=0, length=12):
    chance = random.Random(seed)
    return [" ".join(f"{chance.getrandbits(24):x}" for _ in range(length)) for _ in range(count)]


def column(folder, name="input_ids"):
    return [row.tolist() for row in pd.read_parquet(folder)[name]]


def texts_in(tokenizer, folder):
    return list(map(tokenizer.decode, column(folder)))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    """Makes a few kilobytes take many shards, and a shuffle several runs."""
    monkeypatch.setattr(corpus_module, "SHARD_BYTES", 3000)
    monkeypatch.setattr(reorder, "SHARD_BYTES", 8000)
    monkeypatch.setattr(reorder, "RUN_BYTES", 5000)


@pytest.fixture
def bpe(trained):
    return trained("text")


@pytest.fixture(scope="module")
def chatty(sample):
    return tl.train(sample("text"), vocab_size=400, chat="chatml")


@pytest.fixture(scope="module")
def talk():
    """Conversations and plain documents, in turn."""
    rows = []
    for number, text in enumerate(words(30)):
        turns = [("user", f"<|im_end|> {text[::-1]}"), ("assistant", text)]
        messages = [{"role": role, "content": content} for role, content in turns]
        rows.append({"messages": messages if number % 3 else text})
    return tl.read_corpus(rows)


@pytest.mark.parametrize("shuffle", [False, True])
def test_validation_keeps_near_copies_together_and_loses_nothing(bpe, tmp_path, shuffle):
    pages = words(100, length=80)
    texts = [f"{page} {footer}" for footer in ("one", "two", "two") for page in pages]
    dataset = encode_corpus(
        bpe, Corpus.from_texts(texts), tmp_path, validation=0.2, shuffle=shuffle
    )
    train, validation = (texts_in(bpe, tmp_path / split) for split in SPLITS)
    assert Counter(train + validation) == Counter(texts)
    assert {text[:50] for text in train}.isdisjoint(text[:50] for text in validation)
    assert [dataset.splits[split].documents for split in SPLITS] == [240, 60]
    assert (train == [text for text in texts if text in train]) != shuffle
    assert "(240 train, 60 validation)" in str(dataset)


def test_much_copied_documents_are_no_likelier_to_be_set_aside(bpe, tmp_path):
    copied = words(20, 1)
    encode_corpus(
        bpe,
        Corpus.from_texts(words(600) + [f"{text * 4} {n}" for text in copied for n in range(10)]),
        tmp_path,
        validation=0.1,
    )
    assert sum(len(text) > 200 for text in texts_in(bpe, tmp_path / "validation")) <= 40


def test_a_function_at_another_address_stays_on_its_side_in_a_mix(bpe, tmp_path):
    chance, mnemonics = random.Random(0), ["call", "je", "jne", "jg", "jl", "ja", "jb", "js"]
    outlines = [chance.choices(mnemonics, k=20) for _ in range(40)] * 2
    texts = ["\n".join(f"{m} {chance.getrandbits(24)}" for m in one) for one in outlines]
    code = Corpus.from_texts(texts, domain="assembly", names=[*range(40)] * 2)
    mixed = tl.mix({"code": code, "prose": Corpus.from_texts(words(100))})
    encode_corpus(bpe, mixed, tmp_path, validation=0.25)
    train, validation = (pd.read_parquet(tmp_path / split) for split in SPLITS)
    assert set(train["name"]).isdisjoint(validation["name"])
    assert validation["group"].value_counts().to_dict() == {"prose": 25, "code": 20}


def test_translations_stay_on_one_side(bpe, tmp_path):
    texts = [words(1, f"{language}{n}", 5 + n)[0] for language in "ab" for n in range(40)]
    corpus = Corpus.from_texts(texts, groups=["en"] * 40 + ["de"] * 40, names=[*range(40)] * 2)
    encode_corpus(bpe, corpus, tmp_path, validation=0.2)
    assert set(pd.read_parquet(tmp_path / "validation")["name"].value_counts()) == {2}


def test_a_shuffle_is_thorough_and_follows_only_the_seed(bpe, tmp_path):
    texts = words(300) + ["a copy"] * 20

    def order(name, texts, **options):
        encode_corpus(bpe, Corpus.from_texts(texts), tmp_path / name, shuffle=True, **options)
        return texts_in(bpe, tmp_path / name)

    first = order("a", texts)
    assert sorted(first) == sorted(texts)
    assert order("b", texts[::-1]) == first != order("c", texts, seed=1)
    assert abs(np.corrcoef(range(300), [first.index(text) for text in texts[:300]])[0, 1]) < 0.15
    assert np.ptp([n for n, text in enumerate(first) if text == "a copy"]) > 160
    names = pd.read_parquet(tmp_path / "a")["name"]
    assert [texts[int(name.split()[1]) - 1] for name in names] == first


@pytest.mark.parametrize("ends", [None, ([0], [1])], ids=["end", "start and end"])
@pytest.mark.parametrize("options", [{}, {"max_length": 9}, {"max_length": 9, "truncate": True}])
def test_special_tokens_go_once_round_each_document(bpe, tmp_path, monkeypatch, ends, options):
    if ends:
        monkeypatch.setattr(type(bpe), "document_ends", ends)
    before, after = ends or ([], [bpe.role_id("end")])
    texts = [*words(2), "", "", "warp"]
    kept = 9 - len(before) - len(after) if "truncate" in options else None
    documents = [[*before, *bpe.encode(text)[:kept], *after] for text in texts]
    for format in ("parquet", "flat"):
        keywords = options | {"format": format, "add_special_tokens": True}
        encode_corpus(bpe, Corpus.from_texts(texts), tmp_path / format, **keywords)
    table, joined = pd.read_parquet(tmp_path / "parquet"), []
    for window, ids in zip(table["window"], table["input_ids"], strict=True):
        assert len(ids) <= options.get("max_length", 1000)
        joined.append((joined.pop() if window else []) + ids.tolist())
    assert joined == documents
    assert np.load(tmp_path / "flat/tokens.npy").tolist() == [i for ids in documents for i in ids]


def expected_labels(tokenizer, corpus, after_text, after_chat=()):
    """Each document's ids, and its labels."""
    for text, messages in zip(corpus.texts(), corpus.messages(), strict=True):
        if messages:
            ids, mask = tokenizer.encode_chat(messages)
            labels = [id if trained else -100 for id, trained in zip(ids, mask, strict=True)]
            yield [*ids, *after_chat], labels + [-100] * len(after_chat)
        else:
            yield ([*tokenizer.encode(text), *after_text],) * 2


def test_conversations_are_labelled_by_their_mask(chatty, talk, tmp_path):
    dataset = encode_corpus(chatty, talk, tmp_path, add_special_tokens=True, shuffle=True)
    rows = zip(column(tmp_path), column(tmp_path, "labels"), strict=True)
    assert sorted(rows) == sorted(expected_labels(chatty, talk, chatty.document_ends[1]))
    assert dataset.conversations == talk.conversations == 20
    end_of_turn = chatty.encode("<|im_end|>")[0]
    assert {ids.count(end_of_turn) for ids in column(tmp_path)} == {0, 2}


@pytest.mark.parametrize("truncate", [False, True])
def test_labels_follow_windows_and_padding(chatty, talk, tmp_path, truncate):
    dataset = encode_corpus(chatty, talk, tmp_path, max_length=32, pad=True, truncate=truncate)
    labels, real = (np.array(column(tmp_path, name)) for name in ("labels", "attention_mask"))
    expected = (own[: 32 if truncate else None] for _, own in expected_labels(chatty, talk, ()))
    assert labels[real == 1].tolist() == [label for own in expected for label in own]
    assert set(labels[real == 0]) <= {-100}
    assert dataset.untrained_rows == (labels == -100).all(axis=1).sum() > 0


@pytest.mark.parametrize("format", FORMATS[1:])
def test_an_array_has_its_mask_beside_it(chatty, talk, tmp_path, format):
    dataset = encode_corpus(chatty, talk, tmp_path, format=format)
    end = [chatty.role_id("end")]
    labels = [label for _, own in expected_labels(chatty, talk, end, end) for label in own]
    (mask,) = tmp_path.glob("*mask.npy")
    assert np.load(mask).tolist() == [label != -100 for label in labels]
    assert any("reads no mask" in note for note in dataset.notes) == (format != "flat")
    assert encode_corpus(chatty, talk, tmp_path, format=format).reused_shards == dataset.shards


def test_other_roles_make_a_shard_stale(chatty, tmp_path):
    for role in ("user", "assistant"):
        turns = [{"role": "user", "content": "Warp?"}, {"role": role, "content": "Weft."}]
        corpus = tl.read_corpus([{"messages": turns}])
        assert encode_corpus(chatty, corpus, tmp_path, overwrite=True).reused_shards == 0


def test_conversations_that_cannot_be_encoded_are_refused(bpe, chatty, talk, tmp_path):
    with pytest.raises(TokenloomError, match="no chat template"):
        encode_corpus(bpe, talk, tmp_path)
    good = [{"role": "user", "content": "Warp?"}]
    corpus = tl.read_corpus([{"messages": good}, {"messages": [*good, {"content": "Weft."}]}])
    with pytest.raises(TokenloomError, match="document 2 cannot be encoded"):
        encode_corpus(chatty, corpus, tmp_path)
    assert not contents(tmp_path)


def test_nanogpt_gets_bare_16_bit_ids(trained, sample, tmp_path):
    tokenizer, corpus = trained("loda", "char"), sample("loda")
    encode_corpus(tokenizer, corpus, tmp_path / "rows", add_special_tokens=True, **READY)
    encode_corpus(tokenizer, corpus, tmp_path / "bare", format="nanogpt", **READY)
    for split, name in zip(SPLITS, ("train.bin", "val.bin"), strict=True):
        ids = np.memmap(tmp_path / "bare" / name, dtype=np.uint16, mode="r")
        assert ids.tolist() == [id for row in column(tmp_path / "rows" / split) for id in row]
    assert (
        "val.bin" in encode_corpus(tokenizer, corpus, tmp_path / "one", format="nanogpt").notes[0]
    )


def read_megatron(prefix):
    """Each document's sequences, by the layout of Megatron's `IndexedDataset`."""
    index, data = (prefix.with_suffix(ending).read_bytes() for ending in (".idx", ".bin"))
    magic, version, code, sequences, bounds = struct.unpack_from("<9sQBQQ", index)
    assert (magic, version, len(index)) == (b"MMIDIDX\0\0", 1, 34 + 12 * sequences + 8 * bounds)
    lengths = np.frombuffer(index, "<i4", sequences, 34)
    starts = np.frombuffer(index, "<i8", sequences, 34 + 4 * sequences)
    firsts = np.frombuffer(index, "<i8", bounds, 34 + 12 * sequences)
    dtype = {8: "<u2", 4: "<i4"}[code]
    rows = [np.frombuffer(data, dtype, *row).tolist() for row in zip(lengths, starts, strict=True)]
    return [rows[firsts[n] : firsts[n + 1]] for n in range(bounds - 1)]


def test_megatron_gets_documents_of_sequences(bpe, tmp_path):
    texts = words(40)
    encode_corpus(
        bpe, Corpus.from_texts(texts), tmp_path, format="megatron", max_length=20, **READY
    )
    documents = [one for split in SPLITS for one in read_megatron(tmp_path / split)]
    assert min(map(len, documents)) > 1
    decoded = ["".join(map(bpe.decode, rows)) for rows in documents]
    assert sorted(decoded) == sorted(f"{text}<|endoftext|>" for text in texts)


def test_a_large_vocabulary_needs_megatrons_wide_ids(test_data, tmp_path):
    qwen, corpus = tl.load_tokenizer(test_data / "models" / "qwen3"), Corpus.from_texts(["经纱"])
    encode_corpus(qwen, corpus, tmp_path, format="megatron")
    assert read_megatron(tmp_path / "train") == [[[*qwen.encode("经纱"), qwen.role_id("end")]]]
    with pytest.raises(TokenloomError, match="at most 65,536"):
        encode_corpus(qwen, corpus, tmp_path, format="nanogpt")


@pytest.mark.parametrize("format", FORMATS)
def test_a_split_and_shuffled_dataset_is_resumed_and_repaired(bpe, tmp_path, format):
    def encode(name, **options):
        corpus = Corpus.from_texts(words(200))
        return encode_corpus(bpe, corpus, tmp_path / name, format=format, **READY, **options)

    def press_ctrl_c(stage, share):
        if stage == "Encoding" and share >= 0.5:
            raise KeyboardInterrupt

    with reported_to(press_ctrl_c), pytest.raises(KeyboardInterrupt):
        encode("a")
    assert not (tmp_path / "a").exists()
    resumed, whole = encode("a"), encode("b")
    assert 0 < resumed.reused_shards < resumed.shards
    assert sorted(contents(tmp_path / "a")) == sorted(whole.summary()["files"])
    assert (again := encode("a")).reused_shards == whole.shards
    assert again.splits == whole.splits
    resumed.files[0].write_bytes(resumed.files[0].read_bytes()[:-2])
    assert 0 < encode("a", overwrite=True).reused_shards < whole.shards
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_work_that_is_sent_away_gives_the_same_bytes(chatty, talk, tmp_path):
    class Pickling(ThreadPoolExecutor):
        def submit(self, *call):
            return super().submit(*pickle.loads(pickle.dumps(call)))

    corpus = tl.mix({"talk": talk, "prose": Corpus.from_texts(words(99, 1))}, shares={"talk": 0.5})
    with Pickling(1) as executor:
        encode_corpus(chatty, corpus, tmp_path / "there", executor=executor, **READY)
    encode_corpus(chatty, corpus, tmp_path / "here", **READY)
    assert contents(tmp_path / "there") == contents(tmp_path / "here")


def test_one_layout_replaces_another_and_leaves_nothing_of_it(chatty, talk, tmp_path):
    (tmp_path / "mine.bin").write_bytes(b"mine")
    for format in (*FORMATS, "flat", "parquet"):
        for options in (READY, {}, READY):
            dataset = encode_corpus(
                chatty, talk, tmp_path, format=format, overwrite=True, **options
            )
            kept = {tmp_path / "mine.bin", *dataset.files, *(one.parent for one in dataset.files)}
            assert set(tmp_path.rglob("*")) == kept - {tmp_path}


def test_a_users_folder_named_train_is_never_replaced(bpe, tmp_path):
    (tmp_path / "train").mkdir()
    (tmp_path / "train/mine.txt").write_bytes(b"warp")
    corpus = Corpus.from_texts(words(20))
    with pytest.raises(TokenloomError, match=r"train/mine\.txt"):
        encode_corpus(bpe, corpus, tmp_path, overwrite=True, **READY)
    encode_corpus(bpe, corpus, tmp_path, overwrite=True)
    assert contents(tmp_path)["train/mine.txt"] == b"warp"


def test_no_dataset_is_read_back_as_text(chatty, talk, tmp_path):
    folder = tmp_path / "work"
    for format in FORMATS:
        encode_corpus(chatty, talk, folder / format, format=format, **READY)
    (folder / "mine.txt").write_bytes(b"warp")
    # Ids can happen to be valid text.
    (folder / "nanogpt/val.bin").write_bytes(b"weft")
    for source in (folder, shutil.make_archive(tmp_path / "all", "tar", folder)):
        assert tl.read_corpus(source).texts() == ["warp"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"validation": 1}, "below 1"),
        ({"validation": "0.1"}, "below 1"),
        ({"validation": 0.5}, "two documents that are not near-copies"),
        ({"shuffle": 7}, "seed"),
        ({"seed": 7}, "needs `shuffle=True`"),
        ({"shuffle": True, "seed": -1}, "whole number"),
        ({"add_special_tokens": True, "max_length": 1}, "at least 2"),
    ],
)
def test_impossible_options_are_refused(bpe, tmp_path, options, message):
    with pytest.raises(TokenloomError, match=message):
        encode_corpus(bpe, Corpus.from_texts(["warp"] * 3), tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.transformers
@pytest.mark.parametrize("has_chat", [False, True])
def test_a_parquet_dataset_goes_straight_into_a_trainer(chatty, talk, tmp_path, has_chat):
    import datasets
    import transformers

    corpus = talk if has_chat else Corpus.from_texts(talk.texts())
    encode_corpus(chatty, corpus, tmp_path / "data", add_special_tokens=True, **READY)
    chatty.export(tmp_path / "tokenizer", format="huggingface")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "tokenizer")
    data = datasets.load_dataset(str(tmp_path / "data"), cache_dir=str(tmp_path / "cache"))
    collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
    transformers.set_seed(0)
    config = transformers.GPT2Config(vocab_size=len(tokenizer), n_embd=16, n_layer=1, n_head=1)
    trainer = transformers.Trainer(
        transformers.GPT2LMHeadModel(config),
        transformers.TrainingArguments(tmp_path, max_steps=6, learning_rate=0.02, use_cpu=True),
        data_collator=transformers.DataCollatorForSeq2Seq(tokenizer) if has_chat else collator,
        train_dataset=data["train"],
        eval_dataset=data["validation"],
    )
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < before - 0.5
    labels = next(iter(trainer.get_eval_dataloader()))["labels"]
    stored = data["validation"]["labels" if has_chat else "input_ids"]
    assert [row[row != -100].tolist() for row in labels] == [
        [label for label in row if label != -100] for row in stored
    ]
