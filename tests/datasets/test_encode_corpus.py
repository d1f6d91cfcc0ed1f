import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tokenloom as tl
from tokenloom import Corpus, TokenloomError, encode_corpus
from tokenloom.progress import reported_to

UNDERTALE = Path(__file__).parents[1] / "data" / "expected" / "undertale"
KINDS = [
    ("assembly", "bpe"),
    ("assembly", "undertale"),
    ("assembly", "word"),
    ("assembly", "wordpiece"),
    ("assembly", "sentencepiece-bpe"),
    ("loda", "bpe"),
    ("loda", "triples"),
    ("text", "bpe"),
]


def expected_ids(tokenizer, corpus):
    return [tokenizer.encode(tokenizer.prepare(text), plain=True) for text in corpus.texts()]


def rows_in(folder, column="input_ids"):
    return [row.tolist() for row in pd.read_parquet(folder)[column]]


def documents_in(folder):
    """Each document's windows."""
    documents = []
    for window, ids in zip(pd.read_parquet(folder)["window"], rows_in(folder), strict=True):
        if window == 0:
            documents.append([])
        assert window == len(documents[-1])
        documents[-1].append(ids)
    return documents


def in_shards(*texts):
    """A corpus with a shard for each text."""
    shards = [Corpus.from_texts([text], names=[n]).shards[0] for n, text in enumerate(texts)]
    return Corpus("texts", "text", tuple(shards))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def interrupt(tokenizer, corpus, folder, *, at, **options):
    def press_ctrl_c(stage, share):
        if stage == "Encoding" and share >= at:
            raise KeyboardInterrupt

    with reported_to(press_ctrl_c), pytest.raises(KeyboardInterrupt):
        encode_corpus(tokenizer, corpus, folder, **options)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "data [v1] é"


@pytest.fixture
def bpe(trained):
    return trained("text")


@pytest.mark.parametrize(("domain", "algorithm"), KINDS)
def test_a_row_holds_a_documents_ids(trained, sample, out, domain, algorithm):
    tokenizer, corpus = trained(domain, algorithm), sample(domain)
    dataset = encode_corpus(tokenizer, corpus, out)
    expected = expected_ids(tokenizer, corpus)
    assert rows_in(out) == expected
    labels = ["name", "group"]
    assert pd.read_parquet(out)[labels].equals(corpus.to_pandas()[labels])
    assert (dataset.documents, dataset.tokens) == (len(corpus), sum(map(len, expected)))
    assert sorted(out.iterdir()) == list(dataset.files)
    assert json.loads(json.dumps(dataset.summary()))["rows"] == len(corpus)


@pytest.mark.parametrize(("domain", "algorithm"), KINDS)
def test_windows_drop_nothing_and_end_between_instructions(trained, sample, out, domain, algorithm):
    tokenizer, corpus = trained(domain, algorithm), sample(domain)
    length = 14 if domain == "loda" else 32
    dataset = encode_corpus(tokenizer, corpus, out, max_length=length)
    documents = documents_in(out)
    assert dataset.rows > dataset.documents
    assert max(map(len, rows_in(out))) <= length
    joined = [[id for window in windows for id in window] for windows in documents]
    assert joined == expected_ids(tokenizer, corpus)
    cut = [window for windows in documents for window in windows[:-1]]
    if algorithm == "triples":
        assert {len(window) for window in cut} == {12}
    elif domain == "text":
        assert min(map(len, cut)) > 16
        assert not any("\ufffd" in tokenizer.decode(window) for window in cut)
    else:
        assert all(tokenizer.decode(window).endswith(("\n", "[NEXT]")) for window in cut)
    assert dataset.cuts_inside_instructions == 0


def test_an_instruction_longer_than_a_window_is_cut_and_counted(trained, out):
    tokenizer = trained("loda")
    corpus = Corpus.from_texts([f"mov $1,{'9876543210' * 5}\n"], domain="loda")
    dataset = encode_corpus(tokenizer, corpus, out, max_length=4)
    assert "".join(map(tokenizer.decode, rows_in(out))) == corpus.texts()[0]
    assert dataset.cuts_inside_instructions == dataset.rows - 1 > 0
    assert "inside an instruction" in dataset.notes[0]


def test_padding_comes_with_a_mask(bpe, out):
    corpus = Corpus.from_texts(["the loom", "", "warp and weft " * 9])
    encode_corpus(bpe, corpus, out / "bare", max_length=16)
    encode_corpus(bpe, corpus, out / "padded", max_length=16, pad=True)
    bare = rows_in(out / "bare")
    assert bare[1] == []
    assert rows_in(out / "padded") == [row + [0] * (16 - len(row)) for row in bare]
    assert rows_in(out / "padded", "attention_mask") == [
        [1] * len(row) + [0] * (16 - len(row)) for row in bare
    ]


def test_padding_to_a_long_context_is_written_in_pieces(bpe, out):
    corpus = Corpus.from_texts([f"thread {number}" for number in range(5)])
    (file,) = encode_corpus(bpe, corpus, out, max_length=1_000_000, pad=True).files
    assert pq.read_metadata(file).num_row_groups == 3
    rows = pd.read_parquet(out)["input_ids"]
    assert [row[row > 0].tolist() for row in rows] == expected_ids(bpe, corpus)


def test_truncation_is_counted(trained, sample, out):
    tokenizer, corpus = trained("loda"), sample("loda")
    dataset = encode_corpus(tokenizer, corpus, out, max_length=12, truncate=True)
    whole = expected_ids(tokenizer, corpus)
    assert rows_in(out) == [ids[:12] for ids in whole]
    assert dataset.truncated_documents == sum(len(ids) > 12 for ids in whole) > 0
    assert dataset.truncated_tokens == sum(len(ids[12:]) for ids in whole)
    assert f"{dataset.truncated_tokens:,} tokens" in dataset.notes[0]


@pytest.mark.parametrize("options", [{}, {"max_length": 8}, {"max_length": 8, "truncate": True}])
def test_a_flat_array_ends_each_document(bpe, out, options):
    corpus = in_shards("warp and weft " * 9, "", "the loom\nstands still\n" * 3)
    encode_corpus(bpe, corpus, out, format="flat", **options)
    tokens, offsets = np.load(out / "tokens.npy", mmap_mode="r"), np.load(out / "offsets.npy")
    documents = [ids[: 7 if "truncate" in options else None] for ids in expected_ids(bpe, corpus)]
    assert tokens.tolist() == [id for ids in documents for id in [*ids, bpe.role_id("end")]]
    windows = pd.read_parquet(out / "rows.parquet")["window"].to_numpy()
    starts = [*offsets[:-1][windows == 0], offsets[-1]]
    assert [tokens[start : end - 1].tolist() for start, end in pairwise(starts)] == documents
    assert np.diff(offsets).max() <= options.get("max_length", len(tokens))


def test_a_flat_array_has_the_smallest_type(bpe, trained, sample, test_data, out):
    qwen = tl.load_tokenizer(test_data / "models" / "qwen3")
    corpus = sample("loda")
    for tokenizer, dtype in (trained("loda", "char"), "u1"), (bpe, "u2"), (qwen, "u4"):
        encode_corpus(tokenizer, corpus, out, format="flat", overwrite=True)
        tokens = np.load(out / "tokens.npy")
        assert tokens.dtype == dtype
        assert tokenizer.decode(tokens[: np.load(out / "offsets.npy")[1] - 1]) == corpus.texts()[0]


@pytest.mark.parametrize("shard", [0, 1])
def test_undertale_shards_equal_undertales_own(out, shard):
    tokenizer = tl.load_tokenizer(UNDERTALE / "tokenizer.json")
    corpus = tl.read_corpus(UNDERTALE / f"shard{shard}.parquet")
    (file,) = encode_corpus(tokenizer, corpus, out, format="undertale", truncate=True).files
    recorded = pl.read_parquet(UNDERTALE / f"tokenized{shard}.parquet")
    recorded = recorded.filter(pl.col("disassembly") != "").select("id", "tokens", "mask")
    assert pq.read_table(file).to_pydict() == recorded.to_dict(as_series=False)
    assert pq.read_schema(file).field("tokens").type == pa.list_(pa.int64())
    assert list(out.iterdir()) == [file]


@pytest.mark.transformers
def test_hugging_face_datasets_opens_the_folder(trained, sample, tmp_path):
    import datasets

    out = tmp_path / "data"
    encode_corpus(trained("loda"), sample("loda"), out, max_length=32, pad=True)
    files = str(out / "*.parquet")
    loaded = datasets.Dataset.from_parquet(files, cache_dir=str(tmp_path / "cache"))
    assert list(loaded["input_ids"]) == rows_in(out)
    assert list(loaded["attention_mask"]) == rows_in(out, "attention_mask")


def test_text_that_spells_a_control_token_stays_text(bpe, out):
    encode_corpus(bpe, Corpus.from_texts(["a<|endoftext|>b"]), out)
    (row,) = rows_in(out)
    assert bpe.special_ids.isdisjoint(row)
    assert bpe.decode(row) == "a<|endoftext|>b"


def test_a_control_id_in_the_data_stops_it_and_names_the_document(tmp_path, out):
    """Merges that spell a control token give its id, even if the text is read as plain."""
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    spec = {
        "version": "1.0",
        "added_tokens": [{"id": 2, "content": "<>", "special": True, **flags}],
        "model": {"type": "BPE", "vocab": {"<": 0, ">": 1, "<>": 2}, "merges": [["<", ">"]]},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec), encoding="utf-8")
    corpus = Corpus.from_texts(["<", "<<>", ">"], names=["one", "two", "three"])
    with pytest.raises(TokenloomError, match="two holds the text <>"):
        encode_corpus(tl.load_tokenizer(tmp_path / "tokenizer.json"), corpus, out)
    assert not out.exists()


def test_unknown_tokens_are_counted(trained, out):
    corpus = Corpus.from_texts(["mov $0,123456789\nadd $0,987654321\n"], domain="loda")
    dataset = encode_corpus(trained("loda", "triples"), corpus, out)
    assert dataset.unknown_tokens == 2
    assert "unknown" in dataset.notes[0]


@pytest.mark.parametrize("format", ["parquet", "flat"])
def test_an_interrupted_run_leaves_no_dataset_and_is_resumed(bpe, tmp_path, format):
    corpus, out = in_shards("warp", "weft", "loom", "reed"), tmp_path / "runs" / "data"
    interrupt(bpe, corpus, out, at=0.5, format=format)
    assert not out.exists()
    assert not [path for path in tmp_path.rglob("*") if path.suffix]
    changed = in_shards("warp", "WEFT", "loom", "reed")
    assert encode_corpus(bpe, changed, out, format=format).reused_shards == 1
    encode_corpus(bpe, changed, tmp_path / "at once", format=format)
    assert contents(out) == contents(tmp_path / "at once")
    assert list(out.parent.iterdir()) == [out]
    again = encode_corpus(bpe, changed, out, format=format)
    assert (again.reused_shards, again.documents) == (4, 4)


def test_parts_made_with_other_options_are_not_resumed(bpe, out):
    corpus = in_shards("warp and weft", "the loom")
    interrupt(bpe, corpus, out, at=1)
    assert encode_corpus(bpe.resize(300), corpus, out).reused_shards == 0
    assert encode_corpus(bpe.resize(300), corpus, out, max_length=2, overwrite=True).rows > 2


def test_only_a_missing_file_is_made_again(bpe, out):
    corpus = in_shards("warp", "weft", "loom")
    files = encode_corpus(bpe, corpus, out).files
    before, written = contents(out), files[0].stat().st_mtime_ns
    files[1].unlink()
    assert encode_corpus(bpe, corpus, out).reused_shards == 2
    assert contents(out) == before
    assert files[0].stat().st_mtime_ns == written


def test_a_renamed_document_makes_its_shard_stale(bpe, out):
    encode_corpus(bpe, Corpus.from_texts(["warp"], names=["old"]), out)
    encode_corpus(bpe, Corpus.from_texts(["warp"], names=["new"]), out, overwrite=True)
    assert pd.read_parquet(out)["name"].tolist() == ["new"]


def test_another_dataset_is_replaced_only_on_request(bpe, out):
    encode_corpus(bpe, in_shards("warp", "weft", "loom"), out)
    (out / "_notes.txt").write_text("mine", encoding="utf-8")
    before, other = contents(out), in_shards("warp", "reed")
    with pytest.raises(TokenloomError, match="overwrite=True"):
        encode_corpus(bpe, other, out)
    assert contents(out) == before
    interrupt(bpe, in_shards("yarn", "wool"), out, at=0.5, overwrite=True)
    assert rows_in(out) == expected_ids(bpe, in_shards("warp", "weft", "loom"))
    assert encode_corpus(bpe, other, out, overwrite=True).reused_shards == 1
    assert rows_in(out) == expected_ids(bpe, other)
    encode_corpus(bpe, other, out, format="flat", overwrite=True)
    assert set(contents(out)) == {"_notes.txt", "tokens.npy", "offsets.npy", "rows.parquet"}


def test_a_renamed_copy_of_a_part_is_the_users(bpe, out):
    (part,) = encode_corpus(bpe, in_shards("warp"), out).files
    (out / "mine.parquet").write_bytes(copy := part.read_bytes())
    encode_corpus(bpe, in_shards("weft"), out, overwrite=True)
    assert (out / "mine.parquet").read_bytes() == copy


def test_a_flat_array_that_was_cut_short_is_made_again(bpe, out):
    corpus = in_shards("warp and weft")
    encode_corpus(bpe, corpus, out, format="flat")
    whole = contents(out)
    (out / "tokens.npy").write_bytes(whole["tokens.npy"][:-2])
    encode_corpus(bpe, corpus, out, format="flat", overwrite=True)
    assert contents(out) == whole


def test_someone_elses_tokenizer_takes_masked_addresses(out):
    corpus = Corpus.from_texts(["call 4096"], domain="assembly", mask_addresses=True)
    assert encode_corpus(tl.load_tokenizer(UNDERTALE / "tokenizer.json"), corpus, out).rows == 1


def test_code_that_a_text_tokenizer_would_not_prepare_is_pointed_out(trained, out):
    as_code, as_text = (Corpus.from_texts(["MOV $1, $0"], domain=name) for name in ("loda", "text"))
    (note,) = encode_corpus(trained("text"), as_code, out / "code").notes
    assert "as prepared loda" in note
    assert 'domain="text"' in note
    assert encode_corpus(trained("text"), as_text, out / "text").notes == ()
    assert encode_corpus(trained("loda"), as_code, out / "own").notes == ()


def test_directives_that_triples_lose_are_counted(trained, out):
    corpus = Corpus.from_texts(["#offset 1\nmov $1,$0\n", "mov $1,$0\n"], domain="loda")
    dataset = encode_corpus(trained("loda", "triples"), corpus, out)
    assert dataset.lost_directives == 1
    assert "#offset" in dataset._repr_html_()


def test_sharding_does_not_change_the_ids(bpe, out):
    texts = ["warp and weft " * 5, "the loom", "reed"]
    encode_corpus(bpe, in_shards(*texts), out / "many", format="flat", max_length=6)
    encode_corpus(bpe, Corpus.from_texts(texts), out / "one", format="flat", max_length=6)
    for name in "tokens.npy", "offsets.npy":
        assert (out / "many" / name).read_bytes() == (out / "one" / name).read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "csv"}, "parquet, flat, nanogpt, megatron, undertale"),
        ({"format": "undertale"}, 'algorithm="undertale"'),
        ({"pad": True}, "`pad=True` needs a `max_length=`"),
        ({"truncate": True}, "`truncate=True` needs a `max_length=`"),
        ({"max_length": 0}, "at least 1"),
        ({"max_length": 1, "format": "flat"}, "at least 2"),
        ({"max_length": 8, "format": "flat", "pad": True}, "no padding"),
        ({"max_length": 10**12, "pad": True}, "at most"),
        ({"max_length": "8"}, "whole number"),
        ({"max_length": 7.5}, "whole number"),
    ],
)
def test_impossible_options_are_refused(bpe, sample, out, options, message):
    with pytest.raises(TokenloomError, match=message):
        encode_corpus(bpe, sample("text"), out, **options)
    assert not out.exists()


def test_a_corpus_prepared_for_another_tokenizer_is_refused(trained, sample, out):
    tokenizer = trained("assembly")
    with pytest.raises(TokenloomError, match='domain="assembly"'):
        encode_corpus(tokenizer, sample("loda"), out)
    masking = replace(tokenizer.facts.preparation, mask_addresses=True)
    with pytest.raises(TokenloomError, match="with `mask_addresses=True`"):
        encode_corpus(tokenizer.with_facts(preparation=masking), sample("assembly"), out)
    special = replace(tokenizer.facts.preparation, special_tokens=("<FUNC>", "MyCall"))
    with pytest.raises(TokenloomError, match="special token MyCall"):
        encode_corpus(tokenizer.with_facts(preparation=special), sample("assembly"), out)
    with pytest.raises(TokenloomError, match="read_corpus"):
        encode_corpus(tokenizer, "functions.parquet", out)
    with pytest.raises(TokenloomError, match="nothing to encode"):
        encode_corpus(tokenizer, Corpus.from_texts([], domain="assembly"), out)


def test_an_output_that_cannot_be_a_folder_is_refused(bpe, sample, out):
    out.write_text("mine", encoding="utf-8")
    with pytest.raises(TokenloomError, match="is a file"):
        encode_corpus(bpe, sample("text"), out, overwrite=True)
    with pytest.raises(TokenloomError, match="cannot be written"):
        encode_corpus(bpe, sample("text"), out / "inside")
    assert out.read_text(encoding="utf-8") == "mine"
